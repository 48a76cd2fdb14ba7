import base64
import io
import json

import pytest
from PIL import Image

from pilothouse.core.mcp.results import ToolResultReader
from pilothouse.core.system.media import save_image
from support.mcp_catalog import listing
from support.script import call


def text(words):
    return {"type": "text", "text": words}


def encoded(data):
    return base64.b64encode(data).decode()


def embedded(**fields):
    return {"type": "resource", "resource": {"uri": "db://a", **fields}}


@pytest.mark.parametrize(
    ("content", "data", "expected"),
    [
        ([text("Found 1.")], {"rows": [7]}, 'Found 1.\n{"rows": [7]}'),
        ([text('{ "rows": [7] }')], {"rows": [7]}, '{ "rows": [7] }'),
        ([text("a"), text("b")], {"result": ["a", "b"]}, "a\nb"),
        ([], {"result": []}, '{"result": []}'),
        ([embedded(text="Hi")], None, "[The resource db://a:]\nHi"),
        ([embedded(blob="SGk", mimeType="text/csv")], None, "[The resource db://a:]\nHi"),
        ([{"type": "resource_link", "uri": "db://a", "name": "A"}], None, "[A link to db://a; A]"),
    ],
)
def test_each_part_arrives_once(tmp_path, content, data, expected):
    result = {"content": content, "structuredContent": data}
    assert ToolResultReader(tmp_path, tmp_path).read(result).output == expected


def test_sound_is_saved_in_a_file_that_the_result_names(tmp_path):
    sound = {"type": "audio", "data": encoded(b"ID3"), "mimeType": "audio/mpeg"}
    output = ToolResultReader(tmp_path, tmp_path).read({"content": [sound]}).output
    (saved,) = tmp_path.glob("*.mp3")
    assert saved.read_bytes() == b"ID3" and str(saved) in output


def test_a_picture_with_a_damaged_colour_profile_is_still_shown_and_can_be_read(tmp_path):
    png = io.BytesIO()
    Image.new("RGB", (3, 2)).save(png, "png", icc_profile=b"profile")
    damaged = png.getvalue().replace(b"ICC Profile", b"ICC Profilx")
    picture = {"type": "image", "data": encoded(damaged), "mimeType": "image/png"}
    assert damaged != png.getvalue()
    assert ToolResultReader(tmp_path, tmp_path).read({"content": [picture]}).images
    (tmp_path / "a.png").write_bytes(damaged)
    assert save_image(tmp_path / "a.png", tmp_path)[1] == "3×2"


async def test_a_failure_with_a_picture_and_odd_blocks_reaches_claude(bench, server, catalog):
    bench.provider = "anthropic"
    png = io.BytesIO()
    Image.new("RGB", (3, 2)).save(png, "png")
    picture = {"type": "image", "data": encoded(png.getvalue())}
    catalog.results["shot"] = {
        "content": [text("No button."), picture, {"type": "video", "id": 9}],
        "structuredContent": [404],
        "isError": True,
    }
    mcp = catalog.serve(web=[listing("shot")])
    session = await bench.use(call("mcp__web__shot"), mcp=mcp, approval="auto")
    (result,) = server.requests[-1].body["messages"][-1]["content"]
    assert [block["type"] for block in result["content"]] == ["text", "image"]
    assert all(words in json.dumps(result) for words in ("failed", "No button.", "video", "404"))
    assert not result["is_error"] and session.outcomes == ["failed"]
