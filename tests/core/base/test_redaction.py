"""Secrets stay out of requests, logs and reports, and survive a change to their file."""

import base64
import hashlib
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pilothouse.core.base.redaction import Redactor
from support.bench import eventually
from support.script import bash, call, calls, says, write

# Made up, and put together here so that no scanner takes them for real.
TOKEN = "ghp" + "_" + "aB3" * 12
KEY = "made-up-key-value-7"


def placeholder(request):
    return re.search(r"\[REDACTED:\w+\]", request.text)[0]


async def test_secrets_reach_neither_the_model_nor_the_log_nor_a_report(bench):
    bench.environ["SHOP_API_KEY"] = KEY
    bench.put("a", f"token = {TOKEN}\n")
    batch = call("read", path="a"), bash("echo $SHOP_API_KEY; seq 20000; cat a")
    await bench.use(*batch, prompt=f"use {KEY}")
    (saved,) = bench.home.glob("sessions/*/outputs/*")
    await eventually(lambda: TOKEN not in saved.read_text())
    request = bench.server.requests[-1].text
    for text in (request, bench.log.read_text(), bench.command("report").stdout):
        assert TOKEN not in text
        assert KEY not in text
    assert "token = [REDACTED:" in request


@pytest.mark.parametrize("tool", ["write", "edit"])
async def test_a_file_with_a_secret_is_changed_without_losing_it(bench, tool):
    path = bench.put("a", f"old = {TOKEN}\n")

    def change(request):
        old = f"old = {placeholder(request)}\n"
        new = f"new = {placeholder(request)}\n"
        if tool == "write":
            return calls(write("a", new))
        return calls(call("edit", path="a", old=old, new=new))

    await bench.run(calls(call("read", path="a")), change, says("OK."))
    assert path.read_text() == f"new = {TOKEN}\n"
    assert TOKEN not in bench.log.read_text()


async def test_a_placeholder_is_not_written_to_another_file(bench):
    bench.put("a", TOKEN)

    def copy_placeholder(request):
        return calls(write("b", placeholder(request)))

    run = await bench.run(calls(call("read", path="a")), copy_placeholder, says("OK."))
    assert run.outcomes == ["ok", "failed"]
    assert not (bench.root / "b").exists()


async def test_a_token_that_the_model_makes_up_is_written_as_it_is(bench):
    await bench.use(write("fixture", TOKEN))
    assert (bench.root / "fixture").read_text() == TOKEN


@pytest.mark.parametrize(
    "text", ["task-force-of-the-year-2020-report", "sk-learn-is-a-name-used-here"]
)
def test_ordinary_text_is_left_alone(text):
    assert Redactor().redact(text) == text


@given(st.lists(st.sampled_from([TOKEN, KEY, " ", "\n", "=", "x", '"']), max_size=8))
def test_what_is_redacted_can_be_restored(pieces):
    redactor = Redactor([KEY])
    text = "".join(pieces)
    redacted = redactor.redact(text)
    assert KEY not in redacted
    assert redactor.restore(redacted, text) == text


async def test_all_in_our_home_is_private_to_the_user(bench):
    await bench.use(write("a"), bash("seq 20000 | tee b"), approval="ask", answers=["always"] * 2)
    paths = [bench.home, *bench.home.iterdir(), *bench.home.glob("sessions/**/*")]
    open_to_others = [path for path in paths if path.stat().st_mode & 0o77]
    assert open_to_others == []


HEADER = "-----BEGIN RSA PRIVATE" + " KEY-----"
FOOTER = HEADER.replace("BEGIN", "END")
KEY_LINES = [base64.b64encode(hashlib.sha384(bytes([n])).digest()).decode() for n in range(4)]
LATER_CODE = [
    f'COMMIT = "{hashlib.sha1(b"").hexdigest()}"',
    f'DIGEST = "{base64.b64encode(hashlib.sha256(b"").digest()).decode()}"',
    "# " + "=" * 70,
    "def readsThePrivateKeyFromTheConfiguredLocationOnDisk(): ...",
    "open('/usr/local/share/application/resources/certificates/default')",
]


@pytest.mark.parametrize("code", LATER_CODE)
@pytest.mark.parametrize("ending", ["", f'FOOTER = "{FOOTER}"'])
def test_code_after_a_lone_header_is_left_alone(code, ending):
    text = f'HEADER = "{HEADER}"\n{code}\n{ending}'
    assert Redactor().redact(text) == text


@pytest.mark.parametrize(
    "row", ["{}\n", "{}\r\n", "{}\\n", "{} ", "+{}\n", 'key += "{}\\n"\n', "keys/a.pem:12:  {}\n"]
)
@pytest.mark.parametrize("fields", [[], ["Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,0", ""]])
@pytest.mark.parametrize("footer", [[], [FOOTER]])
def test_a_key_is_hidden_however_it_is_quoted_and_the_code_around_it_is_not(row, fields, footer):
    key = "".join(map(row.format, [HEADER, *fields, *KEY_LINES, *footer]))
    code = "\n".join(LATER_CODE)
    redacted = Redactor().redact(f'HEADER = "{HEADER}"\n{code}\n{key}\n{code}')
    assert not any(line in redacted for line in KEY_LINES)
    assert redacted.count(code) == 2


def test_a_key_with_other_output_in_its_middle_is_hidden():
    text = "\nsome\nother\noutput\n".join([HEADER, *KEY_LINES, FOOTER])
    assert Redactor().redact(text).count("[REDACTED:") == len(KEY_LINES)


@pytest.mark.parametrize(
    ("password", "name"),
    [
        ("test_password", "def test_password_reset():"),
        ("test_password", "latest_password"),
        ("postgres1", "image: postgres16"),
        ("shop-dev", "host: shop-dev-db"),
        ("12345678", "0123456789"),
    ],
)
def test_a_password_of_words_is_hidden_but_not_inside_a_longer_name(password, name):
    redactor = Redactor([password])
    assert redactor.redact(name) == name
    for use in ("{}", "db://me:{}@host", "mysql -p{}", "a\\n{}", "me%3A{}%40", "\x1b[1m{}", "-{}"):
        assert password not in redactor.redact(use.format(password))


@pytest.mark.parametrize("code", ["\x1b[01;31m", "\x1b[K", "\x1b[00K", "\x1b[0;K"])
def test_a_secret_that_highlighting_cuts_in_two_is_hidden(code):
    assert "9Qz2" not in Redactor(["Xk3p9Qz2"]).redact(f"key Xk3p{code}9Qz2")


def test_a_random_password_is_hidden_inside_a_longer_name():
    assert "Xk3p9Qz2" not in Redactor(["Xk3p9Qz2"]).redact("cache_Xk3p9Qz2_1")
