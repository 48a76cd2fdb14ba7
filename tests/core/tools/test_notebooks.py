"""A notebook is read and changed as text, and stays a notebook."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pilothouse.core.base.errors import ToolError
from pilothouse.core.system.notebooks import Document
from support.script import call, calls, says, write

PICTURE = {"output_type": "display_data", "data": {"image/png": "iVBOR" * 9000}, "metadata": {}}
PRINTED = {"output_type": "stream", "name": "stdout", "text": ["\x1b[1m3\x1b[0m\n"]}


def code(name, source, *outputs):
    return {
        "cell_type": "code",
        "execution_count": 1,
        "id": name,
        "metadata": {"tags": [name]},
        "outputs": list(outputs),
        "source": source.splitlines(keepends=True),
    }


def notebook(*cells, **layout):
    fields = {"cells": cells, "metadata": {"scale": 1e-7}, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(fields, **{"indent": 1} | layout).replace("1e-07", "1e-7") + "\n"


STORED = notebook(code("a", "x = 3\nprint(x)", PRINTED), code("b", "plot(x)", PICTURE))


def edited(stored, old, new):
    document = Document(Path("n.ipynb"), stored)
    assert old in document.shown
    return document.revised(document.shown.replace(old, new)).stored


async def test_the_model_reads_cells_and_its_edit_changes_only_their_source(bench):
    path = bench.put("n.ipynb", STORED)
    run = await bench.run(
        calls(call("read", path="n.ipynb")),
        calls(call("edit", path="n.ipynb", old="x = 3\nprint", new='x = "a\\b"\nprint')),
        says("OK."),
        prompt="Look at @n.ipynb",
    )
    assert run.outcomes == ["ok", "ok"]
    request = bench.server.requests[-1].text
    assert request.count("3\tprint(x)\n4\t[out] 3\n5\t[cell 2: code]") == 2
    assert "iVBOR" not in request
    assert path.read_text() == STORED.replace("x = 3", r"x = \"a\\b\"")


async def test_a_write_keeps_outputs_and_cannot_break_the_json(bench):
    path = bench.put("n.ipynb", STORED)
    run = await bench.run(
        calls(call("read", path="n.ipynb")),
        calls(write("n.ipynb", notebook(code("a", "x = 4")))),
        calls(write("new.ipynb", STORED[:-9])),
        calls(write("n.ipynb", "[cell 2: code]\ndraw(x)\n")),
        says("OK."),
    )
    assert run.outcomes == ["ok", "failed", "failed", "ok"]
    assert path.read_text() == notebook(code("b", "draw(x)", PICTURE))


@pytest.mark.parametrize(
    ("old", "new", "cells"),
    [
        ("print(x)", "print(x)\n[cell: markdown]\nHi", [("a", 1), ("new", None), ("b", 1)]),
        ("[cell 2: code]", "[cell 2: code]\ny\n[cell 3: code]", [("a", 1), ("new", 0), ("b", 1)]),
        ("[cell 1: code]\nx = 3\nprint(x)\n", "", [("b", 1)]),
        ("[cell 2: code]", "[cell 2: raw]", [("a", 1), ("b", None)]),
    ],
)
def test_outputs_stay_with_their_cell_as_cells_come_and_go(old, new, cells):
    found = [
        (
            cell["id"] if cell["metadata"] else "new",
            len(cell["outputs"]) if "outputs" in cell else None,
        )
        for cell in json.loads(edited(STORED, old, new))["cells"]
    ]
    assert found == cells


@pytest.mark.parametrize(
    ("old", "new"), [("[out] 3", "[out] 4"), ("[cell 1: code]\n", ""), ("2: code", "2: python")]
)
def test_an_edit_that_makes_no_sense_as_cells_is_refused(old, new):
    with pytest.raises(ToolError):
        edited(STORED, old, new)


PIECES = ["\n", "\r\n", "\\", '"', "é", "[cell 1: code]", "[out] x", " ", "{"]


@given(
    st.lists(st.sampled_from(PIECES), max_size=6).map("".join),
    st.sampled_from([None, 1, 2, "\t"]),
    st.booleans(),
    st.sampled_from(["\n", "\r\n"]),
)
def test_an_edit_changes_no_other_byte(source, indent, ensure_ascii, newline):
    cell = code("a", "") | {"source": f"marker\n{source}"}
    stored = notebook(cell, indent=indent, ensure_ascii=ensure_ascii).replace("\n", newline)
    assert edited(stored, "marker", "other") == stored.replace("marker", "other")


def test_a_notebook_with_a_merge_conflict_is_plain_text():
    assert edited(f"<<<<<<< HEAD\n{STORED}", "<<<<<<< HEAD\n", "") == STORED


async def test_a_patch_moves_and_changes_a_notebook_with_its_outputs(bench):
    bench.put("a.ipynb", STORED)
    changed = bench.put("c.ipynb", STORED)
    move = "*** Update File: a.ipynb\n*** Move to: b.ipynb\n"
    change = "*** Update File: c.ipynb\n@@\n-x = 3\n+x = 4\n"
    await bench.use(call("apply_patch", input=f"*** Begin Patch\n{move}{change}*** End Patch"))
    assert (bench.root / "b.ipynb").read_text() == STORED
    assert changed.read_text() == STORED.replace("x = 3", "x = 4")
