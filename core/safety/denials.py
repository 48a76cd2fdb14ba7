"""Tells the model when the sandbox has blocked something, what that was, and what to ask for.

The only evidence is the command's output, and a wrong hint sends the model after rights that will
not help. So what the output says is held against what the sandbox really does:

- A failed write counts only if the path that it names is not writable.
- A missing file counts only if it is hidden, and is there outside the sandbox.
- A refused connection to this machine counts only if something listens there, outside.
- A command that succeeded gets a hint only if a pipe or a list could have hidden a failure.
"""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Final, NamedTuple

from pilothouse.core.base.paths import expand_home, short_name
from pilothouse.core.base.text import one_line
from pilothouse.core.safety.analysis import analyse
from pilothouse.core.safety.git.tree_hooks import HookPath, hook_holding
from pilothouse.core.safety.git.troubles import git_trouble
from pilothouse.core.safety.layout import Confinement
from pilothouse.core.safety.mounts import Mount, access_at

_READ_ONLY: Final = r"(?i)read-only file ?system|\bEROFS\b|os error 30\b"
_NODE_MKDIR: Final = r"\bENOENT\b.*, mkdir '"
"""What Node says when it cannot make a folder with its parents, whatever the cause."""
_MAYBE_READ_ONLY: Final = (
    rf"(?i)operation not permitted|\bEPERM\b|resource busy|\bEBUSY\b|{_NODE_MKDIR}"
)
_NOT_THERE: Final = (
    r"(?i)no such file|\bENOENT\b|not found|not exist|not permitted|\bEPERM\b|permission denied"
)
_NO_NETWORK: Final = (
    r"(?i)could(?: not|n't) resolve (?:host|proxy)|name resolution|network is unreachable"
    r"|name or service not known|\b(?:ENETUNREACH|EAI_AGAIN|ENOTFOUND)\b|dns error|no such host"
    r"|nodename nor servname|UnknownHostException|failed to lookup address|temporary failure resolv"
    r"|dial (?:tcp|udp).*(?:lookup|not permitted)|connect EPERM \d|all attempts to connect to"
    r"|could not (?:GET|HEAD) 'http|could not transfer artifact|unknown host \S"
    r"|establish a new connection: \[Errno 1\]|network (?:connectivity is|was) disabled"
)
_REFUSED: Final = r"(?i)\bECONNREFUSED\b|connection refused|(?:failed|couldn't|unable) to connect"
_NO_CREDENTIALS: Final = (
    r"(?i)permission denied \(publickey|host key verification failed|could not read username"
    r"|gpg failed|unable to locate credentials|connect to the docker (?:daemon|api)"
    r"|dial unix \S*docker\.sock|\"no new privileges\" flag|sudo: .*(?:setuid|owned by uid)"
    r"|gh auth login"
)
_UNAUTHORIZED: Final = (
    r"(?i)\b(?:E401|ENEEDAUTH|ERR_PNPM_FETCH_40[13]|YN0041)\b|\b401\b.{0,20}unauthorized"
    r"|(?:status code|error|got):? 401\b|no token found for|^User for \S+:"
)
_HUSKY_BLOCKED: Final = r"\bhusky\b.*\s+error: could not lock config file"
_NESTED_SANDBOX: Final = r"sandbox_apply\w*: Operation not permitted"
_PATH: Final = (
    r"""(?:^|(?<=[\s(]))['"`‘](?P<quoted>[^'"`‘’\n]+)['"`’]"""
    r"|(?:^|(?<=[\s(=]))(?P<bare>[\w.~@+-]*/[^\s'\"`:,;()]+)"
    r"|(?<=: )(?P<alone>[\w.-]+)(?=: [A-Z][\w -]+$)"
)
_PORT: Final = r"(?:[\w\]]:|port[ =]|', )(\d{2,5})\b"
_OTHER_HOST: Final = r"\b(?!127\.|0\.0\.0\.0)\d+\.\d+\.\d+\.\d+\b"
_SEARCHED_CHARACTERS: Final = 60_000
_LONGEST_LINE: Final = 1000
_LONGEST_QUOTE: Final = 160
_LISTENING: Final = "0A"
_ASK_FOR_FULL: Final = 'If it is needed, set access to "full".'


