"""Makes test runners name every test, without changing which commands pass.

Pytest and go take options from variables, which reach them through make, npm and scripts. The
others need a flag, which is added only where the command plainly is that runner. Node needs none.

Where the answer is in the project's files, as for `npm test`, the command gets a `$(...)` that
looks there and prints the flags. It then sees the right folder and the right version of the tree.

If the output goes through a filter such as `grep` or `tail`, no runner is made to say more. That
could change what the filter finds, or push the failures out of its view. Watch modes are turned
off in any case.
"""

import re
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Final

from pilothouse.core.system.grammars import parse, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

_PYTEST_KEEP_GOING: Final = "--continue-on-collection-errors"
# Unlike -v, this is not undone by -q. Versions before 8.1 ignore it.
_PYTEST_LINE_PER_TEST: Final = "-o verbosity_test_cases=1"
# Every kind of result, for those versions. -rA would add all that the passing tests printed.
_PYTEST_SUMMARY: Final = "-rpsxXEf"
# Plain -v would make `go build` talk too.
_GO_VERBOSE: Final = "-test.v"

_JEST_NO_WATCH: Final = "--watch=false --watchAll=false"
# A reporter on the command line would replace the project's own, which may write a file.
_VITEST_REPORTER: Final = "$(grep -qs reporters vite*.config.* || echo --reporter=verbose)"
# The rules of `_jest_edits` and `_vitest_edits`, for the last command of a package's script.
_PRINT_SCRIPT_FLAGS: Final = r"""
const [name, separator, given, jest, reporter] = process.argv.slice(1).map(word => word.slice(1));
const script = require("./package.json").scripts[name].split("&&").pop().trim() + given;
const plain = /^(\w+=\S* +|cross-env +|npx +)*(jest|react-scripts test|vitest)( [^|;&<>#`]*)?$/;
const runner = script.match(plain)[2];
const run = /--run\b/.test(script) ? "" : "--run";
const vitest = / (--reporter|--config|-c)/.test(script) ? run : run + " " + reporter;
if (!/ (--|bench|list|init)( |$)/.test(script))
  console.log(separator, runner == "vitest" ? vitest : jest);
"""

# With any of these set, jest takes its reader for an agent, and lists no test even with --verbose.
_AGENT_VARIABLES: Final = (
    "AI_AGENT",
    "AUGMENT_AGENT",
    "CLAUDE_CODE",
    "CLAUDECODE",
    "CODEX_SANDBOX",
    "CODEX_THREAD_ID",
    "CURSOR_AGENT",
    "GEMINI_CLI",
    "GOOSE_PROVIDER",
    "OPENCODE",
    "REPL_ID",
)

_NOT_A_FILTER: Final = r"(tee|cat|xargs)\b"
# Words that may stand before a runner: wrappers, their subcommands and options, and variables.
_BEFORE_RUNNER: Final = (
    r"env|time|timeout|nice|exec|npx|pnpm|yarn|bunx|cross-env|node|uv|poetry|pipenv|pdm"
    r"|hatch|run|-[\w-]+(=.*)?|\w+=.*|[\d.]+[smh]?"
)


@dataclass(frozen=True)
class Instrumented:
    """A command to run in place of the one that was given, and the variables for it."""

    command: str
    pytest_options: str = ""
    go_flags: str = ""
    may_run_jest: bool = False

    def env(self, base: Mapping[str, str]) -> dict[str, str]:
        """Returns the whole environment to run the command with."""
        env = dict(base)
        if self.may_run_jest:
            for name in _AGENT_VARIABLES:
                env.pop(name, None)
        if self.pytest_options:
            env["PYTEST_ADDOPTS"] = (
                f"{base.get('PYTEST_ADDOPTS', '')} {self.pytest_options}".strip()
            )
        if self.go_flags:
            go_flags = base.get("GOFLAGS") or _saved_go_flags(base)
            env["GOFLAGS"] = f"{go_flags} {self.go_flags}".strip()
        return env


