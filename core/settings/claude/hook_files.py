"""Reads the hooks in Claude Code's settings files and in plugins.

- The user's hooks, and those of enabled plugins, need no trust. A project's do, and so does its
  `disableAllHooks`, which would switch off the user's guards.
- Managed hooks run whatever the other files say, and may be the only ones allowed.
- The person is shown a project's hooks and the scripts that they run, and trusts exactly those.
- A fault costs only the hook that it is in. Each hook is noted in the inventory, used or not.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Final, get_args

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.inventory import Cause, Inventory
from pilothouse.core.base.text import clean
from pilothouse.core.settings.claude.hook import (
    ClaudeHook,
    HookEvent,
    HookSet,
    ToolEvent,
    hook_name,
)
from pilothouse.core.settings.claude.matchers import Known, note_hook
from pilothouse.core.settings.claude.rules import split_rule
from pilothouse.core.settings.claude.scripts import script_digests, scripts_of
from pilothouse.core.settings.claude_places import claude_settings_files, managed_settings_files
from pilothouse.core.settings.foreign import read_json_object
from pilothouse.core.settings.plugins.plugin import Plugin
from pilothouse.core.settings.reading import read_plain
from pilothouse.core.settings.trust import HOOK_SCRIPT, HOOKS_IN

_USUAL_TIMEOUT: Final = 600.0
_TIMEOUTS: Final = {"UserPromptSubmit": 30.0, "SessionEnd": 1.5}
_LONGEST_TIMEOUT: Final = 86_400.0
_LONGEST_AT_SESSION_END: Final = 60.0
_GUARD_EVENTS: Final = ("PreToolUse", "PermissionRequest", "UserPromptSubmit")
_LONGEST_SCRIPT_SHOWN: Final = 20_000


@dataclass(frozen=True)
class _PassedOver:
    """Something under `hooks` that cannot be run."""

    event: str
    name: str
    cause: Cause
    reason: str


@dataclass(frozen=True)
class _Source:
    """The hooks of one file, as they are written."""

    path: Path
    table: object
    needs_trust: bool = False
    disables_all: object = None
    plugin: Plugin | None = None
    only_managed: bool = False


def hooks_to_trust(environ: Mapping[str, str], root: Path) -> dict[str, str]:
    """Returns the project's hooks and their scripts as the person is shown them, by title."""
    texts = {}
    named: list[str] = []
    for source in _settings_sources(environ, root):
        if not source.needs_trust:
            continue
        hooks = list(_read(source, root))
        title = f"{HOOKS_IN}{source.path.relative_to(root)}"
        texts[title] = "\n".join(_as_shown(source, hooks))
        named += [name for hook in hooks if isinstance(hook, ClaudeHook) for name in hook.scripts]
    for name, digest in script_digests(named, root).items():
        start = _start_of(root / name) if name in named else "A hook may load this file."
        texts[clean(f"{HOOK_SCRIPT}{name}")] = f"{start}\n# SHA-256: {digest}"
    return texts


def load_hooks(
    environ: Mapping[str, str],
    root: Path,
    plugins: Sequence[Plugin],
    inventory: Inventory,
    problems: list[str],
    *,
    trusted: bool,
    servers: Collection[str],
) -> HookSet:
    """A guard that will not run is named in `problems` too, since the person relies on it."""
    sources = list(_settings_sources(environ, root))
    deciding = [one for one in sources if trusted or not one.needs_trust]
    managed = managed_settings_files(environ)
    why_managed_are_off = _why_disabled([one for one in deciding if one.path in managed])
    why_others_are_off = _why_disabled(deciding) or _why_only_managed(deciding, managed)
    for plugin in plugins:
        sources += [_Source(table.source, table.entries, plugin=plugin) for table in plugin.hooks]

    hooks = []
    for source in sources:
        is_untrusted = source.needs_trust and not trusted
        why_off = why_managed_are_off if source.path in managed else why_others_are_off
        for hook in _read(source, root):
            if isinstance(hook, _PassedOver):
                inventory.not_used("hook", hook.name, source.path, hook.cause, hook.reason)
                is_serious = hook.cause == "broken" or hook.event in _GUARD_EVENTS
                if is_serious and not (is_untrusted or why_off):
                    problems.append(f"{source.path}: {hook.name} does not run. {hook.reason}")
                continue
            if is_untrusted:
                reason = "This folder's hooks are not trusted. Use /reload, or start with --trust."
                inventory.not_used("hook", hook.name, source.path, "untrusted", reason)
            elif why_off:
                inventory.not_used("hook", hook.name, source.path, "disabled", why_off)
            else:
                note_hook(hook, Known(servers), inventory)
                hooks.append(hook)
    scripts = [script for hook in hooks for script in hook.scripts]
    return HookSet(tuple(hooks), script_digests(scripts, root))


def _settings_sources(environ: Mapping[str, str], root: Path) -> Iterator[_Source]:
    for path, is_users in claude_settings_files(environ, root).items():
        try:
            settings = read_json_object(path)
        except UserError:
            continue  # The reader of its rules says so.
        table = settings.get("hooks") or None
        disables_all = settings.get("disableAllHooks")
        only_managed = is_users and settings.get("allowManagedHooksOnly") is True
        if table or disables_all or only_managed:
            yield _Source(path, table, not is_users, disables_all, only_managed=only_managed)
        elif disables_all is False and is_users:
            yield _Source(path, None, disables_all=False)


