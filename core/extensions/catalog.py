"""What the model is told of skills and agents, within a budget that follows its window.

- The two lists share one budget. What one of them does not need goes to the other.
- The project's own entries have the first claim, after the built-in agents.
- Entries of one rank are treated alike: their descriptions are shortened, then dropped, and only
  then are names left out.
- The lists depend on nothing but the files and the window, so they do not disturb the cache.
- Whatever is shortened or left out can be found with `search`, and used by its name.
"""

import json
from collections.abc import Sequence
from itertools import groupby
from typing import Final, NamedTuple

from pilothouse.core.base.keywords import NAME_WEIGHT, SearchField, keyword_scores
from pilothouse.core.base.text import one_line
from pilothouse.core.extensions.agent_definitions import AgentDefinitions
from pilothouse.core.extensions.skills import SkillLibrary
from pilothouse.core.prompts.loader import prompt

MOST_BYTES: Final = 9000
_LEAST_BYTES: Final = 1000
_WINDOW_TOKENS_FOR_EACH_BYTE: Final = 12
"""This gives the lists about 2% of the window."""
_DESCRIPTION_LENGTHS: Final = (10_000, 1000, 500, 250, 160, 100, 60, 0)


class CatalogEntry(NamedTuple):
    """A skill or an agent, as the model hears of it."""

    kind: str
    name: str
    description: str
    rank: int
    """The lowest has the first claim to room."""

    def line(self, longest_description: int) -> str:
        if not longest_description or not self.description:
            return f"- {self.name}"
        return f"- {self.name}: {one_line(self.description, longest_description)}"


class Listing(NamedTuple):
    """One list, as it is sent."""

    text: str = ""
    is_cut: bool = False


class Catalog:
    """One agent's lists of skills and of sub-agents."""

    def __init__(self, library: SkillLibrary | None, definitions: AgentDefinitions | None) -> None:
        """Each is None if the agent lacks the tool that uses it."""
        self._library = library
        self._definitions = definitions
        self._window = 0
        self._fitted_to: tuple[object, ...] = ()
        self.skills = Listing()
        self.agents = Listing()

    def use(self, library: SkillLibrary, definitions: AgentDefinitions) -> None:
        """Lists these instead, for the same window."""
        self._library = library
        self._definitions = definitions
        self.fit_to(self._window)

    @property
    def is_cut(self) -> bool:
        return self.skills.is_cut or self.agents.is_cut

    def fit_to(self, window: int) -> bool:
        """Makes the lists for a window of so many tokens. Returns whether they have changed."""
        self._window = window
        budget = min(MOST_BYTES, max(_LEAST_BYTES, window // _WINDOW_TOKENS_FOR_EACH_BYTE))
        skills = self._skill_entries()
        agents = self._agent_entries()
        if self._fitted_to == (budget, skills, agents):
            return False
        self._fitted_to = (budget, skills, agents)
        before = (self.skills, self.agents)
        wanted_by_skills = _size(_fitted(skills, budget).text)
        self.agents = _fitted(agents, max(budget // 2, budget - wanted_by_skills))
        self.skills = _fitted(skills, budget - _size(self.agents.text))
        return (self.skills, self.agents) != before

    def search(self, query: str) -> list[CatalogEntry]:
        """Returns the entries that have some word of the query, the best first."""
        entries = [*self._skill_entries(), *self._agent_entries()]
        fields = {
            entry: [SearchField(entry.name, NAME_WEIGHT), SearchField(entry.description)]
            for entry in entries
        }
        scores = keyword_scores(query, fields, by_prefix=True)
        name = query.strip().lower()
        return sorted(scores, key=lambda one: (one.name.lower() != name, -scores[one], one.rank))

    def _skill_entries(self) -> list[CatalogEntry]:
        skills = self._library.skills.values() if self._library else ()
        return [CatalogEntry("skill", one.name, one.description, one.rank) for one in skills]

    def _agent_entries(self) -> list[CatalogEntry]:
        agents = self._definitions.all.values() if self._definitions else ()
        return [CatalogEntry("agent", one.name, one.description, one.rank) for one in agents]


def _fitted(entries: Sequence[CatalogEntry], budget: int) -> Listing:
    in_order = sorted(entries, key=lambda entry: entry.rank)
    lines: list[str] = []
    for _rank, alike in groupby(in_order, lambda entry: entry.rank):
        room = budget - sum(map(_size, lines))
        lines += _lines_within(list(alike), room)
    if lines == [entry.line(_DESCRIPTION_LENGTHS[0]) for entry in in_order]:
        return Listing("\n".join(lines))
    lines.append(prompt("catalog_cut", listed=len(lines), total=len(entries)))
    return Listing("\n".join(lines), is_cut=True)


def _lines_within(entries: Sequence[CatalogEntry], room: int) -> list[str]:
    for length in _DESCRIPTION_LENGTHS:
        lines = [entry.line(length) for entry in entries]
        if sum(map(_size, lines)) <= room:
            return lines
    names = []
    for line in lines:
        room -= _size(line)
        if room < 0:
            break
        names.append(line)
    return names


def _size(line: str) -> int:
    """Returns a line's bytes in a request. The quotation marks stand in for its line break."""
    return len(json.dumps(line, ensure_ascii=False).encode(errors="replace"))
