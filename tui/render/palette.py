"""A theme's colours as the styles that drawing needs."""

from typing import Final

from rich.color import Color, blend_rgb
from rich.style import Style

from pilothouse.themes.loader import Theme

_TINT_STRENGTH: Final = 0.28


class Palette:
    """The styles of one theme, by what they are used for. An `on_` style is only a background."""

    def __init__(self, theme: Theme) -> None:
        self.theme = theme
        self.base = Style(color=theme.text, bgcolor=theme.background)
        self.text = Style(color=theme.text)
        self.strong = Style(color=theme.text, bold=True)
        self.muted = _subdued(theme.muted, theme)
        self.aside = self.muted + Style(italic=True)
        self.rule = _subdued(theme.border, theme)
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

        underlined = Style(underline=True, bold=True)
        self.added_word = _tinted(theme.added, theme.success) or underlined
        self.removed_word = _tinted(theme.removed, theme.error) or underlined
        self.selected = _tinted(theme.background, theme.accent) or Style(reverse=True)

    def named(self, name: str) -> Style:
        """Returns a style by its attribute's name, which is how tables refer to one."""
        style: Style = getattr(self, name)
        return style

    def chip(self, style: Style) -> Style:
        """Returns the style's colour as a background, for a label that must stand out."""
        return Style(color=style.color, bgcolor=self.theme.background, bold=True, reverse=True)


def _subdued(colour: str, theme: Theme) -> Style:
    """Returns a style that is fainter than the text, even if the theme gives both one colour."""
    if colour == theme.text:
        return Style(color=colour, dim=True)
    return Style(color=colour)


def _tinted(background: str, tint: str) -> Style | None:
    """Returns a mixed background, or None for the terminal's own colours, which cannot be mixed."""
    background_rgb = Color.parse(background).triplet
    tint_rgb = Color.parse(tint).triplet
    if background_rgb is None or tint_rgb is None:
        return None
    mixed = blend_rgb(background_rgb, tint_rgb, _TINT_STRENGTH)
    return Style(bgcolor=Color.from_triplet(mixed))
