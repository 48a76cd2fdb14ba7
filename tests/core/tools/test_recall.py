import re

import pytest

from pilothouse.core.protocol.commands import Rewind
from support.script import bash, call, calls, says

FACTS = (
    "The retries are configured in ops/limits.yaml\nПароль хранится в сейфе\n数据库端口是5433号\n"
)


def recall(**arguments):
    return calls(call("recall", **arguments))


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("where do we configure a retry?", "ops/limits.yaml"),
        ("limits.yaml", "ops/limits.yaml"),
        ("пароль", "в сейфе"),
        ("数据库的端口", "5433"),
        ('" OR * NEAR( ops', "ops/limits.yaml"),
        ("nothing-like-it", "Nothing matches"),
        ("???", "Nothing matches"),
    ],
)
async def test_what_was_cut_from_an_output_is_found(bench, query, found):
    bench.put("facts", FACTS)
    run = await bench.run(
        calls(bash("seq 50000; cat facts; seq 50000")), recall(query=query), says("OK.")
    )
    assert found not in run.outputs[0]
    assert found in run.outputs[1]
    assert len(run.outputs[1]) < 6000


async def test_an_entry_is_fetched_whole_in_pages(bench):
    def next_page(request):
        return recall(id="call_1", offset=re.findall(r"offset (\d+)", request.text)[-1])

    run = await bench.run(
        calls(bash("seq 10000")), recall(id="call_1"), next_page, recall(id=999), says("OK.")
    )
    pages = [re.sub(r"^\[id.*\n|\n\[Go on.*", "", output) for output in run.outputs[1:3]]
    assert "".join(pages).split() == [str(n + 1) for n in range(10000)]
    assert "no entry" in run.outputs[3]


@pytest.mark.parametrize("damage", [b"", b"not a database" * 99])
async def test_the_index_is_rebuilt_from_the_log(bench, damage):
    await bench.run(recall(query="x"), says("OK."), prompt="The mast is blue.")
    bench.log.with_name("recall.db").write_bytes(damage)
    run = await bench.run(recall(query="mast"), says("OK."), latest=True)
    assert "the person]\nThe mast is blue." in run.outputs[-1]


async def test_what_was_rewound_is_not_recalled(bench):
    async with bench.open(says("OK."), recall(query="mast"), says("OK.")) as session:
        await session.turn("The mast is blue.")
        session.send(Rewind(turn=session.of("turn_started")[0].id, files=False, conversation=True))
        await session.answer("restore")
        await session.until("messages_returned")
        await session.turn()
    assert "Nothing matches" in session.outputs[-1]
