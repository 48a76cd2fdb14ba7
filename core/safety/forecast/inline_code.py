"""What a few lines of code, given to an interpreter on the command line, plainly write.

The code is not parsed. If it has a call that writes files, each string in it is taken for a path
that it may write, unless the string is plainly only read there.
"""

import re
from typing import Final

from pilothouse.core.safety.forecast import values
from pilothouse.core.safety.forecast.effects import UNKNOWN_EFFECTS, Action, Call, Effects, Target
from pilothouse.core.safety.forecast.file_tools import edits_in_place

# Each interpreter, with the options that take code.
INTERPRETERS: Final = {
    "python": "-c",
    "node": "-e -p --eval --print",
    "ruby": "-e",
    "perl": "-e -E",
    "php": "-r",
}
_STRING: Final = r"""(['"`])([^'"`\n]{1,300})\1"""
_WRITING_MODE: Final = r"""\s*(mode\s*=\s*)?['"]([wax][bt+]*|r[bt]?\+b?|>>?)['"]"""
_WRITES_FILES: Final = rf"""(?x)
    open\b.{{0,200}}?[(,]{_WRITING_MODE} | inplace\s*=\s*True
    | \.(write_text|write_bytes|unlink|touch|rename|to_csv|to_json|to_parquet|savefig)\(
    | \b(os\.(remove|replace|truncate)|shutil\.(copy\w*|move)|rmtree|file_put_contents|unlink)\b
    | \b(writeFile|appendFile|copyFile|rename|unlink|rm|cp)Sync\b | \b(writeFile|appendFile)\(
    | \bFile\.(write|delete|rename) | \bFileUtils\.
"""
# Each pair is what stands before a string, and what after it.
_ONLY_READ: Final = (
    (r"open\(\s*", rf"\s*(\)|,(?!{_WRITING_MODE}))"),
    (r"Path\(\s*", r"\s*\)\.(read_|exists|is_|open\(\)|r?glob|iterdir)"),
    (r"\b(read\w*|load\w*|require|exists\w*|copy\w*|cp\w*|file_get_contents|print)\(\s*", ""),
    (r"\b(from|import)\s+", ""),
    (r"\.write(_text)?\(\s*", ""),
)
_LOSES: Final[tuple[tuple[str, str, Action], ...]] = (
    (
        r"\b(rmtree|rmSync|rm_rf|os\.remove|unlink|unlinkSync|File\.delete)\(\s*",
        r"\s*[,)]",
        "delete",
    ),
    (r"Path\(\s*", r"\s*\)\.unlink\(", "delete"),
    (r"Path\(\s*", r"\s*\)\.write_", "overwrite"),
    (r"open\(\s*", r"""\s*,\s*['"]w""", "overwrite"),
    (r"\b(writeFile|writeFileSync|File\.write)\(\s*", r"\s*,", "overwrite"),
)
_CONTEXT: Final = 40
_MAX_STRINGS: Final = 500


def interpreter_effects(call: Call) -> Effects:
    if call.program in ("perl", "ruby") and (in_place := edits_in_place(call)):
        return in_place
    code_options = INTERPRETERS[call.program]
    options = call.options(f"{code_options} -W -X --input-type")
    code = "\n".join(options.all(code_options))
    if not code and options.operands[:1] in ([], ["-"]):
        code = "\n".join(call.stdin)
    if not re.search(_WRITES_FILES, code) or "chdir" in code:
        return UNKNOWN_EFFECTS

    targets = call.targets([name for name in options.operands if name != "-"], "edit")
    for string in list(re.finditer(_STRING, code))[:_MAX_STRINGS]:
        before = code[max(string.start() - _CONTEXT, 0) : string.start()]
        after = code[string.end() : string.end() + _CONTEXT]
        if values.is_literal(string[2]):
            targets += _targets_of_string(call, string[2], before, after)
    return Effects(targets, "possibly")


def _targets_of_string(call: Call, text: str, before: str, after: str) -> list[Target]:
    def stands_between(start: str, end: str) -> bool:
        return bool(re.search(f"(?:{start})$", before) and re.match(end, after))

    for start, end, action in _LOSES:
        if stands_between(start, end):
            return call.targets([text], action, recursive=action == "delete")
    is_part_of_a_path = re.search(r"[/+]\s*$", before) or re.match(r"\)?\s*[/+]", after)
    if is_part_of_a_path or any(stands_between(start, end) for start, end in _ONLY_READ):
        return []
    return call.targets([text], "edit")
