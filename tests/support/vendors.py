"""What the vendors' servers accept for each real model, as the loopback model enforces it.

The facts come from the vendors' documentation and SDKs. They are written apart from the product's
own table, by exact name, so that a mistake in its patterns shows here.
"""

import json
from dataclasses import dataclass, replace

from support.wires import Anthropic, Gemini, Responses, arguments_text, require

MEGABYTE = 1024 * 1024
BYTES_PER_TOKEN = 4
MAX_CACHE_MARKS = 4
LEAST_CLAUDE_BUDGET = 1024


@dataclass(frozen=True)
class Limits:
    """One model at its vendor."""

    cap: int
    efforts: str = ""
    """The words that it takes for an effort, in the vendor's spelling."""
    types: str = ""
    """The values of `thinking.type` that it takes."""
    budgets: range = range(0)
    default_cap: int | None = None
    """Where a reply is cut if the request names no cap."""
    tools: int = 128
    images: int = 1500
    image_bytes: int = 20 * MEGABYTE


def claude(cap, types, efforts=""):
    return Limits(cap, efforts, types, tools=10_000, images=100, image_bytes=5 * MEGABYTE)


def gemini(cap, efforts="", budgets=range(0)):
    return Limits(cap, efforts, budgets=budgets, tools=512, images=3000)


MODELS = {
    "claude-haiku-4-5": claude(64_000, "enabled disabled"),
    "claude-opus-4-5": claude(64_000, "enabled disabled", "low medium high"),
    "claude-sonnet-4-6": claude(128_000, "adaptive enabled disabled", "low medium high max"),
    "claude-opus-4-7": claude(128_000, "adaptive disabled", "low medium high xhigh max"),
    "claude-sonnet-5": claude(128_000, "adaptive disabled", "low medium high xhigh max"),
    "claude-haiku-5-5": claude(128_000, "adaptive disabled", "low medium high xhigh max"),
    "claude-sonnet-5-5": claude(128_000, "adaptive between_tools", "low medium high xhigh max"),
    "claude-opus-5-5": claude(128_000, "adaptive", "low medium high xhigh max"),
    "claude-fable-5-2": claude(128_000, "adaptive", "low medium high xhigh max"),
    "gpt-4.1": Limits(32_768),
    "gpt-5-mini": Limits(128_000, "minimal low medium high"),
    "gpt-5.1": Limits(128_000, "none low medium high"),
    "gpt-5.1-codex-max": Limits(128_000, "low medium high xhigh"),
    "gpt-5.3-codex": Limits(128_000, "none low medium high xhigh"),
    "gpt-5.4": Limits(128_000, "none low medium high xhigh"),
    "gpt-5.5-pro": Limits(128_000, "medium high xhigh"),
    "gpt-5.6-sol": Limits(128_000, "none low medium high xhigh max"),
    "gpt-6.1-terra": Limits(128_000, "none low medium high xhigh max"),
    "gpt-6.3-astra": Limits(128_000, "low medium high xhigh max"),
    "gemini-2.5-pro": gemini(65_536, budgets=range(128, 32_769)),
    "gemini-2.5-flash": gemini(65_536, budgets=range(24_577)),
    "gemini-3.1-pro-preview": gemini(65_536, "LOW MEDIUM HIGH"),
    "gemini-3.5-flash": gemini(65_536, "MINIMAL LOW MEDIUM HIGH"),
    "gemini-3.8-flash": gemini(65_536, "LOW MEDIUM HIGH"),
    "gemini-4-argon": gemini(32_768, "LOW MEDIUM HIGH"),
    "gemini-4-neon": gemini(65_536, "LOW MEDIUM HIGH XHIGH"),
    "openai/gpt-oss-120b": Limits(65_536, "low medium high", default_cap=2048),
    "deepseek-v4-pro": Limits(384_000, "high max", "enabled disabled"),
    "deepseek-flash": Limits(384_000, "low high max", "enabled disabled"),
    "grok-4.7": Limits(500_000, "low medium high xhigh", default_cap=128_000, tools=350),
    "mistral-medium-latest": Limits(262_144, "none high", images=8),
    "zai-glm-5-4": Limits(128_000, "low high max", default_cap=4096),
    "glm-4.7": Limits(131_072, types="enabled disabled"),
    "glm-5.3": Limits(131_072, "low high max", "enabled"),
    "kimi-for-coding": Limits(32_768, "low high max"),
    "qwen3.8-max": Limits(131_072, "low medium xhigh"),
}


