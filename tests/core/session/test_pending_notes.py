from pilothouse.core.protocol.commands import Rewind
from support.bench import Sleep, eventually
from support.script import bash, calls, says


async def test_a_resumed_session_hears_that_its_job_ended_with_the_last_one(bench):
    server = Sleep()
    async with bench.open(calls(bash(str(server), background=True)), says("Up.")) as session:
        await session.turn()
        await eventually(lambda: server.running)

    await bench.run(says("Seen."), latest=True)

    told = bench.server.requests[-1].text
    assert f"Job 1 ({server}) ended with the Pilothouse that started it" in told


async def test_a_note_is_delivered_once_however_often_the_session_is_resumed(bench):
    await bench.run(calls(bash(str(Sleep()), background=True)), says("Up."))
    await bench.run(says("Seen."), latest=True)
    await bench.run(says("Nothing new."), latest=True)

    assert bench.server.requests[-1].text.count("ended with the Pilothouse") == 1


async def test_a_rewind_keeps_a_note_that_the_model_has_not_had(bench):
    waits = bash("until test -e go; do sleep 0.01; done", background=True)
    async with bench.open(calls(waits), says("Up."), says("Second."), says("Seen.")) as session:
        await session.turn()
        await session.turn("second")
        bench.put("go")
        await session.until("note_queued")
        second_turn = session.of("turn_started")[-1].id
        session.send(Rewind(turn=second_turn, files=False, conversation=True))
        await session.answer("restore")
        await session.until("reset")
        await session.until("ready")
        await session.turn("third")

    assert bench.server.requests[-1].text.count("exited with code 0") == 1
