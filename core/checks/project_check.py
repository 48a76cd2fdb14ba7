"""The project's own check: where it comes from, and remembering the person's choice.

An option beats what is remembered for the project, which beats the `check` setting. An option's
command runs in the working folder. The other two are written for the project's root.
"""

import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import one_line
from pilothouse.core.protocol.plans import Access
from pilothouse.core.protocol.questions import CheckOffer
from pilothouse.core.session.worktree_record import WorktreeRecord
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.core.settings.saving import project_key, save_settings
from pilothouse.core.settings.schema import RuleLists, Settings

if TYPE_CHECKING:
    from pilothouse.core.checks.verifier import Obligation
    from pilothouse.core.workspace.guard import Approver

AUTO: Final = "auto"
OFF: Final = "off"
SLOW_SECONDS: Final = 60.0


class ProjectCheck:
    """The commands that every change in one project must pass."""

    def __init__(
        self, launch: Launch, settings: Settings, root: Path, worktree: WorktreeRecord | None = None
    ) -> None:
        """`root` is the project's. Raises `UserError` for a command that cannot fail."""
        self.may_be_offered = launch.offers_check
        self._settings_file = Home.find(launch.environ).settings
        self._root = worktree.path if worktree else root
        self._cwd = worktree.cwd if worktree else launch.cwd.resolve()
        self._project = project_key(root)
        self._timeout = settings.check_timeout
        self._is_from_option = "check" in launch.options
        section: RuleLists = settings
        remembered = settings.projects.get(self._project)
        if remembered and remembered.check is not None and not self._is_from_option:
            section = remembered
        self._written = section.check
        """None if the person has never chosen."""
        self.plans_only = section.check_plans_only
        self._access = section.check_access
        for command in self._written or ():
            _require_able_to_fail(command)
        # It is found now, before the model can have changed the files that it is found in.
        self._found = self.offers()[:1] if AUTO in (self._written or ()) else []

    @property
    def is_decided(self) -> bool:
        return self._written is not None

    @property
    def is_from_option(self) -> bool:
        return self._is_from_option

    @property
    def can_be_made_plans_only(self) -> bool:
        return self.may_be_offered and self.plans_only is None and not self._is_from_option

    @property
    def commands(self) -> tuple[str, ...]:
        return tuple(self._approvers())

    @property
    def wants_one_but_has_none(self) -> bool:
        return AUTO in (self._written or ()) and not self.commands

    def obligations(self) -> list["Obligation"]:
        # Late, because the verifier is slow to load and a session must start quickly.
        from pilothouse.core.checks.obligations import check_for
        from pilothouse.core.checks.verifier import Obligation

        obligations = []
        for number, (command, approver) in enumerate(self._approvers().items(), 1):
            id = "project" if number == 1 else f"project-{number}"
            check = check_for(id, command, self._access, self._timeout)
            obligations.append(Obligation(check, "project", approver))
        return obligations

    def _approvers(self) -> dict[str, "Approver"]:
        """Returns the commands, each with who approved it."""
        approvers: dict[str, Approver] = {}
        for command in self._written or ():
            if command == OFF:
                approvers.clear()
            elif command == AUTO:
                # It comes from the project's files, and the person has not seen it.
                approvers |= {offer.command: "flag" for offer in self._found}
            else:
                approvers[command if self._is_from_option else self._from_root(command)] = "person"
        return approvers

    def offers(self) -> list[CheckOffer]:
        """Returns what the project's own files suggest, best first."""
        from pilothouse.core.proof.discovery import find_checks  # Late, for a quick start.

        found = find_checks(self._root, self._cwd)
        return [CheckOffer(command=check.command, source=check.source) for check in found]

    def choose(
        self, command: str, *, access: Access | None = None, plans_only: bool | None = None
    ) -> None:
        """`command` runs in the working folder. Raises `UserError`, also if it cannot be saved."""
        if not command:
            raise UserError("Give a command, auto or off.")
        _require_able_to_fail(command)
        if command == AUTO:
            self._found = self.offers()[:1]
            if not self._found:
                raise UserError("No check was found in this project's files. Give its command.")
        self._written = (command if command in (AUTO, OFF) else self._for_root(command),)
        self._is_from_option = False
        self._access = access
        self.keep_for_plans(plans_only)

    def keep_for_plans(self, plans_only: bool | None) -> None:
        self.plans_only = plans_only
        values = {
            "check": list(self._written or ()),
            "check_access": self._access,
            "check_plans_only": plans_only,
        }
        project = ("projects", self._project)
        save_settings(self._settings_file, {(*project, key): values[key] for key in values})

    def _for_root(self, command: str) -> str:
        if self._cwd == self._root:
            return command
        return f"cd {shlex.quote(str(self._cwd.relative_to(self._root)))} && {command}"

    def _from_root(self, command: str) -> str:
        if self._cwd == self._root:
            return command
        if command.startswith(prefix := self._for_root("")):
            return command.removeprefix(prefix)
        return f"cd {os.path.relpath(self._root, self._cwd)} && {command}"


def _require_able_to_fail(command: str) -> None:
    from pilothouse.core.proof.commands import cannot_fail  # Late, for a quick start.

    if not command.strip():
        raise UserError("The check is empty. Give a command, auto or off.")
    if reason := cannot_fail(command):
        raise UserError(f"`{one_line(command, 80)}` is no check. {reason}")
