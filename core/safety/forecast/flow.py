"""Walks a command's statements as bash would run them, and collects what they do to files.

Nothing is run. The walk carries every `ShellState` that the shell may be in, and applies each
statement to each of them.

What always holds:
- Nothing is assumed to go well. A `cd` that may fail leaves two states, and only `&&`, `|| exit` or
  `set -e` gets rid of the unlucky one. A variable has the value that the command or its environment
  gives it, and is otherwise empty.
- What cannot be known stays in a value as a mark, and is never replaced by a likely value.
- The disk is seen as it is before the command. `Disk` says where that can no longer be trusted.
- The walk is bounded. If it is cut short, the forecast says so.

A `for` loop is walked once for each of its values. Any other loop is walked twice, which shows what
one round leaves to the next.
"""

import logging
import re
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Final, assert_never

from pilothouse.core.safety.forecast import programs, syntax, values
from pilothouse.core.safety.forecast.builtin_commands import (
    BUILTINS,
    DECLARATIONS,
    Disk,
    variables_read,
)
from pilothouse.core.safety.forecast.effects import (
    UNKNOWN_EFFECTS,
    Action,
    Call,
    Effects,
    Forecast,
    Others,
    Target,
)
from pilothouse.core.safety.forecast.expansion import Expander, ShellExits
from pilothouse.core.safety.forecast.listings import find_commands, finds_no_content, found_by_find
from pilothouse.core.safety.forecast.state import UNKNOWN_LINES, Lines, ShellState, distinct
from pilothouse.core.safety.forecast.syntax import Statement
from pilothouse.core.safety.forecast.values import UNKNOWN
from pilothouse.core.safety.shell_syntax import LONGEST_COMMAND
from pilothouse.core.safety.wrappers import SHELL_STARTERS, SHELLS, shell_source, split_wrapper

logger = logging.getLogger(__name__)

_MAX_STEPS: Final = 20_000
_MAX_SECONDS: Final = 3.0
_MAX_DEPTH: Final = 8
_MAX_ROUNDS: Final = 200
_OTHERS_IN_ORDER: Final[tuple[Others, ...]] = ("never", "unlikely", "possibly")
_ACTION_OF_REDIRECT: Final[dict[str, Action]] = {
    ">": "overwrite",
    ">|": "overwrite",
    "&>": "overwrite",
    ">&": "overwrite",
    ">>": "edit",
    "&>>": "edit",
    "<>": "edit",
}
_STREAM: Final = r"/dev/(null|stdout|stderr|tty|fd/\d+)"


def forecast(command: str, cwd: Path, home: Path, environ: Mapping[str, str]) -> Forecast:
    """Looks at the disk, so call it just before the command would run. It never raises."""
    variables = {name: (value,) for name, value in {**environ, "HOME": str(home)}.items()}
    variables.pop("OLDPWD", None)
    walk = _Walk(Disk(str(cwd)))
    is_complete = False
    try:
        walk.run_source(command, ShellState(str(cwd), variables, frozenset(variables)))
        is_complete = True
    except (values.TooMuch, RecursionError):
        logger.debug("A command was too much to follow")
    except Exception:
        # The text is the model's and the disk can change under us. Neither may stop a session.
        logger.exception("A command could not be followed")
    targets = tuple(dict.fromkeys(walk.disk.targets))
    others = walk.others if is_complete else "possibly"
    return Forecast(
        targets, tuple(dict.fromkeys(walk.redirected)), tuple(walk.calls), others, is_complete
    )


