import pytest

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.commands import EditRules, SetApproval
from support.script import bash, call, calls, check, insists, plan, says, task, write

ACTIONS = {
    "read-only": bash("git status 2>&1 | head"),
    "edit": write("a"),
    "sandboxed": bash("touch a"),
    "network": bash("touch a", access="network"),
    "full": bash("touch a", access="full"),
    "outside": write("../elsewhere"),
}


@pytest.mark.parametrize(
    ("level", "confined", "asking"),
    [
        ("ask", True, "edit sandboxed network full outside"),
        (None, True, "network full outside"),
        ("auto", True, "outside"),
        ("edits", False, "sandboxed network full outside"),
        ("auto", False, "outside"),
    ],
)
async def test_what_each_level_asks_about(bench, sandbox, level, confined, asking):
    script = [calls(action) for action in ACTIONS.values()]
    run = await bench.run(*script, says("OK."), approval=level, sandbox=confined, attended=False)
    refused = [name for name, got in zip(ACTIONS, run.outcomes, strict=True) if got == "refused"]
    assert refused == asking.split()


async def test_read_only_commands_join_a_parallel_batch(bench):
    bench.put("a")
    run = await bench.use(bash("cat a"), call("read", path="a"), bash("ls"), bash("touch b"))
    assert [len(start.group) for start in run.of("tool_started")] == [3, 3, 3, 0]


@pytest.mark.parametrize(
    ("choice", "asked"), [("once", [2, 1, 1]), ("session", [1, 0, 1]), ("always", [1, 0, 0])]
)
async def test_how_long_each_answer_holds(bench, choice, asked):
    bench.configure("# mine\n")
    options = {"approval": "edits", "sandbox": False}
    first = await bench.use(
        bash("touch ./a"), bash("touch ./b"), answers=[choice] * asked[0], **options
    )
    assert first.questions[0].rules == ("bash(touch *)",)
    resumed = await bench.use(
        bash("touch ./c"), latest=True, answers=["once"] * asked[1], **options
    )
    other = await bench.use(bash("touch ./d"), answers=["once"] * asked[2], **options)
    assert (first.outcomes, resumed.outcomes[-1], other.outcomes) == (["ok", "ok"], "ok", ["ok"])
    assert (bench.home / "config.toml").read_text().startswith("# mine\n")


async def test_an_access_can_be_granted_for_the_project_only(bench, sandbox, tmp_path):
    wants = bash("touch a", access="network")
    await bench.use(wants, approval="edits", answers=["grant"])
    more = bash("mkdir b", access="network"), bash("mkdir c", access="full")
    assert (await bench.use(*more, approval="edits", attended=False)).outcomes == ["ok", "refused"]
    other = tmp_path / "other"
    other.mkdir()
    run = await bench.use(wants, approval="edits", attended=False, cwd=other)
    assert run.outcomes == ["refused"]


async def test_questions_from_parallel_calls_come_one_at_a_time(bench):
    reads = [call("read", path=bench.put(name).name) for name in (".env", "id_rsa")]
    run = await bench.use(*reads, answers=["once", "refuse"])
    order = [event.type for event in run.events if event.type.startswith("question")]
    assert order == ["question_asked", "question_closed"] * 2
    assert sorted(run.outcomes) == ["ok", "refused"]


async def test_the_log_says_who_decided_and_under_which_rule(bench):
    script = [calls(write(name)) for name in ("docs/a", "src/a", "b")]
    rules = {"deny": "edit(docs/**)", "allow": "edit(src)", "approval": "ask"}
    run = await bench.run(*script, says("OK."), answers=["once"], **rules)
    assert [(e.subject, e.allowed, e.by, e.rule) for e in run.of("judged")] == [
        ("docs/a", False, "engine", "deny edit(docs/**)"),
        ("src/a", True, "engine", "allow edit(src)"),
        ("b", True, "person", "level ask"),
    ]


