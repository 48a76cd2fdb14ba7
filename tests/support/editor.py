"""An editor, played by the ACP SDK's own client.

Every message that the agent sends is held to the protocol's JSON Schema, from npm.
"""

import asyncio
import json
import socket
from contextlib import asynccontextmanager
from functools import cache

import acp
from acp import schema
from acp.connection import StreamDirection
from jsonschema import Draft202012Validator

from pilothouse.tui.editors.serving import serve
from support import toolchains
from support.bench import PATIENCE, lacks

NODE_MODULES = toolchains.FOLDER / "npm/node_modules"
SCHEMA = NODE_MODULES / "@agentclientprotocol/sdk/schema/v1/schema.json"
LONGEST_LINE = 1 << 24
NEVER = object()
"""As an answer, it leaves the question open."""


@cache
def _definitions():
    if not SCHEMA.exists():
        lacks("There is no schema of the Agent Client Protocol. Run scripts/toolchains.")
    return json.loads(SCHEMA.read_text())["$defs"]


@cache
def _validator(method, is_response):
    (name,) = (
        name
        for name, definition in _definitions().items()
        if definition.get("x-method") == method and name.endswith("Response") == is_response
    )
    return Draft202012Validator({"$defs": _definitions(), "$ref": f"#/$defs/{name}"})


class Editor:
    """Keeps what the agent sends, and answers its questions from a list."""

    def __init__(self, root):
        self.root = str(root)
        self.agent = None
        self.answers = []
        """Each is the start of an option's name, None to dismiss, an error to raise, or NEVER."""
        self.received = []
        self._methods = {}

    def observe(self, event):
        if event.direction is StreamDirection.INCOMING:
            self.received.append(event.message)
        elif "method" in event.message and "id" in event.message:
            self._methods[event.message["id"]] = event.message["method"]

    def check_messages(self):
        for message in self.received:
            if "method" in message:
                _validator(message["method"], is_response=False).validate(message["params"])
            elif "result" in message:
                method = self._methods[message["id"]]
                _validator(method, is_response=True).validate(message["result"])

    async def session_update(self, **_):
        pass

    async def request_permission(self, options, **_):
        answer = self.answers.pop(0)
        if answer is NEVER:
            await asyncio.Event().wait()
        if isinstance(answer, Exception):
            raise answer
        if answer is None:
            return schema.RequestPermissionResponse(outcome={"outcome": "cancelled"})
        id = next((one.option_id for one in options if one.name.startswith(answer)), answer)
        return schema.RequestPermissionResponse(outcome={"outcome": "selected", "optionId": id})

    async def create_elicitation(self, **_):
        return schema.AcceptElicitationResponse(content=self.answers.pop(0))

    async def start(self, **more):
        return (
            await self.agent.new_session(cwd=self.root, **{"mcp_servers": []} | more)
        ).session_id

    async def say(self, session, *blocks, answers=()):
        """Sends a prompt, and returns its stop reason."""
        self.answers += answers
        prompt = [schema.TextContentBlock(text=b) if isinstance(b, str) else b for b in blocks]
        async with asyncio.timeout(PATIENCE):
            return (await self.agent.prompt(session_id=session, prompt=prompt)).stop_reason

    def sent(self, method):
        return [message["params"] for message in self.received if message.get("method") == method]

    def updates(self, kind, session=None):
        return [
            params["update"]
            for params in self.sent("session/update")
            if params["update"]["sessionUpdate"] == kind and session in (None, params["sessionId"])
        ]

    def text(self, kind="agent_message_chunk", session=None):
        return "".join(update["content"]["text"] for update in self.updates(kind, session))

    @property
    def questions(self):
        return self.sent("session/request_permission")

    @property
    def calls(self):
        """Each tool call as it stands after its updates, by its title."""
        by_id = {call["toolCallId"]: dict(call) for call in self.updates("tool_call")}
        for update in self.updates("tool_call_update"):
            by_id[update["toolCallId"]] |= update
        return {call["title"]: call for call in by_id.values()}


@asynccontextmanager
async def open_editor(bench, *replies, capabilities=None, **given):
    """Connects an editor to an agent in this process. Leaving hangs up on it."""
    _definitions()
    bench.server.will(*replies)
    ours, theirs = socket.socketpair()
    agent_reader, agent_writer = await asyncio.open_unix_connection(sock=theirs)
    serving = asyncio.create_task(serve(bench.launch(**given), agent_reader, agent_writer))
    reader, writer = await asyncio.open_unix_connection(sock=ours, limit=LONGEST_LINE)
    editor = Editor(bench.root)
    editor.agent = acp.connect_to_agent(
        editor, writer, reader, observers=[editor.observe], use_unstable_protocol=True
    )
    try:
        capabilities = schema.ClientCapabilities.model_validate(capabilities or {})
        await editor.agent.initialize(protocol_version=1, client_capabilities=capabilities)
        yield editor
    finally:
        await editor.agent.close()
        writer.close()
        async with asyncio.timeout(PATIENCE):
            await serving
        agent_writer.close()
    editor.check_messages()
