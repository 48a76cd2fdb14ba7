"""An MCP server for the test's own process, whose lists and results may break the protocol."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

THINGS = "issue invoice branch comment label release webhook ticket report order"
ACTIONS = "create get list update delete search close move copy merge send pin share lock watch"


def listing(name, schema=None, description="", **more):
    schema = {"type": "object"} if schema is None else schema
    return {"name": name, "description": description, "inputSchema": schema, **more}


def realistic_tools():
    """Returns 150 tools of about a kilobyte each."""
    option = {"type": "string", "description": "Narrows down what is affected. " * 3}
    properties = dict.fromkeys(("owner", "project", "cursor", "fields"), option)
    properties["ids"] = {"type": "array", "items": {"type": "integer"}}
    schema = {"type": "object", "properties": properties}
    advice = "Large results come in pages, and the caller needs the right to see them. " * 4
    return [
        listing(
            f"{action}_{thing}",
            schema,
            f"Use this to {action} a {thing}. {advice}",
            annotations={"readOnlyHint": action in ("get", "list")},
        )
        for thing in THINGS.split()
        for action in ACTIONS.split()
    ]


class Catalog(ThreadingHTTPServer):
    """Serves any number of servers, each at a path of its own. A call echoes its arguments."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.tools = {}
        self.results = {}
        """What a tool gives in place of the echo, by its name."""
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def serve(self, **tools_by_server):
        """Returns the `mcp` setting for these servers."""
        self.tools |= tools_by_server
        port = self.server_port
        return {name: {"url": f"http://127.0.0.1:{port}/{name}"} for name in tools_by_server}

    def answer(self, server, method, params):
        if method == "initialize":
            return {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": server, "version": "1"},
                "instructions": f"Be brief with {server}.",
            }
        if method == "tools/list":
            return {"tools": self.tools[server]}
        if method == "tools/call":
            echo = f"{params['name']} {json.dumps(params.get('arguments') or {})}"
            return self.results.get(params["name"], {"content": [{"type": "text", "text": echo}]})
        return None


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        result = self.server.answer(self.path[1:], message["method"], message.get("params"))
        reply = {"jsonrpc": "2.0", "id": message.get("id"), "result": result}
        if result is None:
            reply = {"jsonrpc": "2.0", "id": reply["id"], "error": {"code": -32601, "message": "?"}}
        body = json.dumps(reply).encode() if "id" in message else b""
        self.send_response(200 if body else 202)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
