from pilothouse.core.protocol.commands import Submit
from support.bench import Sleep, eventually
from support.script import bash, call, calls, says


def job(action, **more):
    return call("job", action=action, **{"id": "1"} | more)


async def test_waiting_for_a_job_costs_no_steps(bench):
    build = bash("echo one; sleep 0.3; echo two; exit 2", background=True)
    run = await bench.use(build, job("wait"))
    assert run.outputs[1] == "one\ntwo\n[Job 1 exited with code 2.]"
    assert len(bench.server.requests) == 2


async def test_a_job_is_read_in_parts_listed_and_stopped(bench, with_and_without_sandbox):
    child = Sleep()
    start = bash(f"echo up; {child}", background=True)
    first = calls(start, job("wait", until="up"))
    second = calls(job("list"), job("stop"))
    async with bench.open(first, says("Up."), second, says("Down.")) as session:
        await session.turn()
        await eventually(lambda: child.running)
        await session.turn()
        await eventually(lambda: not child.running)
    assert session.outputs[1] == "up\n[Job 1 is running.]"
    assert str(child) in session.outputs[2]
    assert session.outputs[3] == "[No new output.]\n[Job 1 was stopped.]"


async def test_a_job_ends_with_the_session(bench):
    child = Sleep()
    async with bench.open(calls(bash(str(child), background=True)), says("Up.")) as session:
        await session.turn()
        await eventually(lambda: child.running)
    await eventually(lambda: not child.running)


async def test_the_model_hears_of_a_job_that_ended_unwatched(bench):
    waits = bash("until test -e go; do sleep 0.01; done", background=True)
    async with bench.open(calls(waits), says("Started."), says("Seen.")) as session:
        await session.turn()
        bench.put("go")
        await session.until("job_ended")
        await session.turn()
    assert "exited with code 0" in bench.server.requests[-1].text


async def test_a_message_from_the_person_cuts_a_wait_short(bench):
    async with bench.open(
        calls(bash(str(Sleep()), background=True), job("wait")), says("Hi.")
    ) as session:
        session.send(Submit(text="go"))
        await session.until("tool_started", lambda start: start.name == "job")
        assert (await session.turn("hello?")).text == "Hi."


async def test_an_unknown_job_is_an_error(bench):
    assert "no job '7'" in (await bench.use(job("output", id=7))).outputs[0]
