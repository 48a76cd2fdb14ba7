"""Answers `web_search` with the search of the agent's own provider, within the rules and budget.

- With `web_hosts`, the provider is told to search only those. One that cannot be told is not asked.
- A page that `web_fetch` may not read is left out, and so is a summary that may draw on it.
- A reply for which no search ran is the model's memory, and is not passed off as a result.
- What the provider charged is counted and logged even if its answer is of no use.
"""

import re
from collections.abc import Sequence
from typing import Final

from pilothouse.core.base.errors import ToolError, ToolRefusal
from pilothouse.core.base.text import one_line
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.spending import reserving
from pilothouse.core.protocol.agents import AgentSpent
from pilothouse.core.protocol.budgets import Amounts
from pilothouse.core.protocol.replies import Usage
from pilothouse.core.providers.failures import ProviderError
from pilothouse.core.providers.http_model import HttpModel
from pilothouse.core.providers.search.answers import SearchAnswer
from pilothouse.core.providers.search.requests import can_limit_domains
from pilothouse.core.safety.policy import Policy
from pilothouse.core.web.searching import MAX_RESULTS

_SPENDER: Final = "web search"
_LIKELY_USAGE: Final = Usage(input_tokens=10_000, output_tokens=500)
"""The pages that are found count as input."""
_HTTPS_PORT: Final = 443
_OTHER_WAY: Final = "The person can name a search service in the search setting."


async def search_with_provider(runtime: Runtime, query: str) -> str:
    """Returns the results as text. Raises `ToolError`, or `TurnOver` if the budget is spent."""
    model = runtime.router.current
    if not (isinstance(model, HttpModel) and model.endpoint.preset.has_search):
        raise ToolError(f"There is no web search with {model.name}. {_OTHER_WAY}")
    policy = runtime.guard.policy
    domains = domains_to_search(policy.hosts)
    if domains and not can_limit_domains(model.endpoint.preset):
        raise ToolRefusal(f"Not run: this provider's search cannot keep to web_hosts. {_OTHER_WAY}")
    # A call's arguments have their secrets put back, and no provider is to see those.
    answer = await _charged_search(runtime, model, runtime.journal.redactor.redact(query), domains)
    if not answer.searches:
        cause = one_line(answer.problem) or "it ran no search"
        raise ToolError(f"The search of {model.endpoint.provider} failed: {cause}. {_OTHER_WAY}")
    return _as_text(answer, policy)


def domains_to_search(web_hosts: Sequence[str] | None) -> list[str]:
    """Returns `web_hosts` as plain domains, or none for the whole web. Raises `ToolRefusal`."""
    if web_hosts is None or "*" in web_hosts:
        return []
    hosts = (re.sub(r"^(domain:|https?://)?(\*\.)?|[:/].*", "", host.lower()) for host in web_hosts)
    domains = [host for host in hosts if re.fullmatch(r"([a-z0-9-]+\.)+[a-z][a-z0-9-]*", host)]
    if not domains:
        raise ToolRefusal("Not run: web_hosts lists no domain that can be searched.")
    return list(dict.fromkeys(domains))


async def _charged_search(
    runtime: Runtime, model: HttpModel, query: str, domains: Sequence[str]
) -> SearchAnswer:
    likely_cost = model.search_cost(_LIKELY_USAGE, searches=1) or 0
    likely: Amounts = {"tokens": _LIKELY_USAGE.input_tokens, "cost": likely_cost}
    try:
        async with reserving(runtime.budget, likely):
            answer = await model.search(query, domains)
    except ProviderError as error:
        raise ToolError(f"The search failed. {error.headline}") from None
    usage = answer.usage
    cost = model.search_cost(usage, answer.searches)
    runtime.budget.add({"tokens": usage.input_tokens + usage.output_tokens, "cost": cost or 0})
    runtime.journal.record(AgentSpent(agent=_SPENDER, usage=usage, cost_usd=cost))
    return answer


def _as_text(answer: SearchAnswer, policy: Policy) -> str:
    allowed = [
        source
        for source in answer.sources
        if policy.judge_fetch(source.host, _HTTPS_PORT, private=False).effect != "deny"
    ]
    summary = answer.summary.strip()
    if len(allowed) < len(answer.sources):
        summary = "[Pages on hosts that are not allowed are left out, and so is the summary.]"
    elif summary and not answer.is_whole:
        summary += "\n[The summary was cut short.]"
    pages = [f"{one_line(page.title)}\n{one_line(page.url)}" for page in allowed[:MAX_RESULTS]]
    return "\n\n".join(filter(None, [summary, *pages])) or "Nothing was found."
