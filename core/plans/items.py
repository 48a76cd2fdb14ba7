"""One task or check as a list item of a plan file: read loosely, written one way.

    - `I-001`: Add a CSV writer.
      > Quoted lines are the task's detail.
    - `I-002`: Document it. (after: `I-001`)
    - [ ] `VC-001` covers `I-001`; pass condition: commas survive; run: `pytest -q`

A check is an id, the tasks that it covers, and then fields in any order.

- Fields are looked for in a masked copy of the text, of the same length, in which code spans and
  backslash escapes are blotted out. So a command or a condition can hold `;` and `run:`.
- Whatever could be a mistyped `run:` is an error. Taken for prose, its command would never run.
- `may change:` is newer than the format, and is ordinary English too. Unless a semicolon or a
  bullet comes before it, it is a field only if what follows is plainly a list of tests.
- `write_check` escapes what `read_check` would misread, so a check survives the round trip.
"""

import difflib
import os
import re
import textwrap
import unicodedata
from typing import Final

from pilothouse.core.base.durations import parse_duration
from pilothouse.core.base.text import FENCE_LENGTH, code_span, fenced
from pilothouse.core.plans.named_tests import CODE_MASK, is_plainly_tests, split_tests
from pilothouse.core.protocol.plans import Access, Check, Task

LONGEST_TIMEOUT: Final = 86_400
ID_SHAPE: Final = r"\w[\w.-]{0,39}"

_DASHES: Final = "-‐‑‒–—−－"
# Without backticks, an id must be letters and then a number, as in `T1` or `I-2.3a`.
_BARE_ID: Final = rf"[^\W\d_]{{1,12}}[{_DASHES}_]?\d+(?:\.\d+)*[a-z]?(?![^\W_])"
_LEADING_ID: Final = re.compile(
    rf"[*_\[]*(?:`(?P<quoted>{ID_SHAPE}):?`|`?(?P<bare>{_BARE_ID}))[*_\]`]*", re.IGNORECASE
)
_TITLE_SEPARATOR: Final = re.compile(r"\s*(?:[:：.)]|[-–—](?=\s))?(?:\*\*|__)?(?:\s+|$)|\s*[:：]")
# It is strict, because a title in a released file may end in any words.
_AFTER_ID: Final = rf"`{ID_SHAPE}`|{_BARE_ID}"
_AFTER: Final = rf" \(after: (none|(?:{_AFTER_ID})(?:(?:,| and|, and) (?:{_AFTER_ID}))*)\)\.?$"
_QUOTE_MARK: Final = re.compile(r"^\s*>(?: |$)")
_COVERS: Final = re.compile(r"[\s:：,;(*_–—-]*covers?(?![^\W_])[:：*_]*", re.IGNORECASE)
_COVERED_ID: Final = re.compile(r"`([^`]+)`|([^\s`,，、;&+/*()]+)")

_ESCAPE_OR_CODE_SPAN: Final = re.compile(
    r"\\[\\;:`]|(?<!`)(?P<ticks>`+)(?!`).+?(?<!`)(?P=ticks)(?!`)", re.DOTALL
)
_ESCAPE_MASK: Final = "x"

# Each way of writing a field's label, and the field that it means.
_FIELD_LABELS: Final = {
    "pass condition": "condition",
    "condition": "condition",
    "run": "run",
    "command": "run",
    "access": "access",
    "timeout": "timeout",
    "evidence": "evidence",
    "metric": "metric",
    "may change": "may change",
}
# Released files can have prose such as `; changes:`, which must not be refused as a typo.
_LABELS_GUESSED: Final = tuple(label for label in _FIELD_LABELS if label != "may change")
_ANY_LABEL: Final = "|".join(_FIELD_LABELS).replace(" ", r"[-_\s]{1,12}")
_FIELD_START: Final = re.compile(
    # What ends the field before: punctuation or a new line. `pass condition` needs neither.
    r"(?:[;；,|]|[.–—-](?=\s)|\n|(?=\bpass\s))"
    # The field may be a bullet of its own, and its label may be in bold.
    r"\s{0,40}(?:[-*+] )?"
    rf"[*_]{{0,2}}(?P<label>{_ANY_LABEL})[*_]{{0,2}}[^\S\n]?[:：](?:\*\*(?=\s))?",
    re.IGNORECASE,
)
_CLEAR_FIELD_START: Final = re.compile(r"[;；]|\n\s*[-*+] ")
_RUN_LABEL: Final = re.compile(r"run ?:", re.IGNORECASE)
_TYPO_SIMILARITY: Final = 0.65
_MEANS_NO_COMMAND: Final = ("none", "n/a", "manual", "-")
_MEANS_NO_TESTS: Final = ("none", "nothing", "n/a", "-")
_ACCESS_VALUES: Final[dict[str, Access | None]] = {"": None, "network": "network", "full": "full"}
_VALUE_PADDING: Final = " \n`;."


