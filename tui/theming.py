"""Hands one of our themes to Textual, for the widgets that it draws itself."""

from textual.theme import Theme as TextualTheme

from pilothouse.themes.loader import Theme


def for_textual(theme: Theme) -> TextualTheme:
    colour = {name: _named(value) for name, value in vars(theme).items() if isinstance(value, str)}
    native = not theme.background.startswith("#")
    cursor = ("ansi_default", "ansi_default", "reverse") if native else None
    block = cursor or (colour["accent"], colour["background"], "none")
    caret = cursor or (colour["text"], colour["background"], "none")
    variables = {"ansi-background": "ansi_default", "ansi-foreground": "ansi_default"}
    for name, look in (("block-cursor", block), ("input-cursor", caret)):
        parts = (f"{name}-{part}" for part in ("background", "foreground", "text-style"))
        variables |= dict(zip(parts, look, strict=True))
    return TextualTheme(
        name=f"pilothouse-{hash(theme):x}",
        dark=theme.dark,
        ansi=native,
        primary=colour["accent"],
        secondary=colour["muted"],
        accent=colour["accent"],
        foreground=colour["text"],
        background=colour["background"],
        surface=colour["surface"],
        panel=colour["border"],
        success=colour["success"],
        warning=colour["warning"],
        error=colour["error"],
        variables=variables,
    )


def _named(colour: str) -> str:
    return colour if colour.startswith("#") else f"ansi_{colour}"
