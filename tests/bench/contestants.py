"""Who races. Add one `Contestant` to `CONTESTANTS` to enter another program.

Each program is expected under `$PEERS/<name>`. `$PEERS/node/bin` (Node.js) and
`$PEERS/tools/bin` (rg, fd) are put on PATH. `{root}` in `argv` and `env` stands for the
contestant's directory. Every entry points at the mock, approves tool calls without asking,
declares a window too large to trigger compaction, and turns off updates, telemetry and
catalogue downloads. Everything else is left at its default.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mock_model import BASE_URL, MODEL, Json

API_KEY = "dummy"
CONTEXT_TOKENS = 1_000_000


def peers() -> Path:
    return Path(os.environ["PEERS"]).resolve()


@dataclass(frozen=True)
class Contestant:
    """A program in the race: how to start it, set it up and make it run a command."""

    name: str
    argv: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)  # Relative to HOME; may use `{cwd}`.
    shell_tool: str = ""  # Empty when the program has no tool calls.
    shell_arguments: Callable[[str], Json] = lambda command: {"command": command}
    directory: str = ""  # Under $PEERS, when it differs from the name.
    is_guarded: bool = False  # Its steps must run in the sandbox, and end with a verdict.

    @property
    def root(self) -> Path:
        return peers() / (self.directory or self.name)

    def command(self) -> list[str]:
        return [word.replace("{root}", str(self.root)) for word in self.argv]

    def environment(self, home: Path, temp: Path) -> dict[str, str]:
        """Returns the program's whole environment: nothing is inherited."""
        own = {key: value.replace("{root}", str(self.root)) for key, value in self.env.items()}
        return {
            "HOME": str(home),
            "TMPDIR": str(temp),
            "PATH": f"{peers()}/node/bin:{peers()}/tools/bin:{os.defpath}",
            "PILOTHOUSE_KEEP_AWAKE": "0",
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "COLORTERM": "truecolor",
            "MOCK_API_KEY": API_KEY,
            **own,
        }

    def configure(self, home: Path, cwd: Path) -> None:
        for name, text in self.files.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text.replace("{cwd}", str(cwd)))


PI_PROVIDER = {
    "baseUrl": BASE_URL,
    "api": "openai-completions",
    "apiKey": API_KEY,
    "models": [{"id": MODEL, "contextWindow": CONTEXT_TOKENS}],
}

CODEX_CONFIG = f"""
model = "{MODEL}"
model_provider = "mock"
model_context_window = {CONTEXT_TOKENS}
approval_policy = "never"
sandbox_mode = "danger-full-access"  # No other contestant sandboxes its commands.
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
projects."{{cwd}}".trust_level = "trusted"

[features]
apps = false
plugins = false
remote_plugin = false
daemon_updates = false
in_app_updates = false
api_key_model_discovery = false

[model_providers.mock]
name = "mock"
base_url = "{BASE_URL}"
env_key = "MOCK_API_KEY"
wire_api = "responses"
"""

PILOTHOUSE = [
    *("{root}/bin/pilothouse", "--model", f"compat/{MODEL}", "--base-url", BASE_URL),
    *("--context-window", str(CONTEXT_TOKENS), "--approval", "auto"),
]

CONTESTANTS = [
    Contestant("pilothouse", [*PILOTHOUSE, "--sandbox", "off"], shell_tool="bash"),
    Contestant(
        "pilothouse-sandboxed",
        PILOTHOUSE,
        shell_tool="bash",
        directory="pilothouse",
        is_guarded=True,
    ),
    Contestant(
        "pi",
        ["{root}/node_modules/.bin/pi", "--provider", "mock", "--model", MODEL],
        env={"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1"},
        files={
            ".pi/agent/models.json": json.dumps({"providers": {"mock": PI_PROVIDER}}),
            ".pi/agent/settings.json": json.dumps({"enableAnalytics": False}),
        },
        shell_tool="bash",
    ),
    Contestant(
        "codex",
        ["{root}/node_modules/.bin/codex", "--no-daemon"],
        files={".codex/config.toml": CODEX_CONFIG},
        shell_tool="exec_command",
        shell_arguments=lambda command: {"cmd": command},
    ),
]
BY_NAME = {contestant.name: contestant for contestant in CONTESTANTS}