class ItemError(Exception):
    """A list item that cannot be read. The message says what is wrong, and how to write it."""


def canonical_id(id: str) -> str:
    """Returns an id with plain dashes and digits, and in upper case if it is like `i-001`."""
    id = re.sub(f"[{_DASHES}]", "-", unicodedata.normalize("NFKC", id))
    return id.upper() if re.fullmatch(r"(i|vc)-\d+", id, re.IGNORECASE) else id


def leading_standard_id(text: str) -> str | None:
    """Returns the id that `text` starts with, if it is like `I-001` or `VC-001`."""
    found = _LEADING_ID.match(text)
    if not found:
        return None
    id = canonical_id(_written_id(found))
    return id if re.match(r"(I|VC)-\d", id) else None


def looks_like_task(text: str) -> bool:
    """Whether `text` reads as a task even without a bullet."""
    found = _LEADING_ID.match(text)
    if not found or not re.fullmatch(_BARE_ID, _written_id(found), re.IGNORECASE):
        return False
    return bool(re.match(r"\s*(?:[:：]|[-–—]\s)", text[found.end() :]))


def looks_like_check(text: str) -> bool:
    """Whether `text` starts with an id and the word `covers`."""
    found = _LEADING_ID.match(text)
    return bool(found and _COVERS.match(text, found.end()))


def read_task(text: str) -> Task:
    """Reads a list item, given without its bullet. Raises `ItemError`."""
    found = _LEADING_ID.match(text)
    if not found or not (separator := _TITLE_SEPARATOR.match(text, found.end())):
        raise ItemError("this task has no id. Write it like: - `I-001`: Add a CSV writer.")
    id = canonical_id(_written_id(found))
    if id.startswith("VC-") and looks_like_check(text):
        raise ItemError(f"{id} is a check. Move it under the heading Verifier Checklist.")
    first, *rest = text[separator.end() :].split("\n")
    quoted = [_QUOTE_MARK.sub("", line) for line in rest if _QUOTE_MARK.match(line)]
    unquoted = [line for line in rest if not _QUOTE_MARK.match(line)]
    title = " ".join(" ".join([first, *unquoted]).split())
    if not title:
        raise ItemError(f"{id} has no text. Say what is to be done.")
    after = None
    if order := re.search(_AFTER, title, re.IGNORECASE):
        title = title[: order.start()]
        after = tuple(canonical_id(name.strip("`")) for name in re.findall(_AFTER_ID, order[1]))
    return Task(id=id, detail=tidy_detail("\n".join(quoted)), title=title, after=after)


def read_check(text: str) -> Check:
    """Reads a list item, given without its bullet and its box. Raises `ItemError`."""
    found = _LEADING_ID.match(text)
    if not found or not (covers := _COVERS.match(text, found.end())):
        raise ItemError(
            "this is not a check. Write it like: "
            "- [ ] `VC-001` covers `I-001`; pass condition: it works; run: `pytest`"
        )
    id = canonical_id(_written_id(found))
    fields = _split_fields(text[covers.end() :])
    command = _read_command(fields["run"]) if "run" in fields else None
    condition = _read_prose(fields.get("condition", ""))
    if not condition and not command:
        raise ItemError(f"{id} does not say when it passes. Add: ; pass condition: …")
    remarks = [
        f"{name}: {_read_prose(value)}"
        for name, value in fields.items()
        if name in ("evidence", "metric")
    ]
    return Check(
        id=id,
        covers=_read_covered_ids(fields["covers"]),
        condition=condition or "the command succeeds",
        run=command,
        access=_read_access(fields.get("access", "")),
        timeout=_read_timeout(fields.get("timeout", "")),
        remarks="; ".join(remarks),
        may_change=_read_tests(fields.get("may change", "")),
    )


