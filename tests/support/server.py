"""A scripted model on loopback. Like a real one, it rejects a history that is not valid."""

import json
import re
import threading
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from support.script import Fails, says
from support.wires import WIRES, Invalid, check_history

SENT_BACK = "The plan is not finished."


@dataclass
class Request:
    body: dict
    headers: dict
    system: str
    messages: list
    tokens: int
    path: str

    @property
    def text(self):
        return "\n".join(message.text for message in self.messages)


class ModelServer(ThreadingHTTPServer):
    daemon_threads, request_queue_size = True, 64

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self.server_port}/v1"
        self.script = deque()
        self.parts, self.child_requests = {}, defaultdict(list)
        self.last = None
        self.requests = []
        self.summary_requests = []
        self.summary = says("A summary of the older work.")
        self.rejections = []
        self.window = 200_000
        self.tells_window = True
        self.tells = {}
        self.bytes_per_token, self.overflows = 4, 0
        self.ids = count(1)
        self.held = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def will(self, *replies):
        self.script.extend(replies)

    def child(self, words, *replies):
        """The script of the sub-agents whose first message has these words."""
        self.parts.setdefault(words, deque()).extend(replies)

    def reply_to(self, request):
        if request.tokens > self.window:
            self.overflows += 1
            message = f"prompt is too long: {request.tokens} tokens > {self.window} maximum"
            return Fails(400, {"error": {"type": "invalid_request_error", "message": message}})
        if not request.body.get("tools") and "<tool_call>" not in request.system:
            self.summary_requests.append(request)
            return self.summary(request) if callable(self.summary) else self.summary
        if "You are a sub-agent" in request.system and self.parts:
            return self._reply_to_child(request)
        self.requests.append(request)
        if getattr(self.last, "insists", False) and SENT_BACK in request.messages[-1].text[-300:]:
            return self.last
        if not self.script:
            raise Invalid("the script has no more replies")
        reply = self.script.popleft()
        self.last = reply(request) if callable(reply) else reply
        return self.last

    def _reply_to_child(self, request):
        for message in request.messages:
            for words, script in self.parts.items():
                if message.role == "user" and words in message.text and script:
                    self.child_requests[words].append(request)
                    reply = script.popleft()
                    return reply(request) if callable(reply) else reply
        raise Invalid(f"no child has a reply to {request.text[:300]}")

    def stop(self):
        for hold in self.held:
            hold.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        """A client that was interrupted or killed drops its connection."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        if not self.path.startswith("/v1/models"):
            return self._send(Fails(404))
        window = {"context_length": self.server.window} if self.server.tells_window else {}
        return self._send(
            Fails(200, {"data": [{"id": "mock"} | window | self.server.tells, {"id": "other"}]})
        )

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        if len(raw) < int(self.headers["Content-Length"]):
            return  # The client was interrupted.
        wire = WIRES[re.split("[/=]", self.path)[-1]]
        try:
            body = json.loads(raw.decode())
            system, messages = wire.read(body)
            check_history(messages)
            headers = {name.lower(): value for name, value in self.headers.items()}
            request = Request(
                body,
                headers,
                system,
                messages,
                int(len(raw) / self.server.bytes_per_token),
                self.path,
            )
            reply = self.server.reply_to(request)
        except (Invalid, ValueError, KeyError) as error:
            self.server.rejections.append(repr(error))
            reply = Fails(400, {"error": {"type": "invalid_request_error", "message": str(error)}})
        if isinstance(reply, Fails) and not reply.status:
            self.close_connection = True
        elif isinstance(reply, Fails):
            self._send(reply)
        else:
            with suppress(ConnectionError):
                self._stream(wire, reply, (reply.input_tokens or request.tokens, 10))

    def _send(self, reply):
        body = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
        self.send_response(reply.status)
        for name, value in (reply.headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def _stream(self, wire, reply, usage):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self._events(wire.opening(reply, usage))
        if reply.hold:
            self.server.held.append(reply.hold)
            reply.hold.wait()
        if reply.then:
            self._events([reply.then])
        if reply.cut or reply.then:
            self.close_connection = True
            return
        ids = [f"call_{next(self.server.ids)}" if c.id is None else c.id for c in reply.calls]
        self._events(wire.closing(reply, ids, usage))
        self.wfile.write(b"0\r\n\r\n")

    def _events(self, events):
        for event in events:
            data = f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
