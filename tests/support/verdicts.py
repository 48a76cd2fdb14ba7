"""Verdicts and events that are made by hand, for the tests of what shows them."""

from pilothouse.core.protocol.entries import AssistantMessage, Result
from pilothouse.core.protocol.proof import Caution, CheckedBy, Proof, ProofFile, TestCounts
from pilothouse.core.protocol.replies import Text, Usage
from pilothouse.core.protocol.safety import FileStep, FileWritten

TEST = "tests/test_total.py::test_discount"
DIFF = (
    "--- tests/test_label.py\n+++ tests/test_label.py\n"
    "@@ -4,2 +4,2 @@\n def test_label():\n"
    "-    assert label(1) == 'one'\n+    assert label(1) == 'I'"
)
CAUTION = Caution(kind="expectation_changed", text="test_label expects something new.", diff=DIFF)


def verdict(name, headline, *, failed=0, **more):
    counts = TestCounts(passed=214, failed=failed, skipped=0)
    check = CheckedBy(id="project", command="pytest", source="project", ok=not failed, tests=counts)
    fields = {
        "summary": " · ".join(filter(None, ["1 file +7 −2", headline])),
        "files": (ProofFile(path="total.py", added=7, removed=2),),
        "file_count": 1,
        "checks": () if name == "unchecked" else (check,),
    }
    return Proof(verdict=name, headline=headline, **fields | more)


def proved(**more):
    return verdict("proved", "proved by test_discount", **{"proved_by": (TEST,)} | more)


def failing(**more):
    fields = {"failing": (TEST,), "reasons": (f"{TEST} fails: 90 != 81",)}
    return verdict("failing", "1 test fails", failed=1, **fields | more)


def unchecked():
    return verdict("unchecked", "not checked: no test ran")


def prose_only():
    return verdict("unchecked", "", prose_only=True)


def ended(proof=None, status="done", **more):
    return Result(
        status=status, session="s", text="", usage=Usage(), cost_usd=0, proof=proof, **more
    )


def replied(text):
    return AssistantMessage(model="test", parts=(Text(text=text),), usage=Usage(), cost_usd=0)


def written(path="total.py"):
    return FileWritten(step=FileStep(path=path, before="", after="100644 a"), turn=0)
