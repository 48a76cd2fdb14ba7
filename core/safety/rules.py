"""Permission rules, such as `bash(git push *)` or `edit(docs/**)`, and what they match."""

import difflib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Final

from pilothouse.core.protocol.safety import RuleEffect
from pilothouse.core.safety.shell_syntax import Word

COMMAND_KINDS: Final = ("bash", "sandboxed", "network", "full")
KINDS: Final = (*COMMAND_KINDS, "git", "read", "edit", "web_fetch", "web_search")
_OTHER_NAMES: Final = {
    "write": "edit",
    "grep": "read",
    "glob": "read",
    "webfetch": "web_fetch",
    "websearch": "web_search",
}


@dataclass(frozen=True)
class Rule:
    effect: RuleEffect
    kind: str
    pattern: str | None
    source: str = ""

    def __str__(self) -> str:
        return self.kind if self.pattern is None else f"{self.kind}({self.pattern})"

    @property
    def exact(self) -> bool:
        return self.pattern is not None and not re.search(r"(?<!\\)\*", self.pattern)

    def matches_text(self, text: str) -> bool:
        """`*` is anything, and a last ` *` also nothing. `\\*` is a star."""
        if self.pattern is None:
            return True
        pattern = re.sub(r"(?<!\\):\*$", " *", self.pattern)
        if pattern.endswith(" *") and _wildcard(pattern[:-2], text):
            return True
        return _wildcard(pattern, text)

    def catches(self, words: Sequence[Word]) -> bool:
        """For rules that restrict: further arguments, or options in between, do not get past."""
        texts = [word.text for word in words]
        if any(
            self.matches_text(" ".join(texts[:end])) for end in range(1, min(len(texts), 40) + 1)
        ):
            return True
        program, *wanted = re.sub(r"[ :]\*$", "", self.pattern or "").split() or [""]
        options = [word for word in wanted if word.startswith("-")]
        verbs = [word for word in wanted if not word.startswith("-")]
        operands = [text for text in texts[1:] if not text.startswith("-")]
        letters = "".join(text[1:] for text in texts[1:] if re.fullmatch(r"-[a-zA-Z]+", text))
        return self.matches_text(" ".join(texts)) or (
            texts[:1] == [program]
            and len(operands) >= len(verbs)
            and all(map(_wildcard, verbs, operands))
            and all(
                set(option[1:]) <= set(letters) or any(_wildcard(option, text) for text in texts)
                for option in options
            )
        )

    def may_catch(self, words: Sequence[Word]) -> bool:
        """Whether it could, depending on what a word expands to."""
        fixed = next((index for index, word in enumerate(words) if word.varies), None)
        known = [word.text for word in words[:fixed]]
        wanted = (self.pattern or "").split()
        return fixed is not None and all(map(_wildcard, wanted, known))

    def matches_path(self, path: Path, root: Path, home: Path) -> bool:
        """As in .gitignore: a name matches at any depth, and a folder covers all in it."""
        from wcmatch import glob

        pattern = (self.pattern or "**").rstrip("/") or "/"
        pattern = re.sub(
            r"^~(?=/|$)", lambda _: glob.escape(str(home)), re.sub("^//", "/", pattern)
        )
        if not pattern.startswith("/"):
            anywhere = "" if "/" in pattern else "**/"
            restricts = self.effect != "allow" and (anywhere or pattern.startswith("**/"))
            base = "" if restricts else glob.escape(str(root)).rstrip("/")
            pattern = os.path.normpath(f"{base}/{anywhere}{pattern}")
        flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE
        flags |= glob.CASE if self.effect == "allow" else glob.IGNORECASE
        return glob.globmatch(str(path), [pattern, f"{pattern.rstrip('/')}/**"], flags=flags)

    def matches_host(self, host: str, port: int) -> bool:
        pattern = re.sub(r"^domain:|^https?://|/.*", "", (self.pattern or "*").lower())
        names = (host, f"[{host}]", f"{host}:{port}", f"[{host}]:{port}")
        return any(_wildcard(pattern, name) for name in names)


def parse_rule(text: str, effect: RuleEffect, source: str = "") -> Rule:
    """Raises `ValueError`, with what to write instead."""
    found = re.fullmatch(r"([\w*-]+) ?(?:\((.+)\))?", text.strip(), re.DOTALL)
    if not found or (found[2] and not found[2].strip()):
        raise ValueError("Write a rule like bash(git push *) or edit(docs/**)")
    kind = found[1] if found[1].startswith("mcp__") else found[1].lower()
    kind = _OTHER_NAMES.get(kind, kind)
    if kind not in KINDS and not kind.startswith("mcp__"):
        near = difflib.get_close_matches(kind, KINDS, n=1)
        raise ValueError(
            f"Did you mean {near[0]}" if near else f"Start it with one of {', '.join(KINDS)}"
        )
    return Rule(effect, kind, found[2] and found[2].strip(), source)


def literal(text: str) -> str:
    return text.replace("*", r"\*")


def _wildcard(pattern: str, text: str) -> bool:
    escaped = re.sub(r"\\\*|[\[?]", lambda special: f"[{special[0][-1]}]", pattern)
    return fnmatchcase(text, escaped)
