"""Files and folders that probably hold credentials."""

import re
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Final

from pilothouse.core.base.paths import lies_in
from pilothouse.core.safety.tool_settings import SettingsFile, settings_files

# Relative to the user's home. The sandbox hides them. Files that also hold settings are in
# `tool_settings.py`.
_CREDENTIAL_PATHS: Final = (
    ".aws",
    ".azure",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".claude.json",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".composer/auth.json",
    ".config/composer/auth.json",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".config/google-chrome",
    ".config/pypoetry/auth.toml",
    ".cache/huggingface/token",
    ".docker",
    ".gem/credentials",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".local/share/keyrings",
    ".local/share/uv/credentials",
    ".m2/settings-security.xml",
    ".mozilla",
    ".netrc",
    ".password-store",
    ".pgpass",
    ".pypirc",
    ".ssh",
    "Library/Application Support/pypoetry/auth.toml",
    "Library/Keychains",
)
_SECRET_NAMES: Final = (
    ".env",
    ".env.*",
    "*.env",
    ".netrc",
    "*.key",
    "*.pem",
    "*.p12",
    "*.pfx",
    "id_rsa",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    "credentials.json",
)
_EXAMPLE_NAME: Final = re.compile(r"example|sample|template|\.dist$")


def is_likely_secret(path: Path, home: Path) -> bool:
    if _has_secret_name(path):
        return True
    if path.parts[1:2] == ("proc",) and path.name == "environ":
        return True
    if any(lies_in(path, credential) for credential in credential_paths(home)):
        return True
    settings = _usual_settings_files(home).get(path)
    return settings is not None and settings.without_tokens() is not None


@cache
def credential_paths(home: Path) -> tuple[Path, ...]:
    return tuple(home / name for name in _CREDENTIAL_PATHS)


@cache
def _usual_settings_files(home: Path) -> dict[Path, SettingsFile]:
    return {file.path: file for file in settings_files({}, home)}


def _has_secret_name(path: Path) -> bool:
    name = path.name.lower()
    if _EXAMPLE_NAME.search(name):
        return False
    return any(fnmatchcase(name, pattern) for pattern in _SECRET_NAMES)
