"""The picker of `/model`."""

import pytest

from pilothouse.core.protocol.models import ModelOffer
from pilothouse.tui.dialogs.search_menu import MenuItem, SearchMenu
from pilothouse.tui.render.models import describe_offers
from support.screen import at_the_workbench


async def test_the_picker_changes_the_session_and_the_default_only_when_asked(bench):
    settings = '[models."compat/mine"]\nthinking_levels = ["low", "medium", "high"]\n'
    bench.configure(settings)
    async with at_the_workbench(bench) as person:
        await person.sends("/model")
        await person.sees("compat/other")
        assert person.find("in use")[1] < person.find("compat/mine")[1]
        assert person.find("compat/mine")[1] < person.find("compat/other")[1]
        await person.press("m", "n", "e", "tab", "enter")
        await person.sees("compat/mine:high")
        assert (bench.home / "config.toml").read_text() == settings

        await person.sends("/model")
        await person.sees("[high]")
        await person.press("down", "ctrl+s")
        await person.sees("compat/mock is now your default")
    assert 'model = "compat/mock"' in (bench.home / "config.toml").read_text()


def items(*labels):
    return [MenuItem(label, "", lambda: None) for label in labels]


def test_a_whole_name_beats_a_longer_one_that_is_listed_first():
    menu = SearchMenu(items("openai/gpt-5-mini", "openai/gpt-5"))
    menu.paste("gpt-5")
    assert menu.chosen.label == "openai/gpt-5"


def test_a_list_that_arrives_late_does_not_move_the_cursor_off_its_model():
    menu = SearchMenu(items("a/one", "a/two"))
    menu.move(1)
    menu.replace_items(items("a/one", "b/new", "a/two"))
    assert menu.chosen.label == "a/two"


@pytest.mark.parametrize(
    ("window", "prices", "remark"),
    [
        (200_000, (3, 15), "200k  $3 / $15"),
        (32_768, (0.075, 0.3), "32k  $0.075 / $0.30"),
        (1_048_576, (0, 0), "1M  free"),
        (1_050_000, (None, None), "1.05M"),
        (None, (None, None), ""),
    ],
)
def test_a_models_window_and_prices_read_as_its_maker_gives_them(window, prices, remark):
    offer = ModelOffer(name="a/b", window=window, input_price=prices[0], output_price=prices[1])
    assert describe_offers([offer])[0].strip() == remark
