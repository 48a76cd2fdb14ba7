"""One task or check as a list item of a plan file: read loosely, written one way."""

import difflib
import re
import textwrap
import unicodedata
from typing import Final

from pilothouse.core.base.durations import parse_duration
from pilothouse.core.protocol.plans import Check, Task

LONGEST_TIMEOUT: Final = 86_400
ID_SHAPE: Final = r"\w[\w.-]{0,39}"

_DASH: Final = "[-_‐‑‒–—−－]"
_BARE_ID: Final = rf"[^\W\d_]{{1,12}}{_DASH}?\d+(?:\.\d+)*[a-z]?(?![^\W_])"
_LEADING_ID: Final = re.compile(rf"[*_\[]*(?:`({ID_SHAPE}):?`|`?({_BARE_ID}))[*_\]`]*", re.I)
_SEPARATOR: Final = re.compile(r"\s*(?:[:：.)]|[-–—](?=\s))?(?:\*\*|__)?(?:\s+|$)|\s*[:：]")
_COVERS: Final = re.compile(r"[\s:：,;(*_–—-]*covers?(?![^\W_])[:：*_]*", re.I)
_OPAQUE: Final = re.compile(r"\\[\\;:`]|(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)", re.DOTALL)
_FIELDS: Final = {
    "pass condition": "condition",
    "condition": "condition",
    "run": "run",
    "command": "run",
    "access": "access",
    "timeout": "timeout",
    "evidence": "evidence",
    "metric": "metric",
}
_NAMES: Final = "|".join(_FIELDS).replace(" ", r"[-_\s]{1,12}")
_KEY: Final = rf"[*_]{{0,2}}({_NAMES})[*_]{{0,2}}[^\S\n]?[:：]"
_FIELD: Final = re.compile(
    rf"(?:[;；,|]|[.–—-](?=\s)|\n|(?=\bpass\s))\s{{0,40}}(?:[-*+] )?{_KEY}(?:\*\*(?=\s))?", re.I
)
_NO_COMMAND: Final = ("none", "n/a", "manual", "-")


class ItemError(Exception):
    """The message says what is wrong with an item, and how to write it."""


def canonical(id: str) -> str:
    id = re.sub(_DASH.replace("_", ""), "-", unicodedata.normalize("NFKC", id))
    return id.upper() if re.fullmatch(r"(i|vc)-\d+", id, re.I) else id


def leading_id(text: str) -> str | None:
    found = _LEADING_ID.match(text)
    return canonical(found[1] or found[2]) if found else None


def looks_like_task(text: str) -> bool:
    found = _LEADING_ID.match(text)
    if not found or not re.fullmatch(_BARE_ID, found[1] or found[2], re.I):
        return False
    return bool(re.match(r"\s*(?:[:：]|[-–—]\s)", text[found.end() :]))


def looks_like_check(text: str) -> bool:
    found = _LEADING_ID.match(text)
    return bool(found and _COVERS.match(text, found.end()))


def read_task(text: str) -> Task:
    found = _LEADING_ID.match(text)
    separator = found and _SEPARATOR.match(text, found.end())
    if not found or not separator:
        raise ItemError("this task has no id. Write it like: - `I-001`: Add a CSV writer.")
    id = canonical(found[1] or found[2])
    if id.startswith("VC-") and looks_like_check(text):
        raise ItemError(f"{id} is a check. Move it under the heading Verifier Checklist.")
    if not (title := " ".join(text[separator.end() :].split())):
        raise ItemError(f"{id} has no text. Say what is to be done.")
    return Task(id=id, title=title)


def read_check(text: str) -> Check:
    found = _LEADING_ID.match(text)
    if not found or not (covers := _COVERS.match(text, found.end())):
        raise ItemError(
            "this is not a check. Write it like: "
            "- [ ] `VC-001` covers `I-001`; pass condition: it works; run: `pytest`"
        )
    id, fields = canonical(found[1] or found[2]), _fields(text[covers.end() :])
    words = re.findall(r"`([^`]+)`|([^\s`,，、;&+/*()]+)", fields.pop("covers"))
    named = [quoted or bare.strip("._:") for quoted, bare in words if bare.lower() != "and"]
    run = _command(fields.pop("run")) if "run" in fields else None
    condition = _prose(fields.pop("condition", ""))
    if not condition and not run:
        raise ItemError(f"{id} does not say when it passes. Add: ; pass condition: …")
    access, timeout = (fields.pop(name, "").strip(" \n`;.") for name in ("access", "timeout"))
    if access.lower() not in ("", "network", "full"):
        raise ItemError(f"access cannot be {access!r}. Use network or full.")
    seconds = parse_duration(timeout)
    if timeout and not (seconds and seconds <= LONGEST_TIMEOUT):
        raise ItemError(f"timeout cannot be {timeout!r}. Write it like 90s or 30m, up to 24h.")
    return Check.model_validate(
        {
            "id": id,
            "covers": list(dict.fromkeys(map(canonical, filter(None, named)))),
            "condition": condition or "the command succeeds",
            "run": run,
            "access": access.lower() or None,
            "timeout": seconds,
            "remarks": "; ".join(f"{name}: {_prose(value)}" for name, value in fields.items()),
        }
    )


