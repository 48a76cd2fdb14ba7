"""Decides which of a session's earlier rules and limits hold when it goes on.

- What narrows a run is kept: deny and ask rules, the sandbox, an approval level that is no wider
  than the settings', the check, the required verdict and the budget. The mode is kept anyway.
- What widens it is for one launch only. The log names it, so that the next can say it is gone.
- An option that is given anew wins. Rules add up instead, and `--allow` with the text of a kept
  rule lifts that rule.
- A limit goes on with what was spent. Its count starts again if it is given anew, or if the run was
  stopped at its budget: to go on then is to grant as much again. An open goal never gets that
  unasked.
- Limits from the settings are read anew, and count from the launch unless work was cut off.
- An engine that takes over from a dead one, for the same client, is the same launch.
"""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Final, get_args

from pilothouse.core.base.text import clean_json, one_line
from pilothouse.core.protocol.amounts import format_amount
from pilothouse.core.protocol.base import Approval
from pilothouse.core.protocol.budgets import BudgetChanged, Resource
from pilothouse.core.protocol.entries import ApprovalChanged, TermsSet
from pilothouse.core.safety.rules import parse_rule
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.state import State
from pilothouse.core.settings.launch import Launch
from pilothouse.core.settings.loading import options_layer
from pilothouse.core.settings.schema import Settings

_RULE_LISTS: Final = ("deny", "ask")
_KEPT_AS_GIVEN: Final = ("require", "check_timeout", "junit")
_RIGHTS: Final = ("allow", "paths", "pass_env", "check_access")
_APPROVALS: Final[tuple[Approval, ...]] = ("ask", "edits", "auto")
"""From the narrowest to the widest."""
_CUT_OFF: Final = ("interrupted", "failed")
_LONGEST_VALUE_SHOWN: Final = 80


def kept_options(launch: Launch, settings: Settings, state: State) -> dict[str, Any]:
    """Returns the restrictions in the log that still hold. `settings` are those of `launch`."""
    if launch.revived:
        return {}
    kept: dict[str, Any] = {}
    for name, value in state.terms.restrictions.items():
        if name in _RULE_LISTS:
            lifted = _normal_forms(options_layer(launch.options).get("allow", ()))
            if rules := [rule for rule in _normal_forms(value) if rule not in lifted]:
                kept[name] = rules
        elif name in Settings.model_fields and not _is_given_anew(name, launch):
            kept[name] = value
    # A level that the person chose during the session is in the log, and has replaced this one.
    if "approval" in kept and (state.approval or _is_wider(kept["approval"], settings.approval)):
        del kept["approval"]
    if _is_given_anew("approval", launch):
        kept.pop("outside_reads", None)  # It has no flag, and comes with a permission mode.
    return kept


def with_options(launch: Launch, kept: Mapping[str, Any]) -> Launch:
    options = {**launch.options, **kept}
    given = options_layer(launch.options)
    for name in kept.keys() & _RULE_LISTS:
        options[name] = _normal_forms([*kept[name], *given.get(name, ())])
    return replace(launch, options=options)


def opening_budget(launch: Launch, settings: Settings, state: State) -> BudgetChanged:
    """Returns the limits with which a launch begins, and what has been spent of them."""
    logged = state.budget
    is_granted_again = logged.ran_out and not state.goal.is_open
    is_unfinished = state.goal.is_open or bool(state.result and state.result.status in _CUT_OFF)
    limits = settings.limits
    still_used = {}
    from_settings = []
    for resource in get_args(Resource):
        option = f"max_{resource}"
        is_own = resource in logged.limits and resource not in logged.from_settings
        if option in launch.options and not (is_own and launch.borrows_options):
            continue
        if is_own:
            limits[resource] = logged.limits[resource]
        elif resource in limits:
            from_settings.append(resource)
        goes_on = resource in logged.limits and (is_own or is_unfinished)
        if goes_on and not is_granted_again:
            still_used[resource] = logged.used.get(resource, 0)
    return BudgetChanged(
        limits=limits, fresh=True, still_used=still_used, from_settings=tuple(from_settings)
    )


