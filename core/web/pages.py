"""Turns a fetched page into text."""

import re
from contextlib import suppress
from urllib.parse import urljoin

from pilothouse.core.base.encoding import decode_text
from pilothouse.core.base.errors import ToolError
from pilothouse.core.web.fetching import Page


def as_text(page: Page) -> str:
    opening = page.body[:200].lstrip().lower()
    if "html" in page.media_type or opening.startswith((b"<!doctype html", b"<html")):
        return _from_html(page)
    with suppress(LookupError):
        if page.charset and page.media_type.startswith("text/"):
            return page.body.decode(page.charset, "replace")
    if page.body.startswith(b"%PDF-") or (decoded := decode_text(page.body)) is None:
        raise ToolError(f"{page.url} is not text ({page.media_type}). Download it with bash.")
    return decoded[0]


def _from_html(page: Page) -> str:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    soup = BeautifulSoup(page.body, "html.parser", from_encoding=page.charset)
    for clutter in soup.select("script, style, noscript, svg, template, nav, img[src^='data:']"):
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
