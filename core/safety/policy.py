"""Decides whether an action may go ahead, must ask, or is denied.

A `Policy` is a value: it asks nobody and changes nothing. `workspace.guard` carries its verdicts
out. The strictest verdict wins, so each kind of action is judged in this order:

1. What no rule can allow: a read of the stored keys, a write to a closed folder, or a host that
   `web_hosts` leaves out.
2. Deny rules, and then ask rules.
3. Dangers, which hold at every approval level: a likely secret, a write outside the workspace or
   to a git hook, a destructive command, a loss that undo could not make good, a private address.
   An allow rule lifts one only if it is specific enough. None lets changed hooks reach a remote.
4. Allow rules and the approval level. A question that comes only from the level is `routine`.

Rules that restrict are matched generously: against a path as written and as resolved, and against
any one part of a command. Rules that allow are matched strictly: against the resolved path only,
and a command is allowed only if it is understood and every part that changes things is covered.

A git command may need more than the rest of its line. Each such need is judged apart, and one
question covers all that are not yet allowed.
"""

import glob
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import Final, Literal, NamedTuple

from pilothouse.core.protocol.base import Approval
from pilothouse.core.protocol.safety import RuleEffect
from pilothouse.core.safety.analysis import Analysis
from pilothouse.core.safety.destructive import Places, destructive_reason, resolve_word
from pilothouse.core.safety.forecast import values
from pilothouse.core.safety.forecast.effects import Forecast
from pilothouse.core.safety.git.command_line import parse_git
from pilothouse.core.safety.git.grants import GitGrant, git_parts
from pilothouse.core.safety.git.kinds import closed_reason
from pilothouse.core.safety.git.tree_hooks import (
    HookPath,
    hook_holding,
    hooks_of_new_repository,
    listed_names,
)
from pilothouse.core.safety.losses import Loss, describe
from pilothouse.core.safety.rules import COMMAND_KINDS, Rule
from pilothouse.core.safety.secrets import is_likely_secret
from pilothouse.core.safety.suggestions import command_rules, path_rule, remote_rules
from pilothouse.core.safety.wrappers import SimpleCommand

Reach = Literal["read_only", "sandboxed", "git", "git_remote", "network", "full"]
"""How much a command would be able to do. The two for git are only those of a git command."""
_RuleTest = Callable[[Rule], bool]
_ReadJudge = Callable[[Path, Path], "Verdict"]

_CLOSED_FOLDERS: Final = {".git", ".pilothouse"}
_REASON_TO_ASK: Final[dict[Reach, str]] = {
    "sandboxed": "It runs in the sandbox, and the approval level is ask.",
    "git": "It writes to the repository. Hooks, and settings that run programs, stay closed.",
    "git_remote": "Git reaches a remote. It and its hooks get the network and git's credentials.",
    "network": "It asks for the network, and for the services on this machine.",
    "full": "It runs outside the sandbox, so it can do anything that you can.",
}
# The kinds of rule that can allow a command of each reach.
_ALLOWING_KINDS: Final[dict[Reach, tuple[str, ...]]] = {
    "read_only": COMMAND_KINDS,
    "sandboxed": COMMAND_KINDS,
    "git": ("bash", "git", "full"),
    "git_remote": ("bash", "git_remote", "full", "network"),
    "network": ("bash", "network", "full"),
    "full": ("bash", "full"),
}
# These programs show nothing of what is in the files that they are given.
_READ_NO_CONTENT: Final = ("ls", "test", "stat", "echo", "printf", "touch", "du", "cd")
# `add` is not among these, because it puts a secret where a push would publish it.
_GIT_READS_NO_CONTENT: Final = ("check-ignore", "check-attr", "ls-files", "ls-tree", "rm")
_MAKE_NO_FILE: Final = ("delete", "move")
_MAX_ARGUMENTS_CHECKED: Final = 200
_MAX_CALLS_CHECKED: Final = 200
_MAX_LOSS_RULES: Final = 3
_MAX_REASONS: Final = 5
_MAX_GLOB_MATCHES: Final = 200
_MAX_PATH_LENGTH: Final = 4096


