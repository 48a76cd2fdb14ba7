"""Logging belongs to a whole process, so each test runs a program of its own."""

import subprocess
import sys
from textwrap import dedent

import pytest

from support.script import says

SECRET = "hunter2-0123456789"
TOKEN = "ghp_" + "a1" * 18
OPENING = f"""
import logging, sys
from pathlib import Path
from pilothouse.core.base import debug_log
from pilothouse.core.base.redaction import Redactor

path = Path(sys.argv[1])
secret = {SECRET!r}
logger = logging.getLogger("pilothouse.core.anything")
"""


@pytest.fixture
def log(tmp_path):
    return tmp_path / "home" / "logs" / "pilothouse.log"


def run(code, log):
    """Returns what the program printed. It must print nothing to stderr."""
    argv = [sys.executable, "-P", "-c", OPENING + dedent(code), log]
    done = subprocess.run(argv, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_the_file_is_made_by_the_first_record_for_the_user_alone(log):
    code = """
        debug_log.open_debug_log(path, Redactor())
        logger.debug("Detail")
        assert not path.parent.exists()
        logger.warning("Trouble")
    """
    run(code, log)
    assert log.read_text().endswith("WARNING pilothouse.core.anything: Trouble\n")
    modes = [path.stat().st_mode & 0o777 for path in (log, log.parent, log.parent.parent)]
    assert modes == [0o600, 0o700, 0o700]


def test_it_is_rotated_and_the_oldest_records_go(log):
    code = """
        debug_log.LARGEST_FILE = 1000
        debug_log.open_debug_log(path, Redactor(), debug=True)
        for number in range(100):
            logger.debug("Record %d.", number)
    """
    run(code, log)
    files = sorted(log.parent.iterdir())
    assert [file.name for file in files] == [log.name, f"{log.name}.1", f"{log.name}.2"]
    assert all(file.stat().st_size <= 1000 for file in files)
    assert all(file.stat().st_mode & 0o777 == 0o600 for file in files)
    assert "Record 99." in log.read_text()
    assert not any("Record 0." in file.read_text() for file in files)


def test_it_follows_a_rotation_by_another_process(log):
    code = """
        debug_log.open_debug_log(path, Redactor())
        logger.warning("Before")
        path.rename(f"{path}.1")
        logger.warning("After")
    """
    run(code, log)
    assert "After" in log.read_text() and "Before" not in log.read_text()


def test_a_bug_gives_one_redacted_line_and_a_redacted_traceback(log):
    code = f"""
        debug_log.open_debug_log(path, Redactor())
        debug_log.open_debug_log(path, Redactor([secret]))  # Of a session that has closed since.
        try:
            raise ValueError(f"bad key {{secret}}\\nand {TOKEN}")
        except ValueError as error:
            print(debug_log.report_bug(error, "a test"))
    """
    (line,) = run(code, log).splitlines()
    assert line.startswith("Pilothouse hit a bug (ValueError: bad key [REDACTED:")
    assert line.endswith(f"Please report it with {log}")
    assert "Unexpected error in a test\nTraceback" in log.read_text()
    for text in (line, log.read_text()):
        assert SECRET not in text and TOKEN not in text


def test_a_file_that_cannot_be_written_stops_nothing_and_is_not_asked_for(log):
    log.parent.parent.write_text("A file is in the way.")
    code = """
        debug_log.open_debug_log(path, Redactor())
        debug_log.capture_libraries()
        logger.warning("Trouble")
        print(debug_log.report_bug(KeyError("x"), "a test"))
    """
    assert run(code, log).endswith(f"The details could not be saved to {log}\n")


def test_our_own_process_logs_warnings_threads_and_stderr_redacted(log):
    code = """
        import threading, warnings
        debug_log.open_debug_log(path, Redactor([secret]))
        debug_log.capture_libraries()
        debug_log.capture_stderr()
        logging.getLogger("library").warning("library %s", secret)
        logging.getLogger("library").info("Chatter")
        warnings.warn(f"python {secret}")
        print("printed", secret[:9], end="", file=sys.stderr, flush=True)
        print(secret[9:], file=sys.stderr)
        threading.Thread(target=int, args=[secret]).start()
    """
    run(code, log)
    text = log.read_text()
    for source in ("library ", "python ", "printed ", "with base 10: '"):
        assert f"{source}[REDACTED:" in text
    assert "Unexpected error in a thread\nTraceback" in text
    assert "hunter2" not in text and "Chatter" not in text


def test_native_output_follows_the_file_when_it_is_rotated(log):
    code = """
        import os
        debug_log.LARGEST_FILE = 1000
        debug_log.open_debug_log(path, Redactor())
        debug_log.capture_stderr()
        for number in range(100):
            logger.warning("Record %d.", number)
        os.write(2, b"Last words")
    """
    run(code, log)
    assert log.read_text().endswith("Record 99.\nLast words")


def test_our_own_process_keeps_its_file_and_level_when_a_session_has_another_home(log):
    code = """
        debug_log.open_debug_log(path, Redactor(), debug=True)
        debug_log.capture_libraries()
        debug_log.open_debug_log(path.with_name("other.log"), Redactor([secret]))
        logger.debug("Detail %s", secret)
    """
    run(code, log)
    assert list(log.parent.iterdir()) == [log] and "Detail [REDACTED:" in log.read_text()


def test_a_program_that_uses_the_api_keeps_its_own_logging(bench, log):
    bench.server.will(says("Hi."))
    bench.configure(f'model = "compat/mock"\nbase_url = "{bench.server.url}"')
    code = f"""
        import asyncio, threading, warnings
        from pilothouse.core import open_session

        def set_up():
            root = logging.getLogger()
            hooks = sys.excepthook, threading.excepthook, warnings.showwarning
            return root.level, list(root.handlers), sys.stderr, hooks

        async def main():
            async with open_session({str(bench.root)!r}, environ={bench.environ!r}) as session:
                session.send("go")
                await session.result()
                logger.error("Ours")
                logging.getLogger("program").info("Theirs")

        logging.basicConfig(stream=sys.stdout, level=logging.INFO, format="%(name)s")
        before = set_up()
        asyncio.run(main())
        assert set_up() == before
    """
    loggers = run(code, log).split()
    assert "program" in loggers and not any(name.startswith("pilothouse") for name in loggers)
    assert "Ours" in log.read_text() and "Theirs" not in log.read_text()
