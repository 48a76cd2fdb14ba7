"""What can be told of a check from its command and its output. Other packages import from here."""

import re
from typing import Final

from pilothouse.core.base.text import counted
from pilothouse.core.proof.exit_codes import cannot_fail
from pilothouse.core.proof.pipefail import with_pipefail
from pilothouse.core.proof.programs import find_test_runs
from pilothouse.core.proof.rerun import is_plain_test_run, rerunnable_tests
from pilothouse.core.proof.results import without_terminal_codes
from pilothouse.core.proof.shell_structure import all_pipelines, parse_block
from pilothouse.core.safety.analysis import analyse
from pilothouse.core.safety.wrappers import SHELLS, SimpleCommand

__all__ = [
    "cannot_fail",
    "could_not_run",
    "is_plain_test_run",
    "only_reads_text",
    "rerunnable_tests",
    "runs_tests",
    "tests_not_found",
    "with_pipefail",
]

_READ_TEXT: Final = frozenset(
    """grep egrep fgrep rg ag test [ cat head tail diff cmp comm wc ls find fd stat file du tree jq
    yq sed awk sort uniq cut tr nl tac od strings readlink realpath md5sum sha1sum sha256sum
    shasum""".split()  # noqa: SIM905 (As a list, it would take a line for each.)
)
_GIT_READS_TEXT: Final = {"grep", "diff", "ls-files", "status", "show", "log", "check-ignore"}
# These neither look at a file nor run the code. What a wrapper runs is judged apart.
_NEUTRAL: Final = frozenset(
    """cd pushd popd pwd echo printf true false : exit set read continue break basename dirname
    expr tee xargs env timeout""".split()  # noqa: SIM905 (As above.)
)

_NOT_EXECUTABLE: Final = 126
_NOT_FOUND: Final = 127
_LAST_LINES: Final = 30
# What each program prints, from the start of a line, when what it was told to run is not there.
_NOT_THERE: Final = (
    r"\S*sh: .*(cannot open|[Cc]an't open|can't cd to|cd: .*No such file or directory)",
    r"g?make(\[\d+\])?: \*\*\* No rule to make target [`'][^']*'\.",
    r"g?make(\[\d+\])?: \*\*\* (No targets specified|.*Error 12[67]$|.*No such file)",
    r"error: (Justfile does not contain recipe|No justfile found)",
    r"npm (error|ERR!) ([Mm]issing script|enoent Could not read package\.json)",
    r"\s*ERR_PNPM_(NO_SCRIPT|NO_IMPORTER_MANIFEST_FOUND|\w+\s+Command \".*\" not found)",
    r"error Command \".*\" not found|Usage Error: Couldn't find a script|error: Script not found",
    r"Could not find '|\s*requireStack: \[\]$|No tests found, exiting|No test files found, exiting",
    r"\S*(python|pypy)[\d.]*: (can't open file|No module named|Error while finding module spec)",
    r"ERROR: (file or directory not found|not found): ",
    r"ImportError: Start directory is not importable",
    r"error: (Failed to spawn: |no (test|bin|example) target named|could not find `Cargo\.toml`)",
    r"stat .*: directory not found|go: (go\.mod file not found|cannot find main module)",
)
# unittest reports a name that it cannot find as a test that failed, in no frame but its loader's.
_UNITTEST_NAME_NOT_FOUND: Final = (
    r"(?m)^ERROR: (\S+) \(unittest\.loader\._FailedTest.*\n-+\n"
    r"(?:AttributeError: .* has no attribute"
    r"|(?:ImportError: Failed to import test module.*\n)?Traceback .*\n  File .*\n"
    r".*(?:__import__\(module_name\)|getattr\(obj, part\))\n"
    r"[ ~^]*\n?(?:ModuleNotFound|Attribute)Error)"
)
_TESTS_RAN: Final = r"\b[1-9]\d* (passed|failed)\b|^Ran [1-9]\d* tests? in|^\W+ pass [1-9]"


def runs_tests(command: str) -> bool:
    """Whether a command runs a test runner, directly or through a launcher, and then ends."""
    return bool(find_test_runs(command))


def only_reads_text(command: str) -> bool:
    """Whether a command only looks at files' text or existence, and runs none of the code."""
    analysis = analyse(command)
    block = parse_block(command)
    if block is None or not analysis.parsed:
        return False
    parts = [part for part in analysis.parts if not _is_neutral(part)]
    if parts:
        return all(map(_reads_text, parts))
    # `[ -f x ]` is syntax to the grammar, so it is not among the parts.
    stages = [stage for pipeline in all_pipelines(block) for stage in pipeline.stages]
    return any(stage.kind == "condition" for stage in stages)


def could_not_run(exit_code: int | None, output: str) -> bool:
    """Whether a failure says that the check itself is not there, and not that it found fault."""
    if exit_code in (_NOT_EXECUTABLE, _NOT_FOUND):
        return True
    if not exit_code:
        return False
    lines = [line[:500] for line in output.rstrip().rsplit("\n", _LAST_LINES)[-_LAST_LINES:]]
    ending = without_terminal_codes("\n".join(lines))
    missing = tests_not_found(output)
    if missing and f"\nRan {counted(len(missing), 'test')} in" in ending:
        return True
    # A test that ran may have printed any of the messages itself.
    if re.search(_TESTS_RAN, ending, re.MULTILINE):
        return False
    return any(re.search(rf"^({message})", ending, re.MULTILINE) for message in _NOT_THERE)


def tests_not_found(output: str) -> list[str]:
    """Returns what unittest was told to run, and did not find. Other runners stop at that."""
    return re.findall(_UNITTEST_NAME_NOT_FOUND, without_terminal_codes(output))


def _is_neutral(part: SimpleCommand) -> bool:
    if not part.words:
        return True
    wraps_source = part.program in SHELLS and "-c" in part.arguments
    return part.plain and (part.program in _NEUTRAL or wraps_source)


def _reads_text(part: SimpleCommand) -> bool:
    if not part.plain:
        return False  # `./test` is the project's own.
    if part.program == "git":
        return not _GIT_READS_TEXT.isdisjoint(part.arguments[:1])
    if part.program in ("awk", "sed", "jq") and "-f" in part.arguments:
        return False  # It runs a program from a file, which may be the work.
    if part.program == "awk" and any("system" in argument for argument in part.arguments):
        return False
    return part.program in _READ_TEXT