@dataclass(frozen=True)
class Verdict:
    """The policy's decision on one action."""

    effect: RuleEffect
    basis: str
    """The rule or the level behind it, for the log. Empty for an ordinary read."""
    reason: str = ""
    """Why it asks or denies, for the person and the model."""
    rules: tuple[str, ...] = ()
    """Rules that would allow this from now on."""
    routine: bool = False
    """It asks only because of the level, not because of a rule or a danger."""
    loses_files: bool = False
    """It asks about a loss or a changed hook, which the text of the command does not show."""
    withholds_credentials: bool = False
    """Only a `network` rule lets git reach a remote, and that says nothing of credentials."""


class _Need(NamedTuple):
    """Some parts of a command line, and the reach that they must be allowed."""

    reach: Reach
    parts: Sequence[SimpleCommand]

    @property
    def is_git(self) -> bool:
        """Git's rights go to that one command, whatever else the line does."""
        return self.reach in ("git", "git_remote")


@dataclass(frozen=True)
class Policy:
    """The approval level, the rules and the folders by which a workspace's actions are judged."""

    level: Approval
    rules: Sequence[Rule]
    places: Places
    extra_paths: tuple[Path, ...] = ()
    """Folders outside the root that count as part of the workspace."""
    private_folders: tuple[Path, ...] = ()
    """Pilothouse's home."""
    readable_folders: tuple[Path, ...] = ()
    """The parts of that home that the model may read."""
    plugins: list[Path] = field(default_factory=list, compare=False)
    """The same list as the layout's, so that a reload reaches both."""
    key_file: Path | None = None
    """Where the keys of providers are stored."""
    hosts: tuple[str, ...] | None = None
    """If given, patterns for the only hosts that may be fetched from."""
    other_roots: tuple[Path, ...] = ()
    """In a worktree: the trees that it came from, where a rule that restricts holds too."""
    find_hooks: Callable[[], Sequence[HookPath]] = tuple
    """Gives the paths outside `.git` that decide what git, or a hook of the person's, runs.

    It reads the disk, so it is called only for a verdict that depends on it.
    """
    outside_reads: bool = True
    """Whether the model may read outside the workspace without a question."""

    def judge_read(self, path: Path, written: Path) -> Verdict:
        """Judges reading a file. `path` has its links resolved, and `written` has not."""
        if path == self.key_file:
            return Verdict("deny", "stored keys", f"{path.name} holds the user's API keys.")
        if restriction := self._path_restriction("read", path, written):
            return restriction

        if _is_inside(path, self.private_folders) and not _is_inside(path, self.readable_folders):
            reason = f"{path.name} is in Pilothouse's own folder."
        elif any(is_likely_secret(spelling, self.places.home) for spelling in (path, written)):
            reason = f"{path.name} probably holds secrets."
        else:
            return Verdict("allow", "")

        def names_the_file(rule: Rule) -> bool:
            return bool(rule.pattern) and self._matches_path(rule, path)

        if rule := self._allow_rule(("read",), names_the_file):
            return _allowed_by(rule)
        suggestion = path_rule("read", self._relative_to_root(path))
        return Verdict("ask", "likely secret", reason, rules=(suggestion,))

    def judge_models_read(self, path: Path, written: Path) -> Verdict:
        """Judges a read that the model asks for, to which `outside_reads` applies too."""
        verdict = self.judge_read(path, written)
        if self.outside_reads or verdict.effect != "allow":
            return verdict
        own = (self.places.root, *self.extra_paths, *self.readable_folders, *self.plugins)
        if _is_inside(path, (*own, Path(os.devnull))):
            return verdict
        if rule := self._allow_rule(("read",), lambda rule: self._matches_path(rule, path)):
            return _allowed_by(rule)
        reason = f"{path} is outside the workspace."
        return Verdict("ask", "outside the workspace", reason, rules=(path_rule("read", path),))

    def judge_write(self, path: Path, written: Path) -> Verdict:
        """Judges writing a file. `path` has its links resolved, and `written` has not."""
        if folder := self._closed_folder_of(path):
            return Verdict("deny", "closed folder", f"{folder} is closed to your writes.")
        if restriction := self._path_restriction("edit", path, written):
            return restriction
        if hook := hook_holding(path, self.find_hooks()):
            return self._judge_hook_write(path, hook)
        if rule := self._allow_rule(("edit",), lambda rule: self._matches_path(rule, path)):
            return _allowed_by(rule)
        if not _is_inside(path, (self.places.root, *self.extra_paths)):
            reason = "The file is outside the workspace."
            suggestion = path_rule("edit", self._relative_to_root(path))
            return Verdict("ask", "outside the workspace", reason, rules=(suggestion,))
        if self.level == "ask":
            return self._asked_by_level("The approval level is ask.", ("edit",))
        return self._allowed_by_level()

    def _judge_hook_write(self, path: Path, hook: HookPath) -> Verdict:
        name = self._relative_to_root(path)
        if hook.is_closed:
            reason = f"{name} {hook.role}, so it is closed to your writes."
            return Verdict("deny", "closed file", reason)

        def names_the_hook(rule: Rule) -> bool:
            is_narrow = rule.exact and not self._matches_path(rule, hook.path.parent)
            return is_narrow and self._matches_path(rule, path)

        if rule := self._allow_rule(("edit",), names_the_hook):
            return _allowed_by(rule)
        if not hook.is_gits:
            return Verdict("ask", "hook", f"{name} {hook.role}, so it runs outside the sandbox.")
        reason = f"{name} {hook.role}, so it can run programs outside the sandbox when git is used."
        return Verdict("ask", "git hook", reason)

    def judge_command(
        self,
        analysis: Analysis,
        reach: Reach,
        foreseen: Forecast,
        losses: Sequence[Loss] = (),
        git: GitGrant | None = None,
    ) -> Verdict:
        """Judges a shell command that would run with the given reach.

        `losses` is what it would destroy for good. `git` is what its git commands get besides.
        """
        if reach == "read_only" and not (self.outside_reads or analysis.reads_only):
            reach = "sandboxed"  # A read-only mode stops its writes, but it could read anything.
        needs = _needs_of(analysis, reach, git)
        exact_rule = self._exact_rule(analysis, needs[-1].reach)
        # Any other command needs the level or a rule, which then covers what it reads.
        judge_read = self.judge_models_read if reach == "read_only" else self.judge_read

        objections = [
            *(self._command_restriction(analysis, need) for need in needs),
            *self._judge_named_files(analysis, judge_read),
            *self._judge_foreseen_files(analysis, foreseen, judge_read),
            *self._judge_git(git),
            *self._judge_missing_hooks(foreseen, reach),
        ]
        reason = destructive_reason(analysis.parts, foreseen, self.places, confined=reach != "full")
        if reason and not (exact_rule or self._exact_rule(analysis, reach)):
            objections.append(Verdict("ask", "destructive", reason))
        verdict = self._judge_needs(analysis, needs)
        if objection := _strictest_objection(objections):
            verdict = _with_the_rest_told(objection, objections, needs)
        for loss in losses:
            objection = self._judge_loss(loss)
            if objection and (objection.effect == "deny" or not exact_rule):
                withholds = verdict.withholds_credentials
                verdict = replace(_both(objection, verdict), withholds_credentials=withholds)
        return _with_hooks_told(verdict, git) if git and git.hooks else verdict

    def allows_losing(self, path: Path) -> bool:
        """Whether a rule lets commands destroy what is at or below `path` for good."""
        if self._path_restriction("lose", path):
            return False
        return bool(self._allow_rule(("lose",), lambda rule: self._matches_path(rule, path)))

    def _judge_loss(self, loss: Loss) -> Verdict | None:
        reason = describe(loss, self.places.root, self.places.home)
        if restriction := self._path_restriction("lose", *loss.files):
            return replace(restriction, reason=f"{reason} {restriction.reason}", loses_files=True)
        if not loss.checkpoint_problem:
            paths = [self._relative_to_root(path) for path, _ in loss.causes]
            is_few = len(paths) <= _MAX_LOSS_RULES and Path() not in paths
            rules = tuple(path_rule("lose", path) for path in paths) if is_few else ()
            return Verdict("ask", "cannot be undone", reason, rules, loses_files=True)
        if restriction := self._restriction(("no_checkpoints",), lambda _: True):
            return replace(restriction, reason=f"{reason} {restriction.reason}")
        if self._allow_rule(("no_checkpoints",), lambda _: True):
            return None
        return Verdict("ask", "no checkpoints", reason, rules=("no_checkpoints",))

    def _judge_git(self, git: GitGrant | None) -> Iterator[Verdict]:
        for part in git.parts if git else ():
            if reason := closed_reason(part.command):
                yield Verdict("deny", "closed to git", reason)
        for folder in git.outside if git else ():
            verdict = self.judge_write(folder, folder)
            if verdict.effect == "ask":
                yield replace(verdict, reason=f"Git writes to {folder}, outside the workspace.")
            else:
                yield verdict

    def _judge_missing_hooks(self, foreseen: Forecast, reach: Reach) -> Iterator[Verdict]:
        """The sandbox cannot close a file that does not exist, so making one is refused here."""
        # A file that git checks out by name counts as moved, so that stays possible.
        targets = [
            each for each in foreseen.targets if each.named and each.action not in _MAKE_NO_FILE
        ]
        if reach == "full" or not targets:
            return
        files = [hook for hook in self.find_hooks() if not hook.is_hooks_folder]
        missing = [hook for hook in files if not os.path.lexists(hook.path)]
        missing += hooks_of_new_repository(self.places.root)
        if not missing:
            return
        for target in targets[:_MAX_CALLS_CHECKED]:
            path = Path(values.shown(target.path))
            if hook := hook_holding(path, missing):
                name = self._relative_to_root(path)
                reason = f"{name} {hook.role}. To make it, use a file tool, which asks the person."
                if hook.is_closed:
                    yield self._judge_hook_write(path, hook)
                else:
                    yield Verdict("deny", "git hook" if hook.is_gits else "hook", reason)

    def _judge_needs(self, analysis: Analysis, needs: Sequence[_Need]) -> Verdict:
        """Judges by the level and the allow rules. One question covers all that they leave."""
        if [need.reach for need in needs] == ["read_only"]:
            return Verdict("allow", "read-only")
        free = ("read_only", "sandboxed") if self.level == "edits" else ("read_only",)
        needs = [need for need in needs if need.reach not in free and self.level != "auto"]
        allowing = {need.reach: self._rules_allowing(analysis, need) for need in needs}
        if unmet := [need for need in needs if not allowing[need.reach]]:
            reason = " ".join(_REASON_TO_ASK[need.reach] for need in unmet)
            suggestions = [rule for need in unmet for rule in _suggested_rules(analysis, need)]
            verdict = self._asked_by_level(reason, tuple(suggestions))
        elif needs:
            verdict = _allowed_by(*(rule for rules in allowing.values() for rule in rules))
        else:
            verdict = self._allowed_by_level()
        by_network_rule = any(rule.kind == "network" for rule in allowing.get("git_remote", ()))
        return replace(verdict, withholds_credentials=by_network_rule)

    def judge_fetch(self, host: str, port: int, *, private: bool) -> Verdict:
        """Judges a web request. `private` says that the host has a private address."""

        def matches(rule: Rule) -> bool:
            return rule.matches_host(host, port)

        def allows(rule: Rule) -> bool:
            # A wildcard never opens a private address.
            return matches(rule) and (rule.exact or not private)

        if self.hosts is not None:
            listed = [Rule("allow", "web_fetch", pattern) for pattern in self.hosts]
            if not any(map(matches, listed)):
                return Verdict("deny", "web_hosts", f"{host} is not among the allowed hosts.")

        rule = self._allow_rule(("web_fetch",), allows)
        suggestion = f"web_fetch({host})"
        if private and not rule:
            reason = f"{host} is a private address, which needs the rule {suggestion} to allow it."
            return Verdict("deny", "private address", reason)
        if restriction := self._restriction(("web_fetch",), matches):
            return restriction
        if rule:
            return _allowed_by(rule)
        if self.level == "auto":
            return self._allowed_by_level()
        reason = f"{host} is a new host."
        return Verdict("ask", "new host", reason, rules=(suggestion,), routine=True)

    def judge_search(self) -> Verdict:
        if restriction := self._restriction(("web_search",), lambda _: True):
            return restriction
        return Verdict("allow", "the configured service")

    def judge_tool(self, matches: Callable[[str], bool]) -> Verdict | None:
        """Judges a call by the rules on single tools. `matches` is given each one's pattern."""
        return self._restriction(("tool",), lambda rule: matches(rule.pattern or "*"))

    def judge_mcp_call(self, name: str, aliases: Sequence[str]) -> Verdict:
        """Judges a call of an MCP tool, which a rule may name by any of its `aliases`.

        Its server runs outside the sandbox, and the server's word on what a tool does is no proof.
        """
        kinds = [
            rule.kind
            for rule in self.rules
            if any(fnmatchcase(alias, rule.kind) for alias in aliases)
        ]
        if restriction := self._restriction(kinds, lambda _: True):
            return restriction
        if rule := self._allow_rule(kinds, lambda rule: not rule.pattern):
            return _allowed_by(rule)
        if self.level == "auto":
            return self._allowed_by_level()
        return self._asked_by_level("An MCP server carries it out, outside the sandbox.", (name,))

    def _allowed_by_level(self) -> Verdict:
        return Verdict("allow", f"level {self.level}")

    def _asked_by_level(self, reason: str, suggestions: tuple[str, ...]) -> Verdict:
        return Verdict("ask", f"level {self.level}", reason, rules=suggestions, routine=True)

    def _first_rule(self, effect: RuleEffect, kinds: Sequence[str], test: _RuleTest) -> Rule | None:
        for rule in self.rules:
            if rule.effect == effect and rule.kind in kinds and test(rule):
                return rule
        return None

    def _allow_rule(self, kinds: Sequence[str], test: _RuleTest) -> Rule | None:
        return self._first_rule("allow", kinds, test)

    def _restriction(self, kinds: Sequence[str], test: _RuleTest) -> Verdict | None:
        """Returns the verdict of the first deny rule that passes `test`, or else ask rule."""
        if rule := self._first_rule("deny", kinds, test):
            return Verdict("deny", f"deny {rule}", f"The rule {rule} forbids it.")
        if rule := self._first_rule("ask", kinds, test):
            return Verdict("ask", f"ask {rule}", f"The rule {rule} asks first.")
        return None

    def _path_restriction(self, kind: str, *paths: Path) -> Verdict | None:
        def matches(rule: Rule) -> bool:
            return any(self._matches_path(rule, path) for path in paths)

        return self._restriction((kind,), matches)

    def _command_restriction(self, analysis: Analysis, need: _Need) -> Verdict | None:
        kinds = ["bash", need.reach]
        if need.reach in ("full", "git_remote"):
            kinds.append("network")  # Both include the network.
        parts = need.parts if need.is_git else analysis.parts
        # Nothing but the text shows what git does outside the sandbox.
        if need.reach == "full" and any(part.kind == "remote" for part in git_parts(parts)):
            kinds.append("git_remote")
        text = analysis.command.strip()
        spellings = [words for part in parts for words in (part.words, part.written)]

        def catches(rule: Rule) -> bool:
            return rule.catches_line(text, spellings)

        def may_catch(rule: Rule) -> bool:
            return not analysis.parsed or any(map(rule.may_catch, spellings))

        if certain := self._restriction(kinds, catches):
            return certain
        if possible := self._restriction(kinds, may_catch):
            doubt = "What it runs cannot be told in advance, so a rule may apply"
            return Verdict("ask", f"perhaps {possible.basis}", f"{doubt}: {possible.basis}.")
        return None

    def _judge_named_files(self, analysis: Analysis, judge_read: _ReadJudge) -> Iterator[Verdict]:
        """Yields verdicts on the files that a command names, so that path rules hold for it too."""
        cwd = self.places.cwd
        home = self.places.home
        for part in analysis.parts:
            if part.program == "cd" and part.arguments:
                cwd = resolve_word(part.arguments[-1], cwd, home)
            for target in part.writes:
                path = resolve_word(target.text, cwd, home)
                if restriction := self._path_restriction("edit", path):
                    yield restriction
            for name in _names_possibly_read(part):
                for path in _existing_matches(resolve_word(name, cwd, home)):
                    yield judge_read(Path(os.path.realpath(path)), path)

    def _judge_foreseen_files(
        self, analysis: Analysis, foreseen: Forecast, judge_read: _ReadJudge
    ) -> Iterator[Verdict]:
        """Yields the same for files behind a variable, or in the folder where a `cd` fails."""
        for target in foreseen.redirected:
            path = Path(values.shown(target.path))
            if target.named and (restriction := self._path_restriction("edit", path)):
                yield restriction
        names = {
            call.path(argument)
            for call in foreseen.calls[:_MAX_CALLS_CHECKED]
            if _may_show_content(call.program, call.arguments)
            for argument in call.arguments[:_MAX_ARGUMENTS_CHECKED]
            if values.name_of(argument) in analysis.command  # And not one of many that were found.
        }
        for name in sorted(filter(values.is_file, names)):
            yield judge_read(Path(os.path.realpath(name)), Path(name))

    def _exact_rule(self, analysis: Analysis, reach: Reach) -> Rule | None:
        text = analysis.command.strip()
        return self._allow_rule(
            _ALLOWING_KINDS[reach], lambda rule: rule.exact and rule.matches_text(text)
        )

    def _rules_allowing(self, analysis: Analysis, need: _Need) -> list[Rule]:
        """Returns the rules that together meet the need, or none if any part is left over."""
        kinds = _ALLOWING_KINDS[need.reach]
        if need.reach == "git_remote":
            # A rule that gives credentials too is preferred to one that does not.
            with_credentials = [kind for kind in kinds if kind != "network"]
            if rules := self._rules_of_kinds(analysis, need, with_credentials):
                return rules
        return self._rules_of_kinds(analysis, need, kinds)

    def _rules_of_kinds(self, analysis: Analysis, need: _Need, kinds: Sequence[str]) -> list[Rule]:
        def covers_the_line(rule: Rule) -> bool:
            is_exact = rule.exact and rule.matches_text(analysis.command.strip())
            return is_exact or rule.pattern in (None, "*")

        if rule := self._allow_rule(kinds, covers_the_line):
            return [rule]
        if not need.is_git:
            targets = [target.text for part in need.parts for target in part.writes]
            if not analysis.understood:
                return []
            if not all(self._may_redirect_to(target, analysis) for target in targets):
                return []
        rules = [self._rule_allowing_part(part, need, kinds) for part in need.parts]
        return [rule for rule in rules if rule] if all(rules) else []

    def _rule_allowing_part(
        self, part: SimpleCommand, need: _Need, kinds: Sequence[str]
    ) -> Rule | None:
        # A rule for `npm` must not cover `./npm`. Git's own options are checked as it runs.
        words = part.words if part.plain or need.is_git else part.written
        text = " ".join(word.text for word in words)
        return self._allow_rule(kinds, lambda rule: rule.matches_text(text))

    def _may_redirect_to(self, target: str, analysis: Analysis) -> bool:
        """Whether it is certain which file `target` is, and a file tool could write it unasked."""
        changes_folder = any(part.program in ("cd", "pushd") for part in analysis.parts)
        if "$" in target or "`" in target or changes_folder:
            return False
        path = resolve_word(target, self.places.cwd, self.places.home)
        return self.judge_write(Path(os.path.realpath(path)), path).effect == "allow"

    def _matches_path(self, rule: Rule, path: Path) -> bool:
        roots = [self.places.root]
        if rule.effect != "allow":
            roots += self.other_roots
        return any(rule.matches_path(path, root, self.places.home) for root in roots)

    def _closed_folder_of(self, path: Path) -> str | None:
        """Names the folder around `path` that no file tool may write to, if there is one."""
        # In lower case, because the disk may ignore case.
        names = {name.lower() for name in self._relative_to_root(path).parts}
        if closed := names & _CLOSED_FOLDERS:
            return min(closed)
        if _is_inside(path, self.private_folders):
            return "Pilothouse's own folder"
        if _is_inside(path, self.plugins):
            return "The folder of a plugin in use"
        return None

    def _relative_to_root(self, path: Path) -> Path:
        """Returns `path` from the workspace's root, or as it is if it lies outside."""
        root = self.places.root
        return path.relative_to(root) if path.is_relative_to(root) else path


