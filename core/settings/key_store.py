"""The API keys that the user has given to Pilothouse.

- A key is in the system keyring if there is one that works, and else in `keys.json` in the home.
  Only the user can read that file, and the model is kept out of the home.
- The file has a record of every key, wherever the key is. So the keyring, which is slow and may ask
  for a password, is opened only when a request needs a key that is known to be there.
- A key that was given for another address than the provider's own goes to that host alone. So a
  gateway's key does not reach the public service on a day when the gateway's variable is not set.
- A new key gets a new account in the keyring, and the old one is deleted only once the file names
  the new one. A failure in between leaves a key that works.
- A file from a later version is left as it is.
"""

import json
import secrets
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Final

from pilothouse.core.base.atomic import make_private, replace_file
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.locks import locked
from pilothouse.core.base.paths import with_tilde
from pilothouse.core.base.redaction import known_secrets
from pilothouse.core.settings.home import Home, user_home
from pilothouse.core.system.system_keyring import KeyringError, SystemKeyring

VERSION: Final = 1
_OWNER_ONLY: Final = 0o600
_ACCOUNT_ID_BYTES: Final = 4


@dataclass(frozen=True)
class KeyRecord:
    """One stored key. It has either the `key` itself or its `account` in the keyring."""

    provider: str
    host: str = ""
    """The only host that gets the key. If empty, it goes wherever the provider is pointed."""
    key: str = field(default="", repr=False)
    account: str = ""


class KeyStore:
    """Saves, finds and forgets keys. The file is read each time, as other processes change it."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self.path = Home.find(environ).keys
        self._user_home = user_home(environ)
        self._keyring = SystemKeyring(environ)

    def records(self) -> list[KeyRecord]:
        """Returns no records if the file cannot be read. `problem` then says why."""
        try:
            return self._read_records()
        except UserError:
            return []

    def problem(self) -> str:
        try:
            self._read_records()
        except UserError as error:
            return str(error)
        return ""

    def find(self, provider: str, host: str) -> KeyRecord | None:
        """Returns the record of the key that a request to `host` should carry."""
        by_host = {record.host: record for record in self.records() if record.provider == provider}
        return by_host.get(host) or by_host.get("")

    def place_of(self, record: KeyRecord) -> str:
        if record.account:
            return "the system keyring"
        return with_tilde(self.path, self._user_home)

    async def read(self, record: KeyRecord) -> str:
        """Returns the key. Raises `KeyringError`."""
        return record.key or await self._keyring.read(record.account)

    async def save(self, provider: str, host: str, key: str) -> str:
        """Stores a key in place of any earlier one, and returns a sentence on where "it" is.

        Raises `UserError`.
        """
        self._read_records()  # If this fails, nothing should be left in the keyring.
        account = f"{provider}-{secrets.token_hex(_ACCOUNT_ID_BYTES)}"
        try:
            await self._keyring.write(account, key)
            record = KeyRecord(provider, host, account=account)
            outcome = "It is kept in the system keyring."
        except KeyringError as error:
            record = KeyRecord(provider, host, key=key)
            subject = "It" if error.failure == "absent" else f"{error}, so it"
            outcome = f"{subject} is kept in {self.place_of(record)}, which only you can read."

        replaced = self._replace(lambda old: (old.provider, old.host) == (provider, host), record)
        if record.account:  # Or the keyring has just failed, and would only be waited for again.
            with suppress(KeyringError):
                await self._delete_accounts(replaced)
        return outcome

    async def forget(self, provider: str) -> bool:
        """Deletes a provider's keys, and returns whether it had any. Raises `UserError`."""
        records = [record for record in self._read_records() if record.provider == provider]
        if not records:
            return False
        self._replace(lambda old: old in records and not old.account)
        try:
            await self._delete_accounts(records)
        except KeyringError as error:
            raise UserError(
                f"{error}, so the key is still in it. Unlock it in your desktop, and try again."
            ) from None
        self._replace(lambda old: old in records)
        return True

    async def _delete_accounts(self, records: list[KeyRecord]) -> None:
        for record in records:
            if record.account:
                await self._keyring.delete(record.account)

    def _read_records(self) -> list[KeyRecord]:
        try:
            stored = json.loads(self.path.read_bytes())
            if stored["version"] > VERSION:
                raise UserError(f"{self.path} is from a later Pilothouse. Upgrade to use its keys.")
            return [_record_from(fields) for fields in stored["keys"]]
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            raise UserError(
                f"Cannot read {self.path}: {error.strerror}. Check its permissions."
            ) from None
        except (ValueError, KeyError, TypeError, AttributeError):
            raise UserError(f"{self.path} is damaged. Delete it, and log in again.") from None

    def _replace(
        self, is_old: Callable[[KeyRecord], bool], *new_records: KeyRecord
    ) -> list[KeyRecord]:
        """Takes the old records out of the file and puts the new ones in. Returns the old ones."""
        try:
            make_private(self.path.parent)
            with locked(self.path.with_suffix(".lock")):
                records = self._read_records()
                kept = [record for record in records if not is_old(record)]
                stored = {"version": VERSION, "keys": list(map(asdict, [*kept, *new_records]))}
                if self.path.exists():
                    self.path.chmod(_OWNER_ONLY)  # The new file inherits the old one's mode.
                replace_file(self.path, json.dumps(stored, indent=2).encode(), new_mode=_OWNER_ONLY)
        except OSError as error:
            raise UserError(
                f"Cannot save {self.path}: {error.strerror}. Check its permissions and free space."
            ) from None
        return [record for record in records if is_old(record)]


def secrets_to_redact(environ: Mapping[str, str]) -> set[str]:
    """Returns the secrets in a session's variables, and the keys in its home's file."""
    in_file = {record.key for record in KeyStore(environ).records() if record.key}
    return known_secrets(environ) | in_file


def _record_from(fields: Mapping[str, object]) -> KeyRecord:
    return KeyRecord(
        provider=str(fields["provider"]),
        host=str(fields.get("host") or ""),
        key=str(fields.get("key") or ""),
        account=str(fields.get("account") or ""),
    )
