"""Loads, in a thread, what a streaming reply needs before it can be drawn.

The Markdown parser and each language's lexer take 50 ms or more to load. In a paint that would hold
up the keys. Here it holds up only the session's events.
"""

import asyncio
import re
from importlib import import_module
from typing import Final

from pilothouse.core.protocol.connection import Event
from pilothouse.tui.render.code import find_lexer

_FENCE_LANGUAGE: Final = r"(?:```|~~~) ?([\w+#-]{1,20})"
_LONGEST_OPENING: Final = 24


class Preloader:
    """Looks ahead of one session's transcript."""

    def __init__(self) -> None:
        self._has_parser = False
        self._languages: set[str] = set()
        self._tail = ""
        """The end of the text so far, since a fence's opening may be cut in two."""

    async def prepare_for(self, event: Event) -> None:
        if event.type == "step_started" and not self._has_parser:
            self._has_parser = True
            await asyncio.to_thread(import_module, "pilothouse.tui.render.streaming")
        elif event.type == "delta" and event.part == "text":
            text = self._tail + event.text
            self._tail = text[-_LONGEST_OPENING:]
            for language in set(re.findall(_FENCE_LANGUAGE, text.lower())) - self._languages:
                self._languages.add(language)
                await asyncio.to_thread(find_lexer, language)
