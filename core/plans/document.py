"""A plan as a Markdown file. People edit these by hand, so nothing in one is dropped in silence."""

import re
import textwrap
import unicodedata
from dataclasses import dataclass, field
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean
from pilothouse.core.plans import items
from pilothouse.core.plans.rules import plan_faults, plan_warnings
from pilothouse.core.protocol.plans import Check, Plan, Task

_SECTIONS: Final = {
    "tasks": r"implementation (items?|tasks|steps)|tasks",
    "checks": r"verifi(er|cation) (check ?list|checks)|checks",
    "decisions": "decisions",
    "critique": "critique",
}
_BULLET: Final = re.compile(r"\s*(?:[-*+•◦▪‣·–—](?![-*])|\(?\d+[.)](?!\d)|\(?[a-z][.)] )\s*")
_BOX: Final = re.compile(r"(?:\[ ?([xX✓✔]?) ?\]|☐|([☑☒✅]))\s*")
_FENCE: Final = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})")
_RULE: Final = re.compile(r"\s*([-=*_])(\s*\1){2,}\s*")
_FAULTS_SHOWN: Final = 10


@dataclass(frozen=True)
class Document:
    plan: Plan
    warnings: list[str]


@dataclass
class _Item:
    section: str
    number: int
    indent: int
    ticked: bool
    lines: list[str]


@dataclass
class _Scan:
    """Sorts a file's lines into its title, its items and its prose."""

    title: str = ""
    found: list[_Item] = field(default_factory=list)
    prose: dict[str, list[str]] = field(default_factory=dict)
    loose: list[tuple[int, str, str]] = field(default_factory=list)
    """The number, section and text of each line of prose, in case it was meant as an item."""
    section: str = "detail"
    depth: int = 0
    item: _Item | None = None
    after_blank: bool = False
    closer: str = ""
    """What ends the open code fence or comment."""
    opened_at: int = 0

    def take(self, number: int, line: str, underline: str) -> None:
        bare = line.strip()
        if self.closer:
            self._keep(line)
            if "-->" in bare if self.closer == "-->" else bare.startswith(self.closer):
                self.closer = ""
        elif not bare:
            self._keep(line)
        elif fence := _FENCE.match(line):
            if not self._awaits_code(line):
                self.item = None
            self.closer, self.opened_at = fence[1], number
            self._keep(line)
        elif bare.startswith("<!--"):
            self.item, self.closer, self.opened_at = None, "" if "-->" in bare else "-->", number
        elif _RULE.fullmatch(line):
            self.item = None
        elif not self._heading(line, underline):
            self._text(number, line)
        self.after_blank = not bare

    def _awaits_code(self, line: str) -> bool:
        return line[0].isspace() or bool(self.item and "".join(self.item.lines).endswith(":"))

    def _keep(self, line: str) -> None:
        if self.item:
            self.item.lines.append(line)
        else:
            kept = self.section if self.section in ("decisions", "critique") else "detail"
            self.prose.setdefault(kept, []).append(line)

    def _heading(self, line: str, underline: str) -> bool:
        marked = re.match(r" {0,3}(#{1,6})(?!\d)\s*(.*)", line)
        text = (marked[2].removesuffix(f" {marked[1]}") if marked else line).strip()
        depth = len(marked[1]) if marked else 0
        if not marked and not self.item and not _BULLET.match(line):
            depth = {"===": 1, "---": 2}.get(underline.strip()[:3], 0)
        words = re.sub(r"\(.*\)$", "", unicodedata.normalize("NFKC", text[:80]).lower())
        name = " ".join(re.findall(r"[a-z]+", words))
        section = next((key for key, said in _SECTIONS.items() if re.fullmatch(said, name)), None)
        # Without a heading's marks, only the two long names are sure to be headings.
        if not depth and not (section and " " in name and line[0] not in " \t>"):
            return False
        self.item = None
        if depth == 1 and not self.title and not self.found and not (section and " " in name):
            self.title = text
        elif section:
            self.section, self.depth = section, depth or 2
        else:
            if depth <= self.depth:
                self.section = "detail"
            self._keep(f"{'#' * depth} {text}")
        return True

    def _text(self, number: int, line: str) -> None:
        bullet = _BULLET.match(line)
        text = line[bullet.end() :] if bullet else line.lstrip()
        box = _BOX.match(text)
        text, indent = text[box.end() :] if box else text, len(line) - len(line.lstrip())
        opens = items.looks_like_check(text) or (
            items.looks_like_task(text) and (self.section == "tasks" or not indent)
        )
        if self.item and indent > self.item.indent:
            own_id = re.match(r"(I|VC)-\d", items.leading_id(text) or "")
            opens |= bool(bullet and own_id and self.section == "tasks")
        else:
            opens |= bool(bullet or box)
        if opens and self.section in ("tasks", "checks"):
            self.item = _Item(self.section, number, indent, bool(box and any(box.groups())), [text])
            self.found.append(self.item)
            return
        if self.after_blank and not indent:
            self.item = None
        if self.item is None:
            self.loose.append((number, self.section, text))
        self._keep(line)


