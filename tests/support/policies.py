"""Asks a policy about a command, with no session around it."""

from pilothouse.core.safety.analysis import analyse
from pilothouse.core.safety.forecast.flow import forecast


def effect_of(policy, command, reach="sandboxed"):
    """No variable counts as set."""
    foreseen = forecast(command, policy.places.cwd, policy.places.home, {})
    return policy.judge_command(analyse(command), reach, foreseen).effect
