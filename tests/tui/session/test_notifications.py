"""Calling an absent person back."""

from textual import events

from pilothouse.tui.session import notifications
from pilothouse.tui.terminal import desktop
from support.screen import at_the_workbench, two_tasks
from support.script import (
    says,
)


async def test_an_absent_person_is_called_and_gets_a_digest(bench, monkeypatch):
    written = []
    monkeypatch.setattr(desktop, "write_to_terminal", lambda _, codes: written.append(codes))
    async with at_the_workbench(
        bench, says("Quick."), *two_tasks(), approve_plan=True, offer_review=False
    ) as person:
        await person.sends("/rename a\x1b]0;b")
        await person.sends("hello")
        await person.sees("✓ Done")
        assert written[-1] == "\x1b]2;✓ Done · a␛]0,b · pilothouse\x07"
        assert not any(codes.startswith("\a") for codes in written)
        monkeypatch.setattr(notifications, "NOTIFY_AFTER_SECONDS", 0)
        await person.sends("go")
        await person.sees("✓ Done in")
        assert written[-1].startswith("\a\x1b]9;Pilothouse: ✓ Done")
        monkeypatch.setattr(notifications, "DIGEST_AFTER_SECONDS", 0)
        person.app.post_message(events.AppFocus())
        await person.sees("5 steps, I-001, I-002 done, 1 file")
