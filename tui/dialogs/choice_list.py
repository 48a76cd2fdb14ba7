"""A list whose chosen row has a mark, so that it shows without colour too."""

from textual.content import Content
from textual.widgets import OptionList


class ChoiceList(OptionList):
    """A list of choices. Each label must start with a space, which is where the mark goes."""

    def on_option_list_option_highlighted(self) -> None:
        for index, option in enumerate(self.options):
            mark = "▸" if index == self.highlighted else " "
            label = option.prompt
            if isinstance(label, Content) and not label.plain.startswith(mark):
                self.replace_option_prompt_at_index(index, Content(mark) + label[1:])
