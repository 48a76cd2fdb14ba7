"""A theme's colours as the styles that drawing needs."""

from rich.style import Style

from pilothouse.themes.loader import Theme


class Palette:
    def __init__(self, theme: Theme) -> None:
        self.theme = theme
        self.text = Style(color=theme.text)
        self.strong = Style(color=theme.text, bold=True)
        self.muted = Style(color=theme.muted)
        self.aside = Style(color=theme.muted, italic=True)
        self.rule = Style(color=theme.border)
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

    def chip(self, style: Style) -> Style:
        """The style's colour as a background, for what must be seen from across the room."""
        return Style(color=self.theme.background, bgcolor=style.color, bold=True)