def tidy_detail(text: str) -> str:
    """Returns a task's detail in the form that survives being written and read."""
    return "\n".join(line.rstrip() for line in text.strip().splitlines())


def write_task(task: Task) -> str:
    quoted = [f"  > {line}".rstrip() for line in task.detail.splitlines()]
    line = f"- `{task.id}`: {task.title}"
    if task.after is not None:
        line += f" (after: {', '.join(map(code_span, task.after)) or 'none'})"
    return "\n".join([line, *quoted])


def write_check(check: Check) -> str:
    covered = " and ".join(f"`{id}`" for id in check.covers)
    fields = [f"- [ ] `{check.id}` covers {covered}", f"pass condition: {_escape(check.condition)}"]
    if check.remarks:
        fields.append(check.remarks)
    if check.may_change:
        fields.append(f"may change: {', '.join(map(code_span, check.may_change))}")
    if check.access:
        fields.append(f"access: {check.access}")
    if check.timeout:
        seconds = f"{check.timeout:f}".rstrip("0").rstrip(".")
        fields.append(f"timeout: {seconds}s")
    if check.run and "\n" in check.run:
        # A line of only spaces is indented too, or reading would take its spaces for the margin.
        block = textwrap.indent(fenced(check.run), "  ", lambda line: line != "\n")
        fields.append(f"run:\n{block}")
    elif check.run:
        fields.append(f"run: {code_span(check.run)}")
    return "; ".join(fields)


def remove_margin(text: str) -> str:
    """Like `textwrap.dedent`, but keeps the rest of a line of spaces, which a command may need."""
    indents = re.findall(r"^[ \t]*(?=[^ \t\n])", text, re.MULTILINE)
    margin = os.path.commonprefix(indents)  # noqa: RUF071 (These are not paths.)
    lines = text.split("\n")
    return "\n".join(line[len(margin) :] if line.startswith(margin) else "" for line in lines)


def _written_id(found: re.Match[str]) -> str:
    return found["quoted"] or found["bare"]


def _mask(text: str) -> str:
    """Hides code spans and escapes, so that nothing in them is taken for a field."""

    def blot(span: re.Match[str]) -> str:
        character = CODE_MASK if span["ticks"] else _ESCAPE_MASK
        return character * len(span[0])

    return _ESCAPE_OR_CODE_SPAN.sub(blot, text)


def _escape(prose: str) -> str:
    """Escapes `prose` if any of it could be misread. Otherwise its code spans stay as they are."""
    if re.search(r"[;:`]", _mask(prose)) or "\\" in prose or _RUN_LABEL.search(prose):
        return re.sub(r"([\\;:`])", r"\\\1", prose)
    return prose


def _split_fields(text: str) -> dict[str, str]:
    """Returns the text of each field, by name. What comes before the first label is `covers`."""
    masked = _mask(text)
    if "`" in masked and _RUN_LABEL.search(text):
        raise ItemError("a backtick is not closed, so the command cannot be told. Close it.")

    labels = _find_labels(masked)
    names = ["covers", *(_field_name(label["label"]) for label in labels)]
    starts = [0, *(label.end() for label in labels)]
    ends = [*(label.start() for label in labels), len(text)]

    fields: dict[str, str] = {}
    for name, start, end in zip(names, starts, ends, strict=True):
        if name in fields:
            raise ItemError(f"{name} is given twice. Keep one, or make it two checks.")
        if name != "run":
            _refuse_mistyped_field(masked[start:end])
        fields[name] = text[start:end]
    return fields


def _find_labels(masked: str) -> list[re.Match[str]]:
    """Returns the label of each field, less any `may change:` that is part of a sentence."""
    labels: list[re.Match[str]] = []
    for label in reversed(list(_FIELD_START.finditer(masked))):
        if _field_name(label["label"]) == "may change" and not _CLEAR_FIELD_START.match(label[0]):
            end = labels[0].start() if labels else len(masked)
            if not is_plainly_tests(masked[label.end() : end]):
                continue
        labels.insert(0, label)
    return labels


def _field_name(label: str) -> str:
    return _FIELD_LABELS[re.sub(r"[-_\s]+", " ", label.lower())]


