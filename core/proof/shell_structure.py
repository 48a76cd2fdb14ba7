"""How a shell command is put together: what is piped into what, and what runs only if what passed.

`safety` lists the programs that a command may run. This adds the operators between them, which
decide whose exit code counts. From the outside in:

- A `Block` is a row of chains, with `;`, `&` or a new line after each.
- A `Chain` is a row of pipelines, joined by `&&` and `||`.
- A `Pipeline` is a row of stages, joined by `|`.
- A `Stage` is a simple command, or a compound one that holds blocks.

The grammar nests these wrongly around a redirection: it reads `a && b 2>&1 | c` as `(a && b) | c`.
So its tree is first flattened into stages and operators, and then grouped as bash groups them.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Final, Literal

from pilothouse.core.safety.shell_syntax import REDIRECT_NODES, SIMPLE_NODES, parse_script
from pilothouse.core.safety.wrappers import SHELLS
from pilothouse.core.system.grammars import parse, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

Kind = Literal["simple", "condition", "subshell", "group", "if", "for", "while", "other"]

_LONGEST_COMMAND: Final = 200_000
_OPERATORS: Final = {"&&", "||", "|", "|&", "&", "!"}
_FLATTENED_NODES: Final = {"list", "pipeline", "negated_command", "redirected_statement"}
_ARGUMENT_NODES: Final = {"word", "number", "string", "raw_string", "concatenation"}
_BRANCH_NODES: Final = {"elif_clause", "else_clause"}


@dataclass
class Stage:
    """One command of a pipeline. Its words are as they were written, quotes and all."""

    kind: Kind
    text: str
    start: int
    """In bytes from the start of the whole command, as `end` is."""
    end: int
    assignments: list[str] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    """For a `for` loop, all that stands before `do`."""
    redirects: list[str] = field(default_factory=list)
    blocks: list["Block"] = field(default_factory=list)
    """A group's body; a loop's condition, if any, and body; an `if`'s conditions and branches."""

    @property
    def program(self) -> str:
        """The first word, without its folder."""
        if self.kind != "simple" or not self.words:
            return ""
        return unquote(self.words[0]).rpartition("/")[2]

    @property
    def arguments(self) -> list[str]:
        return [unquote(word) for word in self.words[1:]]

    @property
    def bare_text(self) -> str:
        """The command without its redirections."""
        if self.kind == "simple":
            return " ".join([*self.assignments, *self.words])
        return self.text


@dataclass
class Pipeline:
    """Commands that are joined by `|`, or one alone."""

    operator: str = ""
    """The `&&` or `||` before it. The first of a chain has none."""
    stages: list[Stage] = field(default_factory=list)
    negated: bool = False


@dataclass
class Chain:
    """Pipelines that are joined by `&&` and `||`, or one alone."""

    pipelines: list[Pipeline]
    in_background: bool = False


Block = list[Chain]
_Piece = Stage | str
"""A stage or an operator."""


def parse_block(command: str) -> Block | None:
    """Returns the structure of a command, or None if the grammar cannot read it."""
    if len(command) > _LONGEST_COMMAND:
        return None
    source = command.encode(errors="replace")
    root = parse("bash", source)
    if root.has_error:
        # The grammar trips over `<<EOF 2>&1 | tail`. Spaces keep every offset as it was.
        root = parse("bash", re.sub(rb"(<<\S+ +)2>&1", rb"\1    ", source))
    if root.has_error:
        return None
    try:
        return _block(root.children)
    except RecursionError:
        return None


def all_pipelines(block: Block) -> Iterator[Pipeline]:
    """Yields the pipelines of a block and of the blocks in it, but not those in a `$(...)`."""
    for chain in block:
        for pipeline in chain.pipelines:
            yield pipeline
            for stage in pipeline.stages:
                for inner in stage.blocks:
                    yield from all_pipelines(inner)


def unquote(word: str) -> str:
    """Returns a word without its quotes. What the shell would expand stays as written."""
    if not re.search(r"""["'\\]""", word):
        return word
    parts = parse_script(f": {word}").parts
    return parts[0].words[-1].text if parts else word


def shell_source_index(stage: Stage) -> int | None:
    """Returns the position of the word that holds shell source, as in `sh -c SOURCE`."""
    follows_shell = False
    for index, word in enumerate(stage.words[:-1]):
        if word.rpartition("/")[2] in SHELLS:
            follows_shell = True
        elif follows_shell and re.fullmatch(r"-[a-z]*c[a-z]*", word):
            return index + 1
        elif not word.startswith("-") and word != "pipefail":
            follows_shell = False
    return None


