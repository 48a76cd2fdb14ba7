"""Every setting, with its default.

`pilothouse schema settings` prints these classes, so their names and fields are released, and
their docstrings are shown to users.
"""

import re
from typing import Annotated, Final, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from pilothouse.core.protocol.amounts import parse_amount
from pilothouse.core.protocol.base import Approval, Frozen, Mode, ThinkingLevel
from pilothouse.core.protocol.budgets import Amounts, Resource
from pilothouse.core.protocol.plans import Access
from pilothouse.core.safety.rules import parse_rule
from pilothouse.core.settings.presets import EffortField, Wire

VERSION: Final = 1
MAX_PARALLEL_AGENTS: Final = 64
_MAX_PARALLEL_CALLS: Final = 64
_MIN_CONTEXT_WINDOW: Final = 1000
_MIN_COMPACT_AT: Final = 8000


class Section(Frozen):
    """A table of settings. An unknown key is an error, so that a typo is not passed over."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class ProviderSettings(Section):
    """How to reach a provider. Each field replaces the one of that name in its preset."""

    base_url: str | None = None
    region: str | None = None
    project: str | None = None
    resource: str | None = None
    wire: Wire | None = None
    key_variable: str | None = None
    key_command: str | None = None
    headers: dict[str, str] | None = None
    effort_field: EffortField | None = None
    replays_thinking: bool | None = None
    strict_turns: bool | None = None
    has_search: bool | None = None


class ModelSettings(Section):
    """What to assume about one model. Prices are US dollars for a million tokens."""

    context_window: int | None = Field(default=None, ge=_MIN_CONTEXT_WINDOW)
    tool_calls: Literal["native", "text"] | None = None
    small_prompt: bool | None = None
    input_price: float | None = Field(default=None, ge=0)
    output_price: float | None = Field(default=None, ge=0)
    cache_read_price: float | None = Field(default=None, ge=0)
    cache_write_price: float | None = Field(default=None, ge=0)
    same_as: str | None = Field(default=None, min_length=1)
    """The real model behind a name of your own, such as an Azure deployment's."""
    thinking_levels: tuple[ThinkingLevel, ...] | None = None
    max_output: int | None = Field(default=None, ge=1)
    max_tools: int | None = Field(default=None, ge=1)
    images: bool | None = None
    compact_at: int | None = Field(default=None, ge=_MIN_COMPACT_AT)


def _validate_rule(text: str) -> str:
    parse_rule(text, "allow")
    return text


def _as_list(value: object) -> object:
    if not isinstance(value, str | list | tuple):
        raise ValueError("Give a text, or a list of them")
    return [value] if isinstance(value, str) else value


_ONE_OR_MANY: Final = BeforeValidator(_as_list, json_schema_input_type=str | list[str])
Texts = Annotated[tuple[str, ...], _ONE_OR_MANY]
Rules = Annotated[tuple[Annotated[str, AfterValidator(_validate_rule)], ...], _ONE_OR_MANY]


class RuleLists(Section):
    """What can be set for each project: its check, and rules such as `bash(git push *)`.

    Deny beats ask, and ask beats allow.
    """

    allow: Rules = ()
    ask: Rules = ()
    deny: Rules = ()
    check: Texts | None = None
    check_access: Access | None = None
    check_plans_only: bool | None = None


class SearchSettings(Section):
    """The service behind the `web_search` tool."""

    service: Literal["searxng", "brave"]
    url: str | None = None


def _parse_seconds(value: object) -> object:
    return parse_amount("time", value) if isinstance(value, str) else value


Seconds = Annotated[
    float, Field(gt=0), BeforeValidator(_parse_seconds, json_schema_input_type=str | float)
]


def _parse_seconds_or_off(value: object) -> object:
    return 0 if value == "off" or value is False else _parse_seconds(value)


SecondsOrOff = Annotated[
    float, Field(ge=0), BeforeValidator(_parse_seconds_or_off, json_schema_input_type=str | float)
]
"""Off is 0."""


def _split_tool_patterns(patterns: tuple[str, ...]) -> tuple[str, ...]:
    """Returns one wildcard for each tool. Other programs write `Edit|Write` and `mcp__db__.*`."""
    wildcards = " ".join(patterns).replace(".*", "*")
    return tuple(re.findall(r"[^\s|,]+", wildcards))


