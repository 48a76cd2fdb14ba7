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
