"""A file keeps its one encoding through any change, or the change is refused with the cause."""

import subprocess
import sys

import pytest

from support.script import call, calls, says, write

CODE = "".join(f"value_{number} = compute({number}, 'a\\\\b')\n" for number in range(300))
# Each encoding, some prose in it, and more to add.
SAMPLES = {
    "shift_jis": ("この関数は、注文の合計金額を計算して表示します。", "割引を適用する"),
    "euc_jp": ("この関数は、注文の合計金額を計算して表示します。", "割引を適用する"),
    "gbk": ("这个函数用来计算订单的总金额，并且在页面上显示结果。", "使用折扣"),
    "euc_kr": ("이 함수는 주문의 전체 금액을 계산하고 결과를 화면에 표시합니다.", "할인을 적용"),
    "cp1251": ("Эта функция считает общую сумму заказа и показывает результат.", "Скидка"),
    "cp1252": ("Cette fonction calcule le coût de la commande, déjà réglée en €.", "À côté"),
    "latin-1": ("Diese Funktion prüft die Größe der Bestellung für später.", "Übermäßig"),
    "utf-16": ("この関数は、注文の合計金額を計算して表示します。", "Скидка 🙂"),
    "utf-8-sig": ("この関数は、注文の合計金額を計算して表示します。", "Скидка 🙂"),
}
READ = calls(call("read", path="a"))
DONE = says("OK.")


def edit(old, new):
    return calls(call("edit", path="a", old=old, new=new))


@pytest.mark.parametrize("encoding", SAMPLES)
async def test_a_file_is_read_edited_and_written_back_in_its_own_encoding(bench, encoding):
    prose, more = SAMPLES[encoding]
    text = f"# {prose}\r\n{CODE}# END\r\n"
    path = bench.put("a", text.encode(encoding))
    rewritten = text.replace("\r\n", "\n") + "x\n"
    run = await bench.run(READ, calls(write("a", rewritten)), edit("END", "LAST"), DONE)
    assert run.outputs[0].startswith(f"1\t# {prose}\n")
    assert path.read_bytes() == f"{text}x\n".replace("END", "LAST").encode(encoding)

    run = await bench.run(edit("LAST", more), DONE)
    is_certain = encoding not in ("cp1252", "latin-1")  # One line cannot tell them from others.
    assert ("not certain" not in run.outputs[0]) == is_certain
    expected = f"{text}x\n".replace("END", more if is_certain else "LAST")
    assert path.read_bytes() == expected.encode(encoding)


@pytest.mark.parametrize(
    ("data", "new", "cause"),
    [
        (SAMPLES["shift_jis"][0].encode("shift_jis"), "한", "has no '한'"),
        (SAMPLES["gbk"][0].encode("gbk"), "🙂", "gb18030 or gbk"),
        (SAMPLES["euc_kr"][0].encode("euc_kr"), "똠", "cp949 or euc_kr"),
        (SAMPLES["shift_jis"][0].encode("shift_jis") + b"\xfb\xfc", "x", "bytes elsewhere"),
        (b"caf\xe9", "ü", "not certain"),
        ("déjà vu\n".encode() + b"\xff", "ü", "line 2 is not UTF-8"),
    ],
)
async def test_an_edit_that_cannot_be_encoded_with_certainty_is_refused(bench, data, new, cause):
    path = bench.put("a", data + b"\nEND\n")
    run = await bench.run(edit("END", new), DONE)
    assert cause in run.outputs[0]
    assert "iconv" in run.outputs[0]
    assert path.read_bytes() == data + b"\nEND\n"


async def test_a_guess_is_called_one_and_what_it_showed_can_be_written_back(bench):
    path = bench.put("a", b"caf\xe9\n")
    run = await bench.run(READ, calls(write("a", "café\ntea\n")), DONE)
    assert "only a guess" in run.outputs[0]
    assert path.read_bytes() == b"caf\xe9\ntea\n"


async def test_a_long_utf_8_file_with_a_bad_byte_is_still_read_as_utf_8(bench):
    prose, _ = SAMPLES["shift_jis"]
    data = f"{prose}\n".encode() * 200 + b"\xff\nEND\n"
    path = bench.put("a", data)
    as_shown = data.decode(errors="replace")
    run = await bench.run(READ, calls(write("a", as_shown)), edit("END", "LAST"), DONE)
    assert prose in run.outputs[0]
    assert run.outcomes == ["ok", "failed", "ok"]
    assert path.read_bytes() == data.replace(b"END", b"LAST")


def test_utf_8_does_not_load_the_detector():
    script = (
        "import sys; from pilothouse.core.base.encoding import decode_text; "
        "decode_text('é'.encode()); sys.exit('chardet' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
