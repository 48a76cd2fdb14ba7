"""Turns shell source into a small tree of statements, which keeps their order and their conditions.

The grammar is tree-sitter's. This module puts right the three places where it differs from bash:

- It can split one word in two, as in `$a/$b.txt`. So nodes that touch are joined, and a word's
  quotes and variables are read from its text.
- It hangs the redirections of a list's last command on the whole list, so `a && b > f | c` comes
  out as a pipeline that starts with a list.
- It puts the rest of a line inside a here-document's node, and later words in a redirection's.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Final

from pilothouse.core.safety.shell_syntax import CONTINUATION_IN_WORD, REDIRECT_NODES, SIMPLE_NODES
from pilothouse.core.system.grammars import parse, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

_SLOT: Final = "\ufdef"
"""Stands in a word's text for a node that the grammar has read already."""
_NESTED_NODES: Final = {
    "command_substitution",
    "process_substitution",
    "arithmetic_expansion",
    "expansion",
}
_EXPRESSION_NODES: Final = {"unary_expression", "binary_expression", "parenthesized_expression"}
_VARIABLE: Final = r"\$(?:[A-Za-z_]\w*|[\d@*#?$!-])"
_UNQUOTED_TOKEN: Final = rf"""\$?'[^']*'|"(?:\\.|[^"\\])*"|\\.|{_VARIABLE}|[^'"\\${_SLOT}]+|."""
_QUOTED_TOKEN: Final = rf"""\\[$`"\\\n]|{_VARIABLE}|[^\\${_SLOT}]+|."""


@dataclass(frozen=True)
class Text:
    """A part of a word that stands for itself, but for wildcards and braces if it is not quoted."""

    text: str
    quoted: bool


@dataclass(frozen=True)
class Variable:
    """`$name`, or `${name<operator><operand>}`."""

    name: str
    quoted: bool
    operator: str = ""
    operand: "Word" = ()


@dataclass(frozen=True)
class Substitution:
    """`$(body)`, or with `is_pipe`, `<(body)`."""

    body: "Statement"
    quoted: bool
    is_pipe: bool = False


Word = tuple[Text | Variable | Substitution, ...]


@dataclass(frozen=True)
class Assignment:
    """`name=value`. An array has any number of values."""

    name: str
    values: tuple[Word, ...]
    is_array: bool = False
    appends: bool = False


@dataclass(frozen=True)
class Redirect:
    """A redirection. For a here-document or a here-string the operator is `<<`, with the text."""

    operator: str
    word: Word
    descriptor: str = ""


@dataclass(frozen=True)
class Simple:
    """One command with its arguments, or assignments alone."""

    words: tuple[Word, ...] = ()
    assignments: tuple[Assignment, ...] = ()


@dataclass(frozen=True)
class Redirected:
    """A statement with its redirections."""

    body: "Statement"
    redirects: tuple[Redirect, ...]


@dataclass(frozen=True)
class Block:
    """Statements that run one after another."""

    statements: tuple["Statement", ...] = ()


@dataclass(frozen=True)
class AndOr:
    """`left && right` or `left || right`."""

    left: "Statement"
    operator: str
    right: "Statement"


@dataclass(frozen=True)
class Pipe:
    """`left | right`."""

    left: "Statement"
    right: "Statement"


@dataclass(frozen=True)
class Subshell:
    """`(body)` or `body &`, whose folder and variables do not outlast it."""

    body: "Statement"


@dataclass(frozen=True)
class Not:
    """`! body`."""

    body: "Statement"


@dataclass(frozen=True)
class If:
    """A choice. With no condition, as for `case`, either branch may run."""

    condition: "Statement | None"
    then: "Statement"
    otherwise: "Statement"


@dataclass(frozen=True)
class While:
    """A loop on a condition. With none, it may end after any round."""

    condition: "Statement | None"
    body: "Statement"


@dataclass(frozen=True)
class For:
    """`for name in words`."""

    name: str
    words: tuple[Word, ...]
    body: "Statement"


@dataclass(frozen=True)
class Function:
    """The definition of a function."""

    name: str
    body: "Statement"


