"""Makes `pytest | tail` fail when pytest does.

`set -o pipefail` for a whole check would be wrong: in `big | grep -q x`, grep leaves early and the
closed pipe kills `big`. So it is set for one pipeline at a time, and only where the last stage
merely shows output.
"""

import re
from collections.abc import Iterator
from typing import Final

from pilothouse.core.proof.shell_structure import Pipeline, Stage, all_pipelines, parse_block

_SHOW_OUTPUT: Final = {"tail", "tee", "cat", "head", "less", "more"}
_ENDLESS_DEVICE: Final = r"/dev/(u?random|zero)"

_Insertion = tuple[int, str]
"""Text, and the byte before which it goes."""


def with_pipefail(command: str) -> str:
    """Returns the command such that no `| tail` or the like hides a failure. It needs bash."""
    block = parse_block(command)
    # Whoever reads PIPESTATUS has seen to it, and a subshell would change what they read.
    if block is None or "PIPESTATUS" in command:
        return command

    source = command.encode(errors="replace")
    insertions: list[_Insertion] = []
    for pipeline in all_pipelines(block):
        if gets_pipefail(pipeline):
            insertions += _insertions(pipeline, source)
    if not insertions:
        return command

    pieces = []
    done = 0
    for position, text in sorted(insertions, key=lambda insertion: insertion[0]):
        pieces += [source[done:position].decode(), text]
        done = position
    return "".join([*pieces, source[done:].decode()])


def gets_pipefail(pipeline: Pipeline) -> bool:
    """Whether `with_pipefail` makes a failure before the pipeline's last stage count."""
    if len(pipeline.stages) < 2 or not shows_output(pipeline.stages[-1]):
        return False
    # Only a closed pipe ever ends `yes | head`, and that is no failure.
    has_head = any(stage.program == "head" for stage in pipeline.stages[1:])
    return not (has_head and _is_endless(pipeline.stages[0]))


def shows_output(stage: Stage) -> bool:
    return stage.program in _SHOW_OUTPUT


def _insertions(pipeline: Pipeline, source: bytes) -> Iterator[_Insertion]:
    stages = pipeline.stages
    opening = "(set -o pipefail; "
    closing = ")"
    if _may_close_a_pipe_early(stages):
        deciding = [index for index, stage in enumerate(stages) if not shows_output(stage)]
        opening = "( "
        closing = f'; exit "${{PIPESTATUS[{max(deciding, default=0)}]}}")'
    if source[: stages[0].start].endswith(b"("):
        opening = f" {opening}"  # `((` would start arithmetic.

    yield stages[0].start, opening
    for stage in stages[1:]:
        if stage.program == "head":
            # The rest is read too, so that the command can finish and give its own exit code.
            yield stage.start, "{ "
            yield stage.end, "; cat >/dev/null; }"
    yield stages[-1].end, closing


def _may_close_a_pipe_early(stages: list[Stage]) -> bool:
    """Whether a stage may die of a closed pipe though all is well, which pipefail would count."""
    if _is_endless(stages[0]) or any(stage.kind != "simple" for stage in stages):
        return True
    for stage in stages[1:]:
        stops_at_a_match = any(
            re.fullmatch(r"-\w*[qml]\w*|--(quiet|max-count).*", argument)
            for argument in stage.arguments
        )
        if stage.program in ("grep", "egrep", "rg") and stops_at_a_match:
            return True
    return False


def _is_endless(stage: Stage) -> bool:
    with_redirects = " ".join([stage.text, *stage.redirects])
    if stage.program == "yes" or re.search(_ENDLESS_DEVICE, with_redirects):
        return True
    follows = not {"-f", "-F", "--follow"}.isdisjoint(stage.arguments)
    return follows and (stage.program in ("tail", "journalctl") or "logs" in stage.arguments)
