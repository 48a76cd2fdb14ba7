"""Pilothouse as an agent of Harbor, which runs Terminal-Bench, SWE-bench and others.

This module runs in Harbor's Python, outside the task's container, and imports none of Pilothouse.

- The checkout that holds this file is installed, with a Python that is not on the task's PATH.
- The container is the sandbox. Ours is off, and all that a rule can allow is allowed.
- Jobs are kept, since many tasks are graded on a server that the agent leaves running.
- A run that ends short of `done` is an attempt like any other, and its status is metadata. Only a
  failure of the provider or of Pilothouse is an error, of a type that Harbor can retry.
"""

import asyncio
import json
import shlex
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed import base
from harbor.agents.options import InstalledAgentOptions
from pydantic import Field

CHECKOUT = Path(__file__).resolve().parents[3]
SOURCE_FOLDERS = ["core", "themes", "tui"]
SOURCE_FILES = ["pyproject.toml", "README.md"]

# In the container.
INSTALLED = "/installed-agent"
STATE = f"{INSTALLED}/state"
HOME = f"{STATE}/home"
INSTRUCTION = f"{STATE}/instruction.md"
PID_FILE = f"{STATE}/pid"
# With -I, a PYTHONPATH that the task sets reaches the model's commands, but not Pilothouse.
PROGRAM = f"{INSTALLED}/venv/bin/python -I {INSTALLED}/venv/bin/pilothouse"
INSTALL = f"""set -eu
export UV_PYTHON_INSTALL_DIR={INSTALLED}/python UV_UNMANAGED_INSTALL={INSTALLED}/uv
export PATH="$PATH:{INSTALLED}/uv"
command -v uv >/dev/null || curl -LsSf https://astral.sh/uv/install.sh | sh
uv venv --quiet --python 3.12 venv
uv pip install --quiet --compile-bytecode --python venv/bin/python ./source
"""
STOP = f"""pid=$(cat {PID_FILE}) && kill "$pid" || exit 0
for _ in $(seq 50); do kill -0 "$pid" || exit 0; sleep 0.2; done
kill -KILL "$pid"
"""

EVENTS = "events.jsonl"
ERRORS = "stderr.txt"
ALLOWED = ["read(/**)", "edit(/**)", "lose(/**)", "no_checkpoints"]
WEB_TOOLS = ["web_fetch", "web_search"]
OTHER_KEY_VARIABLES = {"gemini": ["GOOGLE_API_KEY"], "llamacpp": ["LLAMA_API_KEY"]}
EXIT_CODES_OF_ATTEMPTS = (0, 3, 4, 5)
ERROR_BY_PROVIDER_FAILURE = {
    "auth": base.AgentAuthenticationError,
    "network": base.NetworkConnectionError,
    "not_found": base.ModelNotFoundError,
    "overflow": base.ContextWindowExceededError,
    "overloaded": base.ApiOverloadedError,
    "quota": base.ApiUsageLimitError,
    "rate_limit": base.ApiRateLimitError,
    "refusal": base.AgentSafetyRefusalError,
    "timeout": base.ApiResponseStalledError,
}


class Options(InstalledAgentOptions):
    """What `--ak NAME=VALUE` can set."""

    flags: str = Field("", description="More options for `pilothouse run`, such as --max-cost 2.")


