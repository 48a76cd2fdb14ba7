"""Spares an engine in the tests' own process from finding out what the tests know already.

Each shortcut gives the answer that the long way would. The tests of that part take the long way,
and so does every engine in a process of its own.
"""

from textual.css.stylesheet import Stylesheet

from pilothouse.core.providers.local_servers import LocalServer, ServerStatus
from pilothouse.core.safety.bubblewrap import Bubblewrap

_parsed_css = {}


def reuse_self_test(monkeypatch, tested):
    """Commands are confined all the same. A bubblewrap that a test brings is still tested."""
    known = tested._backend
    if tested.problem or not isinstance(known, Bubblewrap):
        return
    the_long_way = Bubblewrap.prepare

    async def prepare(backend, self_test):
        is_known = (backend._program, backend._nsenter) == (known._program, known._nsenter)
        if not (is_known and known._can_cover_sockets):
            return await the_long_way(backend, self_test)
        await backend._make_network()
        backend._can_cover_sockets = True
        return ""

    monkeypatch.setattr(Bubblewrap, "prepare", prepare)


def skip_recognising(monkeypatch, server):
    """It takes five connections to learn that the scripted model is not Ollama or the like."""
    the_long_way = LocalServer.status

    async def status(local, client, headers):
        if local._endpoint.base_url != server.url or not server.is_plain:
            return await the_long_way(local, client, headers)
        local._candidates = []
        return ServerStatus()

    monkeypatch.setattr(LocalServer, "status", status)


def reuse_parsed_css(monkeypatch):
    """Textual keeps the rules that it has parsed, but only for one app and one theme."""
    the_long_way = Stylesheet._parse_rules

    def parse_rules(stylesheet, *source, **options):
        key = (source, frozenset(options.items()), frozenset(stylesheet._variables.items()))
        if key not in _parsed_css:
            _parsed_css[key] = the_long_way(stylesheet, *source, **options)
        return _parsed_css[key]

    monkeypatch.setattr(Stylesheet, "_parse_rules", parse_rules)