Statement = (
    Simple | Redirected | Block | AndOr | Pipe | Subshell | Not | If | While | For | Function
)

_A_NUMBER: Final = Variable("RANDOM", quoted=True)
"""Stands for the result of any arithmetic."""


def parse_statements(source: str) -> tuple[Statement, bool]:
    """Returns the statements, and whether the source was free of syntax errors."""
    joined = re.sub(CONTINUATION_IN_WORD, "", source).replace(_SLOT, "?").replace("\0", "")
    if "extglob" in source:
        # The grammar does not know `!(keep)`. It matches nearly all that a star does.
        joined = re.sub(r"(?<=[ /])!\([^()\s]*\)", "*", joined)
    root = parse("bash", joined.encode(errors="replace"))
    return _block(root.children), not root.has_error


def _block(nodes: Sequence["Node"]) -> Block:
    statements: list[Statement] = []
    for node in nodes:
        if node.type == "&" and statements:
            statements[-1] = Subshell(statements[-1])
        elif node.is_named and node.type != "comment":
            statements.append(_statement(node))
    return Block(tuple(statements))


def _statement(node: "Node") -> Statement:
    if node.type in SIMPLE_NODES:
        return _simple(node.children)
    if node.type == "variable_assignment" or node.type in REDIRECT_NODES:
        return _simple([node])
    if node.type == "compound_statement" and node.children[0].type == "((":
        return _arithmetic([node])
    if convert := _CONVERTERS.get(node.type):
        return convert(node)
    return _block(node.children)


def _simple(nodes: Sequence["Node"]) -> Statement:
    words: list[Word] = []
    assignments = []
    for group in _touching([node for node in nodes if node.type not in REDIRECT_NODES]):
        if group[0].type == "variable_assignment":
            assignments.append(_assignment(group))
        else:
            words.append(_word(group))
    statement: Statement = Simple(tuple(words), tuple(assignments))
    for node in nodes:
        if node.type in REDIRECT_NODES:
            statement = _with_redirect(statement, node)
    return statement


def _assignment(group: list["Node"]) -> Assignment:
    name, operator, *value = group[0].children
    appends = operator.type == "+=" or name.type == "subscript"
    variable = text_of(name).partition("[")[0]
    if value and value[0].type == "array":
        return Assignment(variable, _words(value[0].named_children), is_array=True, appends=appends)
    word = _word([*value, *group[1:]])
    return Assignment(variable, (word,), is_array=name.type == "subscript", appends=appends)


def _redirected(node: "Node") -> Statement:
    statement: Statement = Simple()
    for child in node.named_children:
        if child.type in REDIRECT_NODES:
            statement = _with_redirect(statement, child)
        elif child.type != "comment":
            statement = _statement(child)
    return statement


def _with_redirect(statement: Statement, node: "Node") -> Statement:
    if node.type == "heredoc_redirect":
        return _with_here_document(statement, node)
    operator = next((child.type for child in node.children if not child.is_named), "")
    descriptor = node.child_by_field_name("descriptor")
    words = _words([child for child in node.named_children if child.type != "file_descriptor"])
    if not words or operator.endswith("-"):  # It closes a descriptor.
        return _attach(statement, (), words)
    redirect = Redirect(operator[:2] if operator == "<<<" else operator, words[0])
    if descriptor:
        redirect = replace(redirect, descriptor=text_of(descriptor))
    return _attach(statement, (redirect,), words[1:])


def _with_here_document(statement: Statement, node: "Node") -> Statement:
    by_type = {child.type: child for child in node.children}
    text: Word = ()
    if body := by_type.get("heredoc_body"):
        is_quoted = re.search(r"""['"\\]""", text_of(by_type["heredoc_start"]))
        text = (Text(text_of(body), quoted=True),) if is_quoted else _word([body], quoted=True)
    arguments = _words(node.children_by_field_name("argument"))
    statement = _attach(statement, (Redirect("<<", text),), arguments)
    for child in node.named_children:
        if child.type in REDIRECT_NODES:
            statement = _with_redirect(statement, child)
        elif child.type == "pipeline" and not child.children[0].is_named:
            statement = _piped(statement, _pipeline(child))
    if right := node.child_by_field_name("right"):
        statement = _joined(statement, "&&" if "&&" in by_type else "||", _statement(right))
    return statement


