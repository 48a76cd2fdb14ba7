"""`/reload`: reads the user's files again, and puts what has changed into the running session.

- No agent is at work meanwhile: a turn that starts waits. Jobs and unchanged MCP servers go on.
- All is read before anything is replaced. If a file that was in use is now broken, nothing is.
- The model may have written any of these files. So whatever would let more happen is shown to the
  person first: changed files that need trust, wider rules, and other hooks or servers. `--trust`
  covers a project's files only as they were at the start.
- If the person declines, or nobody is there, the settings stay as they were. Instructions, skills
  and agents grant nothing, so they are still read.
- The system prompt and the tools are made in the same way as at the start. If no file that feeds
  them has changed, they come out the same, and the provider's cache holds.
"""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.inventory import Item
from pilothouse.core.base.text import clean
from pilothouse.core.engine.assembly import Extensions, read_extensions, use_extensions
from pilothouse.core.engine.inventory_report import places_of
from pilothouse.core.engine.reload_changes import describe_changes, widenings
from pilothouse.core.engine.unused_pointer import point_out_unused
from pilothouse.core.extensions.instruction_files import KIND as INSTRUCTION_FILE
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.protocol.questions import WIDENINGS, TrustQuestion
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.core.settings.loading import LoadedSettings, load_settings
from pilothouse.core.settings.schema import Settings
from pilothouse.core.settings.trust import trust
from pilothouse.core.system.repository import find_root

_RULES_AND_PROGRAMS: Final = ("allow", "ask", "deny", "projects", "hooks", "mcp", "plugin_dir")
_READ_AT_EACH_USE: Final = (
    "lint",
    "notify",
    "offer_review",
    "parallel_calls",
    "plan_workers",
    "max_retries",
    "agent_quiet_after",
)
_RELOADED_SETTINGS: Final = (*_RULES_AND_PROGRAMS, *_READ_AT_EACH_USE)
_SAVED_BY_THE_SESSION: Final = ("theme", "model")
"""Each has a slash command, which changes it at once and may then save it."""
_NOTED_BY_SERVERS: Final = ("MCP tool",)