@dataclass(frozen=True)
class Asked:
    """What a request asks of the model, in the same shape whatever the wire format."""

    cap: int | None
    effort: str | None
    type: str | None = None
    budget: int | None = None
    shows_thinking: bool = True
    tools: int = 0


def asked_in(wire, body):
    tools = body.get("tools", [])
    if wire is Gemini:
        config = body.get("generationConfig", {})
        thinking = config.get("thinkingConfig", {})
        return Asked(
            config.get("maxOutputTokens"),
            thinking.get("thinkingLevel"),
            budget=thinking.get("thinkingBudget"),
            shows_thinking=thinking.get("includeThoughts", False),
            tools=sum(len(tool.get("functionDeclarations", [])) for tool in tools),
        )
    reasoning = body.get("reasoning", {})
    if wire is Responses:
        cap = body.get("max_output_tokens")
        shows_thinking = "summary" in reasoning
        return Asked(cap, reasoning.get("effort"), shows_thinking=shows_thinking, tools=len(tools))
    thinking = body.get("thinking", {})
    cap = body.get("max_tokens") or body.get("max_completion_tokens")
    if wire is Anthropic:
        return Asked(
            cap,
            body.get("output_config", {}).get("effort"),
            thinking.get("type"),
            thinking.get("budget_tokens"),
            thinking.get("type") == "enabled" or thinking.get("display") == "summarized",
            len(tools),
        )
    effort = body.get("reasoning_effort") or reasoning.get("effort")
    return Asked(cap, effort, thinking.get("type"), tools=len(tools))


def limits_for(request):
    """Returns None for a model that no vendor has, such as `mock`."""
    in_path = request.path.partition("/models/")[2].partition(":")[0]
    return MODELS.get(request.body.get("model", in_path))


def check_limits(wire, request):
    asked = asked_in(wire, request.body)
    if wire is Anthropic:
        marks = json.dumps(request.body).count('"cache_control": {')
        require(marks <= MAX_CACHE_MARKS, f"{marks} blocks with cache_control")
        if asked.budget is not None:
            require(LEAST_CLAUDE_BUDGET <= asked.budget < asked.cap, f"budget {asked.budget}")
    limits = limits_for(request)
    if limits is None:
        return
    require((asked.cap or 0) <= limits.cap, f"max_tokens: {asked.cap} > {limits.cap}")
    require(asked.effort in (None, *limits.efforts.split()), f"effort {asked.effort}")
    require(asked.type in (None, *limits.types.split()), f"thinking.type {asked.type}")
    if wire is Gemini and asked.budget is not None:
        require(asked.budget in limits.budgets, f"thinkingBudget {asked.budget}")
    if wire is Responses and not limits.efforts:
        require("include" not in request.body, "this model has no encrypted content")
    require(asked.tools <= limits.tools, f"{asked.tools} tools")
    images = [image for message in request.messages for image in message.images]
    require(len(images) <= limits.images, f"{len(images)} images")
    require(all(len(image) <= limits.image_bytes for image in images), "an image is too large")


def as_the_vendor_sends(reply, wire, request):
    """Returns the reply without thinking that was not asked for, and cut where the vendor cuts."""
    limits = limits_for(request)
    if limits is None:
        return reply
    asked = asked_in(wire, request.body)
    if not asked.shows_thinking:
        reply = replace(reply, thinking="")
    room = (asked.cap or limits.default_cap or limits.cap) * BYTES_PER_TOKEN
    if reply.calls and len(arguments := arguments_text(reply.calls[0])) > room:
        cut_call = replace(reply.calls[0], arguments=arguments[:room])
        return replace(reply, calls=(cut_call,), stop="length")
    return reply
