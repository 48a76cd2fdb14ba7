"""What a file is, going by its path: prose, source code, or part of the tests."""

import re
from pathlib import PurePosixPath
from typing import Final

_SOURCE_SUFFIXES: Final = frozenset(
    """.py .pyi .pyx .js .jsx .mjs .cjs .ts .tsx .mts .cts .vue .svelte .go .rs .c .h .cc .cpp .cxx
    .hpp .m .mm .java .kt .kts .scala .groovy .clj .cs .fs .swift .rb .php .pl .pm .lua .r .jl .dart
    .ex .exs .erl .hs .ml .zig .nim .sol .sql .sh .bash .zsh
    .ps1""".split()  # noqa: SIM905 (As a list, it would take a line for each.)
)
_MARKUP_SUFFIXES: Final = {".md", ".markdown", ".mdx", ".rst", ".adoc", ".asciidoc", ".org"}
_PICTURE_SUFFIXES: Final = {".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".pdf"}
_DOCS_FOLDERS: Final = {"docs", "doc", "documentation", "screenshots", "changelog.d", ".changeset"}
# Text in these is what the program says or works on.
_DATA_FOLDERS: Final = {"templates", "prompts", "data", "fixtures"}
_PROSE_NAME: Final = (
    r"(readme|changelog|changes|history|news|licen[cs]e|copying|notice|authors|contributors"
    r"|contributing|todo)([-_.][\w-]+)?"
)
_TEXT_FOR_PROGRAMS: Final = (
    r".*(requirements|constraints).*|cmakelists|conanfile|meson_options|robots|runtime|version"
)

_TEST_FOLDER: Final = (
    r"tests?|__(tests?|snapshots|mocks|fixtures)__|test[-_]?data|e2e|cypress|goldens?"
    r"|(unit|integration|functional|e2e)[-_]?tests?|tests?[-_](fixtures|suite)|.+\.tests?"
)
# Deeper down, these are more likely the product's, as `numpy/testing` is.
_TOP_TEST_FOLDERS: Final = {"testing", "fixtures", "snapshots"}
_TEST_STEM: Final = r"test[-_].+|.+[-_.]tests?|.+[_.]spec|.+\.(test-d|cy)|tests|conftest"
_TEST_CLASS_FILE: Final = r".*[a-z\d](Tests?|Spec)\.(java|kt|scala|groovy|cs|swift|php)"
_EXPECTED_OUTPUT: Final = (
    r".*\.(snap|ambr|golden|expected|bats)|(.*[-_.])?(expected|golden)([-_.].*)?"
)


def is_source(path: str) -> bool:
    """Whether a file holds code in a programming language. A test may."""
    return PurePosixPath(path).suffix.lower() in _SOURCE_SUFFIXES


def is_prose(path: str) -> bool:
    """Whether a file is only for people to read, so that no test is expected to notice it."""
    if is_source(path) or is_test_file(path):
        return False
    file = PurePosixPath(path.lower())
    folders = set(file.parts[:-1])
    in_docs = bool(folders & _DOCS_FOLDERS)
    if _is_named_as_prose(file):
        return True
    if folders & _DATA_FOLDERS and not in_docs:
        return False
    if file.suffix == ".txt":
        return (in_docs or not folders) and not re.fullmatch(_TEXT_FOR_PROGRAMS, file.stem)
    return file.suffix in _MARKUP_SUFFIXES or (in_docs and file.suffix in _PICTURE_SUFFIXES)


def is_test_file(path: str) -> bool:
    """Whether a file is a test, or a helper, fixture, snapshot or golden file of the tests."""
    file = PurePosixPath(path)
    if is_source(path):
        return has_test_name(path) or _is_in_test_folder(file)
    if file.parts[:1] in (("docs",), ("doc",)):
        return False
    # A README right in `tests` is about the tests. One further down may be a fixture.
    if file.stem.lower() == "readme" and file.parent.name in ("tests", "test", "e2e"):
        return False
    return bool(re.fullmatch(_EXPECTED_OUTPUT, file.name)) or _is_in_test_folder(file)


def has_test_name(path: str) -> bool:
    """Whether a source file is named as a runner expects a test to be."""
    file = PurePosixPath(path)
    if file.suffix == ".go":
        return file.stem.endswith("_test")
    if file.stem == "test":
        return len(file.parts) == 1 or file.suffix != ".py"  # Not `werkzeug/test.py`.
    if file.stem.endswith("_spec"):
        return file.suffix in (".rb", ".lua", ".js")  # Not `tensor_spec.py`.
    if re.fullmatch(_TEST_CLASS_FILE, file.name):
        return "main" not in file.parts and not file.name.endswith("Spec.java")
    return bool(re.fullmatch(_TEST_STEM, file.stem))


def _is_named_as_prose(file: PurePosixPath) -> bool:
    if file.suffix in ("", ".txt", *_MARKUP_SUFFIXES):
        # `bin/history` is a program, and `data/news_items.txt` is data.
        is_placed_well = len(file.parts) == 1 or file.name.startswith(("readme", "licen"))
        return is_placed_well and bool(re.fullmatch(_PROSE_NAME, file.stem))
    return bool(re.fullmatch(r"(licen[cs]e|copying)[-.](mit|bsd|apache|lesser|l?gpl).*", file.name))


def _is_in_test_folder(file: PurePosixPath) -> bool:
    folders = [folder.lower() for folder in file.parts[:-1]]
    for depth, folder in enumerate(folders):
        if folder == "test" and depth > 0 and file.suffix == ".py":
            continue  # It may be the product's own, as `django/test` is.
        if re.fullmatch(_TEST_FOLDER, folder) or (depth == 0 and folder in _TOP_TEST_FOLDERS):
            return True
        # Elsewhere `spec` holds specifications.
        holds_specs = file.suffix == ".rb" or (depth == 0 and file.suffix in (".js", ".ts", ".lua"))
        if folder == "spec" and (holds_specs or "fixtures" in folders):
            return True
    return False
