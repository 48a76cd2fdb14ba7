"""Takes a shell command apart, with a real grammar, into the simple commands that it may run."""

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Final

from pilothouse.core.system.grammars import parse, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

LONGEST: Final = 200_000
_STRUCTURE: Final = {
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
_LEAVES: Final = {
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
_REDIRECTS: Final = ("file_redirect", "heredoc_redirect", "herestring_redirect")
_WORDS: Final = {"word", "number", "string", "raw_string", "concatenation", "simple_expansion"}
_HARMLESS_VARIABLE: Final = re.compile(r"LANG|LC_[A-Z]+|TZ|NO_COLOR|CI|COLUMNS|[a-z_][a-z0-9_]*")
_NOT_FILES: Final = ("/dev/null", "/dev/stdout", "/dev/stderr")


@dataclass(frozen=True)
class Word:
    text: str
    """Without its quotes. What the shell would expand stays as written."""
    varies: bool = False
    """Its value is only known when it runs."""


@dataclass
class Part:
    words: list[Word] = field(default_factory=list)
    reads: list[Word] = field(default_factory=list)
    writes: list[Word] = field(default_factory=list)
    given: str = ""
    """Its here-document."""


@dataclass
class Script:
    parts: list[Part] = field(default_factory=list)
    understood: bool = True
    """False if it has syntax that could do more than its parts show."""
    parsed: bool = True
    """False if even its parts may be wrong."""


def parse_script(command: str) -> Script:
    if len(command) > LONGEST:
        return Script(understood=False, parsed=False)
    # The grammar splits a word at these, where bash does not.
    joined = re.sub(r"(?<=\S)\\\n(?=\S)", "", command)
    odd = joined != command or bool(re.search(r"[\r\f\v]|(?<!\S)\\[ \t]|\n\\", command))
    root = parse("bash", joined.encode(errors="replace"))
    script = Script(understood=not (odd or root.has_error), parsed=not root.has_error)
    try:
        _walk(root, script)
    except RecursionError:
        script.understood = script.parsed = False
    return script


def _walk(node: "Node", script: Script) -> None:
    if node.type == "command":
        script.parts.append(part := Part())
        _take(node.named_children, part, script)
    elif node.type == "redirected_statement":
        body = node.child_by_field_name("body")
        if body:
            _walk(body, script)
        _take(
            [child for child in node.named_children if child != body], _owner(body, script), script
        )
    else:
        if not _is_plain(node):
            script.understood = False
        if node.type in ("word", "string_content", "heredoc_body") and _hides_a_command(node):
            script.understood = script.parsed = False
        for child in node.named_children:
            _walk(child, script)


def _owner(body: "Node | None", script: Script) -> Part:
    """The grammar hangs the last command's redirections, and later words, on the whole list."""
    while body and body.type in ("list", "pipeline", "negated_command"):
        body = body.named_children[-1]
    if body and body.type == "command":
        wanted = _words_of(body)
        return next(part for part in reversed(script.parts) if part.words[: len(wanted)] == wanted)
    script.parts.append(Part())
    return script.parts[-1]


def _words_of(command: "Node") -> list[Word]:
    skipped = (*_REDIRECTS, "variable_assignment")
    return [_word(child) for child in command.named_children if child.type not in skipped][:1]


def _take(nodes: list["Node"], part: Part, script: Script) -> None:
    for node in nodes:
        if node.type == "file_redirect":
            _redirect(node, part, script)
        elif node.type == "heredoc_redirect":
            _here_document(node, part, script)
        else:
            if node.type == "herestring_redirect":
                part.given = _word(node.named_children[-1]).text
            elif node.type not in ("variable_assignment", "comment"):
                part.words.append(_word(node))
            _walk(node, script)


def _redirect(node: "Node", part: Part, script: Script) -> None:
    operator = next((child.type for child in node.children if not child.is_named), "")
    rest = [child for child in node.named_children if child.type != "file_descriptor"]
    if rest and not operator.endswith("-"):
        _walk(rest[0], script)
        target, rest = _word(rest[0]), rest[1:]
        to_a_descriptor = operator.endswith("&") and re.fullmatch(r"\d+-?|-", target.text)
        if operator == "<" and not target.varies and not target.text.startswith("/dev/"):
            part.reads.append(target)
        elif not to_a_descriptor and target.text not in _NOT_FILES:
            part.writes.append(target)
    _take(rest, part, script)


def _here_document(node: "Node", part: Part, script: Script) -> None:
    quoted = False
    for child in node.named_children:
        if child.type == "heredoc_start":
            quoted = bool(re.search(r"""['"\\]""", text_of(child)))
        elif child.type == "heredoc_body":
            part.given = text_of(child)
            if not quoted and re.search("[$`]", part.given):
                _walk(child, script)
        elif child.type in _WORDS or child.type in _REDIRECTS:
            _take([child], part, script)
        elif child.type != "heredoc_end":
            _walk(child, script)


def _is_plain(node: "Node") -> bool:
    text = text_of(node) if node.type in ("expansion", "test_command", "ansi_c_string") else ""
    match node.type:
        case "expansion":
            return bool(re.fullmatch(r"\$\{\w+(:?-[\w./-]*)?\}", text))
        case "test_command":  # `[[` and `-v` evaluate subscripts, which can hold commands.
            return not re.search(
                r"^\[\[|^\(\(|[<>$`\\]|-[vR]", re.sub(r'"\$\w+"$|"\$\w+" \]$', "", text)
            )
        case "variable_assignment" | "for_statement":
            name = node.named_children[0]
            return name.type == "variable_name" and bool(
                _HARMLESS_VARIABLE.fullmatch(text_of(name))
            )
        case "compound_statement":
            return node.children[0].type == "{"
        case _:
            return node.type in _STRUCTURE or node.type in _LEAVES


def _hides_a_command(node: "Node") -> bool:
    text = re.sub(r"\\.", "", text_of(node), flags=re.DOTALL)
    return "`" in text or ("$(" in text and not node.named_children)


def _word(node: "Node") -> Word:
    text = text_of(node)
    match node.type:
        case "raw_string":
            return Word(text[1:-1])
        case "word" | "number":
            # A leading wildcard could match a file that is named like an option.
            varies = bool(re.search(r"^[*?\[]|^-.*[*?\[]|\$", re.sub(r"\\.", "x", text)))
            return Word(re.sub(r"\\(.)", r"\1", text), varies)
        case "string":
            varies = any(child.type != "string_content" for child in node.named_children)
            return Word(re.sub(r'\\([$`"\\])|\\\n', lambda m: m[1] or "", text[1:-1]), varies)
        case "concatenation" | "command_name":
            pieces = [_word(child) for child in node.children]
            joined = "".join(piece.text for piece in pieces)
            bare = "".join(text_of(child) for child in node.children if child.type == "word")
            braces = bool(re.search(r"\{.*(,|\.\.).*\}|\{,?\}.*\{", bare))
            starred = "*" in bare or "?" in bare or "[" in bare
            wild = starred and (joined[:1] in "*?[-" or node.type == "command_name")
            expands = any(
                p.varies and c.type != "word" for p, c in zip(pieces, node.children, strict=True)
            )
            return Word(joined, braces or wild or expands or "$" in bare)
        case _:
            return Word(text, varies=True)
