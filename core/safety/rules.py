"""Permission rules, such as `bash(git push *)` or `edit(docs/**)`, and what they match.

A rule that allows is read narrowly, and one that asks or denies is read widely. So
`deny = ["bash(git push)"]` also catches `git -q push origin`, and `read(.env)` any such file.
"""

import difflib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Final

from pilothouse.core.protocol.safety import RuleEffect
from pilothouse.core.protocol.tool_traits import MCP_PREFIX, canonical_tool_name, traits_of
from pilothouse.core.safety.shell_syntax import Word

COMMAND_KINDS: Final = ("bash", "sandboxed", "network", "full")
KINDS: Final = (
    *COMMAND_KINDS,
    "git",
    "git_remote",
    "read",
    "edit",
    "web_fetch",
    "web_search",
    "lose",
    "no_checkpoints",
    "tool",
)

_RULE: Final = re.compile(r"(?P<kind>[\w*-]+) ?(?:\((?P<pattern>.+)\))?", re.DOTALL)
_OPERATOR: Final = r"(\|\|?|&&|;)"
_LONGEST_PREFIX_TRIED: Final = 40
"""In words."""


@dataclass(frozen=True)
class Rule:
    """One rule. With no pattern it matches everything of its kind."""

    effect: RuleEffect
    kind: str
    pattern: str | None
    source: str = ""

    def __str__(self) -> str:
        return self.kind if self.pattern is None else f"{self.kind}({self.pattern})"

    @property
    def exact(self) -> bool:
        """Whether it has a pattern, and no wildcard in it."""
        return self.pattern is not None and not re.search(r"(?<!\\)\*", self.pattern)

    def matches_text(self, text: str) -> bool:
        """`*` matches anything, and a last ` *` or `:*` also nothing. `\\*` is a star."""
        if self.pattern is None:
            return True
        pattern = re.sub(r"(?<!\\):\*$", " *", self.pattern)
        if pattern.endswith(" *") and _wildcard(pattern.removesuffix(" *"), text):
            return True
        return _wildcard(pattern, text)

    def catches(self, words: Sequence[Word]) -> bool:
        """For rules that restrict: further arguments, or options in between, do not get past."""
        texts = [word.text for word in words]
        for length in range(1, min(len(texts), _LONGEST_PREFIX_TRIED) + 1):
            if self.matches_text(" ".join(texts[:length])):
                return True
        return self.matches_text(" ".join(texts)) or self._matches_with_options_anywhere(texts)

    def catches_line(self, text: str, commands: Sequence[Sequence[Word]]) -> bool:
        """For rules that restrict. `commands` are the parts of the line `text`, in any spelling."""
        if self.matches_text(text) or any(map(self.catches, commands)):
            return True
        # `curl * | sh` also catches `cd /tmp && curl -s x|sudo sh -e`.
        pieces = re.split(_OPERATOR, self.pattern or "")
        stages = [replace(self, pattern=piece.strip()) for piece in pieces[::2]]
        if len(stages) == 1 or not all(operator in text for operator in pieces[1::2]):
            return False
        return all(any(map(stage.catches, commands)) for stage in stages)

    def _matches_with_options_anywhere(self, texts: list[str]) -> bool:
        program, *wanted = re.sub(r"[ :]\*$", "", self.pattern or "").split() or [""]
        if texts[:1] != [program]:
            return False
        arguments = texts[1:]
        wanted_operands = [word for word in wanted if not word.startswith("-")]
        operands = [text for text in arguments if not text.startswith("-")]
        if len(operands) < len(wanted_operands):
            return False
        if not all(map(_wildcard, wanted_operands, operands)):
            return False
        # `-rf` is also `-f -r`.
        letters = "".join(text[1:] for text in arguments if re.fullmatch(r"-[a-zA-Z]+", text))
        return all(
            set(option[1:]) <= set(letters) or any(_wildcard(option, text) for text in texts)
            for option in wanted
            if option.startswith("-")
        )

    def may_catch(self, words: Sequence[Word]) -> bool:
        """Whether it could catch the command, depending on what one of its words expands to."""
        first_varying = next((index for index, word in enumerate(words) if word.varies), None)
        if first_varying is None:
            return False
        known = [word.text for word in words[:first_varying]]
        return all(map(_wildcard, (self.pattern or "").split(), known))

    def matches_path(self, path: Path, root: Path, home: Path) -> bool:
        """As in .gitignore: a name matches at any depth, and a folder covers all in it."""
        from wcmatch import glob

        restricts = self.effect != "allow"
        pattern = (self.pattern or "**").rstrip("/") or "/"
        pattern = re.sub("^//", "/", pattern)
        pattern = re.sub(r"^~(?=/|$)", lambda _: glob.escape(str(home)), pattern)
        if not pattern.startswith("/"):
            if "/" not in pattern:
                pattern = f"**/{pattern}"
            # Within the root, the names of the folders above it do not count.
            is_outside = not path.is_relative_to(root)
            also_outside_root = restricts and is_outside and pattern.startswith("**/")
            base = "" if also_outside_root else glob.escape(str(root)).rstrip("/")
            pattern = os.path.normpath(f"{base}/{pattern}")
        flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE
        flags |= glob.IGNORECASE if restricts else glob.CASE
        return glob.globmatch(str(path), [pattern, f"{pattern.rstrip('/')}/**"], flags=flags)

    def matches_host(self, host: str, port: int) -> bool:
        pattern = re.sub(r"^domain:|^https?://|/.*", "", (self.pattern or "*").lower())
        names = (host, f"[{host}]", f"{host}:{port}", f"[{host}]:{port}")
        return any(_wildcard(pattern, name) for name in names)


def parse_rule(text: str, effect: RuleEffect, source: str = "") -> Rule:
    """Raises `ValueError`, with what to write instead."""
    match = _RULE.fullmatch(text.strip())
    if not match or (match["pattern"] and not match["pattern"].strip()):
        raise ValueError("Write a rule like bash(git push *) or edit(docs/**)")
    name = canonical_tool_name(match["kind"])
    kind = traits_of(name).rule_kind or name
    if kind not in KINDS and not kind.startswith(MCP_PREFIX):
        if nearest := difflib.get_close_matches(kind, KINDS, n=1):
            raise ValueError(f"Did you mean {nearest[0]}")
        raise ValueError(f"Start it with one of {', '.join(KINDS)}")
    pattern = match["pattern"].strip() if match["pattern"] else None
    return Rule(effect, kind, pattern, source)


def literal(text: str) -> str:
    """Returns the pattern that matches just this text."""
    return text.replace("*", r"\*")


def _wildcard(pattern: str, text: str) -> bool:
    # To fnmatch, `[` and `?` are special too. A character in brackets is only itself.
    escaped = re.sub(r"\\\*|[\[?]", lambda special: f"[{special[0][-1]}]", pattern)
    return fnmatchcase(text, escaped)
