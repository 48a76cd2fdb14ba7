"""The `ca_bundle` and `proxy` settings hold for every request, not only for the model's."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from pilothouse.core.system.http_client import HttpClientFactory
from support.script import call, says

BODY = json.dumps({"results": [{"title": "arrived", "url": "u"}]}).encode()


class Handler(BaseHTTPRequestHandler):
    """Answers any GET with one search result, and records each path."""

    def do_GET(self):
        self.server.paths.append(self.path)
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(BODY)))
        self.end_headers()
        self.wfile.write(BODY)

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.paths.append(self.path)
        self.send_error(500)

    def log_message(self, *_):
        pass


@pytest.fixture
def authority():
    return trustme.CA()


@pytest.fixture
def bundle(bench, authority):
    return str(bench.put("ca.pem", authority.cert_pem.bytes()))


@pytest.fixture
def serve(authority):
    """Starts a server on loopback. With `certified_as`, it speaks TLS under that name."""
    servers = []

    def start(certified_as=None):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.paths = []
        if certified_as:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            authority.issue_cert(certified_as).configure_cert(context)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


async def fetch(bench, site, **options):
    address = f"127.0.0.1:{site.server_port}"
    fetch_call = call("web_fetch", url=f"https://{address}/")
    run = await bench.use(fetch_call, allow=f"web_fetch({address})", **options)
    return run.outputs[0]


async def test_a_fetch_trusts_a_private_authority_only_when_ca_bundle_names_it(
    bench, serve, bundle
):
    site = serve("127.0.0.1")
    assert "CERTIFICATE_VERIFY_FAILED" in await fetch(bench, site)
    assert site.paths == []
    assert "arrived" in await fetch(bench, site, ca_bundle=bundle)


async def test_a_fetch_trusts_an_authority_that_the_session_s_variables_name(bench, serve, bundle):
    bench.environ["SSL_CERT_FILE"] = bundle
    assert "arrived" in await fetch(bench, serve("127.0.0.1"))


@pytest.mark.parametrize(
    ("certified_as", "expected"),
    [("wiki.test", "arrived"), ("other.test", "CERTIFICATE_VERIFY_FAILED")],
)
async def test_a_certificate_must_be_for_the_name_that_was_asked_for(
    bench, serve, bundle, monkeypatch, certified_as, expected
):
    async def resolve(host):
        return ["127.0.0.1"]

    monkeypatch.setattr("pilothouse.core.web.fetching._resolve", resolve)
    address = f"wiki.test:{serve(certified_as).server_port}"
    fetch_call = call("web_fetch", url=f"https://{address}/")
    run = await bench.use(fetch_call, allow=f"web_fetch({address})", ca_bundle=bundle)
    assert expected in run.outputs[0]


@pytest.mark.parametrize("location", ["~", "~/", "~/ca.pem"])
def test_a_tilde_in_ca_bundle_is_the_session_s_home(bench, bundle, monkeypatch, location):
    loaded = []

    def note_location(context, cafile=None, capath=None, cadata=None):
        loaded.append(cafile or capath)

    # A folder's certificates are read only during a handshake, and only under hashed names.
    monkeypatch.setattr(ssl.SSLContext, "load_verify_locations", note_location)
    factory = HttpClientFactory({"HOME": str(bench.root)}, ca_bundle=location)
    factory.ssl_context_for("https://wiki.test")
    assert loaded[-1] == bench.root / location.lstrip("~/")


async def test_a_bundle_that_cannot_be_read_fails_only_the_fetch(bench, serve):
    output = await fetch(bench, serve("127.0.0.1"), ca_bundle=str(bench.root / "missing.pem"))
    assert "ca_bundle" in output
    assert "Name a PEM file." in output


async def test_a_search_trusts_ca_bundle(bench, serve, bundle):
    site = serve("127.0.0.1")
    search = {"service": "searxng", "url": f"https://127.0.0.1:{site.server_port}"}
    run = await bench.use(call("web_search", query="a"), search=search, ca_bundle=bundle)
    assert "arrived" in run.outputs[0]


async def test_an_mcp_connection_trusts_ca_bundle(bench, serve, bundle, monkeypatch):
    site = serve("127.0.0.1")
    servers = {"shop": {"url": f"https://127.0.0.1:{site.server_port}/mcp"}}
    await bench.run(says("OK."), mcp=servers, ca_bundle=bundle)
    assert "/mcp" in site.paths


async def test_a_fetch_goes_through_the_proxy_setting(bench, serve, monkeypatch):
    async def resolve(host):
        return []  # Only the proxy knows the name.

    monkeypatch.setattr("pilothouse.core.web.fetching._resolve", resolve)
    proxy = serve()
    run = await bench.use(
        call("web_fetch", url="http://wiki.test/page"),
        allow="web_fetch(wiki.test)",
        proxy=f"http://127.0.0.1:{proxy.server_port}",
    )
    assert "arrived" in run.outputs[0]
    assert proxy.paths == ["http://wiki.test/page"]