def _as_shown(source: _Source, hooks: Sequence[ClaudeHook | _PassedOver]) -> Iterator[str]:
    """A later release may run what this one passes over. The text then differs, so it asks."""
    if source.disables_all is not None:
        yield f"disableAllHooks: {json.dumps(source.disables_all)}"
    for hook in hooks:
        if isinstance(hook, _PassedOver):
            yield f"Not run: {hook.name}"
            continue
        when = f"{hook.event}({hook.matcher})" if hook.matcher else hook.event
        if hook.condition:
            when += f" if {hook.condition}"
        if hook.is_async:
            when += ", in the background"
        yield f"{when}: {hook.command_line}"


def _why_disabled(sources: Sequence[_Source]) -> str:
    deciding = [source for source in sources if isinstance(source.disables_all, bool)]
    if deciding and deciding[-1].disables_all:
        return f"{deciding[-1].path} sets disableAllHooks."
    return ""


def _why_only_managed(sources: Sequence[_Source], managed: Sequence[Path]) -> str:
    deciding = [source for source in sources if source.only_managed and source.path in managed]
    return f"{deciding[0].path} sets allowManagedHooksOnly." if deciding else ""


def _read(source: _Source, root: Path) -> Iterator[ClaudeHook | _PassedOver]:
    if source.table is None:
        return
    if not isinstance(source.table, Mapping):
        reason = 'It must be a table of events, such as {"Stop": […]}. Fix it.'
        yield _PassedOver("", '"hooks"', "broken", reason)
        return
    for event, groups in source.table.items():
        for group in groups if isinstance(groups, list) else [groups]:
            handlers = group.get("hooks") if isinstance(group, dict) else None
            if not isinstance(handlers, list):
                cause: Cause = "broken" if event in get_args(HookEvent) else "unsupported"
                reason = 'Write it as [{"hooks": [{"type": "command", "command": "…"}]}].'
                yield _PassedOver(event, event, cause, reason)
                continue
            for handler in handlers:
                hook = _read_handler(event, group.get("matcher") or "", handler)
                if isinstance(hook, ClaudeHook):
                    scripts = scripts_of(hook.command_line, root)
                    hook = replace(
                        hook, plugin=source.plugin, scripts=scripts, source=str(source.path)
                    )
                yield hook


def _read_handler(event: Any, matcher: Any, handler: object) -> ClaudeHook | _PassedOver:
    fields = handler if isinstance(handler, dict) else {}
    if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", str(fields.get("timeout"))):
        fields = fields | {"timeout": float(fields["timeout"])}  # It may be in quotes.
    name = hook_name(event, matcher, fields.get("command") or fields.get("type") or "")
    if reason := _why_unsupported(event, fields):
        return _PassedOver(event, name, "unsupported", reason)
    if reason := _why_broken(matcher, fields):
        return _PassedOver(event, name, "broken", reason)
    longest = _LONGEST_AT_SESSION_END if event == "SessionEnd" else _LONGEST_TIMEOUT
    args = fields.get("args")
    return ClaudeHook(
        event=event,
        command=fields["command"],
        timeout=min(fields.get("timeout") or _TIMEOUTS.get(event, _USUAL_TIMEOUT), longest),
        matcher="" if event in ("Stop", "UserPromptSubmit") else _as_python_regex(matcher),
        condition=fields.get("if") or "",
        args=None if args is None else tuple(map(str, args)),
        is_async=fields.get("async") is True or fields.get("asyncRewake") is True,
    )


def _why_unsupported(event: str, fields: dict[str, Any]) -> str:
    events = get_args(HookEvent)
    if event not in events:
        meant = [name for name in events if name.lower() == event.lower().replace("_", "")]
        if meant:
            return f"Write it as {meant[0]}."
        return f"Pilothouse has no such event. It has {', '.join(events)}."
    if fields.get("type", "command") != "command":
        return "Only hooks of the type `command` are run. Write it as a command."
    if fields.get("shell") == "powershell" and fields.get("args") is None:
        return "It is written for PowerShell. Write it for a POSIX shell."
    if fields.get("if") and event not in get_args(ToolEvent):
        return "It has an `if`, which only a tool's call can meet. Remove that."
    return ""


def _why_broken(matcher: object, fields: dict[str, Any]) -> str:
    command = fields.get("command")
    timeout = fields.get("timeout") or 1
    if not isinstance(command, str) or not command.strip():
        return 'Give it a "command".'
    if not isinstance(fields.get("args", []), list | None):
        return 'Its "args" must be a list.'
    if not isinstance(timeout, int | float) or not timeout > 0:
        return 'Its "timeout" must be a number of seconds.'
    condition = fields.get("if")
    if condition and not (isinstance(condition, str) and split_rule(condition)):
        return 'Its "if" must be one rule, such as "Bash(git *)".'
    if not isinstance(matcher, str):
        return 'Its "matcher" must be a text, such as "Edit|Write".'
    try:
        re.compile("" if matcher == "*" else _as_python_regex(matcher))
    except (re.error, OverflowError, RecursionError) as error:
        return f'Its "matcher" is no regular expression: {error}. Fix it.'
    return ""


def _as_python_regex(matcher: str) -> str:
    """JavaScript names a group without the `P`."""
    return re.sub(r"\(\?<(?=\w)", "(?P<", matcher)


def _start_of(script: Path) -> str:
    try:
        text = read_plain(script).strip()
    except UserError:
        return "It cannot be shown as text."
    if len(text) > _LONGEST_SCRIPT_SHOWN:
        return f"{text[:_LONGEST_SCRIPT_SHOWN]}\n… The rest is not shown. Read the file itself."
    return text