def _masked(text: str) -> str:
    """Hides code spans and escapes, so that nothing in them is taken for a field."""
    return _OPAQUE.sub(lambda span: ("\1" if span[1] else "x") * len(span[0]), text)


def _fields(text: str) -> dict[str, str]:
    masked, fields, name, start = _masked(text), dict[str, str](), "covers", 0
    if "`" in masked and re.search(r"run ?:", text, re.I):
        raise ItemError("a backtick is not closed, so the command cannot be told. Close it.")
    for key in [*_FIELD.finditer(masked), None]:
        end = key.start() if key else len(text)
        if name in fields:
            raise ItemError(f"{name} is given twice. Keep one, or make it two checks.")
        if name != "run":
            _refuse_stray_field(masked[start:end])
        fields[name] = text[start:end]
        if key:
            name, start = _FIELDS[re.sub(r"[-_\s]+", " ", key[1].lower())], key.end()
    return fields


def _refuse_stray_field(masked: str) -> None:
    """A mistyped `run:` would otherwise pass for prose, and its command would never run."""
    if re.search(r"\brun ?: *\x01", masked, re.I):
        raise ItemError("run: must follow a semicolon. Add one, or reword the condition.")
    for word in re.findall(r"; *(\w+) ?:|; *(run) +\x01+\W*$", masked.lower()):
        if near := difflib.get_close_matches("".join(word), _FIELDS, n=1, cutoff=0.65):
            raise ItemError(f"{''.join(word)!r} is not a field. Did you mean '{near[0]}:'?")


def _prose(value: str) -> str:
    value = " ".join(value.split())
    value = value[: len(_masked(value).rstrip("; "))]
    return _OPAQUE.sub(lambda span: span[0] if span[1] else span[0][1], value)


def _command(value: str) -> str | None:
    value = value.strip()
    if not value.startswith("`"):
        command = re.sub(r"(?<=\w)\.$|(?<!\\);$", "", _unwrapped(value))
        if command.lower() in _NO_COMMAND:
            return None
    elif not (span := _OPAQUE.match(value)) or value[span.end() :].strip(" \n.;"):
        raise ItemError("run: takes one command in backticks. Join several with &&.")
    else:
        inner = span[0][len(span[1]) : -len(span[1])]
        fenced = len(span[1]) >= 3 and re.match(r"\w* *\n", inner)
        command = textwrap.dedent(inner[fenced.end() :]).strip() if fenced else _unwrapped(inner)
    if not command:
        raise ItemError("run: has no command. Give one, or remove the field.")
    return command


def _unwrapped(text: str) -> str:
    return " ".join(line.strip() for line in text.replace("\\\n", "\n").split("\n")).strip()


def code_span(text: str) -> str:
    ticks = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"`{text}`" if ticks == "`" else f"{ticks} {text} {ticks}"


def fenced(text: str) -> str:
    ticks = "`" * max(3, max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{ticks}\n{text}\n{ticks}"


def write_task(task: Task) -> str:
    return f"- `{task.id}`: {task.title}"


def write_check(check: Check) -> str:
    condition, masked = check.condition, _masked(check.condition)
    if re.search(r"[;:`]", masked) or "\\" in condition or re.search("run ?:", condition, re.I):
        condition = re.sub(r"([\\;:`])", r"\\\1", condition)
    covered = " and ".join(f"`{id}`" for id in check.covers)
    fields = [f"- [ ] `{check.id}` covers {covered}", f"pass condition: {condition}"]
    fields += [check.remarks] if check.remarks else []
    fields += [f"access: {check.access}"] if check.access else []
    fields += [f"timeout: {check.timeout:f}".rstrip("0").rstrip(".") + "s"] if check.timeout else []
    if check.run and "\n" in check.run:
        fields.append(f"run:\n{textwrap.indent(fenced(check.run), '  ')}")
    elif check.run:
        fields.append(f"run: {code_span(check.run)}")
    return "; ".join(fields)
