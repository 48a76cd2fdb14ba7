"""Files and folders that probably hold credentials."""

import re
from pathlib import Path
from typing import Final

# Relative to the user's home. The sandbox hides them.
CREDENTIALS: Final = (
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
NAMES: Final = (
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
_EXAMPLE: Final = re.compile(r"example|sample|template|\.dist$")


def is_likely_secret(path: Path, home: Path) -> bool:
    name = Path(path.name.lower() or "-")
    if any(name.match(pattern) for pattern in NAMES) and not _EXAMPLE.search(name.name):
        return True
    in_proc = path.parts[1:2] == ("proc",) and path.name == "environ"
    return in_proc or any(path.is_relative_to(home / place) for place in CREDENTIALS)
