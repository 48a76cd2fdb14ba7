"""Lifts the product's limits of a few seconds, which a busy machine would reach by itself.

After each of these the product gives up on something, or decides otherwise, so a longer one costs
a test that passes no time. A test that is about one sets it. A program that starts from nothing,
and not in a fork, has them as they are shipped.
"""

from importlib import import_module

LIFTED_SECONDS = 15
"""Below the tests' patience, so that reaching a limit by chance fails no test."""
SHORT_LIMITS = (
    "changes.scopes._CHECKPOINT_PATIENCE",
    "client.visiting._PEEK_SECONDS",
    "host.card_keeper._LONGEST_LAST_COUNT",
    "loop.claude.session._GRACE_SECONDS",
    "providers.former_port._CONNECT_TIMEOUT",
    "safety.forecast.flow._MAX_SECONDS",
    "system.checkpoints.SILENT_SECONDS",
    "system.checkpoints._SLOW_ATTEMPT_SECONDS",
    "system.git_status._TIMEOUT",
    "system.ignored_files.SEARCH_SECONDS",
    "system.sleep_inhibitor._EXIT_TIMEOUT",
    "system.uncovered.SEARCH_SECONDS",
    "undo.authorship.QUICK_COMMAND_SECONDS",
    "workspace.git.launch._CLEAN_UP_SECONDS",
)


def lift_short_limits():
    """Does so for the rest of this process's life, and for its forks."""
    places = [f"pilothouse.core.{limit}".rsplit(".", 1) for limit in SHORT_LIMITS]
    limits = [(import_module(module_name), name) for module_name, name in places]
    for module, name in limits:
        assert hasattr(module, name), f"{module.__name__} has no {name}"
        setattr(module, name, LIFTED_SECONDS)
