"""Files and folders that probably hold credentials."""

import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Final

# Relative to the user's home. The sandbox hides them.
CREDENTIAL_PATHS: Final = (
    ".aws",
    ".azure",
    ".cargo/credentials.toml",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".config/google-chrome",
    ".cache/huggingface/token",
    ".docker",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".local/share/keyrings",
    ".mozilla",
    ".netrc",
    ".npmrc",
    ".password-store",
    ".pgpass",
    ".pypirc",
    ".ssh",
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
    return any(path.is_relative_to(home / name) for name in CREDENTIAL_PATHS)


def _has_secret_name(path: Path) -> bool:
    name = path.name.lower()
    if _EXAMPLE_NAME.search(name):
        return False
    return any(fnmatchcase(name, pattern) for pattern in _SECRET_NAMES)
