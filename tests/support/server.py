"""A scripted model on loopback. Like a real one, it rejects a history that is not valid.

A request gets its reply from the first of these that applies:

1. One that is larger than `window` gets the error for a prompt that is too long.
2. One that offers no tools, such as a request for a summary, gets `summary`.
3. A sub-agent's gets the next reply of the script that `child` gave it.
4. Any other gets the next reply of the script that `will` gave.

A reply may also be a function, which is given the request. A request that is not valid, or that
has no reply left, is added to `rejections`, and the `server` fixture then fails the test.
Under a real model's name, it also keeps to that model's limits, which `vendors` has.
"""

import json
import re
import socket
import threading
import time
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from support.script import Fails, Says, says
from support.vendors import as_the_vendor_sends, check_limits
from support.wires import WIRES, Invalid, check_history

SENT_BACK = "The plan is not finished."
"""The engine's words to a model that stops with work still open."""
SENT_BACK_WITHIN = 300
"""How near to the end of the last message those words are, in characters."""
OUTPUT_TOKENS = 10
_SEARCH_TOOL = re.compile(rb'"tools":\[\{("type":"web_search|"googleSearch")')


@dataclass
class Request:
    """A request as it was sent, and as its wire format reads it."""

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
    """Serves every wire format from its own thread, and keeps the requests that it gets."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, tls=None, *, is_buffered=False):
        super().__init__(("127.0.0.1", 0), Handler)
        scheme = "http"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
            scheme = "https"
        self.url = f"{scheme}://127.0.0.1:{self.server_port}/v1"

        self.is_buffered = is_buffered
        """Whether events are written together up to the next pause, and wake the client once."""
        self.script = deque()
        self.parts = {}
        """The scripts of sub-agents, by the words that pick each one."""
        self.summary = says("A summary of the older work.")
        self.search = Fails(400, "This server has no search.")
        """The response to a request for the provider's own web search."""
        self.window = 200_000
        self.bytes_per_token = 4
        self.tells_window = True
        """Whether the list of models gives the window."""
        self.key = None
        """If this is set, a request with any other key is refused."""
        self.list_status = 200
        self.tells = {}
        """Further fields for the list of models."""
        self.own_pages = _no_page
        """Gives the JSON of any further page: see `local_servers.py`."""

        self.requests = []
        self.child_requests = defaultdict(list)
        self.summary_requests = []
        self.search_bodies = []
        self.rejections = []
        self.overflows = 0
        self.held = []
        """The `hold` of each stream that has stalled so far."""

        self.ids = count(1)
        self._last_reply = None
        self._is_stopping = False
        self._accepting = threading.Thread(target=self._accept_until_stopped, daemon=True)
        self._accepting.start()

    def _accept_until_stopped(self):
        """Unlike `serve_forever` it does not poll, so `stop` has to wake it."""
        while not self._is_stopping:
            self.handle_request()

    @property
    def is_plain(self):
        """Whether it does not pose as a known program, such as Ollama, or as one that is down."""
        return self.own_pages is _no_page and not self.tells and self.list_status == 200

    def will(self, *replies):
        """Adds to the script of the main agent."""
        self.script.extend(replies)

    def child(self, words, *replies):
        """Adds to the script of the sub-agents whose first message has these words."""
        self.parts.setdefault(words, deque()).extend(replies)

    def reply_to(self, request):
        if request.tokens > self.window:
            self.overflows += 1
            too_long = f"prompt is too long: {request.tokens} tokens > {self.window} maximum"
            return _bad_request(too_long)
        if not request.body.get("tools") and "<tool_call>" not in request.system:
            self.summary_requests.append(request)
            return _resolve(self.summary, request)
        if "You are a sub-agent" in request.system and self.parts:
            return self._reply_to_subagent(request)
        return self._reply_to_main_agent(request)

    def _reply_to_main_agent(self, request):
        self.requests.append(request)
        was_sent_back = SENT_BACK in request.messages[-1].text[-SENT_BACK_WITHIN:]
        if was_sent_back and isinstance(self._last_reply, Says) and self._last_reply.insists:
            return self._last_reply
        if not self.script:
            raise Invalid("the script has no more replies")
        self._last_reply = _resolve(self.script.popleft(), request)
        return self._last_reply

    def _reply_to_subagent(self, request):
        for message in request.messages:
            for words, script in self.parts.items():
                if message.role == "user" and words in message.text and script:
                    self.child_requests[words].append(request)
                    return _resolve(script.popleft(), request)
        raise Invalid(f"no sub-agent has a reply to {request.text[:300]}")

    def stop(self):
        for hold in self.held:
            hold.set()
        if not self._is_stopping:
            self._is_stopping = True
            socket.create_connection(self.server_address).close()
        self._accepting.join()
        self.server_close()

    def handle_error(self, request, address):
        """Prints nothing, since a client that was interrupted or killed drops its connection."""