def _allowed_by(*rules: Rule) -> Verdict:
    names = dict.fromkeys(map(str, rules))
    return Verdict("allow", f"allow {', '.join(names)}")


def _both(loss: Verdict, other: Verdict) -> Verdict:
    """Joins the verdict on a loss with another, so that one question tells all that it allows."""
    if other.effect == "deny":
        return other
    if loss.effect == "deny" or other.effect == "allow":
        return loss
    # To offer a rule is to promise that the question will not come again.
    rules = loss.rules + other.rules if loss.rules and other.rules else ()
    if other.routine:
        return replace(loss, reason=f"{loss.reason} {other.reason}", rules=rules)
    loses_files = loss.loses_files or other.loses_files
    return Verdict(
        "ask", other.basis, f"{other.reason} {loss.reason}", rules, loses_files=loses_files
    )


def _with_hooks_told(verdict: Verdict, git: GitGrant) -> Verdict:
    """Says that hooks in the tree get what a remote command does, and asks if they have changed."""
    if verdict.effect == "deny":
        return verdict
    scripts = "They can run any of the project's scripts, which the model may have changed."
    if git.changed_hooks:
        reason = verdict.reason or _REASON_TO_ASK["git_remote"]
        reason += f" Hooks have changed in this session: {listed_names(git.changed_hooks)}."
        return Verdict(
            "ask",
            "changed hooks",
            f"{reason} {scripts}",
            loses_files=True,
            withholds_credentials=verdict.withholds_credentials,
        )
    if verdict.effect == "ask":
        reason = f"{verdict.reason} Hooks in the working tree: {listed_names(git.hooks)}."
        return replace(verdict, reason=f"{reason} {scripts}")
    return verdict


