"""Corrects a profile from a server's refusal, for a model that our data has wrong or lacks.

A correction only ever takes something away, so requests cannot be sent again for ever.
"""

import re
from dataclasses import replace
from typing import Final

from pilothouse.core.providers.endpoint import THINKING_LEVELS
from pilothouse.core.providers.profiles.profile import ModelProfile

_NAMES_CAP: Final = r"(?i)max_?(completion_|output_?)?tokens"
_NAMES_THINKING: Final = r"(?i)thinking|reasoning|effort|is not supported with the .* model"
_BEFORE_CHOICES: Final = r"(?i)supported (?:values|levels)|one of|must be|should be|please use"
_REFUSES_THINKING: Final = (
    r"(?is)^(?=.*(thinking|reasoning|effort|budget|output_config))"
    r"(?=.*(support|invalid|unknown|unrecogni[sz]ed|unexpected|expected tags"
    r"|not (permitted|allowed)))"
    r"|expected `thinking`"
)
_LEAST_CREDIBLE_CAP: Final = 1024


def with_lower_cap(profile: ModelProfile, complaint: str, sent: int) -> ModelProfile | None:
    """Returns the profile with the output cap that `complaint` gives, or with none at all.

    Returns None if the complaint is about something else.
    """
    if not re.search(_NAMES_CAP, complaint):
        return None
    caps = []
    for digits, exclusive in re.findall(r"(?<![\w.-])(\d{4,7})\b( \(exclusive)?", complaint):
        caps.append(int(digits) - 1 if exclusive else int(digits))
    lower_caps = [cap for cap in caps if _LEAST_CREDIBLE_CAP <= cap < sent]
    return replace(profile, max_output=max(lower_caps, default=None))


def cap_exceeds_allowance(complaint: str, sent: int) -> bool:
    """Whether it may be the cap that puts a request over a plan's tokens for each minute."""
    counts = re.search(r"(?i)request too large.*limit (\d+), requested ~?(\d+)", complaint)
    return counts is not None and 0 <= int(counts[2]) - sent < int(counts[1])


def affordable_cap(complaint: str, sent: int) -> int | None:
    """Returns a cap within the credit that is left, of which OpenRouter sets aside the whole cap.

    It is half of the most, or the next request would be refused again.
    """
    most = re.search(r"can only afford (\d+)", complaint)
    cap = int(most[1]) // 2 if most else 0
    return cap if _LEAST_CREDIBLE_CAP <= cap < sent else None


def refuses_thinking(complaint: str) -> bool:
    return bool(re.search(_REFUSES_THINKING, complaint))


def asks_for_no_thinking(complaint: str) -> bool:
    """Whether leaving the level out would not do, as the model then thinks all the same."""
    return bool(re.search(r"set reasoning_effort to \W?none", complaint))


def with_named_levels(profile: ModelProfile, complaint: str, sent: str) -> ModelProfile | None:
    """Returns the profile with the levels that `complaint` offers in place of `sent`, if any."""
    if not re.search(_NAMES_THINKING, complaint):
        return None
    _, *after = re.split(_BEFORE_CHOICES, complaint, maxsplit=1)
    words = re.findall(r"[a-z]+", "".join(after).lower().replace("none", "off"))
    levels = tuple(
        level for level in profile.levels or THINKING_LEVELS if level in words and level != sent
    )
    if not set(levels) - {"off"}:
        return None
    kind = "effort" if profile.thinking == "unknown" else profile.thinking
    return replace(profile, thinking=kind, levels=levels)
