"""Gives Claude Code's options their meaning, as our own settings.

None gives more than it does there. So none turns the sandbox off, trusts a folder or approves a
plan, and a list of allowed tools also stops what our default level would let through.
"""

import argparse
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Final

from pilothouse.core.base.errors import UserError

PERMISSION_MODES: Final = {
    "default": ("approval", "ask"),
    "manual": ("approval", "ask"),
    "dontAsk": ("approval", "ask"),
    "acceptEdits": ("approval", "edits"),
    # There a model vets each call. Our `auto` vets none, so it would give more.
    "auto": ("approval", "edits"),
    "bypassPermissions": ("approval", "auto"),
    "plan": ("mode", "plan"),
}
"""The setting and the value that each of Claude Code's modes stands for."""
_SKIPPING_EXPLAINED: Final = (
    "Skipping permissions is --approval auto here. The sandbox and deny rules still hold, and a "
    "destructive command, a write outside the workspace or a likely secret still needs a person."
)
_MODEL_ALIASES: Final = ("haiku", "sonnet", "opus")
_CLOUD_SWITCHES: Final = {
    "CLAUDE_CODE_USE_BEDROCK": "bedrock",
    "CLAUDE_CODE_USE_VERTEX": "vertex-claude",
    "CLAUDE_CODE_USE_FOUNDRY": "azure-claude",
}


def with_claude_options(
    options: Mapping[str, Any], args: argparse.Namespace, environ: Mapping[str, str]
) -> dict[str, Any]:
    """Returns `options`, with what Claude Code's flags add to them. Raises `UserError`."""
    merged = dict(options)
    if "model" in merged:
        merged["model"] = full_model_name(merged["model"], environ)
    if fallbacks := merged.get("fallback_model"):
        merged["fallback_model"] = [full_model_name(name, environ) for name in fallbacks]
    if "permission_mode" not in args:
        return merged

    _set_permission_mode(merged, args)
    folders = [_existing_folder(name) for name in args.add_dir or ()]
    if args.allowed_tools or args.disallowed_tools:
        _add_rules(merged, args, folders)
    if args.permission_mode and merged["approval"] == "ask":
        _restrict_reading(merged)
    if folders:
        merged["paths"] = folders
    if args.mcp_config:
        merged["mcp"] = _servers(args.mcp_config)
    return merged


def explanations(args: argparse.Namespace) -> list[str]:
    """Returns what a script's author must know of how these options were taken."""
    if args.skip_permissions or args.permission_mode == "bypassPermissions":
        return [_SKIPPING_EXPLAINED]
    return []


def warnings(args: argparse.Namespace) -> list[str]:
    """Returns what was passed over, which even a quiet run must say."""
    if not args.disallowed_tools:
        return []
    from pilothouse.tui.cli.claude_rules import rules_on_missing_tools  # Late, for a quick start.

    if rules := rules_on_missing_tools(args.disallowed_tools):
        return [f"--disallowedTools: Pilothouse has no such tool to forbid: {', '.join(rules)}."]
    return []


def full_model_name(name: str, environ: Mapping[str, str]) -> str:
    """Gives `sonnet` or `claude-opus-5` its provider. Any other name is returned as it is."""
    match = re.fullmatch(r"(haiku|sonnet|opus|claude-[\w.-]+)(?:\[1m\])?(:\w+)?", name.strip())
    if not match:
        return name
    model, thinking = match.groups(default="")
    for variable, provider in _CLOUD_SWITCHES.items():
        if environ.get(variable, "").lower() not in ("", "0", "false"):
            # To go to Anthropic instead would send the code where the user has chosen not to.
            raise UserError(f"{variable} is set, so name the model in full: {provider}/MODEL.")
    if model in _MODEL_ALIASES:
        from pilothouse.core.providers.prices import newest_claude  # Late, for a quick start.

        model = environ.get(f"ANTHROPIC_DEFAULT_{model.upper()}_MODEL") or newest_claude(model)
    return f"anthropic/{model}{thinking}"


def _set_permission_mode(options: dict[str, Any], args: argparse.Namespace) -> None:
    chosen = {}
    if args.permission_mode:
        name, value = PERMISSION_MODES[args.permission_mode]
        chosen[name] = value
    if args.skip_permissions:
        chosen["approval"] = "auto"
    for name, value in chosen.items():
        if options.setdefault(name, value) != value:
            flag = "--dangerously-skip-permissions" if value == "auto" else "--permission-mode"
            raise UserError(f"{flag} means --{name} {value} here. Give only one of them.")
    if args.allowed_tools is not None or args.permission_mode == "plan":
        options.setdefault("approval", "ask")


def _restrict_reading(options: dict[str, Any]) -> None:
    """Claude Code asks before these, which our level `ask` lets through."""
    options["outside_reads"] = False
    if "web_search" not in options.get("allow", ()):
        options["ask"] = ["web_search"]


def _add_rules(options: dict[str, Any], args: argparse.Namespace, folders: Sequence[str]) -> None:
    from pilothouse.tui.cli.claude_rules import allow_rules, deny_rules  # Late, for a quick start.

    if allowed := allow_rules(args.allowed_tools or (), Path.cwd(), folders):
        options["allow"] = [*options.get("allow", ()), *allowed]
    if denied := deny_rules(args.disallowed_tools or (), Path.cwd()):
        options["deny"] = [*options.get("deny", ()), *denied]


def _existing_folder(name: str) -> str:
    try:
        folder = Path(name).expanduser().resolve()
        if name and folder.is_dir():
            return str(folder)
    except (OSError, RuntimeError):
        pass  # The error below is right for a name that is too long, or for a loop of links.
    raise UserError(f"--add-dir: {name!r} is not a folder. Make it first, or correct the name.")


def _servers(sources: Sequence[str]) -> dict[str, Any]:
    """Each source is JSON, or the name of a file of it."""
    from pilothouse.core.settings.foreign import parse_mcp_servers
    from pilothouse.core.settings.validation import validate_layer

    servers: dict[str, Any] = {}
    for source in sources:
        is_inline = source.lstrip().startswith("{")
        place = "--mcp-config" if is_inline else source
        text = source if is_inline else _read_servers_file(source)
        listed = parse_mcp_servers(text, place)
        validate_layer({"mcp": listed}, place, text)
        servers |= listed
    return servers


def _read_servers_file(name: str) -> str:
    """It may be a pipe, as with `<(jq ...)`."""
    from pilothouse.core.base.encoding import decode_text

    try:
        decoded = decode_text(Path(name).expanduser().read_bytes())
    except (OSError, RuntimeError):
        decoded = None
    if decoded is None:
        raise UserError(
            f"--mcp-config: cannot read {name!r}. Give a JSON file, or the JSON itself."
        )
    text, _encoding = decoded
    return text