def instrument(command: str) -> Instrumented:
    """Returns the form of a shell command in which its runners name every test."""
    source = command.encode(errors="surrogatepass")
    root = parse("bash", source)
    commands = [node for node in _walk(root) if node.type == "command"]
    is_filtered = any(map(_leads_to_filter, _walk(root)))

    edits: list[_Edit] = []
    if not root.has_error:
        for node in commands:
            edits.extend(_edits(node, is_filtered=is_filtered))
    for edit in sorted(edits, key=lambda edit: edit.start, reverse=True):
        source = source[: edit.start] + edit.text.encode() + source[edit.end :]
    return Instrumented(
        source.decode(errors="surrogatepass"),
        pytest_options=_pytest_options(command, is_filtered=is_filtered),
        go_flags="" if is_filtered else _GO_VERBOSE,
        may_run_jest=any("--verbose" in edit.text for edit in edits),
    )


def _pytest_options(command: str, *, is_filtered: bool) -> str:
    # Without its terminal plugin, pytest would refuse -r.
    if is_filtered or re.search(r"no:terminal\b|--co\b|--collect-?only", command):
        return _PYTEST_KEEP_GOING
    return f"{_PYTEST_KEEP_GOING} {_PYTEST_LINE_PER_TEST} {_PYTEST_SUMMARY}"


def _saved_go_flags(env: Mapping[str, str]) -> str:
    """Returns the flags that `go env -w` has saved, which the variable would otherwise hide."""
    home = Path(env.get("HOME", "/"))
    if sys.platform == "darwin":
        settings = home / "Library/Application Support"
    else:
        settings = Path(env.get("XDG_CONFIG_HOME") or home / ".config")
    try:
        text = Path(env.get("GOENV") or settings / "go/env").read_text(errors="replace")
    except OSError:
        return ""
    saved = re.search(r"^GOFLAGS=(.*)", text, re.MULTILINE)
    return saved[1] if saved else ""


def _walk(root: "Node") -> Iterator["Node"]:
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        pending.extend(node.children)


def _leads_to_filter(node: "Node") -> bool:
    """Returns whether this is a pipe into a program that may change what goes through it."""
    if node.type not in ("|", "|&") or not node.parent or node.parent.type != "pipeline":
        return False
    stage = text_of(node.next_sibling) if node.next_sibling else ""
    return not re.match(_NOT_A_FILTER, stage)


@dataclass(frozen=True)
class _Edit:
    """Text to put in place of a span of the command's bytes."""

    start: int
    end: int
    text: str


class _Call:
    """A program and its arguments, with the place of each in the command."""

    def __init__(self, nodes: list["Node"], *, is_filtered: bool) -> None:
        self._nodes = nodes
        self.is_filtered = is_filtered
        self.words = [text_of(node).strip("'\"") for node in nodes]
        self.program = self.words[0].rpartition("/")[2]

    def add_after(self, index: int, flags: str) -> _Edit:
        end = self._nodes[index].end_byte
        return _Edit(end, end, f" {flags}")

    def add_last_option(self, flags: str) -> _Edit:
        end = self.words.index("--") if "--" in self.words else len(self.words)
        return self.add_after(end - 1, flags)

    def remove(self, *flags: str) -> list[_Edit]:
        return [
            _Edit(self._nodes[index].start_byte, self._nodes[index].end_byte, "")
            for index, word in enumerate(self.words)
            if word in flags
        ]


def _edits(command: "Node", *, is_filtered: bool) -> list[_Edit]:
    name = command.child_by_field_name("name")
    if name is None or _is_captured(command):
        return []
    nodes = [name, *command.children_by_field_name("argument")]
    # Wrappers are few. The limit keeps a very long command cheap.
    for start in range(min(len(nodes), 12)):
        call = _Call(nodes[start:], is_filtered=is_filtered)
        for program, find_edits in _RUNNERS.items():
            if re.fullmatch(program, call.program) and (edits := find_edits(call)):
                return edits
        if not re.fullmatch(_BEFORE_RUNNER, call.program) and "=" not in call.words[0]:
            break
    return []


