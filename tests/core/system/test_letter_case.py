"""On a disk that ignores letter case, a file has only the name that is really there."""

import os

import pytest

from pilothouse.core.safety.writes import writes_of
from pilothouse.core.system.letter_case import as_spelled_on_disk, folded, ignores_case
from support.checkpointing import watching


def test_every_spelling_that_macos_takes_for_a_name_folds_alike():
    assert folded("Caf\u00e9.TXT") == folded("cafe\u0301.txt") == folded("CAF\u00c9.txt")
    assert folded("caf\u00e9") != folded("cafe")


async def test_names_that_differ_in_case_stay_apart_where_the_disk_tells_them_apart(bench):
    if bench.put("a").with_name("A").exists():
        pytest.skip("This disk ignores letter case.")
    async with watching(bench) as watcher:
        await watcher.take()
        bench.put("A")
        assert await watcher.changes() == {"A": (None, "x\n")}
    for name in ("a", "A"):
        assert as_spelled_on_disk(bench.root / name) == bench.root / name
        assert not ignores_case(bench.root / name)


def test_each_part_that_exists_is_spelled_as_on_disk(bench, case_insensitive):
    bench.put("Src/Été/Button.tsx")
    spelled = as_spelled_on_disk(bench.root / "SRC/éTÉ/button.tsx")
    assert spelled == bench.root / "Src/Été/Button.tsx"
    assert as_spelled_on_disk(bench.root / "src/NEW/a") == bench.root / "Src/NEW/a"
    assert ignores_case(bench.root / "Src/gone")


def test_a_command_names_a_file_by_any_of_its_spellings(bench, case_insensitive):
    writes = writes_of("echo > DOCS/readme.md", bench.root, bench.home, {})
    assert writes.names(bench.put("docs/README.md"))
    assert not writes.names(bench.put("docs/other.md"))


async def test_a_rename_by_case_leaves_only_the_real_name(bench, case_insensitive):
    bench.put(".gitignore", "notes/\n")
    renames = {"button.tsx": "Button.tsx", "lib": "Lib", "notes/idea": "notes/Idea"}
    for name in ("button.tsx", "lib/deep/a", "notes/idea"):
        os.utime(bench.put(name), (1e9, 1e9))  # On exFAT, a rename leaves it as old as this.
    async with watching(bench) as watcher:
        await watcher.take()
        for old, new in renames.items():
            (bench.root / old).rename(bench.root / new)
        bench.put("Button.tsx", "edited")
        assert await watcher.changes() == {
            "button.tsx": ("x\n", None),
            "Button.tsx": (None, "edited"),
            "lib/deep/a": ("x\n", None),
            "Lib/deep/a": (None, "x\n"),
            "notes/idea": ("x\n", None),
            "notes/Idea": (None, "x\n"),
        }
        assert await watcher.not_covered("BUTTON.TSX", "lib", "Notes") == set()


async def test_a_store_that_holds_both_spellings_drops_the_stale_one(bench, case_insensitive):
    bench.put("Button.tsx")
    async with watching(bench) as earlier, watching(bench) as watcher:
        await earlier.take()
        await earlier.store.git("update-index", "--add", "button.tsx")
        assert await watcher.names() == ({"Button.tsx"}, set())
