import base64
import io

import pytest
from PIL import Image

from support.script import call, calls, says


def pdf(text):
    stream = f"BT /F1 12 Tf 20 50 Td ({text}) Tj ET"
    font = "<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 200 100]/Contents 4 0 R/Resources{font}>>",
        f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream",
    ]
    body = "%PDF-1.4\n"
    table = "xref\n0 5\n0000000000 65535 f \n"
    for number, one in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{one}\nendobj\n"
    return f"{body}{table}trailer\n<</Size 5/Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF\n"


async def test_an_image_reaches_the_model_scaled_down(bench, each_wire):
    Image.new("RGB", (4000, 100), "red").save(bench.root / "shot", "JPEG")
    run = await bench.run(calls(call("read", path="shot")), says("Red."))
    assert "4000×100" in run.outputs[0]
    (sent,) = [image for message in bench.server.requests[-1].messages for image in message.images]
    assert Image.open(io.BytesIO(base64.b64decode(sent))).width == 1568


async def test_a_pdf_is_read_as_text(bench):
    bench.put("a.pdf", pdf("Quarterly rope"))
    assert (await bench.use(call("read", path="a.pdf"))).outputs == [
        "1\t[Page 1 of 1]\n2\tQuarterly rope"
    ]


@pytest.mark.parametrize(
    ("data", "words"), [(b"%PDF-1.4 x", "as a PDF"), (b"\x89PNG\0", "as an image")]
)
async def test_a_damaged_file_says_so(bench, data, words):
    bench.put("a", data)
    run = await bench.use(call("read", path="a"))
    assert run.outcomes == ["failed"]
    assert words in run.outputs[0]


async def test_a_file_too_large_to_load_is_read_in_pages(bench):
    bench.put("a", b"x" * 40_000_000 + b"\nsecond\nthird\n")
    run = await bench.use(call("read", path="a", limit=2), call("read", path="a", offset=3))
    assert run.outputs[0].endswith("goes on]\n2\tsecond\n[Lines 1-2. Go on with offset 3.]")
    assert run.outputs[1] == "3\tthird"


async def test_an_endless_device_is_refused(bench):
    assert "not a file" in (await bench.use(call("read", path="/dev/zero"))).outputs[0]


async def test_lines_can_be_named_in_the_path_or_counted_from_the_end(bench, monkeypatch):
    monkeypatch.setattr("pilothouse.core.tools.read.MAX_FILE_BYTES", 20)
    bench.put("a.py", "a\nb\nc\nd\n")
    bench.put("a.py:1", "its own file\n")
    bench.put("huge.log", "line\n" * 9 + "last")
    bench.put("a.pdf", pdf("Rope"))
    cases = [
        ({"path": "a.py:3-4"}, "3\tc\n4\td"),
        ({"path": "a.py:4"}, "4\td"),
        ({"path": "a.py:4:17"}, "4\td"),
        ({"path": "a.py:2-2"}, "2\tb\n[Lines 2-2 of 4. Go on with offset 3.]"),
        ({"path": "a.py:1"}, "1\tits own file"),
        ({"path": "a.py", "offset": -2}, "3\tc\n4\td"),
        ({"path": "a.py", "offset": -9}, "1\ta\n2\tb\n3\tc\n4\td"),
        ({"path": "huge.log", "offset": -1}, "10\tlast"),
        ({"path": "a.pdf", "offset": -1}, "2\tRope"),
    ]
    run = await bench.use(*(call("read", **arguments) for arguments, _ in cases))
    assert run.outputs == [expected for _, expected in cases]


async def test_read_many_files_reads_each_file_that_the_rules_allow(bench):
    for name in ("a.py", "src/b.py", "src/b_test.py", "src/closed.py"):
        bench.put(name, f"in {name}\n")
    many = call("read_many_files", include=["a.py", "gone", "src/**/*.py"], exclude=["*_test.py"])
    overwrite = call("write", path="src/b.py", content="new\n")
    run = await bench.run(calls(many), calls(overwrite), says("OK."), deny=["read(closed.py)"])
    assert run.outcomes == ["ok", "ok"], run.outputs
    assert "--- a.py ---\n1\tin a.py" in run.outputs[0]
    assert "gone does not exist" in run.outputs[0]
    assert "in src/closed.py" not in run.outputs[0] and "b_test" not in run.outputs[0]
