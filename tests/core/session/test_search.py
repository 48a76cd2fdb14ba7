"""Searching what was said in a log."""

import json

import pytest

from pilothouse.core.session import search
from pilothouse.core.session.search import Passage, SessionQuery, find_passage, last_words


def person(text, **more):
    return {"type": "user_message", "text": text, **more}


def model(*parts):
    parts = [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts]
    return {"type": "assistant_message", "parts": parts}


@pytest.fixture
def log_of(tmp_path):
    def write(*entries, escapes=False):
        numbered = [{"id": number, **entry} for number, entry in enumerate(entries, 1)]
        lines = [json.dumps(entry, ensure_ascii=escapes) + "\n" for entry in numbered]
        log = tmp_path / "log.jsonl"
        log.write_text("".join(lines), "utf-8")
        return log

    return write


@pytest.mark.parametrize("escapes", [False, True])
@pytest.mark.parametrize(
    ("said", "typed", "marked"),
    [
        ("Fix the TOTAL", "total fix", ["Fix", "TOTAL"]),
        ('say "hi" in C:\\temp', '"hi" c:\\temp', ['"hi"', "C:\\temp"]),
        ("one\ntwo", "one two", ["one", "two"]),
        ("Große Straße 5", "STRASSE", ["Straße"]),
        ("Исправь ОШИБКУ", "ошибку", ["ОШИБКУ"]),
        ("请修复日期测试", "日期", ["日期"]),
        ("un cafe\u0301 noir", "CAF\u00c9", ["cafe\u0301"]),
        ("İSTANBUL ve ILIK", "istanbul ılık", ["İSTANBUL", "ILIK"]),
        ("ΟΔΟΣ", "οδος", ["ΟΔΟΣ"]),
        ("a.*b [x", ".* [x", [".*", "[x"]),
    ],
)
def test_words_are_found_and_marked_however_they_are_written(log_of, said, typed, marked, escapes):
    query = SessionQuery(typed)
    text = find_passage(log_of(person(said), escapes=escapes), query).text
    assert [text[start:end] for start, end in query.ranges_in(text)] == marked


@pytest.mark.parametrize(
    "typed",
    ["output", "argument", "reasoning", "attached", "text", "\\n", "nsecond", "undone", "first ok"],
)
def test_what_nobody_said_is_not_found(log_of, typed):
    call = {"type": "call", "arguments": {"type": "user_message", "text": "argument"}}
    log = log_of(
        person("first\nsecond", attached="attached"),
        model({"type": "thinking", "text": "reasoning"}, "ok", call),
        {"type": "tool_started", "arguments": call["arguments"]},
        {"type": "tool_finished", "output": "output"},
        person("undone"),
        {"type": "rewound", "to": 5},
    )
    assert find_passage(log, SessionQuery("second"))
    assert find_passage(log, SessionQuery(typed)) is None


@pytest.mark.parametrize("chunk", [1, 7, 4096])
def test_the_latest_match_is_found_among_damaged_lines_in_any_chunks(log_of, monkeypatch, chunk):
    monkeypatch.setattr(search, "_CHUNK_BYTES", chunk)
    log = log_of(person("naïve plan"), model("A naïve answer"), model({"type": "text"}))
    with log.open("ab") as file:
        file.write(b'\0\0{"id":9,"type":"user_message","text":"late"}\n{"type":"user_message","te')
    assert find_passage(log, SessionQuery("NAÏVE")) == Passage("model", "A naïve answer")
    assert find_passage(log, SessionQuery("plan")) == Passage("person", "naïve plan")
    assert find_passage(log, SessionQuery("late"))


def test_a_passage_of_a_long_text_starts_shortly_before_the_match(log_of):
    log = log_of(model("größe " * 5000 + "needle " + "hay " * 5000))
    text = find_passage(log, SessionQuery("hay needle")).text
    assert text.startswith("…größe")
    assert text.index("needle") < 100
    assert len(text) < 1000


def test_a_cancelled_search_reads_no_further(log_of):
    log = log_of(person("needle"), *[{"type": "tool_finished", "output": "x" * 100_000}] * 5)
    answers = iter([False, True])
    assert find_passage(log, SessionQuery("needle"), lambda: next(answers)) is None


def test_the_last_words_are_the_last_message_and_the_last_reply_to_it(log_of):
    log = log_of(person("old"), model("Old."), person("new"), model("Looking."), model("Done."))
    assert last_words(log) == [Passage("person", "new"), Passage("model", "Done.")]
    assert last_words(log_of(model("Old."), person("new"))) == [Passage("person", "new")]
