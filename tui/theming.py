"""Hands one of our themes to Textual, for the widgets that it draws itself."""

from textual.theme import Theme as TextualTheme

from pilothouse.themes.loader import Theme


def to_textual_theme(theme: Theme) -> TextualTheme:
    uses_terminal_colours = not theme.background.startswith("#")
    variables = {"ansi-background": "ansi_default", "ansi-foreground": "ansi_default"}
    for cursor, colour in (("block-cursor", theme.accent), ("input-cursor", theme.text)):
        if uses_terminal_colours:
            variables[f"{cursor}-background"] = "ansi_default"
            variables[f"{cursor}-foreground"] = "ansi_default"
            variables[f"{cursor}-text-style"] = "reverse"
        else:
            variables[f"{cursor}-background"] = _textual_colour(colour)
            variables[f"{cursor}-foreground"] = _textual_colour(theme.background)
            variables[f"{cursor}-text-style"] = "none"
    return TextualTheme(
        name=f"pilothouse-{hash(theme):x}",
        dark=theme.dark,
        ansi=uses_terminal_colours,
        primary=_textual_colour(theme.accent),
        secondary=_textual_colour(theme.muted),
        accent=_textual_colour(theme.accent),
        foreground=_textual_colour(theme.text),
        background=_textual_colour(theme.background),
        surface=_textual_colour(theme.surface),
        panel=_textual_colour(theme.border),
        success=_textual_colour(theme.success),
        warning=_textual_colour(theme.warning),
        error=_textual_colour(theme.error),
        variables=variables,
    )


def _textual_colour(colour: str) -> str:
    return colour if colour.startswith("#") else f"ansi_{colour}"
