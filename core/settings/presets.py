"""The providers that Pilothouse knows, with their quirks as data."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Final, Literal, NamedTuple

SEARCH_KEY_VARIABLE: Final = "BRAVE_API_KEY"

Wire = Literal["chat", "responses", "anthropic", "gemini"]
EffortField = Literal[
    "reasoning_effort", "reasoning", "thinking", "enable_thinking", "chat_template_kwargs"
]
BEARER: Final = "Authorization"
"""As a `key_header`, this sends the key as a bearer token."""


class AddressPart(NamedTuple):
    """A value that a cloud needs besides a key, because it is part of the address."""

    name: Literal["region", "project", "resource"]
    """Its placeholder in `Preset.base_url`, and its setting under `providers.NAME`."""
    variables: tuple[str, ...]
    """The environment variables that may hold it. The first that is set counts."""
    example: str
    default: str | None = None


@dataclass(frozen=True)
class Preset:
    """How to reach one provider, and how its API differs from others on the same wire."""

    label: str
    base_url: str
    """A cloud's has a placeholder for each of its `address_parts`."""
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
    replays_thinking: bool | None = None
    """The server wants `reasoning_content` back. Others reject the field.

    With None, a local server gets its reasoning back in the form that it sent, and others get none.
    """
    former_port: int | None = None
    """The default port of the server's older versions, which is tried if the new one is closed."""
    strict_turns: bool = False
    """The server wants nine-character call ids, and no user message straight after a tool's."""
    asks_to_stream_calls: bool = False
    """The server holds a call back until it is whole, unless the request has `tool_stream`."""
    address_parts: tuple[AddressPart, ...] = ()
    region: str | None = None
    project: str | None = None
    resource: str | None = None
    address_variables: Mapping[str, str] = field(default_factory=dict)
    """The variables that name another address, each with the path that the vendor's client adds."""
    key_header: str | None = None
    """The header that carries the key, if it is not the wire format's usual one."""
    token_variable: str | None = None
    """Holds a bearer token, which does in place of a key."""
    token_command: str | None = None
    """The cloud's own command that prints a bearer token. It runs when there is no key."""
    token_prefix: str | None = None
    """A key that starts with this is a bearer token, wherever it came from."""
    lists_models: bool = True
    """The server has a list of the models that can be asked for."""
    key_test_path: str | None = None
    """A page that needs a valid key, for a server whose list of models needs none."""
    example_model: str | None = None
    """Shows the shape of a model's id, for a server that has no list."""
    siblings: Mapping[str, str] = field(default_factory=dict)
    """For a pattern of model ids, the provider that reaches those models on the same cloud."""
    has_search: bool = False
    """The server can search the web. Chat Completions has no way to ask for that."""
    header_variables: Mapping[str, str] = field(default_factory=dict)
    """For a header, the variable from which the vendor's own client fills it."""
    header_list_variable: str | None = None
    """Holds more headers, one `Name: value` to a line, as a gateway may want."""
    model_in_path: bool = False
    """Messages as Vertex takes them: the model in the path, and the version in the body."""
    marks_last_block: bool = False
    """The server has no top-level `cache_control` for Messages."""

    @property
    def secret_variables(self) -> tuple[str, ...]:
        """Every variable that may hold a credential for this provider."""
        variables = (self.key_variable, self.other_key_variable, self.token_variable)
        return tuple(filter(None, variables))


_AWS_REGION: Final = AddressPart("region", ("AWS_REGION", "AWS_DEFAULT_REGION"), "us-east-1")
_BEDROCK_HOST: Final = "https://bedrock-mantle.{region}.api.aws"
_BEDROCK_CLAUDE: Final = r"anthropic\."
_BEDROCK_GPT: Final = r"openai\.gpt-\d"
_VERTEX_PATH: Final = "/projects/{project}/locations/{region}/publishers"
_GOOGLE_TOKEN_COMMAND: Final = "gcloud auth application-default print-access-token"
_GOOGLE_TOKEN_PREFIX: Final = "ya29."
_ENTRA_TOKEN_PREFIX: Final = "eyJ"


_ZAI: Final = Preset(
    "Z.AI",
    "https://api.z.ai/api/paas/v4",
    "ZAI_API_KEY",
    price_list="zai",
    effort_field="thinking",
    replays_thinking=True,
    asks_to_stream_calls=True,
    address_variables={"ZAI_BASE_URL": ""},
    lists_models=False,
    example_model="glm-5.3",
)

