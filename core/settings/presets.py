"""The providers that Pilothouse knows, with their quirks as data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Final, Literal

SEARCH_KEY_VARIABLE: Final = "BRAVE_API_KEY"

Wire = Literal["chat", "responses", "anthropic", "gemini"]
EffortField = Literal["reasoning_effort", "reasoning", "thinking", "chat_template_kwargs"]


@dataclass(frozen=True)
class Preset:
    """How to reach one provider, and how its API differs from others on the same wire."""

    label: str
    base_url: str
    key_variable: str | None
    """The environment variable that holds the API key."""
    wire: Wire = "chat"
    other_key_variable: str | None = None
    """Tried if `key_variable` is not set."""
    key_command: str | None = None
    """A command that prints the API key."""
    headers: Mapping[str, str] = field(default_factory=dict)
    local: bool = False
    """The server needs no key, and has no list price."""
    price_list: str | None = None
    """The provider's id in the price catalogue."""
    effort_field: EffortField = "reasoning_effort"
    """The field of a request that says how hard to think."""
    marks_cache_for: str | None = None
    """Models whose id has this prefix are cached only up to an explicit mark."""
    replays_thinking: bool = False
    """The server wants `reasoning_content` back. Others reject the field."""
    strict_turns: bool = False
    """The server wants nine-character call ids, and no user message straight after a tool's."""


PRESETS: Final = {
    "anthropic": Preset(
        "Anthropic",
        "https://api.anthropic.com/v1",
        "ANTHROPIC_API_KEY",
        wire="anthropic",
        price_list="anthropic",
    ),
    "openai": Preset(
        "OpenAI",
        "https://api.openai.com/v1",
        "OPENAI_API_KEY",
        wire="responses",
        price_list="openai",
    ),
    "gemini": Preset(
        "Google Gemini",
        "https://generativelanguage.googleapis.com/v1beta",
        "GEMINI_API_KEY",
        wire="gemini",
        other_key_variable="GOOGLE_API_KEY",
        price_list="google",
    ),
    "openrouter": Preset(
        "OpenRouter",
        "https://openrouter.ai/api/v1",
        "OPENROUTER_API_KEY",
        price_list="openrouter",
        effort_field="reasoning",
        marks_cache_for="anthropic/",
    ),
    "groq": Preset("Groq", "https://api.groq.com/openai/v1", "GROQ_API_KEY", price_list="groq"),
    "deepseek": Preset(
        "DeepSeek",
        "https://api.deepseek.com",
        "DEEPSEEK_API_KEY",
        price_list="deepseek",
        effort_field="thinking",
        replays_thinking=True,
    ),
    "mistral": Preset(
        "Mistral",
        "https://api.mistral.ai/v1",
        "MISTRAL_API_KEY",
        price_list="mistral",
        strict_turns=True,
    ),
    "xai": Preset("xAI", "https://api.x.ai/v1", "XAI_API_KEY", price_list="x-ai"),
    "ollama": Preset("Ollama", "http://localhost:11434/v1", None, local=True),
    "llamacpp": Preset(
        "llama.cpp",
        "http://localhost:8080/v1",
        "LLAMA_API_KEY",
        local=True,
        effort_field="chat_template_kwargs",
    ),
    "lmstudio": Preset("LM Studio", "http://localhost:1234/v1", None, local=True),
    "vllm": Preset("vLLM", "http://localhost:8000/v1", "VLLM_API_KEY", local=True),
    "compat": Preset("Any Chat Completions server", "", "COMPAT_API_KEY", local=True),
}
