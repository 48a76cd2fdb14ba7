"""Finds and opens pull requests through gh."""

import asyncio
import json
import re
import shutil
from contextlib import suppress
from typing import Final, NamedTuple

from pilothouse.core.protocol.shipping import OpenPullRequest
from pilothouse.core.ship.programs import Repository

_LOOK_SECONDS: Final = 10.0
_NOT_SIGNED_IN: Final = 4
"""See `gh help exit-codes`."""
_ADDRESS: Final = r"https?://\S+/pull/\d+"


class Outlook(NamedTuple):
    """What gh says before anything is pushed. With neither field, it may open a pull request."""

    existing: str = ""
    obstacle: str = ""


async def look_ahead(repository: Repository, *, has_branch: bool) -> Outlook:
    if not shutil.which("gh", path=repository.env.get("PATH")):
        return Outlook(obstacle="gh is not installed")
    with suppress(TimeoutError):  # Opening one will tell what is wrong.
        async with asyncio.timeout(_LOOK_SECONDS):
            ran = await repository.run("gh", "pr", "view", "--json", "state,url")
        if "known GitHub host" in ran.output:
            return Outlook(obstacle="gh knows no remote of this repository")
        if ran.exit_code == _NOT_SIGNED_IN:
            return Outlook(obstacle="gh is not signed in (gh auth login)")
        if has_branch and ran.exit_code == 0:
            return Outlook(existing=_address_if_open(ran.output))
    return Outlook()


def _address_if_open(output: str) -> str:
    with suppress(ValueError, KeyError):
        found = json.loads(output[output.index("{") : output.rindex("}") + 1])
        if found["state"] == "OPEN":
            return str(found["url"])
    return ""


async def create(repository: Repository, request: OpenPullRequest) -> tuple[str, bool]:
    """Returns the pull request's address, and whether it is new. Raises `UserError`."""
    # Without --head, gh finds the remote that the branch was pushed to, even if that is a fork.
    options = [f"--title={request.title.strip()}", f"--base={request.base}", "--body-file=-"]
    if request.as_draft:
        options.append("--draft")
    ran = await repository.run("gh", "pr", "create", *options, stdin=request.body.encode())
    addresses = re.findall(_ADDRESS, ran.output)
    if ran.exit_code == 0:
        return (addresses[-1] if addresses else ran.output.strip()), True
    if addresses and "already exists" in ran.output:
        return addresses[-1], False
    raise ran.as_error(
        f"{request.branch} is pushed, but gh opened no pull request. Try again, or copy the text."
    )
