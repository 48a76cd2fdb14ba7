from PIL import Image

from pilothouse.core.protocol.commands import (
    FindFiles,
    Interrupt,
    RunShell,
    ShowContext,
    Submit,
    TakeBack,
    Undo,
)
from support.bench import Sleep
from support.script import bash, calls, hangs, says


async def test_a_follow_up_waits_for_the_turn_s_end_and_gets_its_own(bench):
    first = hangs("One.")
    first.calls = (bash("ls"),)
    async with bench.open(first, says("Two."), says("Three.")) as session:
        session.send(Submit(text="go"))
        session.send(Submit(text="afterwards", follow_up=True))
        await session.until("message_queued")
        first.hold.set()
        assert [(await session.until("result")).text for _ in "12"] == ["Two.", "Three."]
    assert ["afterwards" in request.text for request in bench.server.requests] == [
        False,
        False,
        True,
    ]


async def test_queued_text_comes_back_when_asked_for_or_interrupted(bench):
    async with bench.open(hangs()) as session:
        session.send(Submit(text="go"))
        for ending in (TakeBack(), Interrupt()):
            for command in (Submit(text="a"), Submit(text="b", follow_up=True), ending):
                session.send(command)
            assert (await session.until("messages_returned")).texts == ("a", "b")


async def test_mentioned_files_and_images_are_attached_but_no_secret(bench, each_wire):
    bench.put("src/my notes.txt", "the notes")
    bench.put("a.py", "the code")
    bench.put(".env", "swordfish")
    Image.new("RGB", (4, 4)).save(bench.root / "shot.png")
    said = 'see @a.py, @"src/my notes.txt" and @shot.png; not me@a.py, @property or @.env'
    run = await bench.run(says("OK."), prompt=said)
    sent = bench.server.requests[0]
    assert sent.text.count("the code") == sent.text.count("the notes") == 1
    assert "swordfish" not in sent.text
    assert "@.env is not attached" in run.notices
    assert sum(len(message.images) for message in sent.messages) == 1
    assert run.of("user_message")[0].text == said


async def test_files_are_found_by_a_few_letters(bench):
    for name in ("report/old/data.py", "src/report.py", "src/reports.md", "ignored/report.py"):
        bench.put(name)
    bench.put(".gitignore", "ignored")
    async with bench.open() as session:
        session.send(FindFiles(query="reportpy"))
        assert (await session.until("files_found")).paths == ("src/report.py", "report/old/data.py")


async def test_the_person_s_command_is_seen_by_the_model_and_is_not_the_agent_s(bench):
    async with bench.open(says("OK."), mode="ask", deny="bash") as session:
        session.send(RunShell(command="echo $((6 * 7)) | tee a"))
        await session.until("shell_finished")
        session.send(RunShell(command=str(Sleep())))
        await session.until("shell_started")
        session.send(Interrupt())
        assert "interrupted" in (await session.until("shell_finished")).output
        await session.turn()
        session.send(Undo())
        assert "no file" in (await session.until("notice")).text
    assert "\n42" in bench.server.requests[0].text
    assert (bench.root / "a").exists()


async def test_the_parts_of_the_context_add_up(bench):
    async with bench.open(calls(bash("seq 3000")), says("OK.", input_tokens=5000)) as session:
        await session.turn()
        session.send(ShowContext())
        parts = (await session.until("context_shown")).parts
    assert abs(sum(parts.values()) - 5005) < 9
    assert max(parts, key=parts.get) == "Tool output"


async def test_a_file_in_the_first_message_is_cut_to_fit_a_small_window(bench):
    bench.server.window = 8192
    bench.put("notes.txt", "".join(f"line {number} of the notes\n" for number in range(6000)))
    run = await bench.run(says("Read."), prompt="summarise @notes.txt")
    assert run.result.status == "done"
    assert "line 0 of the notes" in bench.server.requests[-1].text


async def test_a_message_with_a_file_is_handed_back_if_the_window_is_too_small(bench):
    bench.server.window = 1000
    bench.put("notes.txt")
    run = await bench.run(prompt="summarise @notes.txt")
    assert "too small" in run.result.reason
    assert run.of("messages_returned")[0].texts == ("summarise @notes.txt",)
