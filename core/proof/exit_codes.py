"""Finds out whether a check could ever fail, by following every way through it.

Any program may pass or fail, except for the few that never fail, such as `echo`. The operators,
`exit` and `set -e` then decide how the whole can end. A check is refused on this module's word, so
all doubt counts as "it can fail": syntax that is not followed here may end the shell in any way.

A check runs as `with_pipefail` gives it, so `pytest | tail` can fail.
"""

import re
from dataclasses import dataclass, replace
from typing import Final

from pilothouse.core.base.text import one_line
from pilothouse.core.proof.pipefail import gets_pipefail, shows_output
from pilothouse.core.proof.shell_structure import (
    Block,
    Chain,
    Pipeline,
    Stage,
    all_pipelines,
    parse_block,
    shell_source_index,
    unquote,
)
from pilothouse.core.safety.wrappers import SHELLS

_NEVER_FAIL: Final = {"true", ":", "echo", "printf", "pwd", "export", "break", "continue"}
# These take whatever is piped into them.
_FILTERS: Final = {"wc", "sort", "uniq", "tr", "cut"}
# These run shell code that is not seen here, in the same shell.
_RUN_UNSEEN_CODE: Final = {"eval", "source", ".", "trap", "exec", "kill", "return", "shopt"}
# `${name:?}` and arithmetic can end the shell, whichever command they are given to.
_FAILING_EXPANSION: Final = r"\$\{\w+:?\?|\$\(\("
_LONGEST_QUOTED_STAGE: Final = 40


@dataclass(frozen=True)
class _State:
    """One way in which the shell may stand after a command."""

    failed: bool = False
    exited: bool = False
    errexit: bool = False
    nounset: bool = False
    pipefail: bool = False


@dataclass(frozen=True)
class _Context:
    """What holds for a command because of where it stands."""

    is_tested: bool = False
    """It is a condition, whose failure `set -e` lets pass."""
    is_rewritten: bool = True
    """`with_pipefail` reaches it."""


def cannot_fail(command: str) -> str | None:
    """Returns why a check could never fail and what to do about it, or None if it can fail."""
    block = parse_block(command)
    if block is None:
        return None
    try:
        endings = _run_block(block, {_State()}, _Context())
    except RecursionError:
        return None
    if any(state.failed for state in endings):
        return None
    return _explain(block)


def _run_block(block: Block, states: set[_State], context: _Context) -> set[_State]:
    for chain in block:
        if chain.in_background:
            states = {state if state.exited else replace(state, failed=False) for state in states}
        else:
            states = _run_chain(chain, states, context)
    return states


def _run_chain(chain: Chain, states: set[_State], context: _Context) -> set[_State]:
    for pipeline in chain.pipelines:
        is_tested = context.is_tested or pipeline.negated or pipeline is not chain.pipelines[-1]
        following = set()
        for state in states:
            is_skipped = pipeline.operator == ("&&" if state.failed else "||")
            if state.exited or is_skipped:
                following.add(state)
            else:
                following |= _run_pipeline(pipeline, state, replace(context, is_tested=is_tested))
        states = following
    return states


def _run_pipeline(pipeline: Pipeline, before: _State, context: _Context) -> set[_State]:
    if len(pipeline.stages) == 1:
        states = _run_stage(pipeline.stages[0], before, context)
    else:
        states = {replace(before, failed=failed) for failed in _piped(pipeline, before, context)}

    results = set()
    for state in states:
        if state.exited:
            results.add(state)
        elif pipeline.negated:
            results.add(replace(state, failed=not state.failed))
        else:
            stops = state.failed and state.errexit and not context.is_tested
            results.add(replace(state, exited=stops))
    return results


def _piped(pipeline: Pipeline, before: _State, context: _Context) -> set[bool]:
    """Returns the values that `failed` may have after several stages."""
    all_count = before.pipefail or (context.is_rewritten and gets_pipefail(pipeline))
    results = {False}
    for stage in pipeline.stages if all_count else pipeline.stages[-1:]:
        is_filter = stage.program in _FILTERS or shows_output(stage)
        checks_order = stage.program == "sort" and re.search(r" -\w*[cC]| --check", stage.text)
        if stage is pipeline.stages[0] or not is_filter or checks_order:
            results |= {state.failed for state in _run_stage(stage, before, context)}
    return results


def _run_stage(stage: Stage, before: _State, context: _Context) -> set[_State]:
    may_end_the_shell = r"\$[\w{(]" if before.nounset else _FAILING_EXPANSION
    if not stage.blocks and re.search(may_end_the_shell, stage.text):
        return _any_ending(before)
    if any(re.match(r"<(?!<)", redirect) for redirect in stage.redirects):
        unread = replace(stage, redirects=[])
        return _run_stage(unread, before, context) | {replace(before, failed=True)}
    match stage.kind:
        case "simple":
            return _run_simple(stage, before)
        case "condition":
            return _pass_or_fail(before)
        case "group":
            return _run_block(stage.blocks[0], {before}, context)
        case "subshell":
            endings = _run_block(stage.blocks[0], {before}, context)
            return {replace(before, failed=ending.failed) for ending in endings}
        case "if":
            return _run_if(stage.blocks, {before}, context)
        case "for" | "while":
            return _run_loop(stage, before, context)
        case _:
            return _any_ending(before)


