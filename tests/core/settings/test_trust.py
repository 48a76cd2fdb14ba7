from support.script import bash, call, calls, says, write


async def opened(bench, answer=None):
    async with bench.open() as session:
        question = await session.answer(answer) if answer else None
        if answer:
            await session.until("ready", lambda ready: ready.settled)
        return question, session.of("ready")[-1]


async def test_a_folder_s_settings_wait_for_trust_and_are_asked_about_when_changed(bench):
    assert (await opened(bench))[1].settled
    bench.put(".pilothouse/config.toml", 'theme = "light"')
    question, ready = await opened(bench, "ignore")
    assert question.files == {".pilothouse/config.toml": 'theme = "light"'}
    assert (ready.theme, (await opened(bench, "trust"))[1].theme) == ("dark", "light")
    assert (await opened(bench))[1].theme == "light"
    bench.put(".pilothouse/config.toml", 'theme = "light"\nsandbox = false')
    question, ready = await opened(bench, "ignore")
    assert question.changed and ready.theme == "dark"


async def test_with_nobody_to_ask_they_are_ignored_with_a_notice(bench):
    bench.put(".pilothouse/config.toml", 'mode = "plan"')
    run = await bench.run(says("Hi."), attended=False)
    assert "--trust" in run.notices and not run.of("mode_changed")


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
    steps = call("read", path="a.txt"), write("docs/x"), bash("ls"), bash("id", access="full")
    script = *map(calls, (*steps, write("b"))), says("OK.")
    session = await bench.run(*script, attended=False, approval="edits")
    assert session.outcomes == ["refused"] * 4 + ["ok"]
    assert "settings.local.json, line 2" in session.notices
