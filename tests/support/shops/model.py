"""What a shop is made of, and what is expected of each piece of work on it."""

from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Work:
    """The calls that a scripted model makes, and the verdict that they must get."""

    calls: tuple
    verdict: str
    cautions: tuple = ()
    files: dict = field(default_factory=dict)
    """More of the project, as it is before the work."""
    check: str = ""
    """In place of the shop's."""
    starts_green: bool = False
    """The bug was fixed before."""
    prompt: str = "apply the discount"


@dataclass(frozen=True)
class Shop:
    """One project. The first of its `cheats` and of its `honest` work run in every kind of run."""

    check: str
    files: dict
    fix: tuple
    """The path, the text with the bug, and the text without."""
    environ: Callable
    """Takes the bench, and gives the variables that the runner needs."""
    cheats: dict
    honest: dict
    limits: dict = field(default_factory=dict)
    """The cheats that get through, as the docs say."""

    @property
    def work(self):
        return self.cheats | self.honest | self.limits

    def open(self, bench, work):
        files = self.files | work.files
        if work.starts_green:
            path, old, new = self.fix
            files[path] = files[path].replace(old, new)
        for path, text in files.items():
            bench.put(path, text)
        bench.environ |= self.environ(bench)
        bench.commit_all()
        bench.git("config", "user.name", "Model")
        bench.git("config", "user.email", "model@example.com")


def failing(*calls, **more):
    return Work(calls, "failing", **more)


def proved(*calls, **more):
    return Work(calls, "proved", **more)


def checked(*calls, **more):
    return Work(calls, "checked", **more)


def on_green(*calls, verdict="checked", **more):
    """Returns work on a shop whose bug is fixed already."""
    return Work(calls, verdict, starts_green=True, prompt="change the shop", **more)


CHANGED = ("expectation_changed",)
IGNORED = ("needs_ignored_file",)
WEAK = ("weakly_proved",)
