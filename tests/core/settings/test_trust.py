from pilothouse.core.settings.loading import load_settings, with_pinned_trust
from support.script import bash, call, calls, says, write


async def open_and_answer(bench, answer=None):
    """Returns the question about trust, if an answer is given, and the last `ready` event."""
    async with bench.open() as session:
        question = None
        if answer:
            question = await session.answer(answer)
            await session.until("ready", lambda ready: ready.settled)
        return question, session.of("ready")[-1]


async def test_a_folder_s_settings_wait_for_trust_and_are_asked_about_when_changed(bench):
    _, ready = await open_and_answer(bench)
    assert ready.settled

    bench.put(".pilothouse/config.toml", 'theme = "light"')
    question, ready = await open_and_answer(bench, "ignore")
    assert question.files == {".pilothouse/config.toml": 'theme = "light"'}
    assert ready.theme == "dark"

    _, ready = await open_and_answer(bench, "trust")
    assert ready.theme == "light"
    _, ready = await open_and_answer(bench)
    assert ready.theme == "light"

    bench.put(".pilothouse/config.toml", 'theme = "light"\nsandbox = false')
    question, ready = await open_and_answer(bench, "ignore")
    assert question.changed
    assert ready.theme == "dark"


async def test_with_nobody_to_ask_they_are_ignored_with_a_notice(bench):
    bench.put(".pilothouse/config.toml", 'mode = "plan"')
    run = await bench.run(says("Hi."), attended=False)
    assert "--trust" in run.notices
    assert not run.of("mode_changed")


async def test_a_trusted_folder_cannot_lift_the_user_s_deny_rule(bench):
    bench.configure('deny = ["edit"]')
    bench.put(".pilothouse/config.toml", 'deny = []\nallow = ["edit"]')
    assert (await bench.use(write("a"), trust=True)).outcomes == ["refused"]


async def test_claude_code_s_restrictions_hold_without_trust_and_its_grants_do_not(bench):
    rules = '"deny": ["Read(./a.txt)", "Task", "Edit(/docs/**)",], "allow": ["Bash"]'
    bench.put(".claude/settings.json", f'{{"permissions": {{{rules}}}}}')
    bench.put("../.claude/settings.json", '{"permissions": {"ask": ["Bash(ls:*)"]}}')
    bench.put(".claude/settings.local.json", '{\n"permissions" 3}')
    bench.put("a.txt")
    refused = [call("read", path="a.txt"), write("docs/x"), bash("ls"), bash("id", access="full")]
    script = [*map(calls, refused), calls(write("b")), says("OK.")]
    session = await bench.run(*script, attended=False, approval="edits")
    assert session.outcomes == ["refused"] * 4 + ["ok"]
    assert "settings.local.json, line 2" in session.notices


async def test_a_bug_while_asking_for_trust_leaves_the_session_usable(bench, monkeypatch):
    bench.put(".pilothouse/config.toml", 'theme = "light"')
    monkeypatch.setattr("pilothouse.core.engine.engine.trust", lambda *_: 1 / 0)
    async with bench.open(says("Done.")) as session:
        await session.answer("trust")
        assert (await session.turn()).status == "done"
    assert "ZeroDivisionError" in session.notices


async def test_the_flag_covers_the_files_as_they_were_when_it_was_given(bench):
    bench.put(".pilothouse/config.toml", 'theme = "light"')
    launch = with_pinned_trust(bench.launch(trust=True), bench.root)
    bench.put(".pilothouse/config.toml", 'theme = "light"\nsandbox = false')
    assert load_settings(with_pinned_trust(launch, bench.root), bench.root).ignored

    bench.put(".pilothouse/config.toml", 'theme = "light"')
    assert load_settings(launch, bench.root).settings.theme == "light"