class _Walk:
    """One walk through a command, with what it has found so far."""

    def __init__(self, disk: Disk) -> None:
        self.disk = disk
        self.calls: list[Call] = []
        self.redirected: list[Target] = []
        self.others: Others = "never"
        self._functions: dict[str, Statement] = {}
        self._steps = 0
        self._deadline = time.monotonic() + _MAX_SECONDS
        self._depth = 0
        self._conditions = 0
        """How many conditions the walk is inside. There, `set -e` does not apply."""

    def run_source(self, source: str, state: ShellState) -> list[ShellState]:
        if len(source) > LONGEST_COMMAND:
            raise values.TooMuch
        statement, is_sound = syntax.parse_statements(source)
        if not is_sound:
            self.others = "possibly"
        return self._run_nested(statement, state)

    def _run_nested(self, statement: Statement, state: ShellState) -> list[ShellState]:
        if self._depth >= _MAX_DEPTH:
            raise values.TooMuch
        self._depth += 1
        states = self._run(statement, [state])
        self._depth -= 1
        return states

    def _run(self, statement: Statement, states: Iterable[ShellState]) -> list[ShellState]:
        afters = []
        for state in distinct(states):
            self._steps += 1
            if self._steps > _MAX_STEPS or time.monotonic() > self._deadline:
                raise values.TooMuch
            try:
                afters += [state] if state.jump else self._run_one(statement, state)
            except ShellExits:
                afters.append(replace(state, jump="exit", succeeded=False))
        return distinct(afters)

    def _run_one(self, statement: Statement, state: ShellState) -> list[ShellState]:
        match statement:
            case syntax.Simple():
                return self._exit_on_error(self._simple(statement, state))
            case syntax.Redirected():
                return self._redirected(statement, state)
            case syntax.Block(statements):
                states = [state.ending(succeeded=True)] if not statements else [state]
                for each in statements:
                    states = self._run(each, states)
                return states
            case syntax.Pipe() | syntax.Subshell():
                return self._exit_on_error(self._in_subshell(statement, state))
            case syntax.AndOr() | syntax.Not() | syntax.If():
                return self._branch(statement, state)
            case syntax.While():
                return self._while(statement, state)
            case syntax.For():
                return self._for(statement, state)
            case syntax.Function(name, body):
                self._functions[name] = body
                return [state]
            case _:
                assert_never(statement)

    def _exit_on_error(self, states: list[ShellState]) -> list[ShellState]:
        if self._conditions:
            return states
        return [
            replace(state, jump=state.jump or "exit")
            if "e" in state.options and state.succeeded is False
            else state
            for state in states
        ]

    def _decide(
        self, condition: Statement | None, state: ShellState
    ) -> tuple[list[ShellState], list[ShellState]]:
        """Returns the states in which a condition holds, and the others."""
        self._conditions += 1
        states = self._run(condition, [state]) if condition else [state.ending(succeeded=None)]
        self._conditions -= 1
        holds = [each.ending(succeeded=True) for each in states if each.succeeded is not False]
        fails = [each.ending(succeeded=False) for each in states if each.succeeded is not True]
        return holds, fails

    def _branch(
        self, statement: syntax.AndOr | syntax.Not | syntax.If, state: ShellState
    ) -> list[ShellState]:
        match statement:
            case syntax.AndOr(left, operator, right):
                holds, fails = self._decide(left, state)
                if operator == "&&":
                    return self._run(right, holds) + fails
                return holds + self._run(right, fails)
            case syntax.Not(body):
                holds, fails = self._decide(body, state)
                return [each.ending(succeeded=not each.succeeded) for each in holds + fails]
            case syntax.If(condition, then, otherwise):
                holds, fails = self._decide(condition, state)
                return self._run(then, holds) + self._run(otherwise, fails)
            case _:
                assert_never(statement)

    def _in_subshell(
        self, statement: syntax.Pipe | syntax.Subshell, state: ShellState
    ) -> list[ShellState]:
        if isinstance(statement, syntax.Subshell):
            return _back_in(state, self._run(statement.body, [state]))
        piped = replace(state, stdin=self._capture(statement.left, state))
        return _back_in(state, self._run(statement.right, [piped]))

    def _capture(self, statement: Statement, state: ShellState) -> Lines:
        """Returns all the lines that a statement may print."""
        match statement:
            case syntax.Block((syntax.Redirected(syntax.Simple((), ()), (redirect,)),)):
                if redirect.operator == "<":  # `$(<file)`
                    return self._input_of(Expander(state, self._capture).text(redirect.word), state)
        afters = self._run(statement, [replace(state, printed=())])
        outputs = list(dict.fromkeys(each.printed or () for each in afters))
        if len(outputs) == 1:
            return outputs[0]
        lines = tuple(dict.fromkeys(line for output in outputs for line in output))
        # One value cannot say "this line, or nothing".
        return lines if all(outputs) or len(lines) != 1 else UNKNOWN_LINES

    def _for(self, loop: syntax.For, state: ShellState) -> list[ShellState]:
        words = Expander(state, self._capture).words(loop.words)
        items = [item for word in words for item in values.expanded(word, state.cwd)]
        return self._rounds(
            loop.name, items if len(items) <= _MAX_ROUNDS else words, loop.body, state
        )

    def _rounds(
        self, name: str, items: Iterable[str], body: Statement, state: ShellState
    ) -> list[ShellState]:
        states = [state]
        for item in items:
            starts = [each if each.jump else each.assign(name, item) for each in states]
            states = _after_jump(self._run(body, starts), "continue")
        return _after_jump(states, "break")

    def _while(self, loop: syntax.While, state: ShellState) -> list[ShellState]:
        if (name := self._line_variable(loop, state)) and len(state.stdin) <= _MAX_ROUNDS:
            return self._rounds(name, state.stdin, loop.body, state)
        ended = []
        states = [state]
        for _ in range(2):
            entering = []
            for each in states:
                holds, fails = self._decide(loop.condition, each)
                entering += holds
                ended += fails
            states = _after_jump(self._run(loop.body, entering), "continue")
        return [each.ending(succeeded=None) for each in _after_jump(ended + states, "break")]

    def _line_variable(self, loop: syntax.While, state: ShellState) -> str | None:
        """Returns `name` if the loop is `while read name`."""
        match loop.condition:
            case syntax.Block((syntax.Simple(((syntax.Text("read"),), *words)),)):
                arguments = Expander(state, self._capture).words(words)
                names = variables_read(Call("read", tuple(arguments), state.cwd))
                return names[0] if len(names) == 1 else None
        return None

    def _redirected(self, statement: syntax.Redirected, state: ShellState) -> list[ShellState]:
        inner = state
        for redirect in statement.redirects:
            inner = self._redirect(redirect, inner)
        afters = [replace(each, stdin=state.stdin) for each in self._run(statement.body, [inner])]
        if inner.printed is None:
            return [replace(each, printed=state.printed) for each in afters]
        return afters

    def _redirect(self, redirect: syntax.Redirect, state: ShellState) -> ShellState:
        expander = Expander(state, self._capture)
        match redirect:
            case syntax.Redirect("<<", word):
                return replace(state, stdin=tuple(expander.text(word).splitlines()))
            case syntax.Redirect("<", (syntax.Substitution(body, is_pipe=True),)):
                return replace(state, stdin=self._capture(body, state))
            case syntax.Redirect("<", word):
                return replace(state, stdin=self._input_of(expander.text(word), state))
        names = expander.words([redirect.word])
        is_descriptor = redirect.operator.endswith("&") and re.fullmatch(r"\d+-?", "".join(names))
        if is_descriptor or redirect.operator not in _ACTION_OF_REDIRECT:
            return state
        targets = Call("", (), state.cwd).targets(names, _ACTION_OF_REDIRECT[redirect.operator])
        self.redirected += targets
        state = self._record(Effects(targets), state, _doubt_of(expander))
        return replace(state, printed=None) if redirect.descriptor in ("", "1") else state

    def _input_of(self, name: str, state: ShellState) -> Lines:
        call = Call("", (), state.cwd)
        return (
            UNKNOWN_LINES if self.disk.may_have_changed(call.path(name)) else call.read_lines(name)
        )

    def _simple(self, command: syntax.Simple, state: ShellState) -> list[ShellState]:
        expander = Expander(state, self._capture)
        words = expander.words(command.words)
        before = expander.state
        for assignment in command.assignments:
            expander.state = _assigned(assignment, expander)
        state = expander.state
        assigned = {assignment.name for assignment in command.assignments}
        if not words or words[0] in DECLARATIONS:
            if words[:1] == ["export"] or "-x" in words or "a" in state.options:
                state = replace(state, exported=state.exported | assigned | set(words[1:]))
            has_substitution = any(
                isinstance(piece, syntax.Substitution)
                for assignment in command.assignments
                for word in assignment.values
                for piece in word
            )
            return [state.ending(succeeded=None if has_substitution else True)]

        doubt = _doubt_of(expander)
        start = replace(state, exported=state.exported | assigned, doubt=doubt or state.doubt)
        afters = self._call(words, start)
        if doubt and words[0] not in ("cd", "pushd"):
            afters = [replace(each, doubt=state.doubt) for each in afters]
        if assigned:  # They held for this command alone.
            return [
                replace(e, variables=before.variables, exported=before.exported) for e in afters
            ]
        return afters

    def _call(self, words: list[str], state: ShellState) -> list[ShellState]:
        """Follows one command, whose words are expanded."""
        if not words:
            return [state.ending(succeeded=None)]
        if words[0] in self._functions:
            afters = self._run_nested(self._functions[words[0]], state.assign("@", *words[1:]))
            parameters = state.variables.get("@", ())
            return [each.assign("@", *parameters) for each in _after_jump(afters, "return")]
        words = programs.without_launcher(words)
        program = programs.program_name(words[0])
        folders = state.sure_folders | self.disk.fresh_folders
        call = Call(program, tuple(words[1:]), state.cwd, state.stdin, folders)
        command = programs.as_simple_command(words)
        if program in SHELL_STARTERS and (source := shell_source(command, "")):
            return _back_in(state, self.run_source(source.text, state.in_child_shell()))
        if "/" not in program and (wrapping := split_wrapper(command)):
            name, own, inner = wrapping
            wrapper = replace(call, program=name, arguments=tuple(word.text for word in own))
            return self._wrapped(wrapper, [word.text for word in inner], state)
        if builtin := BUILTINS.get(program):
            return builtin(call, state, self.disk)
        if follow := self._followers().get(program):
            return follow(call, state)
        return self._program(call, programs.effects_of(call), state)

    def _followers(self) -> dict[str, Callable[[Call, ShellState], list[ShellState]]]:
        """Returns the means to follow each program that runs commands of its own."""
        return {
            **dict.fromkeys(SHELLS, self._child_shell),
            **dict.fromkeys(("eval", "trap", "watch"), self._eval),
            **dict.fromkeys(("source", "."), self._source),
            "find": self._find,
            "fd": self._fd,
        }

    def _program(self, call: Call, effects: Effects, state: ShellState) -> list[ShellState]:
        self.calls.append(programs.change_folder(call))
        if state.printed is not None:
            reads_stale_file = call.program == "cat" and any(
                self.disk.may_have_changed(call.path(name)) for name in call.arguments
            )
            state = state.printing(UNKNOWN_LINES if reads_stale_file else programs.output_of(call))
        return [self._record(effects, state).ending(succeeded=None)]

    def _record(self, effects: Effects, state: ShellState, doubt: str = "") -> ShellState:
        """Notes what a call does, and returns the state with the folders that are sure after it."""
        targets = [target for target in effects.targets if not re.fullmatch(_STREAM, target.path)]
        others = effects.others if all(target.named for target in targets) else "possibly"
        self.others = max(self.others, others, key=_OTHERS_IN_ORDER.index)
        folders = set(state.sure_folders)
        if effects.others == "possibly":
            self.disk.ran_unknown_program = True
            folders.clear()
        for target in targets:
            self.disk.targets.append(replace(target, doubt=target.doubt or doubt or state.doubt))
            if target.action in ("delete", "move"):
                folders = {f for f in folders if not values.matches(target.path, f, or_below=True)}
            elif target.action == "make_folder" and self.disk.can_make_folder(target.path):
                folders.add(target.path)
        return replace(state, sure_folders=frozenset(folders))

    def _wrapped(self, wrapper: Call, inner: list[str], state: ShellState) -> list[ShellState]:
        if wrapper.program in ("command", "builtin", "time"):
            return self._call(inner, state)
        start = replace(state, cwd=programs.change_folder(wrapper).cwd)
        if wrapper.program == "xargs":
            return self._for_each(_xargs_commands(wrapper, inner), state)
        for argument in wrapper.arguments:
            if assignment := re.fullmatch(r"(\w+)=(.*)", argument, re.DOTALL):
                start = start.assign(assignment[1], assignment[2])
                start = replace(start, exported=start.exported | {assignment[1]})
        return _back_in(state, self._call(inner, start))

    def _for_each(self, commands: list[list[str]], state: ShellState) -> list[ShellState]:
        for words in commands:
            if time.monotonic() > self._deadline:
                raise values.TooMuch
            afters = _back_in(state, self._call(words, replace(state, stdin=UNKNOWN_LINES)))
            state = afters[0] if afters else state
        return [state.ending(succeeded=None)]

    def _find(self, call: Call, state: ShellState) -> list[ShellState]:
        own, commands = find_commands(call)
        if "-delete" not in own and not commands:
            return self._program(call, programs.effects_of(call), state)
        found = found_by_find(call)
        deleted = call.targets(found if "-delete" in own else (), "delete")
        is_exact = not finds_no_content(own) and "-execdir" not in own
        state = self._record(Effects(deleted, "never" if is_exact else "possibly"), state)
        runs = [_substituted(words, "{}", path) for words in commands for path in found]
        return self._for_each(runs, state)

    def _fd(self, call: Call, state: ShellState) -> list[ShellState]:
        for index, argument in enumerate(call.arguments):
            if argument in ("-x", "-X", "--exec", "--exec-batch"):
                found = programs.output_of(replace(call, arguments=call.arguments[:index]))
                words = [word for word in call.arguments[index + 1 :] if word != ";"]
                if not any("{" in word for word in words):
                    words.append("{}")
                return self._for_each([_substituted(words, "{}", path) for path in found], state)
        return self._program(call, programs.effects_of(call), state)

    def _child_shell(self, call: Call, state: ShellState) -> list[ShellState]:
        options = call.options("-c -o -O")
        arguments = list(call.arguments)
        start = state.in_child_shell()
        start = replace(start, options=frozenset(o for o in "eu" if options.has(f"-{o}")))
        flags = (i for i, word in enumerate(arguments) if re.fullmatch(r"-[a-z]*c[a-z]*", word))
        if (index := next(flags, None)) is not None:
            source = "".join(arguments[index + 1 : index + 2])
            start = start.assign("@", *arguments[index + 3 :])
            start = start.assign("0", *arguments[index + 2 : index + 3])
        elif not options.operands:
            source = "\n".join(state.stdin)
        else:
            return self._program(call, UNKNOWN_EFFECTS, state)
        return _back_in(state, self.run_source(source, start))

    def _eval(self, call: Call, state: ShellState) -> list[ShellState]:
        if call.program == "eval":
            source = " ".join(call.arguments)
            if values.has_any(source, values.UNKNOWN_MARKS):
                state = replace(state, has_sourced=True)
            return self.run_source(source, state)
        words = call.options("-n").operands if call.program == "trap" else list(call.arguments)
        while words and re.fullmatch(r"-.*|[\d.]+", words[0]):
            del words[0]
        self.run_source(" ".join(words[:1] if call.program == "trap" else words), state)
        return [state.ending(succeeded=None)]

    def _source(self, call: Call, state: ShellState) -> list[ShellState]:
        if "".join(call.arguments[:1]).endswith("/bin/activate"):
            return [state.assign("VIRTUAL_ENV", UNKNOWN).ending(succeeded=None)]
        return self._program(call, UNKNOWN_EFFECTS, replace(state, has_sourced=True))


