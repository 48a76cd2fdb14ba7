"""The permission rules in force in a session, and the saving of new ones."""

from pathlib import Path
from typing import Final, Literal, get_args

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.safety import RuleChanged, RuleEffect
from pilothouse.core.safety.rules import Rule, parse_rule
from pilothouse.core.session.journal import Journal
from pilothouse.core.settings.saving import ListEdit, project_key, save_settings
from pilothouse.core.settings.schema import RuleLists, Settings

Scope = Literal["session", "project"]
_FROM_SETTINGS: Final = "settings or options"


class Rulebook:
    """The rules from the settings, those saved for this project, and those for this session."""

    def __init__(self, journal: Journal, settings: Settings, file: Path, root: Path) -> None:
        """`file` is the user's settings. A project's rules are kept there, out of its reach."""
        self.journal = journal
        self._file = file
        self._project = project_key(root)
        self.use(settings)

    def use(self, settings: Settings) -> None:
        """Takes the rules of these settings, in place of all that are not the session's own."""
        self._saved = self.rules_from(settings)

    def rules_from(self, settings: Settings) -> list[Rule]:
        rules = _rules_in(settings, _FROM_SETTINGS)
        if project := settings.projects.get(self._project):
            rules += _rules_in(project, "project")
        return rules

    @property
    def saved(self) -> list[Rule]:
        return list(self._saved)

    @property
    def rules(self) -> list[Rule]:
        for_session = self.journal.state.session_rules
        return self._saved + [parse_rule(text, effect, "session") for effect, text in for_session]

    def add(self, effect: RuleEffect, text: str, scope: Scope) -> None:
        rule = _parse(text, effect)
        if scope == "project":
            self._edit_saved(effect, ListEdit(add=str(rule)))
            if rule not in self._saved:
                self._saved.append(rule)
        self.journal.record(RuleChanged(effect=effect, rule=str(rule), scope=scope))

    def remove(self, text: str) -> None:
        """Removes the rule whatever its effect."""
        name = _normal_form(text)
        matches = [rule for rule in self.rules if str(rule) == name]
        if not matches:
            raise UserError(f"There is no rule {name}. /permissions lists them.")
        for rule in matches:
            if rule.source == _FROM_SETTINGS:
                raise UserError(
                    f"{name} comes from a settings file or an option. Remove it there. "
                    "To lift a --deny, resume the session with --allow and the same rule."
                )
            scope: Scope = "project" if rule.source == "project" else "session"
            if scope == "project":
                self._edit_saved(
                    rule.effect, ListEdit(drop=lambda kept: _normal_form(kept) == name)
                )
                self._saved.remove(rule)
            self.journal.record(
                RuleChanged(effect=rule.effect, rule=name, scope=scope, removed=True)
            )

    def _edit_saved(self, effect: RuleEffect, edit: ListEdit) -> None:
        save_settings(self._file, {("projects", self._project, effect): edit})


def _rules_in(section: RuleLists, source: str) -> list[Rule]:
    """Reads the lists `allow`, `ask` and `deny` of a section of the settings."""
    effects = get_args(RuleEffect)
    return [
        parse_rule(text, effect, source) for effect in effects for text in getattr(section, effect)
    ]


def _normal_form(text: str) -> str:
    return str(_parse(text, "allow"))


def _parse(text: str, effect: RuleEffect) -> Rule:
    try:
        return parse_rule(text, effect, "project")
    except ValueError as error:
        raise UserError(f"{text!r} is not a rule. {error}.") from None
