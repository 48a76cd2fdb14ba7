"""What the standard tools do to their files. `copying` has those with a source and a target."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Final

from pilothouse.core.safety.forecast import values
from pilothouse.core.safety.forecast.effects import UNKNOWN_EFFECTS, Action, Call, Effects, Target
from pilothouse.core.safety.forecast.state import Lines


@dataclass(frozen=True)
class _OperandWriter:
    """A program that does the same to each of its operands."""

    action: Action
    value_options: str = ""
    recursive_with: str = ""
    gentle_with: str = ""
    """Options with which it loses nothing."""
    skipped_operands: int = 0
    """How many come before the files, such as a mode."""


_SETS_MODE: Final = _OperandWriter("set_mode", "", "-R --recursive", skipped_operands=1)
_OPERAND_WRITERS: Final = {
    "rm": _OperandWriter("delete", recursive_with="-r -R --recursive"),
    "unlink": _OperandWriter("delete"),
    "shred": _OperandWriter("delete", "-n -s --iterations --size"),
    "rmdir": _OperandWriter("move"),  # Only an empty folder goes, so nothing is lost.
    "touch": _OperandWriter("edit", "-d -r -t --date --reference"),
    "mkfifo": _OperandWriter("edit", "-m"),
    "tee": _OperandWriter("overwrite", gentle_with="-a --append"),
    "sponge": _OperandWriter("overwrite", gentle_with="-a"),
    "truncate": _OperandWriter("overwrite", "-s -r --size --reference"),
    "dos2unix": _OperandWriter("edit"),
    "unix2dos": _OperandWriter("edit"),
    "chown": _SETS_MODE,
    "chgrp": _SETS_MODE,
}
# For each program: the options that name its output, and its other options that take a value.
_OUTPUT_OPTIONS: Final = {
    "sort": ("-o --output", "-k -t -S -T"),
    "shuf": ("-o --output", "-n -i"),
    "base64": ("-o --output", "-w -i"),
    "iconv": ("-o --output", "-f -t"),
    "tree": ("-o", "-L -I -P"),
}
_COMPRESSED_SUFFIXES: Final = {"gzip": ".gz", "bzip2": ".bz2", "xz": ".xz", "zstd": ".zst"}
_DECOMPRESSORS: Final = {"gunzip": "gzip", "bunzip2": "bzip2", "unxz": "xz", "unzstd": "zstd"}


def _operands(call: Call) -> Effects:
    writer = _OPERAND_WRITERS[call.program]
    options = call.options(writer.value_options)
    action = "edit" if options.has(writer.gentle_with) else writer.action
    names = options.operands[writer.skipped_operands :]
    return Effects(call.targets(names, action, recursive=options.has(writer.recursive_with)))


def _output_option(call: Call) -> Effects:
    outputs, others = _OUTPUT_OPTIONS[call.program]
    return Effects(call.targets(call.options(f"{outputs} {others}").all(outputs), "overwrite"))


def _rimraf(call: Call) -> Effects:
    names = [_with_globstars(name) for name in call.options().operands]
    return Effects(call.targets(names, "delete", recursive=True))


def _with_globstars(name: str) -> str:
    return values.with_wildcards(name.replace("**", values.ALL_BELOW))


def _chmod(call: Call) -> Effects:
    # A mode such as `-x` looks like an option.
    words = [word for word in call.arguments if not re.fullmatch(r"-[Rvfc]+|--.*", word)]
    recursive = call.options().has("-R --recursive")
    return Effects(call.targets(words[1:], "set_mode", recursive=recursive))


def _mkdir(call: Call) -> Effects:
    targets = call.targets(call.options("-m --mode").operands, "make_folder")
    # What appears in a folder that was there already is not this call's doing.
    return Effects([replace(each, recursive=not os.path.lexists(each.path)) for each in targets])


def _dd(call: Call) -> Effects:
    names = [word.removeprefix("of=") for word in call.arguments if word.startswith("of=")]
    return Effects(call.targets(names, "overwrite"))


def _uniq(call: Call) -> Effects:
    return Effects(call.targets(call.options("-f -s -w").operands[1:], "overwrite"))


def _in_place(call: Call, names: list[str], backup_suffix: str) -> list[Target]:
    if not backup_suffix:
        return call.targets(names, "overwrite")
    backups = [name + backup_suffix for name in names]
    return call.targets(names, "edit") + call.targets(backups, "overwrite")


def _sed(call: Call) -> Effects:
    suffix = None
    arguments: list[str] = []
    for argument in call.arguments:
        if option := re.fullmatch(r"-[nErsuz]*i(.*)|--in-place=?(.*)", argument):
            suffix = option[1] or option[2] or ""
        elif suffix == "" and re.fullmatch(r"|\.\w+", argument) and not arguments:
            suffix = argument  # BSD's sed takes it as an argument of its own.
        else:
            arguments.append(argument)
    script_options = "-e -f --expression --file"
    options = replace(call, arguments=tuple(arguments)).options(f"{script_options} -l")
    files = options.operands if options.has(script_options) else options.operands[1:]
    script = "\n".join(options.all(script_options) or options.operands[:1])
    writes_more = options.has("-f --file") or re.search(r"(^|[;{/\d$])[gp ]*[wWe] +\S+$", script)
    targets = [] if suffix is None else _in_place(call, files, suffix)
    return Effects(targets, "possibly" if writes_more else "never")


def _awk(call: Call) -> Effects:
    options = call.options("-F -v -f -i")
    files = options.operands if options.has("-f") else options.operands[1:]
    targets = call.targets(files, "overwrite") if "inplace" in options.all("-i") else []
    script = "".join(options.operands[:1])
    writes_more = options.has("-f") or re.search(r"system|getline|print[^;}]*[>|]", script)
    return Effects(targets, "possibly" if writes_more else "never")


def edits_in_place(call: Call) -> Effects | None:
    """Returns the effects of perl or ruby with `-i`, if that is given."""
    found = (re.fullmatch(r"-[0-9lnpawW]*i(.*)", argument) for argument in call.arguments)
    option = next(filter(None, found), None)
    if option is None:
        return None
    arguments = tuple(argument for argument in call.arguments if argument != option[0])
    options = replace(call, arguments=arguments).options("-e -E -I -M -m -r")
    if options.has("-e -E"):
        return Effects(_in_place(call, options.operands, option[1]))
    return Effects(_in_place(call, options.operands[1:], option[1]), "possibly")


def _yq(call: Call) -> Effects:
    options = call.options("-o -p -I")
    operands = [word for word in options.operands if word not in ("e", "eval")]
    return Effects(call.targets(operands[1:] if options.has("-i --inplace") else [], "overwrite"))


def _patch(call: Call) -> Effects:
    options = call.options("-p -i -d -o -r -F -z --strip --input --directory --output")
    if options.has("--dry-run --check"):
        return Effects()
    call = call.inside(options.last("-d --directory"))
    if names := options.all("-o --output") or options.operands[:1]:
        return Effects(call.targets(names, "edit"))
    file = options.last("-i --input")
    strip = options.last("-p --strip")
    return patched_files(call, call.read_lines(file) if file else call.stdin, strip)


def patched_files(call: Call, diff: Lines, strip: str) -> Effects:
    """Returns the effects of a diff. `strip` says how many folders to drop from its paths."""
    names = []
    for line, next_line in pairwise(diff):
        if line.startswith("--- ") and next_line.startswith("+++ "):
            paths = (header[4:].partition("\t")[0] for header in (line, next_line))
            start = int(strip) if strip.isdecimal() else -1
            names += ["/".join(path.split("/")[start:]) for path in paths if path != "/dev/null"]
        elif renamed := re.fullmatch(r"rename (?:from|to) (.+)", line):
            names.append(renamed[1])
    return Effects(call.targets(names, "edit")) if names else UNKNOWN_EFFECTS


def _curl(call: Call) -> Effects:
    outputs = "-o --output -D --dump-header -c --cookie-jar"
    options = call.options(f"{outputs} --output-dir -H -d -X -u -A -e -F -m -w -b -T -x -K -C")
    names = [name for name in options.all(outputs) if name != "-"]
    if options.has("-O --remote-name --remote-name-all"):
        names += _names_in_urls(options.operands)
    action: Action = "edit" if options.has("-C --continue-at --no-clobber") else "overwrite"
    targets = call.inside(options.last("--output-dir")).targets(names, action)
    return Effects(targets, "possibly" if options.has("-J -K --config") else "never")


def _wget(call: Call) -> Effects:
    outputs = "-O --output-document -o --output-file"
    options = call.options(f"{outputs} -P --directory-prefix -T -t -U -i")
    targets = call.targets([name for name in options.all(outputs) if name != "-"], "overwrite")
    if options.has("-O --output-document --spider"):
        return Effects(targets)
    # It picks another name rather than overwrite a file.
    folder = call.inside(options.last("-P --directory-prefix"))
    return Effects(targets + folder.targets(_names_in_urls(options.operands), "edit"), "possibly")


def _names_in_urls(operands: list[str]) -> list[str]:
    urls = (values.shown(word) for word in operands if "://" in word)
    return [values.name_of(re.sub(r"[?#].*", "", url)) for url in urls]


def _compress(call: Call) -> Effects:
    options = call.options("-S -T -o")
    if options.has("-c --stdout -t --test -l --list"):
        return Effects()
    suffix = _COMPRESSED_SUFFIXES[_DECOMPRESSORS.get(call.program, call.program)]
    if call.program in _DECOMPRESSORS or options.has("-d --decompress"):
        results = [name.removesuffix(suffix) for name in options.operands]
    else:
        results = [name + suffix for name in options.operands]
    action: Action = "overwrite" if options.has("-f --force") else "edit"
    targets = call.targets(options.all("-o") or results, action)
    if "zstd" not in call.program and not options.has("-k --keep"):
        targets += call.targets(options.operands, "move")
    return Effects(targets, "possibly" if options.has("-r -S") else "never")


FILE_TOOLS: Final[dict[str, Callable[[Call], Effects]]] = {
    **dict.fromkeys(_OPERAND_WRITERS, _operands),
    **dict.fromkeys(_OUTPUT_OPTIONS, _output_option),
    **dict.fromkeys([*_COMPRESSED_SUFFIXES, *_DECOMPRESSORS], _compress),
    "rimraf": _rimraf,
    "chmod": _chmod,
    "mkdir": _mkdir,
    "dd": _dd,
    "uniq": _uniq,
    "sed": _sed,
    "gsed": _sed,
    "awk": _awk,
    "gawk": _awk,
    "yq": _yq,
    "patch": _patch,
    "curl": _curl,
    "wget": _wget,
}
