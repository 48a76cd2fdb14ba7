"""Textual's classes have hundreds of attributes, and ours must not take one by accident."""

import ast
import inspect
from functools import cache
from importlib import import_module
from pathlib import Path

from textual.message_pump import MessagePump

TUI = Path(__file__).parents[2] / "tui"
MEANT = {
    "PromptBox.cursor_blink",
    "PromptBox.history",
    "PromptBox.selection",
    "TextBox.border_title",
    "TextBox.cursor_blink",
    "Workbench.app_focus",
    "Workbench.theme",
}


def our_textual_classes():
    for path in TUI.rglob("*.py"):
        module = import_module(".".join(["pilothouse.tui", *path.relative_to(TUI).parts])[:-3])
        for _, member in inspect.getmembers(module, inspect.isclass):
            if member.__module__ == module.__name__ and issubclass(member, MessagePump):
                yield member


@cache
def assigned_attributes(cls):
    return {
        node.attr
        for node in ast.walk(ast.parse(inspect.getsource(cls)))
        if isinstance(node, ast.Attribute)
        and isinstance(node.ctx, ast.Store)
        and ast.unparse(node.value) == "self"
    }


def test_no_widget_of_ours_assigns_to_an_attribute_of_textual_s():
    clashes = set()
    for cls in our_textual_classes():
        ours = assigned_attributes(cls)
        for base in cls.__mro__:
            if base.__module__.startswith("textual."):
                theirs = vars(base).keys() | assigned_attributes(base)
                clashes |= {f"{cls.__name__}.{name}" for name in ours & theirs}
    assert clashes == MEANT