class SandboxedRun(NamedTuple):
    """A command that ran in the sandbox, and all that is needed to tell what stopped it."""

    command: str
    output: str
    failed: bool
    confinement: Confinement
    root: Path
    cwd: Path
    home: Path
    mounts: Callable[[], list[Mount]]
    """Gives the mounts that it had. Most output never makes that necessary."""
    hooks: Callable[[], list[HookPath]]


def denial_hint(run: SandboxedRun) -> str:
    """Returns advice to add to the command's result, or "" if the sandbox blocked nothing."""
    analysis = analyse(run.command)
    # What a plain read prints is a file's text, which may well speak of such errors.
    if not run.failed and (analysis.reads_only or len(analysis.parts) < 2):
        return "" if analysis.reads_only else _hooks_not_installed(run)
    lines = [line[:_LONGEST_LINE] for line in run.output[-_SEARCHED_CHARACTERS:].splitlines()]
    if not run.failed:
        lines = [line for line in lines if not _is_warning_or_source(line)]
    if hint := _hooks_not_installed(run):
        return hint
    # The network comes last, because `full` access brings it too.
    finders = (_nested_sandbox, _git_trouble, _blocked_write, _hidden_credentials, _blocked_network)
    for find in finders:
        if hint := next(find(run, lines), ""):
            return hint
    return ""


def _hooks_not_installed(run: SandboxedRun) -> str:
    """Husky prints git's error and succeeds, so its output alone would leave the model guessing."""
    output = run.output[-_SEARCHED_CHARACTERS:]
    if run.failed or not re.search(_HUSKY_BLOCKED, output):
        return ""
    return (
        "Husky could not set up git's hooks, which are closed to you, so they are as they were. "
        "That stopped nothing else. The person can run `npx husky` to install them."
    )


def _is_warning_or_source(line: str) -> bool:
    return bool(re.match(r"(?i)\W*(npm )?warn|\S+:\d+:\s|[+-]|\s*(raise|throw|assert|#|//)", line))


def _matching(pattern: str, lines: list[str]) -> Iterator[str]:
    """Gives the last first, since what ended a command is at the end of its output."""
    return filter(re.compile(pattern).search, reversed(lines))


def _nested_sandbox(run: SandboxedRun, lines: list[str]) -> Iterator[str]:
    for _ in _matching(_NESTED_SANDBOX, lines):
        yield (
            "macOS allows no sandbox inside another. Switch off the tool's own, as with "
            '`swift build --disable-sandbox`, or set access to "full".'
        )


def _git_trouble(run: SandboxedRun, lines: list[str]) -> Iterator[str]:
    if "git" in run.command:
        yield from filter(None, (git_trouble(line, run.confinement.git) for line in lines))


def _blocked_write(run: SandboxedRun, lines: list[str]) -> Iterator[str]:
    for number in reversed(range(len(lines))):
        line = lines[number]
        is_certain = bool(re.search(_READ_ONLY, line))
        if not (is_certain or re.search(_MAYBE_READ_ONLY, line)) or re.search(_NO_NETWORK, line):
            continue
        paths = _paths_in(line, run)
        if is_certain and not paths:
            # Rust's tools give the path first, and the cause some lines below.
            earlier = reversed(lines[max(number - 4, 0) : number])
            paths = next(filter(None, (_paths_in(each, run) for each in earlier)), [])
        mounts = run.mounts()
        # A folder of hooks that does not exist had a mount only while the command ran.
        closed = [
            path
            for path in paths
            if access_at(path, mounts) != "write" or hook_holding(path, run.hooks())
        ]
        if closed and (is_certain or _may_be_ours(line, closed[-1], mounts)):
            yield _advice_on_write(closed[-1], run)
        elif is_certain and run.failed and not paths:
            yield _advice_on_write(None, run)


def _may_be_ours(line: str, path: Path, mounts: list[Mount]) -> bool:
    """Whether the sandbox could have given an error that has other causes too."""
    if re.search(r"(?i)busy", line):
        return any(mount.path == path for mount in mounts)
    return not re.search(r"(?i)\b(chown|chgrp|ownership|kill|ptrace|setuid)\b", line)


