"""Requests go only to this file's own servers. Other addresses are tried by their verdict."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from pilothouse.core.safety.destructive import Places
from pilothouse.core.safety.policy import Policy
from pilothouse.core.safety.rules import parse_rule
from pilothouse.core.web.fetching import is_private
from support.script import call


class Page(BaseHTTPRequestHandler):
    """Gives every request the one response that its server was set up with."""

    def do_GET(self):
        self.server.seen.append((self.path, self.headers))
        self.send_response(self.server.status)
        for name, value in self.server.fields.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    servers = []

    def serve(body=b"", status=200, **fields):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Page)
        servers.append(server)
        server.body = body
        server.status = status
        server.fields = fields
        server.seen = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.rule = f"web_fetch(127.0.0.1:{server.server_port})"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return server

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


async def fetched(bench, server, **options):
    run = await bench.use(call("web_fetch", url=server.url), **{"allow": server.rule} | options)
    return run.outputs[0]


async def test_a_page_comes_as_text(bench, site):
    html = "<h1>Café</h1><script>hidden()</script><a href='/b'>next</a>".encode("latin-1")
    server = site(html, content_type="text/html; charset=latin-1")
    assert await fetched(bench, server) == f"[{server.url}]\n# Café\n\n[next]({server.url}/b)"


async def test_a_long_page_is_capped_and_saved_whole(bench, site):
    body = b"a line\n" * 50_000
    output = await fetched(bench, site(body, content_type="text/plain"))
    assert len(output) < 31_000
    assert Path(re.search(r"is in (\S+)", output)[1]).read_bytes() == body


@pytest.mark.parametrize(
    ("page", "words"),
    [
        ({"body": b"gone", "status": 404}, "HTTP 404"),
        ({"body": b"\0\1\2"}, "is not text"),
        ({"status": 302, "location": "/"}, "redirects more than"),
        ({"status": 302, "location": "file:///made/up"}, "not an http"),
    ],
)
async def test_a_page_that_cannot_be_had_says_why(bench, site, page, words):
    assert words in await fetched(bench, site(**page))


@pytest.mark.parametrize("allow", [[], ["web_fetch"], ["web_fetch(*)"]])
async def test_a_private_address_needs_a_rule_of_its_own(bench, site, allow):
    server = site()
    assert "private address" in await fetched(bench, server, allow=allow)
    assert server.seen == []


async def test_a_redirect_is_judged_again(bench, site):
    second = site(b"arrived")
    first = site(status=302, location=second.url)
    assert "private address" in await fetched(bench, first)
    assert second.seen == []
    assert "arrived" in await fetched(bench, first, allow=[first.rule, second.rule])


@pytest.mark.parametrize(
    "address", ["10.0.0.1", "169.254.0.1", "100.64.0.1", "::1", "::ffff:10.0.0.1", "fd00::1"]
)
def test_which_addresses_are_private(address):
    assert is_private(address)
    assert not is_private("1.2.3.4")


@pytest.mark.parametrize(
    ("level", "rules", "hosts", "effect"),
    [
        ("edits", [], None, "ask"),
        ("edits", ["web_fetch(*.example.com)"], None, "allow"),
        ("edits", ["web_fetch(example.com)"], None, "ask"),
        ("auto", [], None, "allow"),
        ("auto", ["web_fetch"], ("example.org",), "deny"),
    ],
)
def test_a_new_host_asks_and_the_list_of_hosts_is_enforced(tmp_path, level, rules, hosts, effect):
    allowed = [parse_rule(rule, "allow") for rule in rules]
    policy = Policy(level, allowed, Places(tmp_path, tmp_path, tmp_path), hosts=hosts)
    assert policy.judge_fetch("docs.example.com", 443, private=False).effect == effect


@pytest.mark.parametrize("service", ["searxng", "brave"])
async def test_a_search_goes_to_the_configured_service(bench, site, service):
    hit = {"title": "A <b>hit</b>", "url": "https://example.com", "content": "Words &amp; more"}
    found = {"results": [hit]}
    server = site(json.dumps(found if service == "searxng" else {"web": found}).encode())
    bench.environ["BRAVE_API_KEY"] = "made-up"
    run = await bench.use(
        call("web_search", query="a b"), search={"service": service, "url": server.url}
    )
    assert run.outputs == ["A hit\nhttps://example.com\nWords & more"]
    path, headers = server.seen[0]
    assert "q=a+b" in path
    assert ("X-Subscription-Token" in headers) == (service == "brave")


async def test_with_no_service_and_no_search_at_the_provider_none_is_offered(bench):
    assert "There is no web search" in (await bench.use(call("web_search", query="a"))).outputs[0]
    assert "web_search" not in json.dumps(bench.server.requests[0].body["tools"])