def record_terms(
    journal: Journal, launch: Launch, settings: Settings, kept: Mapping[str, Any]
) -> None:
    """Logs the terms of `launch`, which includes `kept`, and says how they follow from the last."""
    if launch.revived:
        return
    state = journal.state
    earlier = state.terms
    terms = _terms_of(launch)
    dropped = [text for text in earlier.rights if text not in terms.rights]
    if "approval" in launch.options:
        dropped = [text for text in dropped if not text.startswith("--approval")]
    elif _as_option("approval", state.approval) in dropped:
        # The option had replaced a level that the person chose, so it is in the log as a choice.
        journal.record(ApprovalChanged(approval=settings.approval))
    if settings.approval == "auto":
        dropped = [text for text in dropped if text != "--approval auto"]
    if (terms.restrictions, terms.rights) != (earlier.restrictions, earlier.rights):
        journal.record(terms)

    if launch.resumes:
        held = [*_describe_kept(kept), *_describe_budget(launch, settings, state)]
        if state.mode != "agent" and "mode" not in launch.options:
            held.append(_as_option("mode", state.mode))
        if notice := _notice(held, dropped, has_rules=bool(kept.keys() & _RULE_LISTS)):
            journal.notify(notice)


def drop_restriction(journal: Journal, name: str) -> None:
    """For an option that the person has replaced during the session."""
    terms = journal.state.terms
    if name in terms.restrictions:
        others = {key: value for key, value in terms.restrictions.items() if key != name}
        journal.record(TermsSet(restrictions=others, rights=terms.rights))


def _terms_of(launch: Launch) -> TermsSet:
    given = clean_json(options_layer(launch.options))
    restrictions = {
        name: given[name] for name in (*_RULE_LISTS, *_KEPT_AS_GIVEN) if given.get(name)
    }
    rights = [text for name in _RIGHTS for text in _as_options(name, given.get(name) or ())]
    if given.get("check") and given["check"][-1] != "off":
        restrictions["check"] = given["check"]
    if given.get("approval") == "auto":
        rights.append("--approval auto")
    elif "approval" in given:
        restrictions["approval"] = given["approval"]
    if given.get("outside_reads") is False:
        restrictions["outside_reads"] = False
    if given.get("sandbox"):
        restrictions["sandbox"] = True
    elif "sandbox" in given:
        rights.append("--sandbox off")
    if launch.trust:
        rights.append("--trust")
    if launch.approve_plan:
        rights.append("--approve-plan")
    return TermsSet(restrictions=restrictions, rights=tuple(rights))


def _is_given_anew(name: str, launch: Launch) -> bool:
    return name in launch.options and not launch.borrows_options


def _is_wider(level: Approval, other: Approval) -> bool:
    return _APPROVALS.index(level) > _APPROVALS.index(other)


def _normal_forms(rules: list[str] | tuple[str, ...]) -> list[str]:
    return list(dict.fromkeys(str(parse_rule(rule, "deny")) for rule in rules))


def _describe_kept(kept: Mapping[str, Any]) -> Iterator[str]:
    for name, value in kept.items():
        if name == "outside_reads":
            yield "asking before reads outside the workspace"
        elif name == "ask":
            yield from (f"asking before {rule}" for rule in value)
        else:
            yield from _as_options(name, value)


def _describe_budget(launch: Launch, settings: Settings, state: State) -> Iterator[str]:
    budget = opening_budget(launch, settings, state)
    for resource, limit in budget.limits.items():
        in_words = f"a budget of {format_amount(resource, limit)}"
        if resource in budget.still_used:
            yield f"{in_words} ({format_amount(resource, budget.still_used[resource])} used)"
        elif resource not in budget.from_settings and f"max_{resource}" not in launch.options:
            yield f"{in_words} (granted again)"


def _as_options(name: str, value: object) -> list[str]:
    values = value if isinstance(value, list | tuple) else [value]
    return [_as_option(name, item) for item in values]


def _as_option(name: str, value: object) -> str:
    text = "on" if value is True else one_line(str(value), _LONGEST_VALUE_SHOWN)
    flag = "add-dir" if name == "paths" else name.replace("_", "-")
    return f"--{flag} {shlex.quote(text)}"


def _notice(held: list[str], dropped: list[str], *, has_rules: bool) -> str:
    sentences = []
    if held:
        sentences.append(f"Kept from before: {', '.join(held)}.")
        lift = ", or --allow with a rule's text" if has_rules else ""
        sentences.append(f"To change one, give its option anew{lift}.")
    if dropped:
        sentences.append(f"Not kept, unless you give it again: {', '.join(dropped)}.")
    return " ".join(sentences)
