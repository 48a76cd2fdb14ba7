"""Every setting, with its default."""

from typing import Final, Literal

from pydantic import ConfigDict, Field

from pilothouse.core.protocol.base import Approval, Frozen, Mode

VERSION: Final = 1


class Section(Frozen):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class ProviderSettings(Section):
    base_url: str | None = None


class Settings(Section):
    version: Literal[1] = VERSION
    model: str | None = None
    base_url: str | None = None
    mode: Mode = "agent"
    approval: Approval = "edits"
    theme: str = "dark"
    context_window: int | None = Field(None, ge=1000)
    baseline: bool = True
    offer_review: bool = True
    parallel_calls: int = Field(4, ge=1, le=64)
    max_retries: int = Field(6, ge=0)
    idle_timeout: float = Field(300, gt=0)
    pass_env: tuple[str, ...] = ()
    providers: dict[str, ProviderSettings] = {}
