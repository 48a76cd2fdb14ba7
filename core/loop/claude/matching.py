"""Says whether a rule in Claude Code's syntax is about a call. In doubt, it is."""

import json
import re
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import urlsplit

from pilothouse.core.protocol.tool_traits import MCP_PREFIX
from pilothouse.core.safety.analysis import analyse
from pilothouse.core.safety.policy import Policy, Verdict
from pilothouse.core.safety.rules import Rule
from pilothouse.core.settings.claude.rules import path_patterns, split_rule
from pilothouse.core.tools.base import AnyTool, Arguments, CallContext
from pilothouse.core.tools.claude_calls import ClaudeCall, agent_types, claude_calls


def judge_call(tool: AnyTool, arguments: Arguments, context: CallContext) -> Verdict | None:
    """Returns the verdict of the rules on single tools, if one is about this call."""
    policy = context.guard.policy
    calls = [call for call in claude_calls(tool, arguments, context) if not call.stands_in]
    return policy.judge_tool(lambda rule: any(rule_matches(rule, call, policy) for call in calls))


def rule_matches(text: str, call: ClaudeCall, policy: Policy) -> bool:
    tool, specifier = split_rule(text) or ("", "")
    if not _names_the_tool(tool, call):
        return False
    if not specifier:
        return True
    key, colon, wanted = specifier.partition(":")
    if colon and key.strip() in call.input:
        value = call.input[key.strip()]
        shown = value if isinstance(value, str) else json.dumps(value)
        if _wildcard(wanted.strip()).matches_text(shown):
            return True
    return _specifier_matches(specifier, call, policy)


def _names_the_tool(tool: str, call: ClaudeCall) -> bool:
    if tool == "Edit" and call.name == "Write":
        return True  # There, a rule on `Edit` covers every tool that changes a file.
    is_server = tool.startswith(MCP_PREFIX) and call.name.startswith(f"{tool}__")
    return is_server or any(fnmatchcase(name, tool) for name in call.names)


def _specifier_matches(specifier: str, call: ClaudeCall, policy: Policy) -> bool:
    fields = call.input
    match call.name:
        case "Bash":
            return _command_matches(_wildcard(specifier), fields["command"])
        case "Read" | "Edit" | "Write" | "Grep" | "Glob":
            return _path_matches(specifier, Path(fields.get("file_path") or fields["path"]), policy)
        case "WebFetch":
            return _host_matches(_wildcard(specifier.rstrip(".")), fields["url"])
        case "Agent":
            rule = _wildcard(agent_types(specifier)[0].lower())
            return rule.matches_text(fields["subagent_type"].lower())
        case "Skill":
            # `ops:*` is also every skill of the plugin `ops`.
            name = fields["skill"].strip().lower()
            return _wildcard(specifier.lower()).matches_text(name) or fnmatchcase(name, specifier)
        case _:
            return False


def _command_matches(rule: Rule, command: str) -> bool:
    analysis = analyse(command)
    spellings = [words for part in analysis.parts for words in (part.words, part.written)]
    if not analysis.parsed or rule.catches_line(command.strip(), spellings):
        return True
    return any(map(rule.may_catch, spellings))


def _path_matches(specifier: str, path: Path, policy: Policy) -> bool:
    if specifier.startswith("!"):
        return True
    roots = (policy.places.root, *policy.other_roots)
    rules = map(_wildcard, path_patterns(specifier))
    return any(
        rule.matches_path(path, root, policy.places.home) for rule in rules for root in roots
    )


def _host_matches(rule: Rule, url: str) -> bool:
    try:
        address = urlsplit(url if re.match(r"\w+://", url) else f"https://{url}")
        return rule.matches_host((address.hostname or "").rstrip("."), address.port or 0)
    except ValueError:
        return True


def _wildcard(pattern: str) -> Rule:
    return Rule("deny", "tool", pattern)