class Pilothouse(base.BaseInstalledAgent):
    """Installs this checkout in a task's container, and gives it the task's instruction."""

    capabilities = AgentCapabilities(native_web_tools=True)
    options_model = Options

    @staticmethod
    def name():
        return "pilothouse"

    def get_version_command(self):
        return f"{PROGRAM} --version"

    def parse_version(self, stdout):
        return stdout.split()[-1]

    async def install(self, environment):
        await self.ensure_system_dependencies(environment, ("bash", "curl", "git"))
        with tempfile.TemporaryDirectory() as source:
            copy_source(Path(source))
            await environment.upload_dir(source, f"{INSTALLED}/source")
        await self.exec_as_root(environment, INSTALL, cwd=INSTALLED)

    async def configure(self, environment):
        if not self.model_name:
            raise ValueError("Name a model, as in -m anthropic/claude-sonnet-4-6.")
        # The task may have the agent run as any user.
        await self.exec_as_root(environment, f"mkdir -p {STATE} && chmod 1777 {STATE}")

    @base.with_prompt_template
    async def run(self, instruction, environment, context):
        # In a file, it has no limit on its length, and `pkill -f` of a word in it spares us.
        await self._upload_config_text(
            environment, content=instruction, remote_path=INSTRUCTION, filename="instruction.md"
        )
        try:
            ran = await environment.exec(self._command(), env=self._variables())
        except asyncio.CancelledError:
            # Harbor's timeout ends only its own wait. The model would work on during the grading.
            await environment.exec(STOP)
            raise
        finally:
            await environment.exec(f"cp -R {HOME}/sessions {self.environment_logs_dir}")
        if ran.return_code not in EXIT_CODES_OF_ATTEMPTS:
            raise await self._error(environment, ran.return_code)

    def populate_context_post_run(self, context):
        events = []
        with suppress(FileNotFoundError):
            events = parse_events((self.logs_dir / EVENTS).read_text("utf-8", "replace"))
        result = result_in(events)
        if not result:
            return
        context.n_input_tokens = result["usage"]["input_tokens"]
        context.n_cache_tokens = result["usage"]["cache_read_tokens"]
        context.n_output_tokens = result["usage"]["output_tokens"]
        context.cost_usd = result["cost_usd"]
        context.metadata = {
            "status": result["status"],
            "reason": result["reason"],
            "verdict": result["proof"]["verdict"] if result["proof"] else None,
            "session": result["session"],
        }

    def _command(self):
        options = ["--json", "--keep-jobs", "--approval", "auto", "--sandbox", "off"]
        options += ["--model", self.model_name]
        for rule in ALLOWED:
            options += ["--allow", rule]
        if self.options.disable_web_search:
            for rule in WEB_TOOLS:
                options += ["--deny", rule]
        options += shlex.split(self.options.flags)
        logs = self.environment_logs_dir
        return (
            f"echo $$ >{PID_FILE}; exec {PROGRAM} run {shlex.join(options)}"
            f" <{INSTRUCTION} >{logs}/{EVENTS} 2>{logs}/{ERRORS}"
        )

    def _variables(self):
        """Of this machine's keys, only that of the model's provider enters the container."""
        provider = self.model_name.partition("/")[0]
        variables = {"PILOTHOUSE_HOME": HOME, "PILOTHOUSE_KEEP_AWAKE": "0"}
        for name in [f"{provider.upper()}_API_KEY", *OTHER_KEY_VARIABLES.get(provider, [])]:
            if key := self._get_env(name):
                variables[name] = key
        return variables

    async def _error(self, environment, exit_code):
        logs = self.environment_logs_dir
        last_event = await environment.exec(f"tail -n 1 {logs}/{EVENTS}")
        errors = await environment.exec(f"tail -n 20 {logs}/{ERRORS}")
        result = result_in(parse_events(last_event.stdout or ""))
        kind = base.NonZeroAgentExitCodeError
        if failure := result.get("provider_failure"):
            kind = ERROR_BY_PROVIDER_FAILURE.get(failure, base.UnknownApiError)
        return kind(f"Pilothouse exited with {exit_code}: {result.get('reason') or errors.stdout}")


def copy_source(target):
    for name in SOURCE_FOLDERS:
        caches = shutil.ignore_patterns("__pycache__")
        shutil.copytree(CHECKOUT / name, target / name, ignore=caches)
    for name in SOURCE_FILES:
        shutil.copy(CHECKOUT / name, target)


def parse_events(text):
    events = []
    for line in text.split("\n"):
        with suppress(ValueError):  # A run that was killed may end in half a line.
            events.append(json.loads(line))
    return events


def result_in(events):
    """Returns the `result` event, or an empty one."""
    return next((event for event in reversed(events) if event["type"] == "result"), {})
