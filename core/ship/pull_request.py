"""The text of a pull request, and what the person should know before it is published."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.redaction import Redactor
from pilothouse.core.base.text import clean, counted, one_line
from pilothouse.core.protocol.shipping import OpenPullRequest
from pilothouse.core.safety.secrets import is_likely_secret
from pilothouse.core.session.markdown import bullets, escape
from pilothouse.core.ship.branch import Branch
from pilothouse.core.ship.programs import Repository
from pilothouse.core.ship.status import dirty_files

_LONGEST_BODY: Final = 65_536
"""GitHub's limit, in characters."""
_CUT_SHORT: Final = "\n\n(The rest of the report is too long for a pull request.)"
_LONGEST_FILE_LIST: Final = 120


def title_for(branch: Branch, plan_title: str) -> str:
    """A commit's subject is in the repository's style, and the person has approved it."""
    if plan_title and len(branch.subjects) > 1:
        return plan_title
    return clean(branch.subjects[0])


def body_for(branch: Branch, report: str, root: Path, home: Path) -> str:
    """Returns the report without this machine's folders, or with no report the commits."""
    body = clean(report or bullets(escape(subject) for subject in branch.subjects))
    for folder, short in ((root, "."), (home, "~")):
        if folder != folder.parent:
            for spelling in (str(folder), escape(str(folder))):
                body = re.sub(rf"(?<![\w/.]){re.escape(spelling)}(?![\w-])", short, body)
    if len(body) > _LONGEST_BODY:
        body = body[: _LONGEST_BODY - len(_CUT_SHORT)] + _CUT_SHORT
    return body


def require_publishable(request: OpenPullRequest, redactor: Redactor) -> None:
    if not request.title.strip():
        raise UserError("The title is empty. Write one first.")
    if len(request.body) > _LONGEST_BODY:
        raise UserError(f"The body is over {_LONGEST_BODY:,} characters. Shorten it.")
    for name, text in (
        ("branch", request.branch),
        ("title", request.title),
        ("body", request.body),
    ):
        if spans := redactor.spans(text):
            line = text.count("\n", 0, spans[0][0]) + 1
            raise UserError(f"Line {line} of the {name} holds a secret. Take it out first.")


async def warnings_for(
    repository: Repository, branch: Branch, redactor: Redactor, home: Path
) -> list[str]:
    warnings = []
    if secrets := await _files_with_secrets(repository, branch, redactor, home):
        warnings.append(f"The commits may hold secrets, in {_named(secrets)}.")
    if dirty := list(await dirty_files(repository)):
        count = counted(len(dirty), "uncommitted file")
        warnings.append(f"{count} will not be in it: {_named(dirty)}")
    return warnings


async def _files_with_secrets(
    repository: Repository, branch: Branch, redactor: Redactor, home: Path
) -> list[str]:
    """Reads every commit, since a secret that a later one removes is pushed all the same."""
    # A binary or renamed file has no `+++` line in a patch, so names are asked for apart.
    # The second `-c` shows what a merge commit has that none of its parents has.
    log = ("-c", "core.quotePath=false", "log", "-c", "--format=", branch.commits)
    names = await repository.ask(*log, "--name-only", "-z", "--no-renames", "--diff-filter=d", "--")
    paths = filter(None, names.split("\0"))
    found = {path for path in paths if is_likely_secret(repository.root / path, home)}

    options = ("--patch", "--unified=0", "--no-prefix", "--no-color", "--no-textconv")
    patches = await repository.ask(*log, *options, "--")
    for patch in re.split(r"(?m)^diff --(?:git|combined) ", patches):
        header = re.search(r"(?m)^\+\+\+ (.*?)\t?$", patch)
        if header is None or header[1] == "/dev/null":
            continue
        if redactor.spans(_added_text(patch[header.end() :])):
            found.add(header[1])
    return sorted(found)


def _added_text(hunks: str) -> str:
    """A row has a sign for each parent, and a hunk's header has one `@` more than that."""
    header = re.search(r"(?m)^@(@+) ", hunks)
    signs = "+" * len(header[1]) if header else "+"
    return "\n".join(re.findall(rf"(?m)^{re.escape(signs)}(.*)", hunks))


def _named(paths: Sequence[str]) -> str:
    return clean(one_line(", ".join(paths), _LONGEST_FILE_LIST))
