"""Names what is kept for a tree, such as its checkpoints, after that tree."""

import hashlib
import os
from pathlib import Path


def path_key(root: Path) -> str:
    """Stored files go by this name, so it must never change."""
    return hashlib.sha256(os.fsencode(root)).hexdigest()[:16]
