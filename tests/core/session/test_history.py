import json
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pilothouse.core.context.compaction import cut_point, results_to_mask
from pilothouse.core.messages.types import Request
from pilothouse.core.protocol.entries import (
    AssistantMessage,
    Compacted,
    Note,
    ToolFinished,
    UserMessage,
)
from pilothouse.core.protocol.replies import Text, Thinking, ToolCall
from pilothouse.core.providers.endpoint import Endpoint, ModelName
from pilothouse.core.providers.wires.table import WIRES
from pilothouse.core.session.history import History
from pilothouse.core.settings.presets import PRESETS
from support import wires

SIZE = st.integers(0, 3000)
STEP = st.tuples(
    st.sampled_from(["said", "reply", "batch", "batch", "crash", "mask", "cut"]),
    st.lists(SIZE, min_size=1, max_size=4),
)
SERVERS = {
    "chat": wires.Chat,
    "responses": wires.Responses,
    "anthropic": wires.Anthropic,
    "gemini": wires.Gemini,
}


def entries_of(kind, sizes, history, ids):
    sizes_told = {"tokens_before": 0, "tokens_after": 0}
    if kind == "said":
        yield UserMessage(text="u" * (sizes[0] + 1))
    elif kind == "mask":
        masked = [item.call.id for item in results_to_mask(history.items, sizes[0])]
        yield Compacted(method="mask", masked=masked, summary="", keep_from=None, **sizes_told)
    elif kind == "cut":
        kept = history.items[cut_point(history.items, sizes[0] * 4, sizes[-1] % 20) :]
        yield Compacted(summary="s", keep_from=kept[0].entry_id if kept else None, **sizes_told)
    else:
        batch = [
            ToolCall(id=f"c{next(ids)}", name="read", arguments={})
            for _ in sizes
            if kind != "reply"
        ]
        yield AssistantMessage(
            model="m", parts=(Thinking(text="t"), Text(text="a" * (sizes[0] % 3)), *batch)
        )
        yield Note(text="meanwhile")
        for call, size in zip(batch[: -1 if kind == "crash" else None], sizes, strict=False):
            yield ToolFinished(
                call_id=call.id, name="read", ok=True, outcome="ok", output="r" * size
            )


@pytest.mark.parametrize("name", WIRES)
@given(st.lists(STEP, max_size=12))
def test_any_cuts_leave_a_valid_history_in_each_format(name, steps):
    history = History()
    ids = count(1)
    wire = WIRES[name](Endpoint("compat", PRESETS["compat"], ""), ModelName("compat", "m"))
    for kind, sizes in [("said", [1]), *steps, ("said", [1])]:
        for entry in entries_of(kind, sizes, history, ids):
            history.apply(entry.model_copy(update={"id": next(ids)}))
    wires.check_history(
        SERVERS[name].read(json.loads(wire.body(Request("s", history.messages))))[1]
    )
    assert history.estimated_tokens == sum(item.tokens for item in history.items)
