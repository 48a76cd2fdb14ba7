"""Hands one of our themes to Textual, for the widgets that it draws itself."""

from textual.theme import Theme as TextualTheme

from pilothouse.themes.loader import Theme


def for_textual(theme: Theme) -> TextualTheme:
    return TextualTheme(
        name=f"pilothouse-{theme.id}",
        dark=theme.dark,
        primary=theme.accent,
        secondary=theme.muted,
        accent=theme.accent,
        foreground=theme.text,
        background=theme.background,
        surface=theme.surface,
        panel=theme.border,
        success=theme.success,
        warning=theme.warning,
        error=theme.error,
        variables={
            "block-cursor-background": theme.accent,
            "block-cursor-foreground": theme.background,
            "block-cursor-text-style": "none",
            "input-cursor-background": theme.text,
            "input-cursor-foreground": theme.background,
        },
    )
