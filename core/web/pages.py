"""Turns a fetched page into text."""

import re
from contextlib import suppress
from typing import Final
from urllib.parse import urljoin

from pilothouse.core.base.encoding import decode_text
from pilothouse.core.base.errors import ToolError
from pilothouse.core.web.fetching import WebPage

_SNIFFED_BYTES: Final = 200
_CLUTTER_SELECTOR: Final = "script, style, noscript, svg, template, nav, img[src^='data:']"


def page_text(page: WebPage) -> str:
    """Returns HTML as Markdown and other text as it is. Raises `ToolError` for anything else."""
    if _is_html(page):
        return _html_to_markdown(page)
    if page.charset and page.media_type.startswith("text/"):
        with suppress(LookupError):  # The server may name a charset that does not exist.
            return page.body.decode(page.charset, "replace")
    decoded = None if page.body.startswith(b"%PDF-") else decode_text(page.body)
    if decoded is None:
        raise ToolError(f"{page.url} is not text ({page.media_type}). Download it with bash.")
    text, _ = decoded
    return text


def _is_html(page: WebPage) -> bool:
    opening = page.body[:_SNIFFED_BYTES].lstrip().lower()
    return "html" in page.media_type or opening.startswith((b"<!doctype html", b"<html"))


def _html_to_markdown(page: WebPage) -> str:
    # Imported late, because they are slow to load and most sessions fetch no page.
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    soup = BeautifulSoup(page.body, "html.parser", from_encoding=page.charset)
    for clutter in soup.select(_CLUTTER_SELECTOR):
        clutter.decompose()
    for link in soup.select("a[href]"):
        with suppress(ValueError):
            link["href"] = urljoin(page.url, str(link["href"]))
    converter = MarkdownConverter(
        heading_style="ATX", escape_underscores=False, escape_asterisks=False
    )
    try:
        text: str = converter.convert_soup(soup)
    except RecursionError:
        text = soup.get_text("\n")
    return re.sub(r"\n{3,}", "\n\n", text).strip()