def _refuse_mistyped_field(masked: str) -> None:
    """A mistyped `run:` would otherwise pass for prose, and its command would never run."""
    if re.search(rf"\brun ?: *{CODE_MASK}", masked, re.IGNORECASE):
        raise ItemError("run: must follow a semicolon. Add one, or reword the condition.")
    # An unknown label, or `run` without its colon.
    for found in re.finditer(rf"; *(\w+) ?:|; *(run) +{CODE_MASK}+\W*$", masked.lower()):
        label = found[1] or found[2]
        similar = difflib.get_close_matches(label, _LABELS_GUESSED, n=1, cutoff=_TYPO_SIMILARITY)
        if similar:
            raise ItemError(f"{label!r} is not a field. Did you mean '{similar[0]}:'?")


def _read_covered_ids(value: str) -> tuple[str, ...]:
    ids = []
    for quoted, bare in _COVERED_ID.findall(value):
        id = quoted or bare.strip("._:")
        if id and bare.lower() != "and":
            ids.append(canonical_id(id))
    return tuple(dict.fromkeys(ids))


def _read_tests(value: str) -> tuple[str, ...]:
    masked = _mask(value)
    tests = []
    for place in split_tests(masked):
        written = " ".join(value[place].split())
        if not masked[place].strip(CODE_MASK):
            tick_count = len(written) - len(written.lstrip("`"))
            tests.append(written[tick_count:-tick_count].strip())
        elif CODE_MASK in masked[place] or "`" in masked[place]:
            # A guess could allow more than was meant: `test_a` in `a.py` is not the whole file.
            raise ItemError(
                f"may change: cannot read {written!r}. Give only files or ids, with commas "
                "between them, like: may change: `tests/a.py`, `tests/b.py::test_c`"
            )
        elif written.lower() not in _MEANS_NO_TESTS:
            tests.append(written)
    return tuple(dict.fromkeys(filter(None, tests)))


def _read_access(value: str) -> Access | None:
    access = value.strip(_VALUE_PADDING)
    if access.lower() not in _ACCESS_VALUES:
        raise ItemError(f"access cannot be {access!r}. Use network or full.")
    return _ACCESS_VALUES[access.lower()]


def _read_timeout(value: str) -> float | None:
    timeout = value.strip(_VALUE_PADDING)
    if not timeout:
        return None
    seconds = parse_duration(timeout)
    if not seconds or seconds > LONGEST_TIMEOUT:
        raise ItemError(f"timeout cannot be {timeout!r}. Write it like 90s or 30m, up to 24h.")
    return seconds


def _read_prose(value: str) -> str:
    """Returns a field's text on one line, without its escapes or a closing semicolon."""

    def unescape(span: re.Match[str]) -> str:
        return span[0] if span["ticks"] else span[0].removeprefix("\\")

    text = " ".join(value.split())
    length = len(_mask(text).rstrip("; "))
    return _ESCAPE_OR_CODE_SPAN.sub(unescape, text[:length])


def _read_command(value: str) -> str | None:
    """Returns the command in a `run:` field, or None if the field says that there is none."""
    value = value.strip()
    if value.startswith("`"):
        command = _read_quoted_command(value)
    else:
        # A last full stop or semicolon belongs to the sentence.
        command = re.sub(r"(?<=\w)\.$|(?<!\\);$", "", _join_wrapped_lines(value))
        if command.lower() in _MEANS_NO_COMMAND:
            return None
    if not command:
        raise ItemError("run: has no command. Give one, or remove the field.")
    return command


def _read_quoted_command(value: str) -> str:
    span = _ESCAPE_OR_CODE_SPAN.match(value)
    if not span or value[span.end() :].strip(" \n.;"):
        raise ItemError("run: takes one command in backticks. Join several with &&.")
    tick_count = len(span["ticks"])
    code = span[0][tick_count:-tick_count]
    # A code block keeps its lines. Its first holds at most the name of a language.
    if tick_count >= FENCE_LENGTH and (first_line := re.match(r"\w* *\n", code)):
        return remove_margin(code[first_line.end() :]).strip()
    return _join_wrapped_lines(code)


def _join_wrapped_lines(text: str) -> str:
    lines = text.replace("\\\n", "\n").split("\n")
    return " ".join(line.strip() for line in lines).strip()
