"""Asks a policy about a command, with no session around it."""

from pilothouse.core.safety.analysis import analyse
from pilothouse.core.safety.forecast.flow import forecast
from pilothouse.core.safety.git.grants import grant_for


def effect_of(policy, command, reach="sandboxed", *, grants_git=False):
    """No variable counts as set."""
    foreseen = forecast(command, policy.places.cwd, policy.places.home, {})
    analysis = analyse(command)
    git = grant_for(analysis.parts, (), (), policy.places.home) if grants_git else None
    return policy.judge_command(analysis, reach, foreseen, git=git).effect
