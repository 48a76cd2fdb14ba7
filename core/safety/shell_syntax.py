"""Takes a shell command apart, with a real grammar, into the simple commands that it may run.

Nothing is expanded or run. What the shell would expand stays as written, in a `Word` that `varies`.

The grammar is tree-sitter's, which is close to bash but not the same. So doubt is recorded in two
flags of `Script`, which are only ever cleared:

- `understood` is cleared by any syntax that is not on the lists below. The parts are still right,
  but the script may do more than they show, as a function definition or `PATH=.` does. Such a
  script is never read-only, and a rule for one of its parts does not allow it.
- `parsed` is cleared when a part may be missing or wrong. A deny rule cannot be ruled out then, so
  the policy asks.

Commands that are passed to other commands, as in `sh -c`, are found by `wrappers`.
"""

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Final

from pilothouse.core.system.grammars import parse, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

LONGEST_COMMAND: Final = 200_000

# Nodes that do nothing beyond what their children do. `_is_understood` looks closer at a few.
_STRUCTURE_NODES: Final = {
    "program",
    "list",
    "pipeline",
    "subshell",
    "compound_statement",
    "negated_command",
    "if_statement",
    "elif_clause",
    "else_clause",
    "while_statement",
    "for_statement",
    "do_group",
    "command_substitution",
    "process_substitution",
    "herestring_redirect",
    "string",
    "concatenation",
    "command_name",
    "simple_expansion",
    "expansion",
    "brace_expression",
    "unary_expression",
    "binary_expression",
    "test_command",
    "variable_assignment",
}
_LEAF_NODES: Final = {
    "word",
    "number",
    "raw_string",
    "ansi_c_string",
    "string_content",
    "comment",
    "variable_name",
    "special_variable_name",
    "test_operator",
    "file_descriptor",
}
SIMPLE_NODES: Final = {"command", "declaration_command", "unset_command", "variable_assignments"}
REDIRECT_NODES: Final = {"file_redirect", "heredoc_redirect", "herestring_redirect"}
_WORD_NODES: Final = {"word", "number", "string", "raw_string", "concatenation", "simple_expansion"}
_TEXT_NODES: Final = {"word", "string_content", "heredoc_body"}

_HARMLESS_VARIABLE: Final = re.compile(r"LANG|LC_[A-Z]+|TZ|NO_COLOR|CI|COLUMNS|[a-z_][a-z0-9_]*")
_HARMLESS_TARGETS: Final = ("/dev/null", "/dev/stdout", "/dev/stderr")

# The grammar splits a word at these two, where bash does not.
CONTINUATION_IN_WORD: Final = r"(?<=\S)\\\n(?=\S)"
_ODD_WHITESPACE: Final = r"[\r\f\v]|(?<!\S)\\[ \t]|\n\\"


@dataclass(frozen=True)
class Word:
    """One word of a command: its program, an argument, or the target of a redirection."""

    text: str
    """Without its quotes. What the shell would expand stays as written."""
    varies: bool = False
    """Its value is only known when it runs."""


@dataclass
class ParsedCommand:
    """A simple command as it was written, with the files that it is redirected from and to."""

    words: list[Word] = field(default_factory=list)
    reads: list[Word] = field(default_factory=list)
    writes: list[Word] = field(default_factory=list)
    stdin_text: str = ""
    """Its here-document or here-string."""


@dataclass
class Script:
    """Every simple command in a piece of shell source, however deeply it is nested."""

    parts: list[ParsedCommand] = field(default_factory=list)
    understood: bool = True
    """False if it has syntax that could do more than its parts show."""
    parsed: bool = True
    """False if even its parts may be wrong."""

    def mark_unparsed(self) -> None:
        self.understood = False
        self.parsed = False


