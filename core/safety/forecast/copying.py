"""What the tools that copy, move, link and unpack files write at their destination.

Copying into a folder that exists changes only the names that arrive, so the source is looked at.
"""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import Final

from pilothouse.core.safety.forecast import values
from pilothouse.core.safety.forecast.effects import Action, Call, Effects, Options, Target

_TARGET_FOLDER: Final = "-t --target-directory"
_KEEPS_EXISTING: Final = "-n --no-clobber -i --interactive -b --backup --ignore-existing"
_RSYNC_VALUE_OPTIONS: Final = """-e -f -T --rsh --filter --exclude --include --exclude-from
    --include-from --files-from --chmod --chown --backup-dir --link-dest --timeout --port"""
_MAX_FILES_LISTED: Final = 2000
_LARGEST_ARCHIVE_LISTED: Final = 5 << 20
_MAX_UNPACKED_BYTES: Final = 50 << 20


def _pairs(call: Call, options: Options) -> Iterator[tuple[str, str]]:
    """Yields each source with the name that it gets."""
    folder = options.last(_TARGET_FOLDER)
    operands = [word for name in options.operands for word in values.expanded(name, call.cwd)]
    if not folder and len(operands) < 2:
        return
    destination = folder or operands.pop()
    into_folder = bool(folder) or len(operands) > 1 or destination.endswith("/")
    if not options.has("-T --no-target-directory") and call.is_folder(destination):
        into_folder = True
    for source in operands:
        name = values.name_of(source)
        if options.has("--parents"):
            name = source
        yield source, f"{destination}/{name}" if into_folder else destination


def _arrivals(call: Call, source: str, destination: str, action: Action) -> list[Target]:
    """Returns what copying `source`, with all that is in it, to `destination` writes."""
    if not values.is_folder(call.path(destination)):
        return call.targets([destination], action, recursive=True)
    start = call.path(source)
    if values.is_file(start):
        return []
    with suppress(values.TooMuch):
        paths = list(islice(values.paths_below(start), _MAX_FILES_LISTED + 1))
        if values.is_folder(start) and len(paths) <= _MAX_FILES_LISTED:
            files = (path for path in paths if not values.is_folder(path))
            return call.targets((destination + path.removeprefix(start) for path in files), action)
    # Which files arrive is not known. Only a source that is there is reason to fear for any.
    guesses = call.targets([destination], action if values.is_folder(start) else "edit")
    return [replace(guess, recursive=True, named=False) for guess in guesses]


def _action(options: Options) -> Action:
    return "edit" if options.has(_KEEPS_EXISTING) else "overwrite"


def _cp(call: Call) -> Effects:
    options = call.options(f"{_TARGET_FOLDER} -S --suffix")
    targets = []
    for source, destination in _pairs(call, options):
        if options.has("-r -R -a --recursive --archive"):
            targets += _arrivals(call, source, destination, _action(options))
        else:
            targets += call.targets([destination], _action(options))
    return Effects(targets)


def move(call: Call) -> Effects:
    options = call.options(f"{_TARGET_FOLDER} -S --suffix")
    targets = []
    for source, destination in _pairs(call, options):
        targets += call.targets([source.rstrip("/")], "move", recursive=True)
        # A folder with anything in it is never replaced.
        action = "edit" if call.is_folder(destination) else _action(options)
        # Nor is what a link points to.
        for arrival in call.targets([destination], "move", recursive=True):
            targets.append(replace(arrival, action=action, source=call.path(source)))
    return Effects(targets)


def _ln(call: Call) -> Effects:
    options = call.options(f"{_TARGET_FOLDER} -S")
    if len(options.operands) == 1 and not options.has(_TARGET_FOLDER):
        options.operands.append("./")
    names = [destination for _, destination in _pairs(call, options)]
    if options.has("-n -h --no-dereference") and names:
        last = options.operands[-1]
        names = [last] if os.path.islink(call.path(last)) else names  # noqa: PTH114
    action: Action = "overwrite" if options.has("-f --force") else "edit"
    return Effects([replace(target, action=action) for target in call.targets(names, "move")])


def _install(call: Call) -> Effects:
    options = call.options(f"{_TARGET_FOLDER} -m -o -g -S --mode --owner --group")
    if options.has("-d --directory"):
        return Effects(call.targets(options.operands, "make_folder"))
    names = [destination for _, destination in _pairs(call, options)]
    return Effects(call.targets(names, _action(options)))


def _rsync(call: Call) -> Effects:
    options = call.options(_RSYNC_VALUE_OPTIONS if call.program == "rsync" else "-P -i -o -F -J")
    if len(options.operands) < 2 or options.has("-n --dry-run --list-only"):
        return Effects()
    *names, folder = options.operands
    sources = [source for name in names for source in values.expanded(name, call.cwd)]
    targets = []
    if options.has("--remove-source-files"):
        targets += call.targets(sources, "move", recursive=True)
    if _is_remote(folder):
        return Effects(targets)
    action: Action = "edit" if options.has("-b --backup --ignore-existing") else "overwrite"
    deletes = any(name.startswith("--del") for name in options.given)
    for source in sources:
        destination = _synced_name(call, source, folder, is_alone=len(sources) == 1)
        arrivals = _arrivals(call, source, destination, action)
        if deletes:
            arrivals += _extras(call, source, destination)
        start = os.path.realpath(call.path(destination))
        for target in arrivals:
            relative = target.path.removeprefix(start)
            is_skipped = _is_excluded(relative, options) and not options.has("--delete-excluded")
            if not is_skipped and not _is_up_to_date(call.path(source) + relative, target.path):
                targets.append(target)
    return Effects(targets)


