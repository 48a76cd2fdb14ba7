"""What Pilothouse knows of each family of models, from the vendors' documentation.

- A pattern is matched at the start of a bare id: see `bare_id`. The first match wins.
- A vendor's last pattern is the widest, so a model that is newer than this table is treated like
  the latest one in it.
- Prices and most windows are not here. They come from the server or from the price catalogue.
"""

import re
from dataclasses import replace
from typing import Final

from pilothouse.core.providers.profiles.profile import ModelProfile, ThinkingKind

_MEGABYTE: Final = 1024 * 1024

_CLAUDE: Final = ModelProfile(
    max_images=100,
    max_image_bytes=5 * _MEGABYTE,
    max_request_bytes=32_000_000,
)
"""The least of Claude's limits. Anthropic itself takes larger images, and more in a 1M window."""
_SONNET_5_5: Final = replace(_CLAUDE, off_type="between_tools")
_GPT: Final = ModelProfile(
    names_cap=False,
    cap_field="max_completion_tokens",
    max_tools=128,
    max_images=1500,
    max_image_bytes=20 * _MEGABYTE,
    max_request_bytes=50_000_000,
)
_GPT_400K: Final = replace(_GPT, max_input=272_000)
_GPT_1M: Final = replace(_GPT, dearer_above=272_000)
_GEMINI: Final = ModelProfile(
    window=1_048_576, max_tools=512, max_images=3000, max_request_bytes=20_000_000
)
_GROK: Final = ModelProfile(
    cap_field="max_completion_tokens", max_tools=350, max_image_bytes=20 * _MEGABYTE
)
"""xAI has no cap on a reply, and allows 128,000 tokens unasked."""
_MISTRAL: Final = ModelProfile(max_tools=128, max_images=8, max_image_bytes=10 * _MEGABYTE)
_OTHER: Final = ModelProfile(max_tools=128)
_KIMI_K3: Final = replace(_OTHER, takes_effort_alone=True)
_QWEN_1M: Final = replace(_OTHER, window=1_000_000)
_TEXT_ONLY: Final = replace(_OTHER, accepts_images=False)

_Family = tuple[str, ModelProfile, ThinkingKind, str, int | None]
"""A pattern, the vendor's limits, the kind of thinking, its levels, and the output cap."""

_CLOSED_FAMILIES: Final[tuple[_Family, ...]] = (
    (r"claude-3-7", _CLAUDE, "budget", "off minimal low medium high max", 64_000),
    (r"claude-3-5", _CLAUDE, "none", "", 8192),
    (r"claude-[23]", _CLAUDE, "none", "", 4096),
    (r"claude-opus-4(-[01])?$", _CLAUDE, "budget", "off minimal low medium high max", 32_000),
    (r"claude-\w+-4(-[0-5])?$", _CLAUDE, "budget", "off minimal low medium high max", 64_000),
    (r"claude-\w+-4-6", _CLAUDE, "effort", "off low medium high max", 128_000),
    (r"claude-(opus|sonnet)-(4-|5$)", _CLAUDE, "effort", "off low medium high xhigh max", 128_000),
    (r"claude-sonnet-5-5", _SONNET_5_5, "effort", "off low medium high xhigh max", 128_000),
    (r"claude-haiku-\d", _CLAUDE, "effort", "off low medium high xhigh max", 128_000),
    (r"claude-[a-z]+-\d", _CLAUDE, "effort", "low medium high xhigh max", 128_000),
    (r"gpt-4-1(-|$)", _GPT, "none", "", 32_768),
    (r"gpt-4o|gpt-[\d-]+chat", _GPT, "none", "", 16_384),
    (r"gpt-[34]", _GPT, "none", "", None),
    (r"o[134](-|$)", _GPT, "effort", "low medium high", 100_000),
    (r"gpt-5-pro", _GPT_400K, "effort", "high", 128_000),
    (r"gpt-5-1-codex-max", _GPT_400K, "effort", "low medium high xhigh", 128_000),
    (r"gpt-5(-1)?-codex", _GPT_400K, "effort", "low medium high", 128_000),
    (r"gpt-5(-mini|-nano)?$", _GPT_400K, "effort", "minimal low medium high", 128_000),
    (r"gpt-5-1(-|$)", _GPT_400K, "effort", "off low medium high", 128_000),
    (r"gpt-5-\d-pro", _GPT_1M, "effort", "medium high xhigh", 128_000),
    (r"gpt-5-2-codex", _GPT_400K, "effort", "low medium high xhigh", 128_000),
    (r"gpt-5-([23]|4-mini|4-nano)", _GPT_400K, "effort", "off low medium high xhigh", 128_000),
    (r"gpt-5-[45]", _GPT_1M, "effort", "off low medium high xhigh", 128_000),
    (r"gpt-(5-6|6)-sol", _GPT_1M, "effort", "off low medium high xhigh max", 128_000),
    (r"gpt-[\d-]+(luna|terra)", _GPT_1M, "effort", "off low medium high xhigh max", 128_000),
    (r"gpt-[5-9]", _GPT_1M, "effort", "low medium high xhigh max", 128_000),
    (r"gemini-.*(image|tts|live|embedding)", _OTHER, "unknown", "", None),
    (r"gemini-(1|2-0)", _GEMINI, "none", "", 8192),
    (r"gemini-2-5-pro", _GEMINI, "budget", "minimal low medium high", 65_536),
    (r"gemini-2-5", _GEMINI, "budget", "off minimal low medium high", 65_536),
    (r"gemini-3-pro", _GEMINI, "effort", "low high", 65_536),
    (r"gemini-(3(-[1-6])?-)?flash", _GEMINI, "effort", "minimal low medium high", 65_536),
    (r"gemini-4-(argon|carbon)", _GEMINI, "effort", "low medium high", 32_768),
    (r"gemini-4-(hydrogen|neon)", _GEMINI, "effort", "low medium high xhigh", 65_536),
    (r"gemini-([3-9]|pro-latest)", _GEMINI, "effort", "low medium high", 65_536),
    (r"grok-3-mini", _GROK, "effort", "low high", None),
    (r"grok-4-3", _GROK, "effort", "off low medium high xhigh", None),
    (r"grok-(4-[5-9]|[5-9])", _GROK, "effort", "low medium high xhigh", None),
    (r"grok-", _GROK, "none", "", None),
)