def parse_script(command: str) -> Script:
    script = Script()
    if len(command) > LONGEST_COMMAND:
        script.mark_unparsed()
        return script

    source = re.sub(CONTINUATION_IN_WORD, "", command)
    if source != command or re.search(_ODD_WHITESPACE, command):
        script.understood = False
    root = parse("bash", source.encode(errors="replace"))
    if root.has_error:
        script.mark_unparsed()
    try:
        _walk(root, script)
    except RecursionError:
        script.mark_unparsed()
    return script


def leaves_something_running(command: str) -> bool:
    """Whether it starts something with `&`, and neither waits for that nor kills it."""
    if not re.search(r"(?<![&>|<])&(?![&>])", command) or len(command) > LONGEST_COMMAND:
        return False
    has_ampersand = False
    nodes = [parse("bash", command.encode(errors="replace"))]
    while nodes:
        node = nodes.pop()
        if node.type == "command_name" and text_of(node) in ("wait", "kill", "pkill"):
            return False
        # In arithmetic, it is an operator.
        if node.type != "binary_expression":
            has_ampersand = has_ampersand or any(child.type == "&" for child in node.children)
        nodes += node.named_children
    return has_ampersand


def _walk(node: "Node", script: Script) -> None:
    """Adds to `script` every command in and below `node`."""
    if node.type == "command":
        part = ParsedCommand()
        script.parts.append(part)
        _add_nodes(node.named_children, part, script)
    elif node.type == "redirected_statement":
        body = node.child_by_field_name("body")
        if body:
            _walk(body, script)
        redirects = [child for child in node.named_children if child != body]
        _add_nodes(redirects, _redirected_part(body, script), script)
    else:
        if not _is_understood(node):
            script.understood = False
        if node.type in _TEXT_NODES and _hides_a_command(node):
            script.mark_unparsed()
        for child in node.named_children:
            _walk(child, script)


def _redirected_part(body: "Node | None", script: Script) -> ParsedCommand:
    """Returns the part that the redirections after `body` belong to."""
    # The grammar hangs the last command's redirections, and later words, on the whole list.
    while body and body.type in ("list", "pipeline", "negated_command"):
        body = body.named_children[-1]
    if body and body.type == "command":
        name = _command_name(body)
        return next(part for part in reversed(script.parts) if part.words[: len(name)] == name)
    # A group's redirections, or ones that stand alone, become a part with no words.
    part = ParsedCommand()
    script.parts.append(part)
    return part


def _command_name(command: "Node") -> list[Word]:
    """Returns a list of the command's first word, which is empty if it has none."""
    for child in command.named_children:
        if child.type not in REDIRECT_NODES and child.type != "variable_assignment":
            return [_word(child)]
    return []


def _add_nodes(nodes: list["Node"], part: ParsedCommand, script: Script) -> None:
    """Adds words and redirections to `part`, and the commands that are in them to `script`."""
    for node in nodes:
        match node.type:
            case "file_redirect":
                _add_redirect(node, part, script)
            case "heredoc_redirect":
                _add_here_document(node, part, script)
            case "herestring_redirect":
                part.stdin_text = _word(node.named_children[-1]).text
                _walk(node, script)
            case "variable_assignment" | "comment":
                _walk(node, script)
            case _:
                part.words.append(_word(node))
                _walk(node, script)


def _add_redirect(node: "Node", part: ParsedCommand, script: Script) -> None:
    operator = next((child.type for child in node.children if not child.is_named), "")
    operands = [child for child in node.named_children if child.type != "file_descriptor"]
    closes_descriptor = operator.endswith("-")
    if operands and not closes_descriptor:
        target = operands.pop(0)
        _walk(target, script)
        _add_redirect_target(operator, _word(target), part)
    # The grammar puts any arguments that follow a redirection inside it.
    _add_nodes(operands, part, script)


def _add_redirect_target(operator: str, target: Word, part: ParsedCommand) -> None:
    """Counts any doubtful input as a write: bash opens a connection for `< /dev/tcp/...`."""
    is_descriptor = operator.endswith("&") and re.fullmatch(r"\d+-?|-", target.text)
    if operator == "<" and not target.varies and not target.text.startswith("/dev/"):
        part.reads.append(target)
    elif not is_descriptor and target.text not in _HARMLESS_TARGETS:
        part.writes.append(target)


