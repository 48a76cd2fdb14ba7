"""Makes a short title from what a session was asked to do. No model is asked."""

import re
from typing import Final

LONGEST_TITLE: Final = 48
_LOOKED_AT: Final = 2000
_SHORTEST_CLAUSE: Final = 20
"""A shorter one, such as "In the parser", does not say what the work is."""
_CODE_BLOCK: Final = r"(?s)```.*?(```|$)"
_LEAD_IN: Final = (
    r"(?i)^(?:[#>*-]+\s+|(?:hi|hey|hello|ok|okay|so|now|thanks)[,!.]\s+|(?:please|kindly)\b,?\s+"
    r"|(?:can|could|would|will) you\s+|i(?: want| need| would like|['’]d like)(?: you)? to\s+"
    r"|(?:we need to|let['’]s|help me(?: to)?|your (?:task|job) is to)\s+)+"
)
_LONG_PATH: Final = r"(?<!\S)\S*/\S*/(?=[^\s/]+/?(?:\s|$))"
"""The folders of a path or an address that has several."""
_END_OF_CLAUSE: Final = r"(?<!\be\.g)(?<!\bi\.e)[.!?;:,](?=\s|$)|[。！？\n]| - | — "
_LOOSE_END: Final = (
    r"(?i)(?:\s+(?:a|an|the|and|or|but|to|of|in|on|for|with|that|so|is|it|when|from|by|at|as))+$"
)


def short_title(request: str) -> str:
    """Returns the request's first clause, without courtesies or the folders of long paths."""
    start = request[:_LOOKED_AT].strip()
    prose = re.sub(_CODE_BLOCK, " ", start).strip()
    prose = re.sub(_LEAD_IN, "", prose) or start
    prose = re.sub(_LONG_PATH, "", prose).replace("`", "")
    for end in re.finditer(_END_OF_CLAUSE, prose):
        if end.start() >= _SHORTEST_CLAUSE:
            prose = prose[: end.start()]
            break
    title = " ".join(prose.split()).rstrip(".") or " ".join(start.split())
    return title if len(title) <= LONGEST_TITLE else _cut_at_a_word(title)


def _cut_at_a_word(title: str) -> str:
    words = title[:LONGEST_TITLE].rpartition(" ")[0]
    if len(words) < _SHORTEST_CLAUSE:  # It has one long word, or its language has no spaces.
        return f"{title[: LONGEST_TITLE - 1]}…"
    return f"{re.sub(_LOOSE_END, '', words)}…"