_OPEN_FAMILIES: Final[tuple[_Family, ...]] = (
    (r"gpt-oss", _TEXT_ONLY, "effort", "low medium high", 65_536),
    (r"deepseek-v4-pro", _TEXT_ONLY, "effort", "off high max", 384_000),
    (r"deepseek-(flash|v[4-9])", _OTHER, "effort", "off low high max", 384_000),
    (r"deepseek-chat$", _TEXT_ONLY, "unknown", "", 8192),
    (r"deepseek-reasoner", _TEXT_ONLY, "unknown", "", 64_000),
    (r"glm-(4-[5-7]|5(-1|-turbo)?)$", _TEXT_ONLY, "switch", "off medium", 128_000),
    (r"glm-5-2", _TEXT_ONLY, "effort", "off high max", 128_000),
    (r"glm-5-3(-highspeed)?$", _TEXT_ONLY, "effort", "low high max", 128_000),
    (r"glm-(5-[3-9]|[6-9])", _OTHER, "effort", "low high max", 128_000),
    (r"kimi-k2-[56]", _OTHER, "switch", "off medium", 65_536),
    (r"kimi-k2-(7|thinking)", _OTHER, "switch", "medium", 65_536),
    (r"kimi-k2-instruct", _TEXT_ONLY, "none", "", 16_384),
    (r"(kimi-)?k[3-9]", _KIMI_K3, "effort", "low high max", 131_072),
    (r"kimi-for-coding$", _KIMI_K3, "effort", "low high max", 32_768),
    (r"kimi-for-coding", _OTHER, "switch", "medium", 32_768),
    (r"qwen3-coder-(flash|plus)", _QWEN_1M, "none", "", 65_536),
    (r"qwen3-[5-7]-(flash|plus|max)", _QWEN_1M, "switch", "off medium", 65_536),
    (r"qwen3-8-(flash|plus|max)", _QWEN_1M, "effort", "low medium xhigh", 131_072),
    (r"qwen3-8-27b", _OTHER, "effort", "off low medium high", 16_384),
    (r"qwen3-(32b|6-27b)", _OTHER, "unknown", "", 16_384),
    (r"qwen4-(flash|plus|max)", _QWEN_1M, "effort", "off low high xhigh", 131_072),
    (r"llama-3-3-70b", _TEXT_ONLY, "none", "", 32_768),
    (r"llama-4-", _OTHER, "none", "", 8192),
    (r"mistral-large-([4-9]$|latest)", _MISTRAL, "effort", "low medium high", 131_072),
    (r"mistral-(medium|small)-(latest|2[6-9]|3-5)", _MISTRAL, "effort", "off high", 131_072),
    (r"magistral-", _MISTRAL, "unknown", "", 131_072),
    (r"codestral", _MISTRAL, "none", "", 8192),
    (r"devstral|ministral|mistral-large", _MISTRAL, "none", "", 131_072),
)
"""Anybody may serve these, under any template. So the table holds only at a hosted provider."""

_PREFIXES: Final = r"^(.*/)?([a-z-]+\.)*(zai-(?=glm))?"
_SUFFIXES: Final = r"(@.*|:.*|\[.*\]|-v\d+:\d+.*|(?<=\d)-v\d+|-\d{8}|-\d{4}-\d\d-\d\d)+$"


def bare_id(model_id: str) -> str:
    """Returns an id without what a cloud or a router adds, without its date, and with no dots.

    `us.anthropic.claude-opus-4-5-20251101-v1:0`, `claude-opus-4-5@20251101` and
    `anthropic/claude-opus-4.5` are all `claude-opus-4-5`.
    """
    without_prefix = re.sub(_PREFIXES, "", model_id.lower())
    return re.sub(_SUFFIXES, "", without_prefix).replace(".", "-")


def family_profile(model_id: str, *, is_hosted: bool) -> ModelProfile:
    """Returns what is known of a model from its id alone."""
    name = bare_id(model_id)
    families = _CLOSED_FAMILIES + _OPEN_FAMILIES if is_hosted else _CLOSED_FAMILIES
    for pattern, limits, thinking, levels, max_output in families:
        if re.match(pattern, name):
            return replace(
                limits, thinking=thinking, levels=tuple(levels.split()), max_output=max_output
            )
    return ModelProfile()
