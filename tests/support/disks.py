"""A real disk that ignores letter case, as a Mac's does."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.bench import lacks

_IMAGE_BYTES = 64 << 20


@contextmanager
def ignoring_case(folder):
    """Mounts an exFAT image on an empty folder, unless its disk ignores case already.

    exFAT has no links and no modes, so every file on it is executable.
    """
    if folder.with_name(folder.name.swapcase()).exists():
        yield
        return
    if os.geteuid() != 0 or not all(
        Path(device).exists() for device in ("/dev/fuse", "/dev/loop0")
    ):
        pytest.skip("Only root can mount a disk, and it needs FUSE and a loop device.")
    if not shutil.which("mkfs.exfat") or not shutil.which("mount.exfat-fuse"):
        lacks("exfatprogs and exfat-fuse are not installed.")
    image = folder.with_suffix(".img")
    with image.open("wb") as file:
        file.truncate(_IMAGE_BYTES)
    _run("mkfs.exfat", image)
    _run("mount", "-t", "exfat-fuse", "-o", "loop", image, folder)
    try:
        yield
    finally:
        _run("umount", "--lazy", folder)


def _run(*argv):
    subprocess.run(argv, check=True, capture_output=True)