def _strictest_objection(verdicts: Sequence[Verdict | None]) -> Verdict | None:
    """Returns the first verdict that denies, or else the first that asks."""
    for effect in ("deny", "ask"):
        for verdict in verdicts:
            if verdict and verdict.effect == effect:
                return verdict
    return None


def _with_the_rest_told(
    objection: Verdict, verdicts: Sequence[Verdict | None], needs: Sequence[_Need]
) -> Verdict:
    """Adds to a question all else that its answer allows."""
    if objection.effect == "deny":
        return objection
    reasons = [verdict.reason for verdict in verdicts if verdict and verdict.effect == "ask"]
    reasons += [_REASON_TO_ASK[need.reach] for need in needs if need.reach == "git_remote"]
    distinct = list(dict.fromkeys(reasons))
    return replace(objection, reason=" ".join(distinct[:_MAX_REASONS]))


def _needs_of(analysis: Analysis, reach: Reach, git: GitGrant | None) -> list[_Need]:
    """Returns what the command line needs, and then what its git commands need besides."""
    if git is None:
        return [_Need(reach, analysis.parts_to_allow)]
    only_git = git.self_contained
    others = [part for part in analysis.changing_parts if part not in only_git]
    if reach == "network" or not analysis.understood:
        others = analysis.parts_to_allow
    needs = [_Need(reach if others else "read_only", others)]
    if local := git.of_kind("local"):
        needs.append(_Need("git", [each.part for each in local]))
    if remote := git.of_kind("remote"):
        needs.append(_Need("git_remote", [each.part for each in remote]))
    return needs