def _is_remote(name: str) -> bool:
    return bool(re.match(r"[^/]+:", name))


def _synced_name(call: Call, source: str, folder: str, *, is_alone: bool) -> str:
    if call.program == "rsync" and source.endswith("/"):
        return folder
    is_one_file = is_alone and not call.is_folder(source)
    if is_one_file and not folder.endswith("/") and not call.is_folder(folder):
        return folder
    return f"{folder}/{values.name_of(source.rpartition(':')[2])}"


def _extras(call: Call, source: str, destination: str) -> list[Target]:
    """Returns what `--delete` removes: all at the destination that the source lacks."""
    start = call.path(destination)
    try:
        paths = list(values.paths_below(start))
    except values.TooMuch:
        guesses = call.targets([f"{destination}/{values.SOME_BELOW}"], "delete")
        return [replace(guess, named=False) for guess in guesses]
    extras = [
        path
        for path in paths
        if not values.is_folder(path)
        and not os.path.lexists(call.path(source) + path.removeprefix(start))
    ]
    return call.targets(extras, "delete")


def _is_excluded(relative: str, options: Options) -> bool:
    patterns = [values.shown(pattern).strip("/") for pattern in options.all("--exclude")]
    return any(fnmatchcase(f"{relative}/", f"*/{pattern}/*") for pattern in patterns)


def _is_up_to_date(source: str, destination: str) -> bool:
    """Whether rsync's quick check would pass the file over."""
    if not values.is_file(source) or not values.is_file(destination):
        return False
    old = Path(destination).stat()
    new = Path(source).stat()
    return (old.st_size, old.st_mtime_ns) == (new.st_size, new.st_mtime_ns)


def _tar(call: Call) -> Effects:
    if call.arguments and not call.arguments[0].startswith("-"):
        # The old style: the letters first, and their values after them all.
        letters, *rest = call.arguments
        arguments = []
        for letter in letters:
            arguments.append(f"-{letter}")
            if letter in "fCTX" and rest:
                arguments.append(rest.pop(0))
        call = replace(call, arguments=(*arguments, *rest))
    options = call.options("-f -C -T -X -I --file --directory --exclude --strip-components")
    archive = options.last("-f --file")
    if options.has("-t --list -O --to-stdout -d --diff"):
        return Effects()
    if not options.has("-x --extract --get"):
        action: Action = "overwrite" if options.has("-c --create") else "edit"
        targets = call.targets([archive] if archive != "-" else [], action)
        return Effects(targets, "possibly" if options.has("--remove-files") else "never")
    members = _tar_members(call.path(archive))
    strip = options.last("--strip-components")
    if members and strip.isdecimal():
        members = ["/".join(name.split("/")[int(strip) :]) for name in members]
    action = "edit" if options.has("-k --keep-old-files --skip-old-files") else "overwrite"
    return _unpacked(call, options.last("-C --directory"), members, options.operands, action)


def _unzip(call: Call) -> Effects:
    options = call.options("-d -P -x")
    if options.has("-l -t -p -c -v -Z") or not options.operands:
        return Effects()
    members = _zip_members(call.path(options.operands[0]))
    if members and options.has("-j"):
        members = list(map(values.name_of, members))
    # Without -o it asks, and nobody answers.
    action: Action = "overwrite" if options.has("-o") else "edit"
    return _unpacked(call, options.last("-d"), members, options.operands[1:], action)


def _unpacked(
    call: Call, folder: str, members: list[str] | None, wanted: list[str], action: Action
) -> Effects:
    if members is not None and call.is_folder(folder):
        patterns = [f"{values.shown(name).rstrip('/')}/*" for name in wanted] or ["*"]
        names = [name for name in members if any(fnmatchcase(f"{name}/", p) for p in patterns)]
        return Effects(call.inside(folder).targets([name.lstrip("/") for name in names], action))
    if call.path(folder) == call.cwd:
        return Effects(others="possibly")
    return Effects(call.targets([folder], "edit", recursive=True))


def _can_list(archive: str) -> bool:
    return values.is_file(archive) and Path(archive).stat().st_size <= _LARGEST_ARCHIVE_LISTED


def _tar_members(archive: str) -> list[str] | None:
    import tarfile
    import zlib

    if not _can_list(archive):
        return None
    names: list[str] = []
    try:
        with tarfile.open(archive) as members:
            for count, member in enumerate(members):
                if count > _MAX_FILES_LISTED or member.offset + member.size > _MAX_UNPACKED_BYTES:
                    return None
                if not member.isdir():
                    names.append(member.name)
    except (tarfile.TarError, zlib.error, OSError, EOFError):
        return None
    return names or None


def _zip_members(archive: str) -> list[str] | None:
    import zipfile

    if not _can_list(archive):
        return None
    try:
        with zipfile.ZipFile(archive) as members:
            names = [name for name in members.namelist() if not name.endswith("/")]
    except (zipfile.BadZipFile, OSError):
        return None
    return names if len(names) <= _MAX_FILES_LISTED else None


def _zip(call: Call) -> Effects:
    options = call.options("-x -i -P")
    names = [name if "." in name else f"{name}.zip" for name in options.operands[:1]]
    return Effects(call.targets(names, "edit"), "possibly" if options.has("-m") else "never")


COPYING_TOOLS: Final[dict[str, Callable[[Call], Effects]]] = {
    "cp": _cp,
    "mv": move,
    "ln": _ln,
    "install": _install,
    "rsync": _rsync,
    "scp": _rsync,
    "tar": _tar,
    "unzip": _unzip,
    "zip": _zip,
}
