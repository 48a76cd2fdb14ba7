"""`pilothouse login PROVIDER`: tests a key, typed unseen or piped, and stores it."""

import argparse
import asyncio
import getpass
import sys
from collections.abc import Mapping
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.redaction import Redactor
from pilothouse.core.base.spelling import suggestion
from pilothouse.core.base.text import printable
from pilothouse.core.providers.endpoint import Endpoint
from pilothouse.core.providers.login import parse_key, store_key
from pilothouse.core.providers.registry import ModelRegistry
from pilothouse.core.providers.trial import Trial, try_listing
from pilothouse.core.settings.launch import Launch
from pilothouse.core.settings.loading import load_settings
from pilothouse.core.settings.schema import Settings
from pilothouse.core.system.repository import find_root
from pilothouse.tui.cli import exit_codes
from pilothouse.tui.cli.arguments import working_folder
from pilothouse.tui.cli.printing import print_to_stderr

_LONGEST_INPUT: Final = 16_000
_ANY_KEY: Final = "key"
"""Stands in for the key, so that the address can be shown before the key is asked for."""


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    if args.key or Redactor().spans(args.provider):
        raise UserError(
            "A key does not go on the command line, which your shell's history keeps. "
            "Run pilothouse login PROVIDER, and paste it when asked."
        )
    folder = working_folder()
    settings = load_settings(Launch(folder, environ), find_root(folder.resolve())).settings
    registry = ModelRegistry(
        settings, environ, on_secrets=lambda _: None, on_notice=print_to_stderr
    )
    provider = args.provider.lower()
    if provider not in registry.presets:
        hint = suggestion(provider, registry.presets)
        raise UserError(f"There is no provider called {provider!r}. {hint}")

    base_url = args.base_url or _address_of_default_model(provider, settings)
    endpoint = _endpoint(registry, provider, base_url)
    if endpoint and not endpoint.is_default:
        print_to_stderr(f"The key is for {endpoint.display_url}")
    key = parse_key(_read_key(registry.presets[provider].label))
    if endpoint:
        endpoint = registry.endpoint(provider, base_url, key)

    is_tested = endpoint and not args.no_test
    trial = asyncio.run(_test(registry, endpoint)) if endpoint and is_tested else Trial("no_list")
    if trial.outcome == "bad_key":
        print_to_stderr(
            f"pilothouse: {trial.problem} Nothing was stored. Check the key, and try again."
        )
        return exit_codes.FAILED
    note = asyncio.run(store_key(registry, provider, endpoint, key))
    if trial.outcome == "works":
        print(printable(f"The key works. {note}"))
    else:
        print(printable(f"The key is not tested. {note}"))
        print_to_stderr(
            f"{trial.problem} To test it: pilothouse doctor --model {provider}/MODEL".strip()
        )
    return exit_codes.DONE


def _address_of_default_model(provider: str, settings: Settings) -> str | None:
    """The `base_url` at the top of the settings belongs to the provider of `model`."""
    default_provider = (settings.model or "").partition("/")[0].lower()
    return settings.base_url if default_provider in ("", provider) else None


def _endpoint(registry: ModelRegistry, provider: str, base_url: str | None) -> Endpoint | None:
    """Returns None for a provider whose address is still to come, such as a cloud's region."""
    preset = registry.presets[provider]
    try:
        return registry.endpoint(provider, base_url, _ANY_KEY)
    except UserError:
        is_address_given = base_url or any(map(registry.environ.get, preset.address_variables))
        if is_address_given or (preset.base_url and not preset.address_parts):
            raise
        return None


def _read_key(label: str) -> str:
    if sys.stdin is None:
        return ""
    try:
        if sys.stdin.isatty():
            return getpass.getpass(f"Paste your key for {label}. It is not shown: ")
        return sys.stdin.buffer.read(_LONGEST_INPUT).decode("utf-8-sig", errors="replace")
    except (EOFError, UnicodeError):
        return ""


async def _test(registry: ModelRegistry, endpoint: Endpoint) -> Trial:
    async with registry.trial_transport(endpoint) as transport:
        return await try_listing(transport, {})
