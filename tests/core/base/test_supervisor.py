import asyncio

import pytest

from pilothouse.core.base.supervisor import Supervisor


async def test_a_failure_is_reported_and_the_other_tasks_go_on():
    async def fail():
        raise KeyError("lost")

    lines = []
    supervisor = Supervisor(lines.append)
    supervisor.start(fail(), "failing")
    other = supervisor.start(asyncio.sleep(0.01, "finished"), "sleeping")
    assert supervisor.busy
    await supervisor.wait()
    (line,) = lines
    assert line.startswith("Pilothouse hit a bug (KeyError: 'lost')")
    assert other.result() == "finished" and not supervisor.busy


async def test_waiting_covers_a_task_that_is_started_meanwhile():
    supervisor = Supervisor()
    started = []

    async def start_another():
        started.append(supervisor.start(asyncio.sleep(0.01), "second"))

    supervisor.start(start_another(), "first")
    await supervisor.wait()
    assert started[0].done()


async def test_cancelling_waits_for_clean_up_even_if_the_caller_is_cancelled():
    cleaning = asyncio.Event()
    cleaned = []

    async def work():
        try:
            await asyncio.Event().wait()
        finally:
            cleaning.set()
            await asyncio.sleep(0.01)
            cleaned.append(True)

    lines = []
    supervisor = Supervisor(lines.append)
    supervisor.start(work(), "working")
    caller = asyncio.create_task(supervisor.cancel())
    await cleaning.wait()
    caller.cancel()
    with pytest.raises(asyncio.CancelledError):
        await caller
    assert cleaned and lines == []


async def test_a_task_that_is_cancelled_at_once_still_reaches_its_clean_up():
    cleaned = []

    async def work():
        try:
            await asyncio.Event().wait()
        finally:
            cleaned.append(True)

    supervisor = Supervisor()
    supervisor.start(work(), "working")
    await supervisor.cancel()
    assert cleaned
