"""A list whose chosen row has a mark, so that it shows without colour too."""

from textual.content import Content
from textual.widgets import OptionList


class Choices(OptionList):
    """Each label starts with a space, which is where the mark goes."""

    def on_option_list_option_highlighted(self) -> None:
        for index, option in enumerate(self.options):
            mark, label = "▸" if index == self.highlighted else " ", option.prompt
            if isinstance(label, Content) and label.plain[:1] != mark:
                self.replace_option_prompt_at_index(index, Content(mark) + label[1:])