def _is_captured(command: "Node") -> bool:
    node = command.parent
    while node and not node.type.endswith("_substitution"):
        node = node.parent
    return node is not None


def _unittest_edits(call: _Call) -> list[_Edit]:
    arguments = " ".join(call.words[1:])
    runs_unittest = re.match(r"(?:run )?(?:-[WX] \S+ |-[^cm\s]\S* )*-m unittest(?: |$)", arguments)
    if not runs_unittest or call.is_filtered:
        return []
    return [call.add_last_option("-v")]  # The last of -q and -v wins.


def _jest_edits(call: _Call) -> list[_Edit]:
    return [call.add_last_option(_jest_flags(call))]


def _jest_flags(call: _Call) -> str:
    return _JEST_NO_WATCH if call.is_filtered else f"--verbose {_JEST_NO_WATCH}"


def _vitest_edits(call: _Call) -> list[_Edit]:
    if {"bench", "list", "init"} & set(call.words):
        return []
    flags = [] if "--run" in call.words else ["--run"]  # Vitest refuses to get it twice.
    may_choose_reporter = any(re.match("--reporter|--config|-c", word) for word in call.words)
    if not may_choose_reporter and not call.is_filtered:
        flags.append(_VITEST_REPORTER)
    return [call.add_last_option(" ".join(flags))]


def _node_edits(call: _Call) -> list[_Edit]:
    return call.remove("--watch") if "--test" in call.words else []


def _cargo_edits(call: _Call) -> list[_Edit]:
    subcommand = next((word for word in call.words[1:] if not word.startswith(("-", "+"))), "")
    if subcommand not in ("test", "t") or call.is_filtered:
        return []
    edits = call.remove("-q", "--quiet")
    if "--no-fail-fast" not in call.words:
        edits.append(call.add_after(call.words.index(subcommand), "--no-fail-fast"))
    return edits


def _package_script_edits(call: _Call) -> list[_Edit]:
    """Passes flags on to a script of package.json, if that turns out to end in jest or vitest."""
    words = [word for word in call.words[1:] if word not in ("-s", "--silent")]
    says_run = words[:1] in (["run"], ["run-script"])
    if says_run:
        del words[0]
    if not words or not re.fullmatch(r"t|test[\w:-]*", words[0]):
        return []
    name = "test" if words[0] == "t" else words[0]
    arguments = words[1:]
    separator = ""
    edits = []
    if call.program == "pnpm" and not says_run:
        # `pnpm test` takes flags as its own, where `pnpm run test` passes them on.
        if words[0] == "t" or any(word.startswith("-") for word in arguments):
            return []
        edits.append(call.add_after(0, "run"))
    elif call.program == "npm":
        if arguments[:1] == ["--"]:
            del arguments[0]
        elif any(word.startswith("-") for word in arguments):
            return []  # It may choose another package.json, as --workspace does.
        else:
            separator = "--"
    return [*edits, call.add_after(-1, _script_flags(call, name, separator, arguments))]


def _script_flags(call: _Call, name: str, separator: str, arguments: list[str]) -> str:
    """Returns the `$(...)` that prints the flags for a script, or nothing if it can take none."""
    given = "".join(f" {word}" for word in arguments)
    # Each starts with a colon, or node would take some for options of its own.
    values = shlex.join(f":{value}" for value in (name, separator, given, _jest_flags(call)))
    reporter = "" if call.is_filtered else _VITEST_REPORTER
    script = shlex.quote(" ".join(_PRINT_SCRIPT_FLAGS.split()))
    look_up = f'NODE_OPTIONS= node -e {script} {values} ":{reporter}" 2>/dev/null'
    return f"$({look_up})"


_RUNNERS: Final[Mapping[str, Callable[[_Call], list[_Edit]]]] = {
    r"python[\d.]*|pypy3?|coverage": _unittest_edits,
    r"jest(\.js)?": _jest_edits,
    r"vitest(\.mjs)?": _vitest_edits,
    "node": _node_edits,
    "cargo": _cargo_edits,
    "npm|pnpm|yarn": _package_script_edits,
}