class Handler(BaseHTTPRequestHandler):
    """Answers the requests of one connection to a `ModelServer`."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    @property
    def wbufsize(self):
        return -1 if self.server.is_buffered else 0

    def log_message(self, *_):
        pass

    def _refuses_key(self):
        names = ("authorization", "x-api-key", "x-goog-api-key", "api-key")
        given = "".join(self.headers.get(name, "") for name in names).removeprefix("Bearer ")
        if self.server.key in (None, given):
            return False
        error = {"type": "authentication_error", "message": f"Incorrect API key provided: {given}"}
        self._send(Fails(401, {"error": error}))
        return True

    def do_GET(self):
        if self._refuses_key():
            return
        if self.server.list_status != 200:
            self._send(Fails(self.server.list_status))
            return
        if self._sent_own_page():
            return
        if not self.path.startswith("/v1/models"):
            self._send(Fails(404))
            return
        model = {"id": "mock"}
        if self.server.tells_window:
            model["context_length"] = self.server.window
        self._send(Fails(200, {"data": [model | self.server.tells, {"id": "other"}]}))

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        raw = self.rfile.read(length)
        if len(raw) < length:
            return  # The client was interrupted.
        if self._refuses_key() or self._sent_own_page():
            return
        if _SEARCH_TOOL.search(raw):
            self.server.search_bodies.append(json.loads(raw))
            self._send(self.server.search)
            return
        wire = _wire_at(self.path)
        try:
            request = self._read_request(wire, raw)
            check_limits(wire, request)
            reply = self.server.reply_to(request)
        except (Invalid, ValueError, KeyError) as error:
            self.server.rejections.append(repr(error))
            reply = _bad_request(str(error))
        if isinstance(reply, Says):
            reply = as_the_vendor_sends(reply, wire, request)
            usage = (reply.input_tokens or request.tokens, OUTPUT_TOKENS)
            with suppress(ConnectionError):
                self._stream(wire, reply, usage)
        elif reply.status:
            self._send(reply)
        else:
            self.close_connection = True

    def _sent_own_page(self):
        page = self.server.own_pages(self.path)
        if page is not None:
            self._send(Fails(200, page))
        return page is not None

    def _read_request(self, wire, raw):
        body = json.loads(raw.decode())
        system, messages = wire.read(body)
        check_history(messages)
        headers = {name.lower(): value for name, value in self.headers.items()}
        tokens = int(len(raw) / self.server.bytes_per_token)
        return Request(body, headers, system, messages, tokens, self.path)

    def _send(self, reply):
        text = reply.body if isinstance(reply.body, str) else json.dumps(reply.body)
        body = text.encode()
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
        self._send_events(wire.opening(reply, usage))
        if reply.hold:
            self._stall(reply.hold)
        while reply.keep_alive:  # Until the client hangs up.
            self._send_keep_alive(reply.keep_alive)
        if reply.then:
            self._send_events([reply.then])
        if reply.cut or reply.then:
            self.close_connection = True
            return
        call_ids = [self._id_for(call) for call in reply.calls]
        events = list(wire.closing(reply, call_ids, usage))
        halfway = len(events) // 2
        self._send_events(events[:halfway])
        if reply.hold_in_call:
            self._stall(reply.hold_in_call)
        self._send_events(events[halfway:])
        self._send_chunk(b"")

    def _stall(self, hold):
        self.wfile.flush()
        self.server.held.append(hold)
        hold.wait()

    def _id_for(self, call):
        return f"call_{next(self.server.ids)}" if call.id is None else call.id

    def _send_events(self, events):
        for event in events:
            text = event if isinstance(event, str) else json.dumps(event)
            self._send_chunk(f"data: {text}\n\n".encode())

    def _send_keep_alive(self, keep_alive):
        if isinstance(keep_alive, str):
            self._send_chunk(f": {keep_alive}\n\n".encode())
        else:
            self._send_events([keep_alive])
        self.wfile.flush()
        time.sleep(0.005)

    def _send_chunk(self, data):
        """Sends one chunk of the response's body. An empty one ends it."""
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))


def _no_page(_path):
    return None


def _wire_at(path):
    if path.endswith(":streamRawPredict"):  # Claude on Vertex.
        return WIRES["messages"]
    return WIRES[re.split("[/=]", path.partition("?api-version")[0])[-1]]


def _resolve(reply, request):
    return reply(request) if callable(reply) else reply


def _bad_request(message):
    return Fails(400, {"error": {"type": "invalid_request_error", "message": message}})