@pytest.mark.parametrize(
    "path", [".git/config", "sub/.GIT/x", ".pilothouse/c", "../home/config.toml", "link/config"]
)
async def test_no_rule_opens_a_closed_folder(bench, path):
    bench.commit_all()
    (bench.root / "link").symlink_to(".git")
    run = await bench.use(write(path, "planted"), allow=["edit", "edit(/**)"])
    assert run.outcomes == ["refused"]
    assert "closed" in run.outputs[0]


async def test_a_link_does_not_lead_round_a_rule(bench):
    bench.put("docs/a", "kept")
    (bench.root / "alias").symlink_to("docs/a")
    assert (await bench.use(write("alias"), deny="edit(docs/**)")).outcomes == ["refused"]


async def test_the_workspace_is_the_repository_and_settings_add_to_it(bench, tmp_path):
    bench.put("sub/a")
    bench.commit_all()
    (tmp_path / "more").mkdir()
    batch = write("../b"), write("~/more/c"), bash("touch ~/more/d")
    run = await bench.use(*batch, cwd=bench.root / "sub", paths=["~/more"], attended=False)
    assert run.outcomes == ["ok"] * 3
    assert (tmp_path / "more/c").exists()


@pytest.mark.parametrize(
    "reading",
    [
        call("read", path=".env"),
        call("read", path="innocent"),
        call("grep", pattern="WORD", path=".env"),
        call("grep", pattern="WORD"),
        call("edit", path=".env", old="WORD=?", new="x"),
        bash("cat .env"),
        bash("grep WORD < .e*v"),
        bash("cat innocent"),
    ],
)
async def test_a_likely_secret_is_not_read_without_a_person(bench, reading):
    bench.put(".env", "WORD=swordfish\n")
    (bench.root / "innocent").symlink_to(".env")
    run = await bench.use(reading, attended=False)
    assert "approval" in run.outputs[0]
    assert "swordfish" not in bench.log.read_text()


async def test_an_example_of_a_secret_is_no_secret(bench):
    assert (await bench.use(call("read", path=bench.put(".env.example").name))).outcomes == ["ok"]


async def test_rules_and_the_level_are_edited_live(bench):
    script = calls(write("a")), says("No."), calls(write("a")), says("Yes.")
    async with bench.open(*script) as session:
        session.send(EditRules(action="deny", rule="edit(a)"))
        assert (await session.until("rules_listed")).rules == (("deny", "edit(a)", "project"),)
        await session.turn()
        session.send(EditRules(action="remove", rule="edit(a)"))
        session.send(EditRules(action="allow", rule="bsh(ls)"))
        session.send(SetApproval(approval="ask"))
        await session.turn(answers=["once"])
    assert session.outcomes == ["refused", "ok"]
    assert "Did you mean bash" in session.notices


async def test_a_bad_rule_is_named_with_its_line(bench):
    bench.configure('\ndeny = ["git push"]')
    with pytest.raises(UserError, match=r"line 2.*Write a rule like"):
        await bench.run()


@pytest.mark.parametrize(("person", "status"), [(True, "done"), (False, "unfinished")])
async def test_only_a_person_s_approval_gives_a_check_wider_access(bench, sandbox, person, status):
    draft = calls(plan(check("VC-001", "I-001", "touch ~/ran", access="full")))
    work = calls(task("I-001", "in_progress"), task("I-001", "done"))
    how = {"answers": ["approve"]} if person else {"attended": False, "approve_plan": True}
    run = await bench.run(draft, work, insists("Done."), approval="edits", **how)
    assert (run.result.status, (bench.root.parent / "ran").exists()) == (status, person)


async def test_a_deny_rule_holds_for_an_approved_check(bench):
    draft = calls(plan(check("VC-001", "I-001", "touch ran")))
    work = calls(task("I-001", "in_progress"), task("I-001", "done"))
    run = await bench.run(draft, work, insists("Done."), deny="bash(touch)", answers=["approve"])
    assert run.result.status == "unfinished"
    assert not (bench.root / "ran").exists()
