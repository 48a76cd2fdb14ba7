"""The live output of commands."""

from support.bench import Sleep
from support.screen import at_the_workbench
from support.script import (
    bash,
    calls,
)


async def test_parallel_calls_and_jobs_each_have_a_live_view(bench):
    job = bash(rf"printf '\e[31mserv%s\n' ing; {Sleep()}", background=True)
    both = [bash(f"echo {name} | rev; {Sleep()}") for name in ("tfel", "thgir")]
    async with at_the_workbench(bench, calls(job, *both), opening="go") as person:
        for text in ("3 running", "│ serving", "│ left", "│ right"):
            await person.sees(text)
        colours = [
            person.app.screen.get_style_at(*person.find(t)).color for t in ("serving", "left")
        ]
        assert colours[0] != colours[1]
