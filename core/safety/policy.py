"""Decides whether an action may go ahead, must ask, or is denied. The strictest verdict wins."""

import glob
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import Final, Literal

from pilothouse.core.protocol.base import Approval
from pilothouse.core.protocol.safety import RuleEffect
from pilothouse.core.safety.analysis import Analysis
from pilothouse.core.safety.destructive import Places, destruction, resolved
from pilothouse.core.safety.rules import COMMAND_KINDS, Rule, literal
from pilothouse.core.safety.secrets import is_likely_secret
from pilothouse.core.safety.wrappers import SimpleCommand

CLOSED_FOLDERS: Final = (".git", ".pilothouse")
Reach = Literal["read_only", "sandboxed", "git", "network", "full"]
"""How much a command would be able to do."""

_WHY: Final[dict[Reach, str]] = {
    "sandboxed": "It runs in the sandbox, and the approval level is ask.",
    "git": "It writes to the repository. Hooks and config stay closed.",
    "network": "It asks for the network, and for the services on this machine.",
    "full": "It runs outside the sandbox, so it can do anything that you can.",
}
_COVERED_BY: Final[dict[Reach, tuple[str, ...]]] = {
    "read_only": COMMAND_KINDS,
    "sandboxed": COMMAND_KINDS,
    "git": ("bash", "git", "full"),
    "network": ("bash", "network", "full"),
    "full": ("bash", "full"),
}
# A rule for one of these by name would allow anything at all.
_RUNS_ANYTHING: Final = re.compile(
    r"python[\d.]*|node|ruby|perl|(ba|z|da)?sh|sudo|env|xargs|npx|rm|find"
)


@dataclass(frozen=True)
class Verdict:
    effect: RuleEffect
    basis: str
    """The rule or the level behind it, for the log."""
    reason: str = ""
    rules: tuple[str, ...] = ()
    """Rules that would allow this from now on."""
    routine: bool = False
    """It asks only because of the level, not because of a rule or a danger."""