def _add_here_document(node: "Node", part: ParsedCommand, script: Script) -> None:
    expands = True
    for child in node.named_children:
        if child.type == "heredoc_start":
            # Any quoting in the delimiter turns expansion off for the whole body.
            expands = not re.search(r"""['"\\]""", text_of(child))
        elif child.type == "heredoc_body":
            part.stdin_text = text_of(child)
            if expands and re.search("[$`]", part.stdin_text):
                _walk(child, script)
        elif child.type in _WORD_NODES or child.type in REDIRECT_NODES:
            _add_nodes([child], part, script)
        elif child.type != "heredoc_end":
            _walk(child, script)


def _is_understood(node: "Node") -> bool:
    """Whether the node itself, leaving its children aside, can neither run nor change anything."""
    match node.type:
        case "expansion":
            # Only `${name}`, or that with a literal default.
            return bool(re.fullmatch(r"\$\{\w+(:?-[\w./-]*)?\}", text_of(node)))
        case "test_command":
            # `[[` and `-v` evaluate subscripts, which can hold commands.
            without_last_variable = re.sub(r'"\$\w+"$|"\$\w+" \]$', "", text_of(node))
            return not re.search(r"^\[\[|^\(\(|[<>$`\\]|-[vR]", without_last_variable)
        case "variable_assignment" | "for_statement":
            name = node.named_children[0]
            if name.type != "variable_name":
                return False
            return bool(_HARMLESS_VARIABLE.fullmatch(text_of(name)))
        case "compound_statement":
            return node.children[0].type == "{"  # The grammar gives `((...))` this type too.
        case _:
            return node.type in _STRUCTURE_NODES or node.type in _LEAF_NODES


def _hides_a_command(node: "Node") -> bool:
    """Whether the node holds a substitution that the grammar took for plain text."""
    unescaped = re.sub(r"\\.", "", text_of(node), flags=re.DOTALL)
    return "`" in unescaped or ("$(" in unescaped and not node.named_children)


def _word(node: "Node") -> Word:
    match node.type:
        case "raw_string":
            return Word(text_of(node)[1:-1])
        case "word" | "number":
            return _unquoted_word(text_of(node))
        case "string":
            return _double_quoted_word(node)
        case "concatenation" | "command_name":
            return _concatenated_word(node)
        case _:
            return Word(text_of(node), varies=True)


def _unquoted_word(text: str) -> Word:
    masked = re.sub(r"\\.", "x", text)
    # A leading wildcard could match a file that is named like an option.
    varies = bool(re.search(r"^[*?\[]|^-.*[*?\[]|\$", masked))
    return Word(re.sub(r"\\(.)", r"\1", text), varies)


def _double_quoted_word(node: "Node") -> Word:
    content = text_of(node)[1:-1]
    text = re.sub(r'\\([$`"\\])|\\\n', lambda escape: escape[1] or "", content)
    varies = any(child.type != "string_content" for child in node.named_children)
    return Word(text, varies)


def _concatenated_word(node: "Node") -> Word:
    text = ""
    unquoted = ""
    has_expansion = False
    for child in node.children:
        piece = _word(child)
        text += piece.text
        if child.type == "word":
            unquoted += text_of(child)
        elif piece.varies:
            has_expansion = True

    has_braces = bool(re.search(r"\{.*(,|\.\.).*\}|\{,?\}.*\{", unquoted))
    has_wildcard = any(character in unquoted for character in "*?[")
    # A wildcard matters only where it could become an option or the program.
    wildcard_matters = text[:1] in "*?[-" or node.type == "command_name"
    varies = has_expansion or has_braces or "$" in unquoted or (has_wildcard and wildcard_matters)
    return Word(text, varies)