def tokens(command: str) -> list[str]:
    """Returns a command's words and operators, without spaces, `;`, comments and `2>&1`."""
    found = []
    pending = [parse("bash", command.encode(errors="replace"))]
    while pending:
        node = pending.pop()
        if node.type in ("comment", ";") or text_of(node) == "2>&1":
            continue
        if node.children and node.type not in _ARGUMENT_NODES:
            pending.extend(reversed(node.children))
        else:
            found.append(text_of(node))
    return found


def _block(nodes: Sequence["Node"]) -> Block:
    pieces: list[_Piece] = []
    for node in nodes:
        _flatten(node, pieces)

    block: Block = []
    operator = ""
    negated = False
    for piece in pieces:
        if isinstance(piece, Stage):
            _add_stage(block, piece, operator, negated)
            operator = ""
            negated = False
        elif piece == "!":
            negated = True
        elif piece == "&":
            block[-1].in_background = True
        else:
            operator = piece
    return block


def _add_stage(block: Block, stage: Stage, operator: str, negated: bool) -> None:
    if not operator or not block:
        block.append(Chain([Pipeline("", [stage], negated)]))
    elif operator in ("&&", "||"):
        block[-1].pipelines.append(Pipeline(operator, [stage], negated))
    else:
        block[-1].pipelines[-1].stages.append(stage)


def _flatten(node: "Node", pieces: list[_Piece]) -> None:
    if node.type in _OPERATORS:
        pieces.append(node.type)
    elif node.type in REDIRECT_NODES:
        _flatten_redirect(node, pieces)
    elif node.type in _FLATTENED_NODES:
        if node.children[0].type in REDIRECT_NODES:
            pieces.append(Stage("simple", "", node.start_byte, node.start_byte))  # As in `> file`.
        for child in node.children:
            _flatten(child, pieces)
    elif node.is_named and node.type != "comment":
        pieces.append(_stage(node))


def _flatten_redirect(node: "Node", pieces: list[_Piece]) -> None:
    """Gives a redirection to the last stage, with whatever else the grammar has put inside it."""
    stage = next(piece for piece in reversed(pieces) if isinstance(piece, Stage))
    children = node.children
    operator = next(index for index, child in enumerate(children) if not child.is_named)
    has_target = children[operator].type not in (">&-", "<&-")
    length = operator + 2 if has_target else operator + 1
    end = children[:length][-1].end_byte
    stage.redirects.append((node.text or b"")[: end - node.start_byte].decode(errors="replace"))
    stage.end = max(stage.end, end)

    for child in children[length:]:
        if node.type == "file_redirect" or child.type in _ARGUMENT_NODES:
            stage.words.append(text_of(child))
            stage.end = max(stage.end, child.end_byte)
        elif child.type not in ("heredoc_body", "heredoc_end"):
            _flatten(child, pieces)


def _stage(node: "Node") -> Stage:
    stage = Stage("other", text_of(node), node.start_byte, node.end_byte)
    if node.type in SIMPLE_NODES or node.type == "variable_assignment":
        stage.kind = "simple"
        _add_words(node, stage)
    elif node.type == "test_command":
        stage.kind = "condition"
    elif node.children and node.children[0].type in ("(", "{"):
        stage.kind = "subshell" if node.type == "subshell" else "group"
        stage.blocks = [_block(node.children)]
    elif node.type == "if_statement":
        stage.kind = "if"
        stage.blocks = _conditions_and_branches(node)
    elif node.type == "for_statement":
        *head, body = node.children
        stage.kind = "for"
        stage.words = [text_of(child) for child in head if child.type not in (";", "comment")]
        stage.blocks = [_block(body.children)]
    elif node.type == "while_statement":
        *head, body = node.children
        stage.kind = "while"
        stage.blocks = [_block(head), _block(body.children)]
    return stage


def _add_words(node: "Node", stage: Stage) -> None:
    children = [node] if node.type == "variable_assignment" else node.children
    for child in children:
        if child.type in REDIRECT_NODES:
            _flatten_redirect(child, [stage])
        elif child.type == "variable_assignment" and not stage.words:
            stage.assignments.append(text_of(child))
        elif child.type != "comment":
            stage.words.append(text_of(child))


def _conditions_and_branches(node: "Node") -> list[Block]:
    """Returns each condition followed by its branch, and last the `else` branch, if any."""
    own = [child for child in node.children if child.type not in _BRANCH_NODES]
    then = next((index for index, child in enumerate(own) if child.type == "then"), None)
    blocks = [_block(own)] if then is None else [_block(own[:then]), _block(own[then:])]
    for child in node.children:
        if child.type in _BRANCH_NODES:
            blocks += _conditions_and_branches(child)
    return blocks
