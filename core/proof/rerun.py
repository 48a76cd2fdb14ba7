"""Cuts a model's shell command down to the part that is safe and truthful to run again.

Each pipeline plays one role:

- A *test* is kept, without the stages after it, its output's redirections, and any flag that
  rewrites snapshots.
- A *build* before a test is kept, since the test would otherwise see old code.
- *Set-up* before a test, such as `cd` or `export`, is kept.
- All else is dropped. So what is not known to be harmless never runs a second time.

From the first test or build on, the steps are joined by `&&`, so that each counts in the exit code.
Set-up before that stays free to fail if it was, as in `source .venv/bin/activate; pytest`.

Where dropping something would change what the tests mean, there is no command to run again: they
need a server that the command started or an unknown script that it took in with `source`, or a
condition decides which of them run.
"""

import re
import shlex
from dataclasses import dataclass, replace
from typing import Final, Literal

from pilothouse.core.proof.invocations import invocations
from pilothouse.core.proof.programs import (
    changes_files,
    find_test_runs,
    is_build,
    rewrites_snapshots,
)
from pilothouse.core.proof.shell_structure import (
    Block,
    Chain,
    Pipeline,
    Stage,
    parse_block,
    shell_source_index,
    tokens,
    unquote,
)
from pilothouse.core.safety.analysis import analyse
from pilothouse.core.safety.read_only import is_read_only

_SET_UP: Final = (
    r"(cd|pushd|popd|export|unset|set|shopt|source|\.|ulimit|umask|mkdir -p|nvm use"
    r"|(conda|mamba|micromamba|pyenv) (activate|shell))( .*)?"
)
_ENVIRONMENT_FILE: Final = r"(activate|env|vars|profile|rc\b|nvm|conda|setup\.bash)[^/]*$"
# Commands in a `$(...)` that only give a value, though `safety` cannot vouch for them.
_GIVES_A_VALUE: Final = (
    r"(mktemp|go (list|env)|poetry env|npm (bin|root)|pkg-config|getconf|sysctl -n"
    r"|(pyenv|rbenv) (init|prefix|which)|conda (info|shell\.\w+))( .*)?"
)


class _NotRepeatable(Exception):
    """The tests cannot be parted from something that must not run again."""


@dataclass(frozen=True)
class _Step:
    """A pipeline that is kept, in the form in which it will run."""

    role: Literal["test", "build", "set-up", "variable"]
    text: str
    then: str = "&&"
    """The operator that leads on from it, if no test or build has come yet."""


def rerunnable_tests(command: str) -> str | None:
    """Returns the part of a command that can run again as a check, or None if there is none.

    A command that needs no change comes back exactly as it was.
    """
    block = parse_block(command)
    if block is None:
        return None
    try:
        kept = _tests_in(block)
    except (_NotRepeatable, RecursionError):
        return None
    if kept is None:
        return None
    return command if tokens(kept) == tokens(command) else kept


def is_plain_test_run(command: str) -> bool:
    """Whether a command runs tests and no more, so that its output and exit code can be trusted."""
    return rerunnable_tests(command) == command


def _tests_in(block: Block) -> str | None:
    steps = _steps(block)
    while steps and steps[-1].role != "test":
        steps.pop()
    if not steps:
        return None

    text = ""
    operator = ""
    must_pass = False
    for step in _without_needless_steps(steps):
        text += operator + step.text
        if step.role in ("test", "build"):
            must_pass = True
        operator = "; " if step.then == ";" else f" {step.then} "
        if must_pass:
            operator = " && "
    return text


def _steps(block: Block) -> list[_Step]:
    steps: list[_Step] = []
    has_background_job = False
    for chain in block:
        found = _chain_steps(chain)
        has_tests = any(step.role == "test" for step in found)
        if has_tests and has_background_job:
            raise _NotRepeatable
        if chain.in_background and not has_tests:
            has_background_job = True
        else:
            steps += found
    return steps


def _chain_steps(chain: Chain) -> list[_Step]:
    steps: list[_Step] = []
    follows_a_step = False
    for index, pipeline in enumerate(chain.pipelines):
        step = _pipeline_step(pipeline)
        if pipeline.operator == "||" and follows_a_step:
            # Of `pytest || python -m unittest`, the first is the one whose failure was hidden.
            if step is None or step.role != "set-up" or steps[-1].role != "set-up":
                continue
            steps[-1] = replace(steps[-1], then="||")
        follows_a_step = step is not None
        if step:
            may_fail = _may_fail(chain.pipelines[index + 1 :])
            steps.append(replace(step, then=";" if may_fail else "&&"))
    return steps


def _may_fail(following: list[Pipeline]) -> bool:
    """Whether the command would go on after a failure that these pipelines follow."""
    if not following:
        return True
    return following[0].operator == "||" and following[0].stages[0].program != "exit"


def _without_needless_steps(steps: list[_Step]) -> list[_Step]:
    """Drops the variables that nothing reads, and a test that repeats the step before it."""
    kept: list[_Step] = []
    for step in reversed(steps):
        if step.role == "variable" and not _is_read(step.text, kept):
            continue
        if not kept or step.role != "test" or step.text != kept[0].text:
            kept.insert(0, step)
    return kept


def _is_read(assignment: str, later: list[_Step]) -> bool:
    name = re.split(r"\W", assignment)[0]
    if name.endswith("PATH"):
        return True  # It is most likely exported already.
    return any(re.search(rf"(\$\{{?|export .*\b){name}\b", step.text) for step in later)