def _run_if(blocks: list[Block], states: set[_State], context: _Context) -> set[_State]:
    if not blocks:
        return {replace(state, failed=False) for state in states}
    if len(blocks) == 1:
        return _run_block(blocks[0], states, context)
    condition, branch, *others = blocks
    tested = _run_block(condition, states, replace(context, is_tested=True))
    exited = {state for state in tested if state.exited}
    failed = {state for state in tested - exited if state.failed}
    return _run_block(branch, tested - failed, context) | _run_if(others, failed, context)


def _run_loop(stage: Stage, before: _State, context: _Context) -> set[_State]:
    # A loop that waits for something fails by running out of time.
    if stage.kind == "while" and not stage.text.startswith(("while read", "while IFS")):
        return _any_ending(before)
    not_entered = replace(before, failed=False)
    return {not_entered} | _run_block(stage.blocks[-1], {before}, context)


def _run_simple(stage: Stage, before: _State) -> set[_State]:
    program = stage.program
    if program == "exit":
        return _exit(stage.arguments, before)
    if program == "set":
        return {_set_options(stage.arguments, before)}
    if program in SHELLS and (index := shell_source_index(stage)) is not None:
        return _run_shell(stage, index, before)
    if program in _RUN_UNSEEN_CODE and not stage.text.endswith("/activate"):
        return _any_ending(before)
    if program == "false":
        return {replace(before, failed=True)}
    if _never_fails(stage):
        return {replace(before, failed=False)}
    return _pass_or_fail(before)


def _never_fails(stage: Stage) -> bool:
    if not stage.words:
        # An assignment has the exit code of the command in it.
        return not re.search(r"\$\(|`", stage.text)
    if "/" in stage.words[0] and not stage.words[0].startswith(("/bin/", "/usr/bin/")):
        return False
    return stage.program in _NEVER_FAIL or stage.words == ["wait"]


def _exit(arguments: list[str], before: _State) -> set[_State]:
    exited = replace(before, exited=True)
    if arguments in ([], ["$?"]):
        return {exited}
    if arguments[0].isdecimal():
        return {replace(exited, failed=arguments[0].strip("0") != "")}
    return _pass_or_fail(exited)


def _set_options(arguments: list[str], before: _State) -> _State:
    state = replace(before, failed=False)
    turns_on = True
    for argument in arguments:
        is_flags = bool(re.fullmatch(r"[-+][a-zA-Z]+", argument))
        if is_flags:
            turns_on = argument.startswith("-")
        if argument == "errexit" or (is_flags and "e" in argument):
            state = replace(state, errexit=turns_on)
        if argument == "pipefail":
            state = replace(state, pipefail=turns_on)
        if argument == "nounset" or (is_flags and "u" in argument):
            state = replace(state, nounset=turns_on)
    return state


def _run_shell(stage: Stage, source_index: int, before: _State) -> set[_State]:
    block = parse_block(unquote(stage.words[source_index]))
    if block is None:
        return _pass_or_fail(before)
    started = _set_options(stage.words[1:source_index], _State())
    endings = _run_block(block, {started}, _Context(is_rewritten=False))
    return {replace(before, failed=ending.failed) for ending in endings}


def _pass_or_fail(before: _State) -> set[_State]:
    return {replace(before, failed=False), replace(before, failed=True)}


def _any_ending(before: _State) -> set[_State]:
    return _pass_or_fail(before) | _pass_or_fail(replace(before, exited=True))


def _explain(block: Block) -> str:
    """Returns the sentence for a block that cannot fail."""
    pipelines = list(all_pipelines(block))
    stages = [stage for pipeline in pipelines for stage in pipeline.stages]
    idle = {*_NEVER_FAIL, "", "exit", "set"}
    if all(stage.program in idle and stage.kind != "condition" for stage in stages):
        return "It checks nothing, so it always passes. Use a command that fails without the work."

    chain = block[-1]
    pipeline = chain.pipelines[-1]
    last = pipeline.stages[-1]
    fallback = next((item for item in reversed(chain.pipelines) if item.operator == "||"), None)
    if chain.in_background:
        return "It ends in `&`, so it passes without waiting for the result. Remove the `&`."
    if fallback:
        hider = f"|| {_short(fallback.stages[0])}"
        return f"`{hider}` turns every failure into a pass. Remove it, or end it with `exit 1`."
    if len(pipeline.stages) > 1:
        return f"`| {_short(last)}` passes whatever it is given. Remove it, or test its output."
    if len(block) > 1 and last.kind == "simple" and last.program in {*idle, "wait"}:
        return (
            f"Only its last command counts, and `{_short(last)}` always passes. "
            "Remove that, or join the commands with `&&`."
        )
    return "It exits with 0 whatever happens. Make it exit with another code when the check fails."


def _short(stage: Stage) -> str:
    return one_line(stage.text, _LONGEST_QUOTED_STAGE)
