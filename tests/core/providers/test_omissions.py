"""One image or tool that a provider rejects costs that item, and never the session."""

from base64 import b64decode
from pathlib import Path

import pytest
from PIL import Image

from pilothouse.core.messages.types import Assistant, Request, ToolResult, ToolSpec, User
from pilothouse.core.providers.endpoint import ModelName, find_endpoint, presets_with
from pilothouse.core.providers.failures import from_payload
from pilothouse.core.providers.omissions.blame import Prober, blame_from_wording
from pilothouse.core.providers.omissions.fitting import RequestFitter, images_in
from pilothouse.core.providers.omissions.rejections import Rejections
from pilothouse.core.providers.profiles.profile import ModelProfile
from pilothouse.core.providers.wires.anthropic import AnthropicWire
from support import mcp_forks
from support.bench import MCP_SERVER
from support.script import Fails, call, calls, says

OWN = [ToolSpec(name, "", {}) for name in ("read", "write")]
OUTSIDE = [ToolSpec(f"mcp__s__image{number}", "", {}) for number in range(150)]
TOOLS = OWN + OUTSIDE


def refusal(message, status=400, **fields):
    return from_payload({"error": {"message": message} | fields}, status)


@pytest.fixture
def images(tmp_path):
    """Nine files, each of 400,000 bytes in base64."""
    paths = [tmp_path / f"{number}.png" for number in range(9)]
    for path in paths:
        path.write_bytes(bytes(300_000))
    return tuple(map(str, paths))


def fit(request, rejections=None, **limits):
    return RequestFitter().fit(request, ModelProfile(**limits), rejections or Rejections())


def shown(request):
    return [int(Path(image.path).stem) for image in images_in(request)]


@pytest.mark.parametrize(
    ("error", "lost_tools", "images_left"),
    [
        (refusal("tools.2.custom.input_schema: JSON schema is invalid."), 1, 9),
        (refusal("Invalid schema for function 'mcp__s__image0': array missing items."), 1, 9),
        (refusal("Bad.", param="tools[2].function.parameters"), 1, 9),
        (refusal("tools[0].function_declarations[2].x: no\nfunction_declarations[7].x: no"), 2, 9),
        (refusal("Invalid 'tools': array too long. Maximum length 128, but got 152."), 24, 9),
        (refusal("'tools' : maximum number of items is 128"), 24, 9),
        (refusal("Too many tools."), 76, 9),
        (refusal("Too many images provided. This model supports up to 5 images"), 0, 5),
        (refusal("No endpoints found that support image input", 404), 0, 0),
        (refusal("image input is not supported - hint: mmproj", 500, type="server_error"), 0, 0),
        (refusal("Request Entity Too Large", 413), 0, 4),
        (refusal("Request payload size exceeds the limit: 20971520 bytes."), 0, 4),
    ],
)
def test_an_error_that_names_its_cause_costs_only_that(images, error, lost_tools, images_left):
    request = Request("", [User("Look.", images)], TOOLS)
    fitted, notices = fit(request, blame_from_wording(error, request))
    assert len(TOOLS) - len(fitted.tools) == lost_tools and fitted.tools[:2] == OWN
    assert shown(fitted) == list(range(9 - images_left, 9))
    assert notices and ("cannot use" in fitted.system or "image" in fitted.messages[0].text)


@pytest.mark.parametrize(
    "error",
    [
        refusal("tools.0.custom.eager_input_streaming: Extra inputs are not permitted"),
        refusal("Failed to parse the parameters of 'write'"),
        refusal("You uploaded an unsupported image."),
        refusal("Request too large for m on tokens per min (TPM): Limit 6000", 413),
        refusal("Too many images this minute", 429),
    ],
)
def test_other_errors_blame_nothing_by_their_wording(images, error):
    assert blame_from_wording(error, Request("", [User("Look.", images)], TOOLS)) is None


async def test_probes_find_each_culprit_when_the_error_says_nothing(images):
    culprits = [images[3], OUTSIDE[77]]
    error = refusal("Request contains an invalid argument.")

    async def send(probe):
        if any(item in culprits for item in (*probe.messages[0].images, *probe.tools)):
            raise error

    blamed = await Prober(send).blame(error, Request("", [User("Look.", images)], TOOLS))
    assert [one.item for one in blamed.items] == culprits