def _assigned(assignment: syntax.Assignment, expander: Expander) -> ShellState:
    old = expander.state.lookup(assignment.name) if assignment.appends else None
    if assignment.is_array:
        new = [*(old or ()), *expander.words(assignment.values)]
    else:
        new = ["".join(old or ()) + expander.text(assignment.values[0])]
    return expander.state.assign(assignment.name, *new)


def _doubt_of(expander: Expander) -> str:
    return f"${expander.unset_names[0]} is not set" if expander.unset_names else ""


def _back_in(parent: ShellState, afters: list[ShellState]) -> list[ShellState]:
    """Returns the parent's states once a child has ended. It keeps its folder and variables."""
    return [
        replace(
            parent, succeeded=each.succeeded, printed=each.printed, sure_folders=each.sure_folders
        )
        for each in afters
    ]


def _after_jump(states: list[ShellState], jump: str) -> list[ShellState]:
    return [replace(state, jump=None) if state.jump == jump else state for state in states]


def _substituted(words: list[str], placeholder: str, item: str) -> list[str]:
    return [word.replace(placeholder, item) for word in words]


def _xargs_commands(xargs: Call, words: list[str]) -> list[list[str]]:
    options = xargs.options("-a -d -E -I -L -n -P -s")
    lines = UNKNOWN_LINES if options.has("-a") else xargs.stdin
    if placeholder := options.last("-I") or ("{}" if options.has("-i --replace") else ""):
        return [_substituted(words, placeholder, line) for line in lines]
    if not options.has("-0 -d --null"):
        lines = tuple(word for line in lines for word in line.split())
    if options.last("-n") == "1":
        return [[*words, line] for line in lines]
    return [[*words, *lines]] if lines else []
