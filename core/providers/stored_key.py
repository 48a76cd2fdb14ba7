"""A provider's key in the key store, as a transport sees it."""

import asyncio
from urllib.parse import urlsplit

from pilothouse.core.providers.failures import ProviderError
from pilothouse.core.settings.key_store import KeyRecord, KeyStore
from pilothouse.core.settings.presets import key_owner
from pilothouse.core.system.system_keyring import KeyringError


class StoredKey:
    """The key for one provider at one address. It may be stored or replaced at any time."""

    def __init__(self, store: KeyStore, provider: str, url: str) -> None:
        self._store = store
        self._provider = provider
        self._host = host_of(url)
        self._last_record: KeyRecord | None = None
        self._last_key = ""
        self._reading = asyncio.Lock()
        """So that agents which start together make the keyring ask for its password only once."""

    @property
    def record(self) -> KeyRecord | None:
        return self._store.find(key_owner(self._provider), self._host)

    @property
    def has_changed(self) -> bool:
        """Whether there is another key than the one that was last read."""
        return self.record not in (None, self._last_record)

    async def read(self) -> str | None:
        """Returns None if no key is stored. Raises `ProviderError`."""
        async with self._reading:
            record = self.record
            if record is None:
                return None
            if record != self._last_record:
                self._last_key = await self._read(record)
                self._last_record = record
            return self._last_key

    async def _read(self, record: KeyRecord) -> str:
        login = f"pilothouse login {self._provider}"
        try:
            key = await self._store.read(record)
        except KeyringError as error:
            advice = f"Unlock it in your desktop and send again, or give the key anew: {login}"
            raise KeyUnavailable("auth", f"{error}, and the key is in it", advice=advice) from None
        if not key:
            message = "the key is no longer in the system keyring"
            raise KeyUnavailable("auth", message, advice=f"Give it anew: {login}")
        return key


class KeyUnavailable(ProviderError):
    """A stored key could not be read, so nothing was sent."""


def host_of(url: str) -> str:
    return urlsplit(url).hostname or ""
