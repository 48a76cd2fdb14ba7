"""Attaches the files that a message names with `@`."""

import os
import re
from itertools import islice
from pathlib import Path
from typing import Final

from pilothouse.core.base.encoding import split_lines
from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.text import clean
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.protocol.entries import UserMessage
from pilothouse.core.system import media
from pilothouse.core.system.paging import page

MOST_ATTACHED: Final = 20
_MENTION: Final = re.compile(r'(?<![^\s(])@(?:"([^"\n]{1,1000})"|([^\s@"]{1,1000}))')


def with_mentioned_files(runtime: Runtime, message: UserMessage) -> UserMessage:
    named = _existing(runtime, message.text)
    room = runtime.workspace.shell.output_limit // max(1, len(named))
    texts, images = [], list[str]()
    for name, path in named.items():
        try:
            # A message can hold piped or pasted text, so a mention is no licence to read a secret.
            verdict = runtime.guard.policy.on_read(path, runtime.workspace.files.as_written(name))
            if verdict.effect != "allow":
                raise ToolError(verdict.reason)
            texts.append(f"\n\n[{name}]\n{_contents(runtime, path, room, images)}")
            runtime.instructions.reach(runtime.guard, path)
        except (ToolError, OSError) as error:
            runtime.journal.notify(f"@{name} is not attached. {error}", "warning")
    return message.model_copy(update={"attached": clean("".join(texts)), "images": tuple(images)})


def _existing(runtime: Runtime, text: str) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for mention in islice(_MENTION.finditer(text), 1000):
        for name in [mention[1]] if mention[1] else [mention[2].rstrip(".,;:!?)"), mention[2]]:
            if name and os.path.exists(path := runtime.workspace.files.resolve(name)):  # noqa: PTH110
                found[name] = path
                break
        else:
            if len(text) < 2000 and re.search(r"/|\.[a-z]{1,4}$", name):
                runtime.journal.notify(f"@{name} is not attached. There is no such file.")
    return dict(islice(found.items(), MOST_ATTACHED))


def _contents(runtime: Runtime, path: Path, room: int, images: list[str]) -> str:
    if path.is_dir():
        names = sorted(child.name + "/" * child.is_dir() for child in islice(path.iterdir(), 500))
        return "\n".join(names)[:room]
    files = runtime.workspace.files
    if files.size_of(path):
        with path.open("rb") as file:
            start = file.read(32)
        if media.is_pdf(start):
            return "A PDF. Open it with read."
        if media.is_image(start):
            copy, size = media.keep_image(path, runtime.journal.folder / "images")
            images.append(str(copy))
            return f"An image of {size} pixels."
    lines = split_lines(runtime.journal.redactor.redact(files.load(path).text))
    return page(lines, 1, room, room, len(lines))
