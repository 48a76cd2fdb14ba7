"""Every setting, with its default."""

import re
from typing import Annotated, Final, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from pilothouse.core.protocol.amounts import parse_amount
from pilothouse.core.protocol.base import Approval, Frozen, Mode
from pilothouse.core.protocol.budgets import Amounts, Resource
from pilothouse.core.safety.rules import parse_rule
from pilothouse.core.settings.presets import EffortField, Wire

VERSION: Final = 1
MOST_SLOTS: Final = 64


class Section(Frozen):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class ProviderSettings(Section):
    """Each of these replaces the field of that name in the provider's preset."""

    base_url: str | None = None
    wire: Wire | None = None
    key_variable: str | None = None
    key_command: str | None = None
    headers: dict[str, str] | None = None
    effort_field: EffortField | None = None
    replays_thinking: bool | None = None
    strict_turns: bool | None = None


class ModelSettings(Section):
    """Prices are US dollars for a million tokens."""

    context_window: int | None = Field(default=None, ge=1000)
    tool_calls: Literal["native", "text"] | None = None
    input_price: float | None = Field(default=None, ge=0)
    output_price: float | None = Field(default=None, ge=0)
    cache_read_price: float | None = Field(default=None, ge=0)
    cache_write_price: float | None = Field(default=None, ge=0)


def _rule(text: str) -> str:
    parse_rule(text, "allow")
    return text


def _one_or_many(value: object) -> object:
    if not isinstance(value, str | list | tuple):
        raise ValueError("Give a text, or a list of them")
    return [value] if isinstance(value, str) else value


_LISTED: Final = BeforeValidator(_one_or_many, json_schema_input_type=str | list[str])
Texts = Annotated[tuple[str, ...], _LISTED]
Rules = Annotated[tuple[Annotated[str, AfterValidator(_rule)], ...], _LISTED]


class RuleLists(Section):
    allow: Rules = ()
    ask: Rules = ()
    deny: Rules = ()


class SearchSettings(Section):
    service: Literal["searxng", "brave"]
    url: str | None = None


def _seconds(value: object) -> object:
    return parse_amount("time", value) if isinstance(value, str) else value


Seconds = Annotated[
    float, Field(gt=0), BeforeValidator(_seconds, json_schema_input_type=str | float)
]


def _split(patterns: tuple[str, ...]) -> tuple[str, ...]:
    """Other programs write `Edit|Write` and `mcp__db__.*`."""
    return tuple(re.findall(r"[^\s|,]+", " ".join(patterns).replace(".*", "*")))


class Hook(Section):
    on: Literal["before_tool", "after_tool", "turn_end", "attention"]
    run: str = Field(min_length=1)
    tools: Annotated[Texts, AfterValidator(_split)] = ("*",)
    timeout: Seconds = 60


class McpServer(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    command: str | None = None
    args: Texts = ()
    env: dict[str, str] = {}
    cwd: str = "."
    url: str | None = None
    headers: dict[str, str] = {}
    type: Literal["stdio", "http", "sse"] | None = None
    tools: Texts = ("*",)
    timeout: Seconds = 300
    enabled: bool = True


def _amount(resource: Resource) -> BeforeValidator:
    def read(value: object) -> float | None:
        text = f"{value:f}" if isinstance(value, float) else str(value)
        return None if value is None else parse_amount(resource, text)

    return BeforeValidator(read, json_schema_input_type=str | float)


class Limits(Section):
    max_steps: Annotated[float | None, _amount("steps")] = None
    max_tool_calls: Annotated[float | None, _amount("tool_calls")] = None
    max_tokens: Annotated[float | None, _amount("tokens")] = None
    max_cost: Annotated[float | None, _amount("cost")] = None
    max_time: Annotated[float | None, _amount("time")] = None

    @property
    def limits(self) -> Amounts:
        return {one: limit for one in get_args(Resource) if (limit := getattr(self, f"max_{one}"))}


class Settings(RuleLists, Limits):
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
    context_window: int | None = Field(default=None, ge=1000)
    summarise: bool = True
    code_graph: bool = True
    baseline: bool = True
    offer_review: bool = True
    parallel_agents: int = Field(default=4, ge=1, le=MOST_SLOTS)
    worktree_links: Texts = ()
    worktree_setup: str | None = None
    parallel_calls: int = Field(default=4, ge=1, le=64)
    max_retries: int | None = Field(default=None, ge=0)
    idle_timeout: float = Field(default=300, gt=0)
    pass_env: Texts = ()
    hooks: tuple[Hook, ...] = ()
    mcp: dict[str, McpServer] = {}
    providers: dict[str, ProviderSettings] = {}
    models: dict[str, ModelSettings] = {}
    projects: dict[str, RuleLists] = {}
