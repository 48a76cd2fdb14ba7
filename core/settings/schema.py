"""Every setting, with its default."""

from typing import Annotated, Final, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from pilothouse.core.protocol.base import Approval, Frozen, Mode
from pilothouse.core.safety.rules import parse_rule

VERSION: Final = 1


class Section(Frozen):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class ProviderSettings(Section):
    base_url: str | None = None


def _rule(text: str) -> str:
    parse_rule(text, "allow")
    return text


def _one_or_many(value: object) -> object:
    return [value] if isinstance(value, str) else value


Texts = Annotated[tuple[str, ...], BeforeValidator(_one_or_many)]
Rules = Annotated[tuple[Annotated[str, AfterValidator(_rule)], ...], BeforeValidator(_one_or_many)]


class RuleLists(Section):
    allow: Rules = ()
    ask: Rules = ()
    deny: Rules = ()


class SearchSettings(Section):
    service: Literal["searxng", "brave"]
    url: str | None = None


class Settings(RuleLists):
    version: Literal[1] = VERSION
    model: str | None = None
    base_url: str | None = None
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
    baseline: bool = True
    offer_review: bool = True
    parallel_calls: int = Field(default=4, ge=1, le=64)
    max_retries: int = Field(default=6, ge=0)
    idle_timeout: float = Field(default=300, gt=0)
    pass_env: Texts = ()
    providers: dict[str, ProviderSettings] = {}
    projects: dict[str, RuleLists] = {}
