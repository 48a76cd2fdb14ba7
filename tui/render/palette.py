"""A theme's colours as the styles that drawing needs."""

from rich.color import Color, blend_rgb
from rich.style import Style

from pilothouse.themes.loader import Theme


class Palette:
    def __init__(self, theme: Theme) -> None:
        self.theme = theme
        self.base = Style(color=theme.text, bgcolor=theme.background)
        self.text = Style(color=theme.text)
        self.strong = Style(color=theme.text, bold=True)
        self.muted = Style(color=theme.muted, dim=theme.muted == theme.text or None)
        self.aside = self.muted + Style(italic=True)
        self.rule = Style(color=theme.border, dim=theme.border == theme.text or None)
        self.accent = Style(color=theme.accent)
        self.heading = Style(color=theme.accent, bold=True)
        self.success = Style(color=theme.success)
        self.warning = Style(color=theme.warning)
        self.error = Style(color=theme.error)
        self.code = Style(color=theme.name)
        self.keyword = Style(color=theme.keyword)
        self.string = Style(color=theme.string)
        self.number = Style(color=theme.number)
        self.on_surface = Style(bgcolor=theme.surface)
        self.on_added = Style(bgcolor=theme.added)
        self.on_removed = Style(bgcolor=theme.removed)
        self.added_word = _tinted(theme.added, theme.success) or Style(underline=True, bold=True)
        self.removed_word = _tinted(theme.removed, theme.error) or Style(underline=True, bold=True)
        self.selected = _tinted(theme.background, theme.accent) or Style(reverse=True)

    def chip(self, style: Style) -> Style:
        """The style's colour as a background, for what must be seen from across the room."""
        return Style(color=style.color, bgcolor=self.theme.background, bold=True, reverse=True)


def _tinted(background: str, tint: str) -> Style | None:
    """None for the terminal's own colours, which cannot be mixed."""
    under, over = Color.parse(background).triplet, Color.parse(tint).triplet
    return (
        Style(bgcolor=Color.from_triplet(blend_rgb(under, over, 0.28))) if under and over else None
    )
