"""A session whose folder moves, goes or has a name that is not UTF-8."""

import json
import os
import shutil

import pytest

from pilothouse.core.client.launching import next_launch
from pilothouse.core.protocol.commands import EditRules, Submit, Undo
from pilothouse.core.protocol.questions import Answer
from pilothouse.core.session.store import starting_folder
from support.bench import eventually
from support.script import bash, calls, says, write


@pytest.mark.parametrize("mishap", ["moved", "deleted", "replaced"])
@pytest.mark.parametrize("tool", ["write", "bash"])
async def test_nothing_runs_at_the_old_path_once_the_folder_has_left(bench, mishap, tool):
    made = write("deep/made") if tool == "write" else bash(f"mkdir -p {bench.root}/deep")
    new_place = bench.root.with_name("store")
    async with bench.open(calls(made), approval="ask") as session:
        session.send(Submit(text="go"))
        asked = await session.until("question_asked")
        if mishap == "moved":
            bench.root.rename(new_place)
        else:
            shutil.rmtree(bench.root)
        if mishap == "replaced":
            bench.root.mkdir()
        session.send(Answer(question=asked.id, choice="once"))
        result = await session.until("result")
        session.send(Undo())
        await session.until("notice", lambda notice: notice.text == result.reason)
    assert result.status == "failed"
    assert mishap in result.reason
    assert f"pilothouse --resume {result.session}" in result.reason
    assert (str(new_place) in result.reason) == (mishap == "moved")
    assert bench.root.exists() == (mishap == "replaced")
    assert not (bench.root / "deep").exists()


async def test_a_folder_that_takes_the_place_during_a_command_is_not_the_agent_s_work(bench):
    waits = bash("touch started; until test -e go; do sleep 0.05; done")
    new_place = bench.root.with_name("store")
    bench.put("mine")
    async with bench.open(calls(waits), approval="auto", sandbox=False) as session:
        session.send(Submit(text="go"))
        await eventually((bench.root / "started").exists)
        checkpoints = bench.log.read_text().count('"checkpointed"')
        bench.root.rename(new_place)
        bench.put("a stranger's")
        (new_place / "go").touch()
        assert (await session.until("result")).status == "failed"
    assert bench.log.read_text().count('"checkpointed"') == checkpoints


@pytest.mark.parametrize("was_running", [True, False])
async def test_a_session_follows_its_folder_and_can_be_undone_there(bench, was_running):
    bench.put("a", "old\n")
    new_place = bench.root.with_name("store")
    script = calls(bash("echo new > a"), write("b")), says("Done.")
    async with bench.open(*script, approval="auto") as session:
        id = (await session.turn()).session
        if was_running:
            bench.root.rename(new_place)
            assert (await session.turn()).status == "failed"
    if not was_running:
        bench.root.rename(new_place)
    bench.root = new_place
    chosen = {"latest": True} if was_running else {"resume": id}
    resumed = await bench.run(says("Here."), **chosen)
    assert f"is now {new_place}" in resumed.notices
    assert f"to {new_place}" in bench.server.requests[-1].text
    assert bench.command("undo").returncode == 0
    assert (new_place / "a").read_text() == "old\n"
    assert not (new_place / "b").exists()


async def test_a_session_goes_on_when_its_folder_is_moved_back(bench):
    async with bench.open(says("One."), says("Two.")) as session:
        await session.turn()
        away = bench.root.rename(bench.root.with_name("store"))
        assert (await session.turn()).status == "failed"
        away.rename(bench.root)
        assert (await session.turn()).status == "done"
    assert starting_folder(bench.log) == bench.root


@pytest.fixture
def latin_1(bench):
    try:
        bench.root = bench.root.rename(bench.root.with_name(os.fsdecode(b"caf\xe9")))
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")


@pytest.mark.usefixtures("latin_1")
@pytest.mark.parametrize("is_from_first_release", [False, True])
async def test_a_folder_whose_name_is_not_utf_8_is_found_again(bench, is_from_first_release):
    first = await bench.run(calls(write("a")), says("Done."))
    if is_from_first_release:
        bench.log.write_text(bench.log.read_text().replace('"cwd_hex"', '"unknown"'))
    assert bench.command("undo").returncode == 0
    assert not (bench.root / "a").exists()
    second = await bench.run(says("Again."), latest=True)
    assert second.result.session == first.result.session
    assert "session" not in second.notices
    assert starting_folder(bench.log) == bench.root
    assert next_launch(bench.launch(), second.of("ready")[0]).cwd == bench.root
    (listed,) = json.loads(bench.command("sessions", "--json").stdout)
    assert listed["cwd"].endswith("caf\ufffd")


@pytest.mark.usefixtures("latin_1")
async def test_trust_and_rules_are_remembered_for_such_a_folder(bench):
    bench.put(".pilothouse/config.toml", "max_steps = 7")
    async with bench.open() as session:
        await session.answer("trust")
        session.send(EditRules(action="deny", rule="edit(a)"))
        await session.until("rules_listed")
    async with bench.open() as session:
        runtime = session.engine.dispatcher.runtime
    assert runtime.budget.limits == {"steps": 7}
    assert [str(rule) for rule in runtime.guard.rulebook.rules] == ["edit(a)"]