def _attach(
    statement: Statement, redirects: tuple[Redirect, ...], words: tuple[Word, ...]
) -> Statement:
    """Gives redirections, and the arguments after them, to the last command of `statement`."""
    match statement:
        case AndOr() | Pipe():
            return replace(statement, right=_attach(statement.right, redirects, words))
        case Not(body):
            return Not(_attach(body, redirects, words))
        case Redirected(body, earlier):
            return _attach(body, earlier + redirects, words)
        case Simple():
            return Redirected(replace(statement, words=statement.words + words), redirects)
        case _:
            return Redirected(statement, redirects)


def _list(node: "Node") -> Statement:
    operator = "&&" if any(child.type == "&&" for child in node.children) else "||"
    return _joined(_statement(node.named_children[0]), operator, _statement(node.children[-1]))


def _joined(left: Statement, operator: str, right: Statement) -> Statement:
    if isinstance(right, AndOr):
        return replace(right, left=_joined(left, operator, right.left))
    return AndOr(left, operator, right)


def _pipeline(node: "Node") -> Statement:
    first, *others = _block(node.children).statements
    for stage in others:
        first = _piped(first, stage)
    return first


def _piped(left: Statement, right: Statement) -> Statement:
    """A pipe binds more tightly than `&&` and `||`."""
    if isinstance(left, AndOr):
        return _joined(left.left, left.operator, _piped(left.right, right))
    if isinstance(right, AndOr):
        return replace(right, left=_piped(left, right.left))
    return Pipe(left, right)


def _if(node: "Node", later_clauses: Sequence["Node"] = ()) -> Statement:
    if node.type == "else_clause":
        return _block(node.children)
    own = [child for child in node.children if child.type not in ("elif_clause", "else_clause")]
    clauses = [*(child for child in node.children if child not in own), *later_clauses]
    then = next((index for index, child in enumerate(own) if child.type == "then"), 0)
    otherwise = _if(clauses[0], clauses[1:]) if clauses else Block()
    return If(_block(own[:then]), _block(own[then:]), otherwise)


def _case(node: "Node") -> Statement:
    choice: Statement = Block()
    for item in node.named_children:
        if item.type == "case_item":
            patterns = item.children_by_field_name("value")
            body = _block([child for child in item.children if child not in patterns])
            choice = If(None, body, choice)
    subject = Simple(((Text(":", quoted=True),), *_words(node.children_by_field_name("value"))))
    return Block((subject, choice))


def _while(node: "Node") -> Statement:
    condition: Statement = _block(node.children[:-1])
    if node.children[0].type == "until":
        condition = Not(condition)
    return While(condition, _statement(node.children[-1]))


def _for(node: "Node") -> Statement:
    words = _words(node.children_by_field_name("value")) or ((Variable("@", quoted=True),),)
    return For(text_of(node.named_children[0]), words, _statement(node.children[-1]))


def _counting_for(node: "Node") -> Statement:
    return Block((_arithmetic(node.children[:-1]), While(None, _statement(node.children[-1]))))


def _arithmetic(nodes: Sequence["Node"]) -> Statement:
    """Every variable in it is taken to be some number afterwards, and its status to be open."""
    names = re.findall(r"[A-Za-z_]\w*", " ".join(text_of(node) for node in nodes if node.is_named))
    assignments = tuple(Assignment(name, ((_A_NUMBER,),)) for name in names)
    return Block((Simple((), assignments), Simple(((Text("let", quoted=True),),))))


def _test(node: "Node") -> Statement:
    def operands(parent: "Node") -> Iterator["Node"]:
        for child in parent.children:
            yield from operands(child) if child.type in _EXPRESSION_NODES else [child]

    return Simple(((Text("test", quoted=True),), *_words(list(operands(node))[1:-1])))


