"""Lets the user edit a text in their own editor."""

import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import termios
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Final

from textual.app import App

from pilothouse.core.base.encoding import decode_text
from pilothouse.core.base.errors import UserError
from pilothouse.tui.terminal.job_control import line_mode, outlasting_ctrl_c

_FALLBACK_EDITORS: Final = ("nano", "vim", "vi")
_USUAL_LINE_ARGUMENTS: Final = ("+{line}", "{file}")
_LINE_ARGUMENTS: Final = {
    **dict.fromkeys(("code", "code-insiders", "codium", "cursor"), ("--goto", "{file}:{line}")),
    **dict.fromkeys(("subl", "zed", "hx", "helix"), ("{file}:{line}",)),
    **dict.fromkeys(("idea", "pycharm", "kate", "mate"), ("--line", "{line}", "{file}")),
}
"""How to name a line to the editors that do not take the usual form."""
_WINDOWED_EDITORS: Final = (
    "code",
    "code-insiders",
    "codium",
    "cursor",
    "subl",
    "zed",
    "idea",
    "pycharm",
    "mate",
)
_EDITORS_OF_FILES_ONLY: Final = ("nano", "pico", "ed")


def edit_text(app: App[Any], text: str, file_name: str, folder: Path | None) -> str:
    """Opens `text` in the editor, as a file of this name, and returns what the user saved.

    The file is left in `folder`. With None it is made in a temporary one.
    """
    editor = _find_editor()
    with ExitStack() as cleanup:
        try:
            if folder is None:
                temporary = tempfile.TemporaryDirectory(prefix="pilothouse-")
                folder = Path(cleanup.enter_context(temporary))
            file = folder / file_name
            file.touch(mode=0o600)
            file.write_text(text, "utf-8", errors="replace")
        except OSError as error:
            raise UserError(
                f"Cannot write a file for the editor: {error.strerror}. Free some space."
            ) from None
        exit_code = _run_editor(app, editor, [str(file)])
        edited = last_saved(file, default=text)
    # Some editors exit with an error after a good save, so the code alone is no reason to fail.
    if edited == text and exit_code != 0:
        raise _failure(editor, exit_code)
    return edited


def open_at_line(app: App[Any], file: Path, line: int) -> None:
    """Opens one of the user's own files in the editor. `file` must be absolute."""
    editor = _find_editor()
    patterns = _LINE_ARGUMENTS.get(_program_of(editor), _USUAL_LINE_ARGUMENTS)
    arguments = [pattern.format(file=file, line=line) for pattern in patterns]
    if exit_code := _run_editor(app, editor, arguments):
        raise _failure(editor, exit_code)


def open_folder(app: App[Any], folder: Path) -> None:
    """Opens a folder in the editor. One with a window of its own is not waited for."""
    editor = _find_editor()
    program = _program_of(editor)
    if program in _WINDOWED_EDITORS:
        editor = " ".join(word for word in editor.split(" ") if word not in ("--wait", "-w"))
    if program in _EDITORS_OF_FILES_ONLY:
        raise UserError(f"{program} cannot open a folder. /worktree copy copies its path.")
    if exit_code := _run_editor(app, editor, [str(folder)], cwd=folder):
        raise _failure(editor, exit_code)


def last_saved(file: Path, default: str) -> str:
    """Returns what the editor left in `file`, or `default` if that is gone or is no longer text."""
    emergency_copy = file.with_name(f"{file.name}.save")  # nano's, when its terminal closes.
    try:
        decoded = decode_text((emergency_copy if emergency_copy.is_file() else file).read_bytes())
    except OSError:
        return default
    return decoded[0].replace("\r\n", "\n") if decoded else default


def has_swap_file(folder: Path) -> bool:
    """Whether Vim was cut off there, and may be able to recover changes that were not saved."""
    return any(folder.glob(".*.sw?"))


def _find_editor() -> str:
    if configured := (os.environ.get("VISUAL") or os.environ.get("EDITOR", "")).strip():
        return configured
    for editor in _FALLBACK_EDITORS:
        if shutil.which(editor):
            return editor
    raise UserError("No editor was found. Set EDITOR and start again.")


def _program_of(editor: str) -> str:
    return Path(editor.split()[0].strip("'\"")).name


def _failure(editor: str, exit_code: int) -> UserError:
    return UserError(f"The editor ({editor}) exited with code {exit_code}. Check EDITOR.")


def _run_editor(app: App[Any], editor: str, arguments: list[str], cwd: Path | None = None) -> int:
    """Hands the terminal to the editor until it exits, and returns its exit code."""
    # As with git, the variable may hold options as well as a program.
    command = ["/bin/sh", "-c", f"{editor} {shlex.join(arguments)}"]
    with ExitStack() as terminal:
        if not app.is_headless:
            terminal.enter_context(outlasting_ctrl_c())
            terminal.enter_context(app.suspend())
            with suppress(termios.error):  # Standard input may be a pipe.
                terminal.enter_context(line_mode())
        exit_code = subprocess.run(command, cwd=cwd, check=False).returncode
    # Ctrl+C is how the person stops waiting for an editor with a window of its own.
    return 0 if exit_code == -signal.SIGINT else exit_code
