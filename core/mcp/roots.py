"""Decides whether a program is told the project's folder, when its settings do not say.

A server that is given roots may serve those in place of the folders that it was started with, as
the reference `filesystem` server does. That would undo the person's choice, so a program whose
settings name any folder is given none.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path


def names_a_folder(texts: Iterable[str], cwd: Path, home: str) -> bool:
    """Also looks inside each text, for `--dir=docs`, `a,b` and the script of `sh -c`."""
    for text in texts:
        quoted = [match[2] for match in re.finditer(r"""(["'])(.*?)\1""", text)]
        words = re.split(r"""[\s=,:;"']+""", text)
        for name in filter(None, [text, text.partition("=")[2], *quoted, *words]):
            path = re.sub(r"^(~|\$HOME)(?=/|$)", lambda _: home, name)
            # `Path.is_dir` raises for a name that is too long, as a token may be.
            if os.path.isdir(cwd / path):  # noqa: PTH112
                return True
    return False