def _function(node: "Node") -> Statement:
    body = node.child_by_field_name("body")
    return Function(text_of(node.named_children[0]), _statement(body) if body else Block())


_CONVERTERS: Final = {
    "redirected_statement": _redirected,
    "list": _list,
    "pipeline": _pipeline,
    "subshell": lambda node: Subshell(_block(node.children)),
    "negated_command": lambda node: Not(_statement(node.children[-1])),
    "if_statement": _if,
    "case_statement": _case,
    "while_statement": _while,
    "for_statement": _for,
    "c_style_for_statement": _counting_for,
    "test_command": _test,
    "function_definition": _function,
}


def _touching(nodes: Sequence["Node"]) -> list[list["Node"]]:
    """Groups the nodes that have no space between them."""
    groups: list[list[Node]] = []
    for node in nodes:
        if node.type == "comment":
            continue
        if node.type == "subshell":  # As in `time (make)`.
            groups.append([node])
        elif groups and groups[-1][-1].end_byte == node.start_byte:
            groups[-1].append(node)
        else:
            groups.append([node])
    return groups


def _words(nodes: Sequence["Node"]) -> tuple[Word, ...]:
    return tuple(map(_word, _touching(nodes)))


def _word(nodes: Sequence["Node"], *, quoted: bool = False) -> Word:
    nested: list[Node] = []
    text = "".join(_text_with_slots(node, nested) for node in nodes)
    return tuple(_pieces(text, iter(nested), quoted=quoted))


def _text_with_slots(node: "Node", nested: list["Node"]) -> str:
    """Returns the node's text with a slot for each substitution, which it adds to `nested`."""
    if node.type in _NESTED_NODES or node.type == "subshell":
        nested.append(node)
        # In a string, the grammar counts the spaces before a substitution as part of it.
        return text_of(node).removesuffix(text_of(node).lstrip()) + _SLOT
    source = node.text or b""
    text = ""
    position = 0
    for child in node.children:
        text += source[position : child.start_byte - node.start_byte].decode(errors="replace")
        text += _text_with_slots(child, nested)
        position = child.end_byte - node.start_byte
    return text + source[position:].decode(errors="replace")


def _pieces(
    text: str, nested: Iterator["Node"], *, quoted: bool
) -> Iterator[Text | Variable | Substitution]:
    for token in re.findall(_QUOTED_TOKEN if quoted else _UNQUOTED_TOKEN, text, re.DOTALL):
        if token == _SLOT:
            yield _nested_piece(next(nested), quoted=quoted)
        elif re.fullmatch(_VARIABLE, token):
            yield Variable(token[1:], quoted)
        elif token.startswith("\\") and len(token) == 2:
            yield Text(token[1].strip("\n"), quoted=True)
        elif quoted or len(token) == 1:
            yield Text(token, quoted)
        elif token.startswith(("'", "$'")):
            yield Text(token.removeprefix("$")[1:-1], quoted=True)
        elif token.startswith('"'):
            yield from (
                _pieces(token[1:-1], nested, quoted=True) if token[2:] else [Text("", quoted=True)]
            )
        else:
            yield Text(token, quoted=False)


def _nested_piece(node: "Node", *, quoted: bool) -> Variable | Substitution:
    if node.type == "arithmetic_expansion":
        return _A_NUMBER
    if node.type != "expansion":
        return Substitution(_block(node.children), quoted, node.type != "command_substitution")
    nested: list[Node] = []
    text = "".join(_text_with_slots(child, nested) for child in node.children).strip()[2:-1]
    if text.startswith("#"):
        return _A_NUMBER
    form = re.fullmatch(r"(\w+|[@*])(?:\[[@*]\])?(:?[-=?+]|%%?|##?|//?|$)(.*)", text, re.DOTALL)
    if not form:
        return Variable("", quoted, operator="other")
    operand = tuple(_pieces(form[3], iter(nested), quoted=False))
    is_whole_array = text.startswith("[", len(form[1]))
    return Variable(f"{form[1]}[@]" if is_whole_array else form[1], quoted, form[2], operand)