class Rereading:
    """One reading of the files."""

    def __init__(self, launch: Launch, runtime: Runtime, loaded: LoadedSettings) -> None:
        """`loaded` is what the session runs on."""
        self._launch = launch
        self._runtime = runtime
        self._old = loaded
        self._home = Home.find(launch.environ)
        self._root = find_root(launch.cwd.resolve())
        self._inventory = runtime.journal.inventory
        self._remarks: list[str] = []

    async def run(self, use_settings: Callable[[LoadedSettings], Awaitable[None]]) -> None:
        """`use_settings` takes them to the parts outside the runtime. Raises `UserError`."""
        runtime = self._runtime
        loaded = await self._accepted_settings()
        before = list(self._inventory)
        comparable = self._without_files_read_on_the_way(before)
        extensions = self._read_extensions(loaded, before)

        old_settings = runtime.settings
        old_prefix = (runtime.system_prompt, runtime.toolbox.specs)
        new_values = {name: getattr(loaded.settings, name) for name in _RELOADED_SETTINGS}
        runtime.shared.settings = old_settings.model_copy(update=new_values)
        if loaded is not self._old:  # Or else the rules saved since then would be lost.
            runtime.guard.rulebook.use(loaded.settings)
        use_extensions(runtime, self._launch, loaded, extensions)
        await use_settings(loaded)

        sentences = describe_changes(comparable, list(self._inventory), places_of(runtime))
        sentences += self._describe_settings(old_settings, loaded.settings)
        has_new_prefix = old_prefix != (runtime.system_prompt, runtime.toolbox.specs)
        if has_new_prefix and runtime.state.history.items:
            sentences.append("The prompt has changed, so the next request is not cached.")
        if not (sentences or self._remarks):
            sentences.append("Nothing has changed.")
        runtime.journal.notify(" ".join(["Reloaded.", *sentences, *self._remarks]))
        for warning in loaded.warnings:
            if warning not in self._old.warnings:
                runtime.journal.notify(warning, "warning")
        point_out_unused(runtime.journal, self._home, self._root, attended=self._launch.attended)

    async def _accepted_settings(self) -> LoadedSettings:
        """Returns the new settings as far as the person accepts them, or else the old ones."""
        loaded = self._load(trust=False)
        if loaded.untrusted:
            is_as_accepted = loaded.project_files == self._old.project_files
            if is_as_accepted and not self._old.untrusted:
                loaded = self._load_trusted(loaded)
            elif trusted := await self._ask_for_trust(loaded):
                return trusted
            elif self._old.uses_project_files:  # To drop them would drop their guards.
                return self._keep_old_settings()
        if wider := self._widenings(loaded):
            question = TrustQuestion(files=wider, changed=True)
            if not await self._is_accepted(question):
                return self._keep_old_settings()
        return loaded

    async def _ask_for_trust(self, untrusted: LoadedSettings) -> LoadedSettings | None:
        loaded = self._load_trusted(untrusted)
        files = loaded.project_files
        in_use = {} if self._old.untrusted else self._old.project_files
        to_show = {name: text for name, text in files.items() if in_use.get(name) != text}
        question = TrustQuestion(
            files=self._widenings(loaded) | to_show,
            changed=untrusted.changed or self._old.uses_project_files,
        )
        if not await self._is_accepted(question):
            return None
        with suppress(OSError):  # Then it is asked again next time.
            trust(self._home, self._root, files)
        return loaded

    async def _is_accepted(self, question: TrustQuestion) -> bool:
        answer = await self._runtime.questions.ask(question)
        return answer is not None and answer.choice == "trust"

    def _load_trusted(self, untrusted: LoadedSettings) -> LoadedSettings:
        loaded = self._load(trust=True)
        if loaded.project_files != untrusted.project_files:
            raise _not_reloaded("This folder's settings changed while they were read.")
        return loaded

    def _load(self, *, trust: bool) -> LoadedSettings:
        launch = replace(self._launch, trust=trust, trusted_digest="", trust_predates_hooks=False)
        try:
            loaded = load_settings(launch, self._root)
        except UserError as error:
            raise _not_reloaded(str(error)) from None
        self._refuse_if_broken(self._old.items, loaded.items)
        return loaded

    def _widenings(self, loaded: LoadedSettings) -> dict[str, str]:
        """Returns them as one of the files of a question, so that any client shows them."""
        rulebook = self._runtime.guard.rulebook
        new_rules = rulebook.rules_from(loaded.settings)
        lines = list(widenings(self._old, loaded, rulebook.saved, new_rules))
        return {WIDENINGS: clean("\n".join(lines))} if lines else {}

    def _keep_old_settings(self) -> LoadedSettings:
        self._remarks.append(
            "The changed settings were not accepted, so rules, hooks, plugins and servers stay "
            "as they were."
        )
        return self._old

    def _read_extensions(self, loaded: LoadedSettings, before: list[Item]) -> Extensions:
        """Fills the inventory anew, or else leaves it as it was."""
        self._inventory.clear()
        self._inventory.add(loaded.items)
        self._inventory.add(item for item in before if item.kind in _NOTED_BY_SERVERS)
        try:
            extensions = read_extensions(self._launch, self._runtime.guard, loaded.plugins)
            extensions.read_now()
            self._refuse_if_broken(before, list(self._inventory))
        except UserError:
            self._inventory.clear()
            self._inventory.add(before)
            raise
        return extensions

    def _refuse_if_broken(self, before: Sequence[Item], after: Sequence[Item]) -> None:
        in_use = {item.source for item in before if item.cause is None}
        known = {item.key for item in before if item.cause == "broken"}
        for item in after:
            if item.cause == "broken" and item.source in in_use and item.key not in known:
                place = "" if item.source in item.reason else f"{item.source}: {item.name}. "
                raise _not_reloaded(places_of(self._runtime).shorten(place + item.reason))

    def _without_files_read_on_the_way(self, items: list[Item]) -> list[Item]:
        """Instructions in other folders are read at each touch, so a reload does not drop them."""
        standing = set(map(str, self._runtime.shared.instructions.files.values()))
        return [item for item in items if item.kind != INSTRUCTION_FILE or item.source in standing]

    def _describe_settings(self, old: Settings, new: Settings) -> Iterator[str]:
        differing = [
            name for name in Settings.model_fields if getattr(old, name) != getattr(new, name)
        ]
        if taken := [name for name in differing if name in _READ_AT_EACH_USE]:
            yield f"Changed settings: {', '.join(taken)}."
        known = (*_RELOADED_SETTINGS, *_SAVED_BY_THE_SESSION)
        if waiting := [name for name in differing if name not in known]:
            yield f"These settings change only with /new: {', '.join(waiting)}."


def _not_reloaded(problem: str) -> UserError:
    return UserError(f"Nothing was reloaded, and the session goes on as it was. {problem}")
