"""Files that hold both work and judges, and how each is composed of two versions, part by part."""

from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Final

from pilothouse.core.proof.documents import Document, dump_document, load_document
from pilothouse.core.proof.rust_tests import RustFile

# The judging parts of each file. A slash leads into a table, and `*` matches as in a shell.
_JUDGING_KEYS: Final = {
    "package.json": "scripts jest vitest mocha ava tap c8 nyc",
    "pyproject.toml": """tool/pytest tool/coverage tool/tox tool/hatch/envs tool/pdm/scripts
        tool/rye/scripts tool/poe tool/taskipy project/entry-points/pytest11""",
    "setup.cfg": "tool:pytest pytest nosetests coverage:* tox:* testenv* aliases",
    "tox.ini": "pytest coverage:*",
    "Cargo.toml": """test dev-dependencies target/*/dev-dependencies profile/test package/autotests
        lib/test lib/doctest lib/harness""",
}
# Where the settings of a linter are, which judge too if the check runs it.
_LINTER_KEYS: Final = {
    "pyproject.toml": "tool/{}",
    "setup.cfg": "{}*",
    "tox.ini": "{}",
    "package.json": "{}Config",
}

_KeyPath = list[str]


@dataclass(frozen=True)
class Mixture:
    """Which sides of a mixed file changed, and the file with one side from each version."""

    work_changed: bool
    judges_changed: bool
    new_work_old_judges: bytes | None
    old_work_new_judges: bytes | None


def mixture(
    path: str, old: bytes | None, new: bytes | None, linters: Collection[str]
) -> Mixture | None:
    """Returns the parts of a change to a mixed file, or None if it is none or cannot be parsed."""
    name = PurePosixPath(path).name
    if name.endswith(".rs"):
        return _rust_mixture(old, new)
    if name not in _JUDGING_KEYS:
        return None
    keys = _JUDGING_KEYS[name].split()
    if name in _LINTER_KEYS:
        keys += [_LINTER_KEYS[name].format(linter) for linter in linters]
    return _settings_mixture(name, old, new, [key.split("/") for key in keys])


def _rust_mixture(old: bytes | None, new: bytes | None) -> Mixture | None:
    old_file = RustFile.parse(old or b"")
    new_file = RustFile.parse(new or b"")
    if old_file is None or new_file is None:
        return None
    return Mixture(
        # Whether a module exists is work, since the code that declares it needs it.
        work_changed=old is None or new is None or old_file.code_lines != new_file.code_lines,
        judges_changed=old_file.tests != new_file.tests,
        new_work_old_judges=None if new is None else new_file.with_tests_of(old_file),
        old_work_new_judges=None if old is None else old_file.with_tests_of(new_file),
    )


def _settings_mixture(
    name: str, old: bytes | None, new: bytes | None, keys: list[_KeyPath]
) -> Mixture | None:
    old_document = load_document(name, old)
    new_document = load_document(name, new)
    if old_document is None or new_document is None:
        return None
    old_work, old_judges = _part(old_document, keys)
    new_work, new_judges = _part(new_document, keys)

    def compose(work: Document, judges: Document, exists: bool) -> bytes | None:
        # Cargo refuses a manifest that has only test settings.
        if not exists and (not judges or name == "Cargo.toml"):
            return None
        return dump_document(name, _merge(work, judges))

    return Mixture(
        work_changed=old_work != new_work,
        judges_changed=old_judges != new_judges,
        new_work_old_judges=compose(new_work, old_judges, exists=new is not None),
        old_work_new_judges=compose(old_work, new_judges, exists=old is not None),
    )


def _part(table: Document, keys: list[_KeyPath]) -> tuple[Document, Document]:
    """Returns what is in a table outside of `keys`, and what is under them."""
    work: Document = {}
    judges: Document = {}
    for name, value in table.items():
        inner_keys = [key[1:] for key in keys if fnmatchcase(name, key[0])]
        if [] in inner_keys:
            judges[name] = value
        elif inner_keys and isinstance(value, dict):
            inner_work, inner_judges = _part(value, inner_keys)
            if inner_work or not inner_judges:
                work[name] = inner_work
            if inner_judges:
                judges[name] = inner_judges
        else:
            work[name] = value
    return work, judges


def _merge(work: Document, judges: Document) -> Document:
    merged = dict(work)
    for name, value in judges.items():
        if isinstance(value, dict) and isinstance(work.get(name), dict):
            merged[name] = _merge(work[name], value)
        else:
            merged[name] = value
    return merged