def _suggested_rules(analysis: Analysis, need: _Need) -> tuple[str, ...]:
    if need.reach == "git":
        return ("git",)
    if need.reach == "git_remote":
        return remote_rules(need.parts)
    kind = "bash" if need.reach == "full" else need.reach
    return command_rules(kind, analysis, need.parts)


def _may_show_content(program: str, arguments: Sequence[str]) -> bool:
    if program != "git":
        return program not in _READ_NO_CONTENT
    command = parse_git(arguments)
    if command.subcommand in ("reset", "restore"):
        return command.has("-p --patch")
    return command.subcommand not in _GIT_READS_NO_CONTENT


def _names_possibly_read(part: SimpleCommand) -> list[str]:
    """Returns the words that may name a file whose content the command reads."""
    names = [word.text for word in part.reads]
    if _may_show_content(part.program, part.arguments):
        names += part.arguments[:_MAX_ARGUMENTS_CHECKED]
    # An argument can be any text, and the system refuses a path with a null in it.
    return [name[:_MAX_PATH_LENGTH].replace("\0", "") for name in names]


def _existing_matches(path: Path) -> list[Path]:
    """Returns the files that `path` stands for. Only its last part may have wildcards."""
    if "*" in path.name or "?" in path.name:
        pattern = f"{glob.escape(str(path.parent))}/{path.name}"
        # Unlike Path.glob, this passes over hidden files, as a shell does.
        matches = glob.iglob(pattern)  # noqa: PTH207
        return [Path(match) for match in islice(matches, _MAX_GLOB_MATCHES)]
    return [path] if os.path.lexists(path) else []


def _is_inside(path: Path, folders: Sequence[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)