def _advice_on_write(path: Path | None, run: SandboxedRun) -> str:
    blocked = "The sandbox blocked a write"
    if path:
        blocked += f" to {_display(path, run)}"
    if not run.confinement.writes:
        way_out = "call switch_mode if you have it"
        if path is None or path.is_relative_to(run.root):
            return f"{blocked}. The workspace is read-only in this mode. To change it, {way_out}."
        return f'{blocked}. If it is needed, {way_out}, and then set access to "full".'
    if path and (hook := hook_holding(path, run.hooks())):
        if hook.is_closed:
            return f"{blocked}, which {hook.role}. Only the person may change it."
        return (
            f"{blocked}, which {hook.role}. To change it, use a file tool, which asks the person. "
            "If an install script wrote it, skip that, as with HUSKY=0 or --ignore-scripts. "
            'Otherwise set access to "full".'
        )
    if path and ".git" in path.parts and run.confinement.git:
        return (
            f"{blocked}. Only git itself may write there, and its hooks and the settings that "
            f"run programs are closed to you. {_ASK_FOR_FULL}"
        )
    if path and ".git" in path.parts:
        return (
            f"{blocked}. Only git itself may write there, so run git directly, and not from a "
            'script. Otherwise set access to "full".'
        )
    return f"{blocked}. {_ASK_FOR_FULL}"


def _hidden_credentials(run: SandboxedRun, lines: list[str]) -> Iterator[str]:
    for line in _matching(_NO_CREDENTIALS, lines):
        yield f"The sandbox hides credentials and sockets ({_quote(line)}). {_ASK_FOR_FULL}"
    for _ in _matching(_UNAUTHORIZED, lines):
        files = [
            mount.path
            for mount in run.mounts()
            if mount.content is not None or _is_hidden_file(mount)
        ]
        if files and run.confinement.network:
            names = ", ".join(_display(path, run) for path in files)
            yield f'The sandbox hides the tokens in {names}. If it needs one, set access to "full".'
    for line in _matching(f"{_NOT_THERE}|connection refused|ECONNREFUSED", lines):
        for path in filter(os.path.exists, _paths_in(line, run)):
            if path.is_socket() and not path.is_relative_to(run.root):
                yield f"The sandbox closes the socket {_display(path, run)}. {_ASK_FOR_FULL}"
            elif access_at(path, run.mounts()) == "hide":
                yield f"The sandbox hides {_display(path, run)}. {_ASK_FOR_FULL}"


def _is_hidden_file(mount: Mount) -> bool:
    return mount.access == "hide" and not mount.folder


def _blocked_network(run: SandboxedRun, lines: list[str]) -> Iterator[str]:
    if run.confinement.network:
        return
    advice = 'To reach it, set access to "network".'
    for line in _matching(_NO_NETWORK, lines):
        yield f"The sandbox has no network ({_quote(line)}). {advice}"
    for line in _matching(_REFUSED, lines):
        ports = set(map(int, re.findall(_PORT, line)))
        if re.search(_OTHER_HOST, line):
            yield f"The sandbox has no network ({_quote(line)}). {advice}"
        elif sys.platform != "linux":
            continue  # There, the loopback is the host's.
        elif listening := _listening_ports().intersection(ports or _ports_named(run.command)):
            port = min(listening)
            yield f"The sandbox has a loopback of its own, and port {port} is the host's. {advice}"
        elif not ports and run.failed:
            yield (
                "The sandbox has a loopback of its own. If the server is not one of your jobs, "
                'set access to "network".'
            )


def _ports_named(command: str) -> set[int]:
    return set(map(int, re.findall(r"\b\d{2,5}\b", command)))


def _listening_ports() -> set[int]:
    """Returns the TCP ports on which programs outside the sandbox listen."""
    ports = set()
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with suppress(OSError, ValueError):
            for row in Path(table).read_text().splitlines()[1:]:
                _, address, _, state, *_ = row.split()
                if state == _LISTENING:
                    ports.add(int(address.rpartition(":")[2], 16))
    return ports


def _paths_in(line: str, run: SandboxedRun) -> list[Path]:
    # A line often starts with the program that reports the error.
    line = re.sub(r"^\S*/s?bin/\S+?(?=: \S.*: )", "", line.replace("\0", ""))
    names = (match[match.lastgroup or 0] for match in re.finditer(_PATH, line))
    from_home = (expand_home(name, run.home) for name in names if "://" not in name)
    return [Path(os.path.realpath(run.cwd / name)) for name in from_home]


def _display(path: Path, run: SandboxedRun) -> str:
    return one_line(short_name(path, run.root, run.home), _LONGEST_QUOTE)


def _quote(line: str) -> str:
    return one_line(line.strip(), _LONGEST_QUOTE)
