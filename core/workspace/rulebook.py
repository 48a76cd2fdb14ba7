"""The rules in force in a session, and the saving of new ones."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.safety import RuleChanged, RuleEffect
from pilothouse.core.safety.rules import Rule, parse_rule
from pilothouse.core.session.journal import Journal
from pilothouse.core.settings.saving import ListEdit, save_settings
from pilothouse.core.settings.schema import Settings


@dataclass
class Rulebook:
    journal: Journal
    file: Path
    """The user's settings. Rules for a project are kept there, out of the project's reach."""
    root: Path
    saved: list[Rule] = field(default_factory=list)

    def load(self, settings: Settings) -> None:
        own = settings.projects.get(str(self.root))
        self.saved = [
            parse_rule(text, effect, source)
            for section, source in ((settings, "settings or options"), (own, "project"))
            for effect in get_args(RuleEffect)
            for text in (getattr(section, effect) if section else ())
        ]

    @property
    def rules(self) -> list[Rule]:
        session = self.journal.state.session_rules
        return [*self.saved, *(parse_rule(text, effect, "session") for effect, text in session)]

    def add(self, effect: RuleEffect, text: str, scope: Literal["session", "project"]) -> None:
        rule = _parsed(text, effect)
        if scope == "project":
            save_settings(
                self.file, {("projects", str(self.root), effect): ListEdit(add=str(rule))}
            )
            self.saved += [rule] if rule not in self.saved else []
        self.journal.record(RuleChanged(effect=effect, rule=str(rule), scope=scope))

    def remove(self, text: str) -> None:
        name = str(_parsed(text, "allow"))
        found = [rule for rule in self.rules if str(rule) == name]
        if not found:
            raise UserError(f"There is no rule {name}. /permissions lists them.")
        for rule in found:
            if rule.source == "project":
                key = "projects", str(self.root), rule.effect
                same = ListEdit(drop=lambda kept: str(_parsed(kept, "allow")) == name)
                save_settings(self.file, {key: same})
                self.saved.remove(rule)
            elif rule.source != "session":
                raise UserError(f"{name} comes from a settings file or an option. Remove it there.")
            scope: Literal["session", "project"] = (
                "session" if rule.source == "session" else "project"
            )
            self.journal.record(
                RuleChanged(effect=rule.effect, rule=name, scope=scope, removed=True)
            )


def _parsed(text: str, effect: RuleEffect) -> Rule:
    try:
        return parse_rule(text, effect, "project")
    except ValueError as error:
        raise UserError(f"{text!r} is not a rule. {error}.") from None
