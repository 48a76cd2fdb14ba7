"""Remembers which hooks in the working tree the person had, or has since agreed to.

Closing them does not keep them as they were: a checkout changes them, and only what exists can be
made read-only. So the person is told when they change during a command, and is asked before a
changed one runs with git's credentials.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from pilothouse.core.safety.git.tree_hooks import HookState, listed_names
from pilothouse.core.safety.layout import SandboxLayout


@dataclass
class KnownHooks:
    """The project and its worktrees share one."""

    accepted: HookState = frozenset()
    """As they were when the session opened, and at each remote command that was allowed."""
    warn: Callable[[str], object] = lambda _: None
    _reported: HookState = field(default=frozenset(), init=False)

    def accept(self, state: HookState) -> None:
        self.accepted |= state

    @contextmanager
    def watching(self, layout: SandboxLayout) -> Iterator[None]:
        """Warns of what is new after the block. A hook that has gone can do no harm."""
        before = layout.hook_state()
        try:
            yield
        finally:
            if new := layout.hook_state() - before - self.accepted - self._reported:
                self._reported |= new
                self.warn(
                    f"Git's hooks changed while a command ran: {listed_names(new)}. "
                    "They run outside the sandbox when you use git, so look at them first."
                )
