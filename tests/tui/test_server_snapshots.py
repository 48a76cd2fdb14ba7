"""Pictures of what an MCP server asks."""

import pytest

from pilothouse.core.protocol.questions import QuestionAsked
from pilothouse.core.protocol.servers import FormField, FormQuestion, LinkQuestion
from support.screen import Person, Puppet, workbench

FIELDS = (
    FormField(name="seats", title="Seats", type="integer", required=True, description="Adults"),
    FormField(name="room", title="Room", options={"bar": "The [b]bar"}, value="bar"),
)
QUESTIONS = {
    "form": FormQuestion(server="desk", message="For how many?", fields=FIELDS),
    "link": LinkQuestion(server="desk", message="Pay first.", url="https://bänk.example/pay?id=7"),
}


@pytest.mark.parametrize("name", QUESTIONS)
def test_question(bench, snap_compare, monkeypatch, name):
    monkeypatch.setattr("pilothouse.tui.state.view.now", lambda: 0)
    puppet = Puppet()
    puppet.plays(QuestionAsked(question=QUESTIONS[name]))

    async def reach(pilot):
        await Person(pilot).is_asked("The MCP server desk")
        pilot.app.screen.refresh()
        await pilot.pause(0.1)

    app = workbench(bench.launch(theme="dark"), engine=lambda *_: puppet)
    assert snap_compare(app, terminal_size=(80, 24), run_before=reach)
