import os
import sys

import pytest

from pilothouse.core.base.errors import UserError
from pilothouse.tui.cli.piped_input import read_piped_input


@pytest.fixture
def producer(monkeypatch):
    """The writing end of a pipe that is stdin."""
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "wb", buffering=0) as pipe:
        monkeypatch.setattr(sys, "stdin", stdin)
        yield pipe


class FinishesWhenWaitedFor:
    """A stderr on which the notice of waiting makes the producer write its last bytes."""

    def __init__(self, producer, rest):
        self._producer = producer
        self._rest = rest

    def write(self, text):
        if "aiting" in text:
            self._producer.write(self._rest)
            self._producer.close()

    def flush(self):
        pass


def test_a_run_goes_on_if_stdin_is_left_open(producer, capsys):
    assert read_piped_input(is_needed=False, patience=0.01) == ""
    assert "goes on without it" in capsys.readouterr().err


@pytest.mark.parametrize(("begun", "is_needed"), [(4, False), (0, True)])
def test_input_that_has_begun_or_is_the_prompt_is_awaited(producer, monkeypatch, begun, is_needed):
    data = "日本語".encode()
    producer.write(data[:begun])
    monkeypatch.setattr(sys, "stderr", FinishesWhenWaitedFor(producer, data[begun:]))
    assert read_piped_input(is_needed=is_needed, patience=0.01) == "日本語"


def read_from(file, data, monkeypatch):
    file.write_bytes(data)
    with file.open() as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        return read_piped_input(is_needed=True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_limit_is_in_characters(tmp_path, monkeypatch, encoding):
    text = "日本語" * 1_300_000
    assert len(read_from(tmp_path / "in", text.encode(encoding), monkeypatch)) == len(text)
    with pytest.raises(UserError, match="over 4,000,000 characters"):
        read_from(tmp_path / "in", (text + "a" * 100_001).encode(encoding), monkeypatch)