@pytest.mark.parametrize(("culprit", "most_probes"), [(OUTSIDE[1], 4), (OWN[1], 5)])
async def test_our_own_tools_are_suspected_last(culprit, most_probes):
    error = refusal("JSON schema conversion failed", 500)
    probes = []

    async def send(probe):
        probes.append(probe)
        if culprit in probe.tools:
            raise error

    blamed = await Prober(send).blame(error, Request("", [User("Go.")], TOOLS[:4]))
    assert [one.item for one in blamed.items] == [culprit] and len(probes) <= most_probes


async def test_no_item_is_blamed_when_even_an_empty_request_is_refused(images):
    async def send(probe):
        raise refusal("No.")

    request = Request("", [User("Look.", images)], TOOLS)
    assert await Prober(send).blame(refusal("No."), request) is None


def test_a_profile_s_limits_apply_before_anything_is_sent(images):
    request = Request("", [User("Look.", images)], OUTSIDE + OWN)
    assert fit(request).request is request
    assert fit(request, max_tools=3).request.tools == [OUTSIDE[0], *OWN]
    assert shown(fit(request, max_images=8).request) == list(range(1, 9))
    assert shown(fit(request, max_request_bytes=1_200_000).request) == [7, 8]
    assert shown(fit(request, max_image_bytes=399_999).request) == []
    assert shown(fit(request, accepts_images=False).request) == []


def test_old_images_go_several_at_a_time_so_that_the_cache_mostly_holds(images):
    history = []
    counts = []
    for path in images * 2:
        history += [Assistant(()), User("Look.", (path,))]
        counts.append(len(shown(fit(Request("", history), max_images=12).request)))
    assert counts[11:] == [12, 10, 11, 12, 10, 11, 12]


def test_a_failed_result_keeps_its_image_in_a_shape_that_claude_takes(images):
    endpoint = find_endpoint("anthropic", presets_with({}), None, {"ANTHROPIC_API_KEY": "k"})
    wire = AnthropicWire(endpoint, ModelName("anthropic", "mock"))
    [block] = wire.encode(ToolResult("a", "shot", "No button.", ok=False, images=images[:1]))
    text, image = block["content"]
    assert not block["is_error"] and "failed" in text["text"] and image["type"] == "image"


def refuse_first(server, complaint_about):
    """Makes the server refuse each request for which `complaint_about` returns words."""
    reply_to = server.reply_to

    def strict_reply_to(request):
        if complaint := complaint_about(request):
            return Fails(400, {"error": {"message": complaint}})
        is_probe = "the word OK" in request.system
        return says("OK") if is_probe else reply_to(request)

    server.reply_to = strict_reply_to


def widths(request):
    images = (b64decode(data) for message in request.messages for data in message.images)
    return [int.from_bytes(png[16:20]) for png in images]


async def test_a_rejected_image_costs_only_itself_also_after_a_resume(bench, each_wire):
    for width in (20, 1, 30):
        Image.new("RGB", (width, 9)).save(bench.root / f"{width}.png")
    refuse_first(bench.server, lambda request: 1 in widths(request) and "Could not process image")
    reads = calls(*(call("read", path=f"{width}.png") for width in (20, 1, 30)))
    first = await bench.run(reads, says("Seen."))
    resumed = await bench.run(says("Still here."), resume=first.result.session)
    for run in (first, resumed):
        assert run.result.status == "done" and "rejects an image from read" in run.notices
    for request in bench.server.requests[1:]:
        assert widths(request) == [20, 30] and "Could not process image" in request.text


async def test_an_image_comes_back_if_it_was_not_the_cause(bench):
    Image.new("RGB", (20, 9)).save(bench.root / "a.png")
    trouble = Fails(400, "The image service is misconfigured")
    async with bench.open(
        calls(call("read", path="a.png")), trouble, trouble, says("Seen.")
    ) as session:
        assert (await session.turn()).status == "failed"
        assert (await session.turn()).status == "done"
    assert [widths(request) for request in bench.server.requests] == [[], [20], [], [20]]


async def test_a_rejected_schema_costs_only_its_tool(bench):
    def complaint_about(request):
        return "mcp__shop__save" in str(request.body.get("tools")) and "Invalid parameter value."

    refuse_first(bench.server, complaint_about)
    mcp_forks.start()
    servers = {"shop": mcp_forks.forked(MCP_SERVER)}
    run = await bench.run(calls(call("glob", pattern="*")), says("Done."), mcp=servers)
    assert run.result.status == "done" and run.notices.count("rejects the tool") == 1
    last = bench.server.requests[-1]
    assert "mcp__shop__tick" in str(last.body["tools"]) and "mcp__shop__save" in last.system