def parse_plan(text: str, name: str) -> Document:
    """`name` says in errors where the text is from. Raises `UserError`."""
    scan, lines = _Scan(), _lines(text)
    for number, (line, following) in enumerate(zip(lines, [*lines[1:], ""], strict=True), 1):
        scan.take(number, line, following)
    faults: list[tuple[int, str]] = []
    if scan.closer:
        faults.append(
            (scan.opened_at, f"what opens here is never closed. End it with {scan.closer}")
        )
    read: list[tuple[_Item, Task | Check]] = []
    for item in scan.found:
        try:
            reader = items.read_task if item.section == "tasks" else items.read_check
            read.append((item, reader("\n".join(item.lines))))
        except items.ItemError as error:
            faults.append((item.number, str(error)))
    plan = _assembled(scan, read)
    where = {entry.id: item.number for item, entry in read}
    warnings = plan_warnings(plan)
    for number, section, said in scan.loose:
        id = items.leading_id(said.lstrip("|>~ -*[]x") if section in ("tasks", "checks") else said)
        if id and id not in where and re.match(r"(I|VC)-\d", id):
            problem = f"{id} is not an item of either list. Move it into one, or reword it."
            if section in ("tasks", "checks") or items.looks_like_check(said):
                faults.append((number, problem))
            else:
                warnings.append(f"Line {number}: {problem}")
    faults = faults or [(where.get(id, 1), fault) for id, fault in plan_faults(plan)]
    if faults:
        shown = sorted(faults)[:_FAULTS_SHOWN]
        raise UserError("\n".join(f"{name}, line {number}: {fault}" for number, fault in shown))
    return Document(plan, warnings)


def _lines(text: str) -> list[str]:
    lines = re.split(r"\r\n?|\n", clean(text).lstrip("\ufeff"))
    filled = [index for index, line in enumerate(lines) if line.strip()] or [0]
    first, last = filled[0], filled[-1]
    # Copied from a chat, a whole plan comes in a fence. Blanking keeps the line numbers true.
    if re.fullmatch(r"`{3,}(markdown|md|text)?", lines[first].strip()) and _FENCE.match(
        lines[last]
    ):
        lines[first] = lines[last] = ""
    elif lines[0].strip() == "---" and (end := [line.strip() for line in lines[1:]]).count("---"):
        matter = lines[: end.index("---") + 2]
        if not any(line.startswith("## ") for line in matter):
            lines[: len(matter)] = [""] * len(matter)
    return textwrap.dedent("\n".join(lines)).split("\n")


def _assembled(scan: _Scan, read: list[tuple[_Item, Task | Check]]) -> Plan:
    tasks = [entry for _, entry in read if isinstance(entry, Task)]
    spelt = {task.id.casefold(): task.id for task in tasks}
    checks = [
        entry.model_copy(
            update={"covers": tuple(spelt.get(id.casefold(), id) for id in entry.covers)}
        )
        for _, entry in read
        if isinstance(entry, Check)
    ]
    prose = {
        name: re.sub(r"\n{3,}", "\n\n", "\n".join(scan.prose.get(name, []))).strip()
        for name in ("detail", "decisions", "critique")
    }
    return Plan(
        title=" ".join(scan.title.split()) or "Untitled plan",
        tasks=tuple(tasks),
        checks=tuple(checks),
        ticked=tuple(entry.id for item, entry in read if item.ticked),
        **prose,
    )


def write_plan(plan: Plan) -> str:
    text = _written(plan, plan.detail)
    try:
        again = parse_plan(text, "").plan
        if (again.tasks, again.checks) == (plan.tasks, plan.checks):
            return text
    except UserError:
        pass
    # The prose holds something that reads as a list of tasks or checks. Quoted, it does not.
    return _written(plan, "\n".join(f"> {line}" for line in plan.detail.splitlines()))


def _written(plan: Plan, detail: str) -> str:
    sections = {
        "Decisions": plan.decisions,
        "Critique": plan.critique,
        "Implementation Items": "\n".join(map(items.write_task, plan.tasks)),
        "Verifier Checklist": "\n".join(map(items.write_check, plan.checks)),
    }
    parts = [f"# {plan.title}", detail.strip()]
    parts += [f"## {heading}\n{body}" for heading, body in sections.items() if body]
    return "\n\n".join(filter(None, parts)) + "\n"
