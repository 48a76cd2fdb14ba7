"""The live output of commands."""

from support.bench import Sleep
from support.screen import at_the_workbench
from support.script import (
    bash,
    calls,
    says,
)


async def test_parallel_calls_and_jobs_each_have_a_live_view(bench):
    job = bash(rf"printf '\e[31mserv%s\n' ing; {Sleep()}", background=True)
    both = [bash(f"echo {name} | rev; {Sleep()}") for name in ("tfel", "thgir")]
    async with at_the_workbench(bench, calls(job, *both), opening="go") as person:
        for text in ("3 running", "\n serving", "\n left", "\n right"):
            await person.sees(text)
        colours = [
            person.app.screen.get_style_at(*person.find(t)).color for t in ("serving", "left")
        ]
        assert colours[0] != colours[1]


async def test_a_command_sees_the_pane_s_width_and_ctrl_b_makes_it_a_job(bench):
    fills_a_row = "stty size <&2 | { read _ n; printf '<%*s>\\n' $((n - 2)) '' | tr ' ' =; }"
    command = bash(f"{fills_a_row}; {Sleep()}")
    async with at_the_workbench(bench, calls(command), says("Moving on."), opening="go") as person:
        await person.sees("==>")
        await person.sees(f"<{'=' * (person.app.screen.pane_layout.panes['output'].width - 2)}>")
        await person.sees("Ctrl+B backgrounds it")
        await person.press("ctrl+b")
        for text in ("Moving on.", "→ bash", "job 1 stty", "==>"):
            await person.sees(text)