def _pipeline_step(pipeline: Pipeline) -> _Step | None:
    for index, stage in enumerate(pipeline.stages):
        if test := _test_text(stage):
            # As in `git ls-files '*_test.py' | xargs pytest`.
            inputs = pipeline.stages[:index]
            if any(stage.redirects or not analyse(stage.text).reads_only for stage in inputs):
                raise _NotRepeatable
            return _Step("test", " | ".join([*(stage.text for stage in inputs), test]))

    first = pipeline.stages[0]
    if _builds(first):
        return _Step("build", _build_text(first))
    if len(pipeline.stages) > 1:
        return None
    if first.assignments and not first.words:
        return _Step("variable", first.bare_text) if _can_set_again(first) else None
    if _is_set_up(first):
        return _set_up_step(first)
    return None


def _test_text(stage: Stage) -> str | None:
    """Returns the stage as it should run again, or None if it runs no tests."""
    if not find_test_runs(stage.bare_text):
        return None
    if stage.kind == "simple":
        return _simple_test_text(stage)

    # For an `if` or a `while`, the first block is the condition.
    body = _tests_in(stage.blocks[0]) if stage.blocks else None
    if body is None:
        raise _NotRepeatable
    if stage.kind == "group":
        return f"{{ {body}; }}"
    if stage.kind == "for":
        return f"{' '.join(stage.words)}; do {body} || exit 1; done"
    if stage.kind != "subshell" and "&&" not in body and ";" not in body:
        return body
    return _in_subshell(body)


def _in_subshell(command: str) -> str:
    # `((` would start arithmetic.
    return f"( {command} )" if command.startswith("(") else f"({command})"


def _simple_test_text(stage: Stage) -> str:
    if captured := re.fullmatch(r'\w+="?\$\((.*)\)"?', stage.bare_text, re.DOTALL):
        return _in_subshell(_required_tests(captured[1]))

    words = list(stage.words)
    if (index := shell_source_index(stage)) is not None:
        source = unquote(words[index])
        kept = _required_tests(source)
        if kept != source:
            words[index] = shlex.quote(kept)
    elif stage.program == "eval" or not _substitutions_are_harmless(stage):
        raise _NotRepeatable
    else:
        words = _without_rewriting_flags(stage)

    words = [word for word in [*stage.assignments, *words] if not rewrites_snapshots(word)]
    inputs = [redirect for redirect in stage.redirects if re.match(r"<(?!<[^<])", redirect)]
    return " ".join([*words, *inputs])


def _required_tests(command: str) -> str:
    kept = rerunnable_tests(command)
    if kept is None:
        raise _NotRepeatable
    return kept


def _without_rewriting_flags(stage: Stage) -> list[str]:
    run = find_test_runs(stage.bare_text)[0]
    # The words before the runner's own are its launchers', for which `-u` means something else.
    start = max(1, len(stage.words) - len(run.arguments))
    arguments = [word for word in stage.words[start:] if not changes_files(unquote(word), run)]
    if arguments != stage.words[start:] and arguments[-1:] == ["--"]:
        arguments.pop()
    return [*stage.words[:start], *arguments]


def _builds(stage: Stage) -> bool:
    if stage.kind == "subshell":
        return any(step.role == "build" for step in _steps(stage.blocks[0]))
    if stage.kind != "simple" or shell_source_index(stage) is not None:
        return False
    return any(map(is_build, invocations(stage.bare_text))) and _substitutions_are_harmless(stage)


def _build_text(stage: Stage) -> str:
    if stage.kind == "simple":
        return stage.bare_text
    return _in_subshell(" && ".join(step.text for step in _steps(stage.blocks[0])))


def _can_set_again(stage: Stage) -> bool:
    if not _substitutions_are_harmless(stage):
        return False
    return not any(map(rewrites_snapshots, stage.assignments))


def _is_set_up(stage: Stage) -> bool:
    if stage.kind == "simple":
        is_shell_hook = stage.program == "eval" and re.fullmatch(r'eval "\$\(.*\)"', stage.text)
        return bool(is_shell_hook or re.fullmatch(_SET_UP, " ".join(stage.words), re.DOTALL))
    if stage.kind not in ("if", "group"):
        return False
    # As in `if [ -d .venv ]; then . .venv/bin/activate; fi`.
    parts = analyse(stage.text).changing_parts
    lines = [" ".join([part.program, *part.arguments]) for part in parts if not part.writes]
    return bool(parts) and len(parts) == sum(1 for line in lines if re.fullmatch(_SET_UP, line))


def _set_up_step(stage: Stage) -> _Step | None:
    if stage.kind != "simple":
        return _Step("set-up", stage.text)
    if not _substitutions_are_harmless(stage) or _sources_unknown_script(stage):
        raise _NotRepeatable
    words = [word for word in stage.words if not rewrites_snapshots(word)]
    if words == ["export"]:
        return None
    silencers = [redirect for redirect in stage.redirects if redirect.endswith("/dev/null")]
    return _Step("set-up", " ".join([*stage.assignments, *words, *silencers]))


def _sources_unknown_script(stage: Stage) -> bool:
    """Whether the stage takes in a script that may do more than set variables."""
    if stage.program not in ("source", "."):
        return False
    return not any(re.search(_ENVIRONMENT_FILE, path) for path in stage.arguments[:1])


def _substitutions_are_harmless(stage: Stage) -> bool:
    """Whether all that runs in a `$(...)` among the stage's words only gives a value."""
    words = [word for word in [*stage.assignments, *stage.words] if re.search(r"[(`]", word)]
    for part in analyse(" ".join([":", *words])).parts:
        line = " ".join([part.program, *part.arguments])
        if not is_read_only(part) and not re.fullmatch(_GIVES_A_VALUE, line):
            return False
    return True