@dataclass(frozen=True)
class Policy:
    level: Approval
    rules: Sequence[Rule]
    places: Places
    further_paths: tuple[Path, ...] = ()
    own_folders: tuple[Path, ...] = ()
    """Pilothouse's home."""
    open_folders: tuple[Path, ...] = ()
    """The parts of that home that the model may read."""
    hosts: tuple[str, ...] | None = None
    other_roots: tuple[Path, ...] = ()
    """In a worktree: the trees that it came from, where a rule that restricts holds too."""

    def on_read(self, path: Path, written: Path) -> Verdict:
        """`path` has its links resolved, and `written` has not."""
        if verdict := self._restricted(("read",), lambda rule: self._at(rule, path, written)):
            return verdict
        own = _inside(path, self.own_folders) and not _inside(path, self.open_folders)
        if not own and not any(is_likely_secret(p, self.places.home) for p in (path, written)):
            return Verdict("allow", "")
        if rule := self._allowing(("read",), lambda r: bool(r.pattern) and self._at(r, path)):
            return Verdict("allow", f"allow {rule}")
        what = "is in Pilothouse's own folder" if own else "probably holds secrets"
        return Verdict("ask", "likely secret", f"{path.name} {what}.", (self._rule("read", path),))

    def on_write(self, path: Path, written: Path) -> Verdict:
        closed = {part.lower() for part in self._within(path).parts} & set(CLOSED_FOLDERS)
        if closed or _inside(path, self.own_folders):
            name = min(closed) if closed else "Pilothouse's own folder"
            return Verdict("deny", "closed folder", f"{name} is closed to your writes.")
        if verdict := self._restricted(("edit",), lambda rule: self._at(rule, path, written)):
            return verdict
        if rule := self._allowing(("edit",), lambda rule: self._at(rule, path)):
            return Verdict("allow", f"allow {rule}")
        if not _inside(path, (self.places.root, *self.further_paths)):
            why = "The file is outside the workspace."
            return Verdict("ask", "outside the workspace", why, (self._rule("edit", path),))
        if self.level == "ask":
            return Verdict("ask", "level ask", "The approval level is ask.", ("edit",), True)
        return Verdict("allow", f"level {self.level}")

    def on_command(self, command: Analysis, reach: Reach) -> Verdict:
        verdicts = [self._restricted_command(command, reach), *self._on_named_files(command)]
        whole = self._allowing(
            _COVERED_BY[reach],
            lambda rule: rule.exact and rule.matches_text(command.command.strip()),
        )
        if not whole and (harm := destruction(command.parts, self.places)):
            verdicts.append(Verdict("ask", "destructive", harm))
        for effect in ("deny", "ask"):
            if found := next((v for v in verdicts if v and v.effect == effect), None):
                return found
        if reach == "read_only":
            return Verdict("allow", "read-only")
        if self.level == "auto" or (self.level == "edits" and reach == "sandboxed"):
            return Verdict("allow", f"level {self.level}")
        if allowing := [whole] if whole else self._allowing_command(command, reach):
            return Verdict("allow", f"allow {', '.join(dict.fromkeys(map(str, allowing)))}")
        return Verdict("ask", f"level {self.level}", _WHY[reach], _rules_for(command, reach), True)

    def on_fetch(self, host: str, port: int, *, private: bool) -> Verdict:
        def matches(rule: Rule) -> bool:
            return rule.matches_host(host, port)

        restricted = self._restricted(("web_fetch",), matches)
        listed = (Rule("allow", "web_fetch", pattern) for pattern in self.hosts or ())
        if self.hosts is not None and not any(map(matches, listed)):
            return Verdict("deny", "web_hosts", f"{host} is not among the allowed hosts.")
        rule = self._allowing(("web_fetch",), lambda r: matches(r) and (r.exact or not private))
        if private and not rule:
            why = (
                f"{host} is a private address, which needs the rule web_fetch({host}) to allow it."
            )
            return Verdict("deny", "private address", why)
        if restricted or rule or self.level == "auto":
            return restricted or Verdict("allow", f"allow {rule}" if rule else "level auto")
        return Verdict("ask", "new host", f"{host} is a new host.", (f"web_fetch({host})",), True)

    def on_search(self) -> Verdict:
        restricted = self._restricted(("web_search",), lambda _: True)
        return restricted or Verdict("allow", "the configured service")

    def on_outside_tool(self, name: str, aliases: Sequence[str]) -> Verdict:
        """An MCP server runs outside the sandbox, and its word on what a tool does is no proof."""
        kinds = [r.kind for r in self.rules if any(fnmatchcase(one, r.kind) for one in aliases)]
        if verdict := self._restricted(kinds, lambda _: True):
            return verdict
        if (rule := self._allowing(kinds, lambda r: not r.pattern)) or self.level == "auto":
            return Verdict("allow", f"allow {rule}" if rule else "level auto")
        why = "An MCP server carries it out, outside the sandbox."
        return Verdict("ask", f"level {self.level}", why, (name,), True)

    def _restricted(self, kinds: Sequence[str], matches: Callable[[Rule], bool]) -> Verdict | None:
        for effect, verb in (("deny", "forbids it"), ("ask", "asks first")):
            for rule in self.rules:
                if rule.effect == effect and rule.kind in kinds and matches(rule):
                    return Verdict(rule.effect, f"{effect} {rule}", f"The rule {rule} {verb}.")
        return None

    def _allowing(self, kinds: Sequence[str], matches: Callable[[Rule], bool]) -> Rule | None:
        allowing = (rule for rule in self.rules if rule.effect == "allow" and rule.kind in kinds)
        return next(filter(matches, allowing), None)

    def _restricted_command(self, command: Analysis, reach: Reach) -> Verdict | None:
        kinds = ("bash", reach, *(("network",) if reach == "full" else ()))
        forms = [words for part in command.parts for words in (part.words, part.written)]

        def catches(rule: Rule) -> bool:
            return rule.matches_text(command.command.strip()) or any(map(rule.catches, forms))

        if verdict := self._restricted(kinds, catches):
            return verdict
        doubt = self._restricted(
            kinds, lambda r: not command.parsed or any(map(r.may_catch, forms))
        )
        why = "What it runs cannot be told in advance, so a rule may apply"
        return doubt and Verdict("ask", f"perhaps {doubt.basis}", f"{why}: {doubt.basis}.")

    def _on_named_files(self, command: Analysis) -> Iterator[Verdict]:
        cwd, home = self.places.cwd, self.places.home
        for part in command.parts:
            if part.program == "cd" and part.arguments:
                cwd = resolved(part.arguments[-1], cwd, home)
            for word in part.writes:
                path = resolved(word.text, cwd, home)
                if verdict := self._restricted(("edit",), lambda rule: self._at(rule, path)):  # noqa: B023
                    yield verdict
            lists = part.program in ("ls", "test", "stat", "echo", "printf", "touch", "du", "cd")
            named = [word.text for word in part.reads] + ([] if lists else part.arguments[:200])
            for name in named:
                for path in _existing(resolved(name[:4096].replace("\0", ""), cwd, home)):
                    yield self.on_read(Path(os.path.realpath(path)), path)

    def _allowing_command(self, command: Analysis, reach: Reach) -> list[Rule]:
        """The rules that allow all of it, or none."""
        kinds = _COVERED_BY[reach]
        if anything := self._allowing(kinds, lambda rule: rule.pattern in (None, "*")):
            return [anything]
        rules = []
        for part in _to_allow(command):
            text = " ".join(word.text for word in (part.words if part.plain else part.written))
            rule = self._allowing(kinds, lambda rule: rule.matches_text(text))  # noqa: B023
            if rule is None or not all(self._may_redirect(w.text, command) for w in part.writes):
                return []
            rules.append(rule)
        return rules if command.understood else []

    def _may_redirect(self, target: str, command: Analysis) -> bool:
        if "$" in target or "`" in target or any(part.program == "cd" for part in command.parts):
            return False
        path = resolved(target, self.places.cwd, self.places.home)
        return self.on_write(Path(os.path.realpath(path)), path).effect == "allow"

    def _at(self, rule: Rule, *paths: Path) -> bool:
        roots = self.places.root, *(() if rule.effect == "allow" else self.other_roots)
        return any(rule.matches_path(p, root, self.places.home) for p in paths for root in roots)

    def _within(self, path: Path) -> Path:
        root = self.places.root
        return path.relative_to(root) if path.is_relative_to(root) else path

    def _rule(self, kind: str, path: Path) -> str:
        name = re.sub(r"([][*?{}\\])", r"\\\1", str(self._within(path)))
        return f"{kind}({name if '/' in name else f'./{name}'})"


def _inside(path: Path, folders: Sequence[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def _existing(path: Path) -> list[Path]:
    if "*" in path.name or "?" in path.name:
        pattern = f"{glob.escape(str(path.parent))}/{path.name}"
        return [Path(match) for match in islice(glob.iglob(pattern), 200)]  # noqa: PTH207
    return [path] if os.path.lexists(path) else []


def _to_allow(command: Analysis) -> list[SimpleCommand]:
    return command.changing or command.parts


def _rules_for(command: Analysis, reach: Reach) -> tuple[str, ...]:
    if reach == "git":
        return ("git",)
    kind, parts = "bash" if reach == "full" else reach, _to_allow(command)
    general = command.understood and all(
        part.plain and part.words and not part.writes and not _RUNS_ANYTHING.fullmatch(part.program)
        for part in parts
    )
    if not general or not 0 < len(parts) <= 3:
        return (f"{kind}({literal(command.command.strip())})",)
    prefixes = (
        [part.program, *(w for w in part.arguments[:1] if re.fullmatch(r"[a-z][a-z-]*", w))]
        for part in parts
    )
    return tuple(dict.fromkeys(f"{kind}({literal(' '.join(words))} *)" for words in prefixes))
