import asyncio

from pilothouse.core.base.cancellation import cancel_once


async def test_a_second_cancellation_leaves_the_clean_up_alone():
    cleaned = []

    async def work():
        try:
            await asyncio.Event().wait()
        finally:
            for step in range(3):
                await asyncio.sleep(0)
                cleaned.append(step)

    task = asyncio.create_task(work())
    while not task.done():
        await asyncio.sleep(0)
        cancel_once(task)
    assert task.cancelled() and cleaned == [0, 1, 2]