class Hook(Section):
    """A shell command of the user's that runs on an event, such as a tool call."""

    on: Literal["before_tool", "after_tool", "turn_end", "attention"]
    run: str = Field(min_length=1)
    tools: Annotated[Texts, AfterValidator(_split_tool_patterns)] = ("*",)
    timeout: Seconds = 60


class McpOAuth(Section):
    """How to sign in to an MCP server. Most need none of this."""

    model_config = ConfigDict(coerce_numbers_to_str=True)
    client_id: str | None = None
    client_secret: str | None = None
    issuer: str | None = None
    callback_port: Annotated[int, Field(ge=1, le=65535)] | None = None
    scopes: Texts = ()


class McpServer(Section):
    """An MCP server: either a `command` to start, or a `url` to connect to."""

    model_config = ConfigDict(coerce_numbers_to_str=True)
    command: str | None = None
    args: Texts = ()
    env: dict[str, str] = {}
    cwd: str = "."
    url: str | None = None
    headers: dict[str, str] = {}
    type: Literal["stdio", "http", "sse"] | None = None
    tools: Texts = ("*",)
    always_load: bool | Texts = False
    timeout: Seconds = 300
    enabled: bool = True
    roots: bool | None = None
    oauth: McpOAuth = McpOAuth()


def _amount_validator(resource: Resource) -> BeforeValidator:
    def parse(value: object) -> float | None:
        if value in (None, "off"):
            return None
        # `str` could give a float an exponent.
        text = f"{value:f}" if isinstance(value, float) else str(value)
        return parse_amount(resource, text)

    return BeforeValidator(parse, json_schema_input_type=str | float)


class Limits(Section):
    """A budget. A resource that is not given has no limit."""

    max_steps: Annotated[float | None, _amount_validator("steps")] = None
    max_tool_calls: Annotated[float | None, _amount_validator("tool_calls")] = None
    max_tokens: Annotated[float | None, _amount_validator("tokens")] = None
    max_cost: Annotated[float | None, _amount_validator("cost")] = None
    max_time: Annotated[float | None, _amount_validator("time")] = None

    @property
    def limits(self) -> Amounts:
        """The limits that are set, by resource."""
        limits: Amounts = {}
        for resource in get_args(Resource):
            if limit := getattr(self, f"max_{resource}"):
                limits[resource] = limit
        return limits


class Settings(RuleLists, Limits):
    """The top level of a `config.toml`."""

    version: Literal[1] = VERSION
    model: str | None = None
    base_url: str | None = None
    plan_model: str | None = None
    work_model: str | None = None
    review_model: str | None = None
    summary_model: str | None = None
    fallback_model: Texts = ()
    tool_calls: Literal["native", "text"] | None = None
    proxy: str | None = None
    ca_bundle: str | None = None
    mode: Mode = "agent"
    approval: Approval = "edits"
    sandbox: bool = True
    paths: Texts = ()
    web_hosts: Texts | None = None
    search: SearchSettings | None = None
    theme: str = "dark"
    notify: bool = True
    keys: dict[str, Texts] = {}
    context_window: int | None = Field(default=None, ge=_MIN_CONTEXT_WINDOW)
    compact_at: int | None = Field(default=None, ge=_MIN_COMPACT_AT)
    small_prompt: bool | None = None
    append_system_prompt: str = ""
    outside_reads: bool = True
    summarise: bool = True
    code_graph: bool = True
    lint: bool = True
    check_timeout: Seconds | None = None
    junit: str | None = None
    require: Literal["checked", "proved"] | None = None
    baseline: bool = True
    plan_workers: bool = False
    offer_review: bool = True
    parallel_agents: int = Field(default=4, ge=1, le=MAX_PARALLEL_AGENTS)
    agent_models: Texts | None = None
    agent_quiet_after: Seconds = 300
    offer_worktree: bool = True
    worktree_links: Texts = ()
    worktree_setup: str | None = None
    parallel_calls: int = Field(default=4, ge=1, le=_MAX_PARALLEL_CALLS)
    max_retries: int | None = Field(default=None, ge=0)
    outage_wait: SecondsOrOff | None = None
    keep_awake: bool = True
    idle_timeout: float = Field(default=300, gt=0)
    pass_env: Texts = ()
    hooks: tuple[Hook, ...] = ()
    plugin_dir: Texts = ()
    mcp: dict[str, McpServer] = {}
    providers: dict[str, ProviderSettings] = {}
    models: dict[str, ModelSettings] = {}
    projects: dict[str, RuleLists] = {}
