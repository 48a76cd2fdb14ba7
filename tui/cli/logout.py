"""`pilothouse logout PROVIDER`: forgets the keys that are stored for a provider."""

import argparse
import asyncio
from collections.abc import Mapping

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.spelling import suggestion
from pilothouse.core.base.text import printable
from pilothouse.core.settings.key_store import KeyStore
from pilothouse.core.settings.presets import PRESETS, key_owner
from pilothouse.tui.cli import exit_codes


def main(args: argparse.Namespace, environ: Mapping[str, str]) -> int:
    provider = args.provider.lower()
    store = KeyStore(environ)
    if asyncio.run(store.forget(key_owner(provider))):
        sentences = [f"The key for {provider} is forgotten. It stays valid until you revoke it."]
    elif provider in PRESETS:
        sentences = [f"No key is stored for {provider}."]
    else:
        known = {*PRESETS, *(record.provider for record in store.records())}
        raise UserError(f"No key is stored for {provider!r}. {suggestion(provider, sorted(known))}")
    variables = PRESETS[provider].secret_variables if provider in PRESETS else ()
    sentences += [f"{name} is set, and still used." for name in variables if environ.get(name)]
    print(printable(" ".join(sentences)))
    return exit_codes.DONE
