import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pilothouse.core.loop.batching import in_groups
from support.samples import diagonal
from support.script import bash, call, calls, says, write
from support.wires import PROVIDERS


@given(st.lists(st.booleans()))
def test_groups_keep_the_order_and_only_reads_share_one(reads):
    batch = list(enumerate(reads))
    groups = in_groups(batch, lambda call: call[1])
    assert [call for group in groups for call in group] == batch
    assert all(len(group) == 1 or all(read for _, read in group) for group in groups)
    assert not any(a[0][1] and b[0][1] for a, b in itertools.pairwise(groups))


def most_at_once(bench):
    """Returns the most searches that overlapped, from the marks that a slow `rg` leaves."""
    running = 0
    most = 0
    for mark in (bench.root / "marks").read_text().split():
        running += 1 if mark == "in" else -1
        most = max(most, running)
    return most


@pytest.mark.parametrize(("setting", "expected"), [(None, 4), (2, 2)])
async def test_reads_run_together_up_to_the_limit_and_report_in_order(bench, setting, expected):
    slow_search = f"""#!/bin/sh
    echo in >> marks
    until [ $(grep -c in marks) -ge {expected} ]; do sleep 0.01; done
    case "$*" in *first*) until [ $(grep -c out marks) -ge 6 ]; do sleep 0.01; done ;; esac
    echo out >> marks
    """
    bench.put("bin/rg", slow_search).chmod(0o755)
    bench.environ["PATH"] = f"{bench.root}/bin:{bench.environ['PATH']}"
    batch = [call("grep", pattern=name) for name in ["first", *"abcdef"]]
    run = await bench.run(calls(*batch), says("OK."), parallel_calls=setting)
    assert most_at_once(bench) == expected
    written = [event.call_id for event in run.of("tool_started")]
    assert [event.call_id for event in run.of("tool_finished")] == written


async def test_a_change_is_a_barrier_between_reads(bench):
    bench.put("a", "old\n")
    read = call("read", path="a")
    change = call("edit", path="a", old="old", new="new")
    run = await bench.run(calls(read, read, change, read), says("OK."))
    assert [run.outputs[index] for index in (0, 1, 3)] == ["1\told", "1\told", "1\tnew"]


FAILURES = [
    bash("exit 3"),
    call("edit", path="missing", old="a", new="b"),
    call("write", path="no content"),
    call("nonsense", why=1),
]


@pytest.mark.parametrize(
    ("each_wire", "failure"), diagonal(PROVIDERS, FAILURES), indirect=["each_wire"]
)
async def test_a_failed_change_skips_later_changes_and_each_says_so(bench, each_wire, failure):
    run = await bench.run(calls(failure, write("a"), bash("touch a")), says("OK."))
    assert run.outcomes == ["failed", "skipped", "skipped"]
    assert all("Skipped" in output for output in run.outputs[1:])
    assert run.of("tool_started")[0].arguments == failure.arguments
    assert len(run.of("tool_started")) == 3
    assert not (bench.root / "a").exists()


async def test_a_failed_read_or_an_empty_search_skips_nothing(bench):
    reads = call("read", path="missing"), call("read"), call("grep", pattern="nowhere")
    run = await bench.run(calls(*reads, call("glob", pattern="*.no"), write("a")), says("OK."))
    assert run.outcomes == ["failed", "failed", "ok", "ok", "ok"]


async def test_a_refusal_skips_the_rest_and_its_reason_reaches_the_model(bench):
    run = await bench.run(
        calls(bash("touch x"), write("a")),
        says("Understood."),
        approval="ask",
        answers=[("refuse", "Leave the tree alone.")],
    )
    assert run.outcomes == ["refused", "skipped"]
    assert "Leave the tree alone." in bench.server.requests[-1].messages[-2].text
    assert list(bench.root.iterdir()) == []


async def test_two_edits_of_one_file_both_land(bench):
    path = bench.put("a", "one two\n")
    edits = call("edit", path="a", old="one", new="1"), call("edit", path="a", old="two", new="2")
    await bench.run(calls(*edits), says("OK."))
    assert path.read_text() == "1 2\n"
