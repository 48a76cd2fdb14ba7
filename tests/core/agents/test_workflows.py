import json

import pytest

from pilothouse.core.agents.workflow_files import load_steps
from pilothouse.core.base.errors import UserError
from pilothouse.core.client.launching import workflow_launch
from pilothouse.core.session.store import new_log_path
from pilothouse.core.settings.home import Home
from support.bench import Sleep, wait_for
from support.script import bash, calls, hangs, says, write

AUDIT = """\
inputs:
  topic:
  depth: shallow
steps:
  - id: find
    agent: scout
    prompt: List files about {inputs.topic}, {inputs.depth}.
    schema: {type: object, required: [files]}
  - id: fix
    for_each: find.files
    max_items: 3
    prompt: Mend {item.name}.
    check: test -n {inputs.topic} -a -f {item.name}
  - id: sum
    agent: scout
    prompt: Sum up {outputs.fix}
"""
CHAIN = """\
steps:
  - {id: a, agent: scout, prompt: do a}
  - {id: b, agent: scout, prompt: "do b with {outputs.a}"}
"""


def flow(bench, *argv):
    return ["workflow", "run", "flow.yaml", *bench.model_options, "--approval", "auto", *argv]


def found(*names):
    return says(json.dumps({"files": [{"name": name} for name in names]}))


def test_a_step_fans_out_over_what_an_earlier_one_returned(bench, server):
    bench.put("flow.yaml", AUDIT)
    bench.commit_all()
    server.child("about tax; touch pwned, shallow", found("x", "y"))
    for name in "xy":
        server.child(f"Mend {name}.", calls(write(name)), says(f"Made {name}"))
    server.child('Sum up ["Made x", "Made y"]', says("Two files."))
    done = bench.command(*flow(bench, "--input", "topic=tax; touch pwned"))
    assert (done.returncode, done.stdout) == (0, "Two files.\n"), done.stderr
    assert bench.git("status", "-s") == "?? x\n?? y\n"


def test_a_list_beyond_the_bound_starts_nothing(bench, server):
    bench.put("flow.yaml", AUDIT)
    server.child("List files", found(*"abcd"))
    done = bench.command(*flow(bench, "--input", "topic=tax"))
    assert done.returncode == 4
    assert "at most 3 items" in done.stdout


def test_after_a_crash_it_goes_on_at_the_first_unfinished_step(bench, server):
    bench.put("flow.yaml", CHAIN)
    server.child("do a", says("plums"), says("pears"))
    sleep = Sleep()
    server.child("do b with plums", calls(bash(str(sleep))), says("Jam."))
    with bench.start(*flow(bench)) as process:
        wait_for(lambda: sleep.running)
        process.kill()
    assert bench.command(*flow(bench)).stdout == "Jam.\n"
    assert len(server.child_requests["do a"]) == 1
    server.child("do b with pears", says("Pie."))
    assert bench.command(*flow(bench)).stdout == "Pie.\n"


def test_a_step_that_was_edited_runs_again(bench, server):
    bench.put("flow.yaml", CHAIN.replace('"}', '", check: "false"}'))
    server.child("do a", says("plums"), says("pears"))
    server.child("do b", says("Jam."), says("Pie."))
    assert bench.command(*flow(bench)).returncode == 4
    bench.put("flow.yaml", CHAIN.replace("do a", "do a again"))
    assert bench.command(*flow(bench)).returncode == 0
    assert "with pears" in server.child_requests["do b"][1].text


def test_other_work_in_a_log_of_a_later_release_does_not_stop_a_workflow(bench):
    launch = bench.launch()
    log = new_log_path(Home.find(launch.environ).sessions)
    log.parent.mkdir(parents=True)
    header = {"type": "session_started", "format": 99, "cwd": str(bench.root)}
    log.write_text(json.dumps(header) + "\n")
    file = bench.root / "flow.yaml"
    assert workflow_launch(launch, file, fresh=False, scheduled=False) == launch


def test_steps_can_join_a_live_run(bench, server):
    bench.put("flow.yaml", CHAIN)
    bench.put("more.yaml", "steps: [{id: c, agent: scout, prompt: 'do c with {outputs.b}'}]")
    held = hangs("plums")
    server.child("do a", held)
    server.child("do b", says("jam"))
    server.child("do c with jam", says("Toast."))
    with bench.start(*flow(bench)) as process:
        wait_for(lambda: server.held)
        assert bench.command("workflow", "add", "more.yaml").stdout == "Added c.\n"
        assert "used twice" in bench.command("workflow", "add", "more.yaml").stderr
        held.hold.set()
        assert process.communicate(timeout=30)[0] == b"Toast.\n"


def test_a_budget_ends_a_workflow_with_5(bench, server):
    bench.put("flow.yaml", CHAIN)
    server.child("do a", says("plums"))
    assert bench.command(*flow(bench, "--max-steps", "1")).returncode == 5


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "no list of steps"),
        ("steps:\n  - id: a\n   prompt: x", "line 3"),
        ("steps:\n  - id: a\n    promt: x", "line 2: there is no 'promt'. Did you mean prompt"),
        ("steps: [{id: a}]", "prompt: Field required"),
        ("steps: [{id: a, prompt: '{inputs.x}'}]", "there is no 'x'"),
        ("steps: [{id: a, prompt: x, timeout: soon}]", "timeout"),
        ("steps: [{id: a, prompt: x, max_items: 9999}]", "max_items"),
        ("inputs: [x]\nsteps: [{id: a, prompt: x}]", "--input x=VALUE"),
        ("version: 2\nsteps: [{id: a, prompt: x}]", "newer Pilothouse"),
        ("steps: &a [*a]", "flow.yaml"),
    ],
)
def test_a_faulty_file_is_named_with_what_to_do(bench, text, said):
    with pytest.raises(UserError, match=said):
        load_steps(bench.put("flow.yaml", text), {})


def test_the_file_works_as_people_save_it(bench):
    toml = '[[steps]]\nid = "a"\nagent = "scout"\nprompt = "do a"\n'
    saved = b"\xef\xbb\xbf" + CHAIN.replace("\n", "\r\n").encode()
    usual = load_steps(bench.put("usual.yaml", CHAIN), {})
    assert load_steps(bench.put("saved.yml", saved), {}) == usual
    assert load_steps(bench.put("flow.toml", toml), {}) == usual[:1]


def test_a_step_whose_changes_are_in_place_passes_once_its_check_does(bench, server):
    bench.put("flow.yaml", "steps: [{id: a, prompt: do a, check: ls a mine}]")
    server.child("do a", calls(write("a")), says("Made."), says("It is there already."))
    assert bench.command(*flow(bench)).returncode == 4
    bench.put("mine")
    assert bench.command(*flow(bench)).returncode == 0


def test_in_plan_mode_a_check_changes_nothing(bench, server):
    bench.put("flow.yaml", "steps: [{id: a, agent: scout, prompt: do a, check: touch x}]")
    server.child("do a", says("Seen."))
    assert bench.command(*flow(bench, "--mode", "plan")).returncode == 4
    assert not (bench.root / "x").exists()