PRESETS: Final = {
    "anthropic": Preset(
        "Anthropic",
        "https://api.anthropic.com/v1",
        "ANTHROPIC_API_KEY",
        wire="anthropic",
        price_list="anthropic",
        address_variables={"ANTHROPIC_BASE_URL": "/v1"},
        token_variable="ANTHROPIC_AUTH_TOKEN",
        header_list_variable="ANTHROPIC_CUSTOM_HEADERS",
        has_search=True,
    ),
    "openai": Preset(
        "OpenAI",
        "https://api.openai.com/v1",
        "OPENAI_API_KEY",
        wire="responses",
        price_list="openai",
        address_variables={"OPENAI_BASE_URL": "", "OPENAI_API_BASE": ""},
        header_variables={
            "OpenAI-Organization": "OPENAI_ORG_ID",
            "OpenAI-Project": "OPENAI_PROJECT_ID",
        },
        has_search=True,
    ),
    "gemini": Preset(
        "Google Gemini",
        "https://generativelanguage.googleapis.com/v1beta",
        "GEMINI_API_KEY",
        wire="gemini",
        other_key_variable="GOOGLE_API_KEY",
        price_list="google",
        address_variables={"GOOGLE_GEMINI_BASE_URL": "/v1beta"},
        has_search=True,
    ),
    "openrouter": Preset(
        "OpenRouter",
        "https://openrouter.ai/api/v1",
        "OPENROUTER_API_KEY",
        price_list="openrouter",
        effort_field="reasoning",
        marks_cache_for="anthropic/",
        key_test_path="/key",
        address_variables={"OPENROUTER_BASE_URL": ""},
    ),
    "groq": Preset(
        "Groq",
        "https://api.groq.com/openai/v1",
        "GROQ_API_KEY",
        price_list="groq",
        address_variables={"GROQ_BASE_URL": "/openai/v1"},
    ),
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
    "bedrock": Preset(
        "Amazon Bedrock: Claude",
        f"{_BEDROCK_HOST}/anthropic/v1",
        "AWS_BEARER_TOKEN_BEDROCK",
        wire="anthropic",
        price_list="aws",
        address_parts=(_AWS_REGION,),
        address_variables={"ANTHROPIC_BEDROCK_MANTLE_BASE_URL": "/v1"},
        key_header=BEARER,
        lists_models=False,
        example_model="anthropic.claude-opus-5",
        siblings={
            _BEDROCK_GPT: "bedrock-openai",
            r"^(?!.*(anthropic|claude|arn:))": "bedrock-chat",
        },
        marks_last_block=True,
    ),
    "bedrock-openai": Preset(
        "Amazon Bedrock: GPT",
        f"{_BEDROCK_HOST}/openai/v1",
        "AWS_BEARER_TOKEN_BEDROCK",
        wire="responses",
        price_list="aws",
        address_parts=(_AWS_REGION,),
        address_variables={"AWS_BEDROCK_BASE_URL": ""},
        lists_models=False,
        example_model="openai.gpt-5.5",
        siblings={_BEDROCK_CLAUDE: "bedrock"},
        has_search=True,
    ),
    "bedrock-chat": Preset(
        "Amazon Bedrock: other models",
        f"{_BEDROCK_HOST}/v1",
        "AWS_BEARER_TOKEN_BEDROCK",
        price_list="aws",
        address_parts=(_AWS_REGION,),
        siblings={_BEDROCK_CLAUDE: "bedrock", _BEDROCK_GPT: "bedrock-openai"},
    ),
    "vertex": Preset(
        "Google Vertex: Gemini",
        f"https://{{vertex_host}}/v1beta1{_VERTEX_PATH}/google",
        "GOOGLE_CLOUD_API_KEY",
        wire="gemini",
        price_list="google",
        address_parts=(
            AddressPart("project", ("GOOGLE_CLOUD_PROJECT",), "my-project"),
            AddressPart("region", ("GOOGLE_CLOUD_LOCATION",), "us-central1", default="global"),
        ),
        address_variables={"GOOGLE_VERTEX_BASE_URL": f"/v1beta1{_VERTEX_PATH}/google"},
        token_command=_GOOGLE_TOKEN_COMMAND,
        token_prefix=_GOOGLE_TOKEN_PREFIX,
        lists_models=False,
        example_model="gemini-3.1-pro-preview",
        siblings={"^claude": "vertex-claude"},
        has_search=True,
    ),
    "vertex-claude": Preset(
        "Google Vertex: Claude",
        f"https://{{vertex_host}}/v1{_VERTEX_PATH}/anthropic",
        None,
        wire="anthropic",
        price_list="google",
        address_parts=(
            AddressPart(
                "project", ("ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT"), "my-project"
            ),
            AddressPart("region", ("CLOUD_ML_REGION", "GOOGLE_CLOUD_LOCATION"), "global"),
        ),
        address_variables={"ANTHROPIC_VERTEX_BASE_URL": f"{_VERTEX_PATH}/anthropic"},
        key_header=BEARER,
        token_command=_GOOGLE_TOKEN_COMMAND,
        lists_models=False,
        example_model="claude-opus-5",
        siblings={"^gemini": "vertex"},
        model_in_path=True,
        marks_last_block=True,
        has_search=True,
    ),
    "azure": Preset(
        "Azure: OpenAI",
        "https://{resource}.openai.azure.com/openai/v1",
        "AZURE_OPENAI_API_KEY",
        wire="responses",
        price_list="azure",
        address_parts=(AddressPart("resource", ("AZURE_OPENAI_RESOURCE_NAME",), "my-resource"),),
        address_variables={"AZURE_OPENAI_BASE_URL": "", "AZURE_OPENAI_ENDPOINT": "/openai/v1"},
        key_header="api-key",
        token_variable="AZURE_OPENAI_AD_TOKEN",
        token_prefix=_ENTRA_TOKEN_PREFIX,
        # Its list has every model of the region, but a request must name a deployment.
        lists_models=False,
        example_model="gpt-5.5",
        siblings={"^claude": "azure-claude"},
        has_search=True,
    ),
    "azure-claude": Preset(
        "Azure: Claude",
        "https://{resource}.services.ai.azure.com/anthropic/v1",
        "ANTHROPIC_FOUNDRY_API_KEY",
        wire="anthropic",
        price_list="azure",
        address_parts=(AddressPart("resource", ("ANTHROPIC_FOUNDRY_RESOURCE",), "my-resource"),),
        address_variables={"ANTHROPIC_FOUNDRY_BASE_URL": "/v1"},
        token_prefix=_ENTRA_TOKEN_PREFIX,
        lists_models=False,
        example_model="claude-opus-5",
        siblings={"^gpt-": "azure"},
        has_search=True,
    ),
    "zai": _ZAI,
    "zai-coding": replace(
        _ZAI, label="Z.AI Coding Plan", base_url="https://api.z.ai/api/coding/paas/v4"
    ),
    "moonshot": Preset(
        "Kimi (Moonshot AI)",
        "https://api.moonshot.ai/v1",
        "MOONSHOT_API_KEY",
        price_list="moonshotai",
        effort_field="thinking",
        replays_thinking=True,
    ),
    "kimi": Preset(
        "Kimi Code plan",
        "https://api.kimi.com/coding/v1",
        "KIMI_API_KEY",
        effort_field="thinking",
        replays_thinking=True,
        address_variables={"KIMI_BASE_URL": ""},
    ),
    "qwen": Preset(
        "Qwen (Alibaba Model Studio)",
        "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
        "DASHSCOPE_API_KEY",
        effort_field="enable_thinking",
        replays_thinking=True,
    ),
    "qwen-coding": Preset(
        "Qwen Coding Plan",
        "https://coding-intl.dashscope.aliyuncs.com/v1",
        "BAILIAN_CODING_PLAN_API_KEY",
        effort_field="enable_thinking",
        replays_thinking=True,
        lists_models=False,
        example_model="qwen3-coder-plus",
    ),
    "qwen-token": Preset(
        "Qwen Token Plan",
        "https://token-plan.ap-southeast-1.maas.aliyuncs.com/compatible-mode/v1",
        "BAILIAN_TOKEN_PLAN_API_KEY",
        effort_field="enable_thinking",
        replays_thinking=True,
    ),
    "ollama": Preset(
        "Ollama",
        "http://localhost:11434/v1",
        None,
        local=True,
        address_variables={"OLLAMA_HOST": "/v1"},
    ),
    "llamacpp": Preset(
        "llama.cpp",
        "http://localhost:9931/v1",
        "LLAMA_API_KEY",
        former_port=8080,
        local=True,
        effort_field="chat_template_kwargs",
    ),
    "lmstudio": Preset("LM Studio", "http://localhost:1234/v1", None, local=True),
    "vllm": Preset("vLLM", "http://localhost:8000/v1", "VLLM_API_KEY", local=True),
    "compat": Preset("Any Chat Completions server", "", "COMPAT_API_KEY", local=True),
}


def key_owner(provider: str) -> str:
    """Returns the name that a provider's key is stored under.

    Presets that read one variable, as those of one cloud do, also share a stored key.
    """
    variable = PRESETS[provider].key_variable if provider in PRESETS else None
    if variable is None:
        return provider
    return next(name for name, preset in PRESETS.items() if preset.key_variable == variable)
