"""Puts outside text into Markdown, which editors render, so that it stays text."""

import re

from pilothouse.core.base.text import fenced, printable


def code_block(text: str, language: str = "") -> str:
    """Returns a block of code that nothing in `text` can close, or hide in."""
    return fenced(printable(text).rstrip(), language)


def plain(text: str) -> str:
    """Returns prose that keeps its lines, and makes no link, image, tag or emphasis."""
    escaped = re.sub(r"[\\`*\[<]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))
    return "  \n".join(line.strip() for line in escaped.strip().split("\n"))


def paragraphs(*blocks: str) -> str:
    return "\n\n".join(block for block in blocks if block)
