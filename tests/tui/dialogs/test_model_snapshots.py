"""The pages of set-up and the picker of models, as pictures."""

import pytest

from pilothouse.core.protocol.models import (
    ModelOffer,
    ModelsListed,
    ProviderChoice,
    ProviderTried,
    UsualModelsShown,
)
from support.bench import eventually
from support.screen import Person, Puppet, workbench

GATEWAY = "https://llm.example.com/v1"
ANTHROPIC = ProviderChoice(
    name="anthropic",
    label="Anthropic",
    key_variable="ANTHROPIC_API_KEY",
    has_key=False,
    local=False,
    base_url="https://api.anthropic.com/v1",
    other_address=GATEWAY,
    address_variable="ANTHROPIC_BASE_URL",
)


def offer(name, window, input_price=None, output_price=None, role=""):
    return ModelOffer(
        name=name,
        role=role,
        window=window,
        input_price=input_price,
        output_price=output_price,
        thinking_levels=("off", "low", "medium", "high", "max"),
        default_thinking="medium",
    )


LISTED = (
    offer("anthropic/claude-opus-4-7", 1_000_000, 5, 25),
    offer("anthropic/claude-haiku-4-5-20251001", 200_000, 1, 5),
)
USUAL = (
    offer("anthropic/claude-sonnet-4-6", 1_000_000, 3, 15, "in use"),
    offer("openrouter/qwen/qwen3-235b-a22b-thinking-2507", 262_144, 0.11, 0.6, "recent"),
    offer("ollama/qwen3:8b", None, role="fallback"),
)
REFUSED = ProviderTried(outcome="bad_key", problem="The key was refused: invalid x-api-key.")
ACCEPTED = ProviderTried(
    outcome="works", offers=LISTED, key_note="The key works. It is kept in the system keyring."
)
# The slash command, the keys, the engine's replies by the command's type, and what then shows.
SCREENS = {
    "bad-key": ("/login anthropic", "k enter", {"try_provider": REFUSED}, "refused"),
    "good-key": ("/login anthropic", "k enter", {"try_provider": ACCEPTED}, "haiku"),
    "picker": (
        "/model",
        "",
        {
            "show_usual_models": UsualModelsShown(offers=USUAL, providers={"anthropic": None}),
            "list_models": ModelsListed(provider="anthropic", offers=LISTED),
        },
        "haiku",
    ),
}
LOOKS = {"light": ("light", (120, 36)), "80x24": ("dark", (80, 24))}


@pytest.mark.parametrize("look", LOOKS)
@pytest.mark.parametrize("name", SCREENS)
def test_screen(bench, snap_compare, name, look):
    slash_command, keys, replies, shown = SCREENS[name]
    theme, size = LOOKS[look]
    puppet = Puppet(sandbox="on", providers=(ANTHROPIC,), other_addresses={"anthropic": GATEWAY})

    async def reply_to(command_type, reply):
        (command,) = await eventually(
            lambda: [command for command in puppet.commands if command.type == command_type]
        )
        puppet.plays(reply.model_copy(update={"ticket": command.ticket}))

    async def reach(pilot):
        person = Person(pilot)
        await person.sees("Requests for anthropic")
        await person.sends(slash_command)
        await person.sees("Esc")
        await person.press(*keys.split())
        for command_type, reply in replies.items():
            await reply_to(command_type, reply)
        await person.sees(shown)
        pilot.app.screen.refresh()  # Reading a dialog's text caches it with nothing behind it.
        await pilot.pause(0.1)

    app = workbench(bench.launch(theme=theme), engine=lambda *_: puppet)
    assert snap_compare(app, terminal_size=size, run_before=reach)
