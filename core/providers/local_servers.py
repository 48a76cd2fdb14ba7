"""Asks a server that the user runs which context window it has loaded a model with.

- That window is chosen when the model loads, and is often a small part of what the model was
  trained for. The trained one is never taken in its place.
- A server is recognised by its pages, not by the provider's name, so `compat` works too.
- A model that is not loaded yet is loaded, in the way that the first request would load it.
- No window is ever changed. The user is told how, since a larger one may not fit their memory.
- A server that fails just tells nothing. The request that follows will say what is wrong.
"""

import asyncio
import shlex
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import Final, NamedTuple
from urllib.parse import urlsplit

import httpx

from pilothouse.core.base.nested import field_at
from pilothouse.core.messages.types import Json
from pilothouse.core.providers.endpoint import Endpoint

GOOD_WINDOW: Final = 32_768
_TIMEOUT: Final = 4.0
_TELLING_PAGES: Final = ("/props", "/api/ps", "/api/v1/models", "/api/v0/models", "/v1/models")
"""The pages by which the programs are recognised."""
_LOCAL_DOMAINS: Final = (".local", ".localhost", ".lan", ".internal")


class ServerStatus(NamedTuple):
    """What a server that was recognised tells of one model."""

    window: int | None = None
    trained_window: int | None = None
    """The most that the model can take."""
    supports_tools: bool | None = None
    is_fixed_by_model: bool = False
    """The model's own file names the window, so the server's setting would not change it."""


class _NotReadyError(Exception):
    """The server is starting, so its pages do not show yet what it is."""


@dataclass(frozen=True)
class _Pages:
    """A server's own pages, which lie beside its `/v1` API."""

    client: httpx.AsyncClient
    headers: httpx.Headers
    endpoint: Endpoint
    _read_ahead: dict[str, Json | BaseException] = field(default_factory=dict)

    async def read_ahead(self, paths: tuple[str, ...]) -> None:
        """Fetches pages together, as the first request waits for them and the server may be far."""
        pages = await asyncio.gather(*map(self._fetch, paths), return_exceptions=True)
        self._read_ahead.update(zip(paths, pages, strict=True))

    async def read(self, path: str) -> Json:
        """Returns an empty object if there is no such page."""
        page = self._read_ahead.pop(path, None)
        if isinstance(page, BaseException):
            raise page
        return await self._fetch(path) if page is None else page

    async def _fetch(self, path: str) -> Json:
        url = self.endpoint.root_url(path)
        response = await self.client.get(url, headers=self.headers, timeout=_TIMEOUT)
        if response.status_code == httpx.codes.SERVICE_UNAVAILABLE:
            raise _NotReadyError
        return _json_object(response)

    async def load(self, path: str, *, body: Json | None = None, query: Json | None = None) -> Json:
        """Makes a request that may read a model's file, and so take as long as a reply."""
        self._read_ahead.clear()  # Loading changes what the pages say.
        method = "POST" if body else "GET"
        url = httpx.URL(self.endpoint.root_url(path)).copy_merge_params(query or {})
        return _json_object(await self.client.request(method, url, headers=self.headers, json=body))


async def _ask_llama_cpp(pages: _Pages, model: str) -> ServerStatus | None:
    props = await pages.read("/props")
    if "default_generation_settings" not in props:
        return None
    if props.get("role") == "router":
        props = await pages.load("/props", query={"model": model})
    window = _window_at(props, "default_generation_settings", "n_ctx")
    # A server with one model answers to any name.
    name = str(props.get("model_alias") or model)
    listed = _entry(await pages.read("/v1/models"), "data", "id", model, name)
    return ServerStatus(
        window or _window_at(listed, "meta", "n_ctx"),
        _window_at(listed, "meta", "n_ctx_train"),
        field_at(props, "chat_template_caps", "supports_tools"),
    )


async def _ask_ollama(pages: _Pages, model: str) -> ServerStatus | None:
    if "models" not in await pages.read("/api/ps"):
        return None
    if model.endswith((":cloud", "-cloud")):  # It runs elsewhere, and is never listed as loaded.
        return ServerStatus()
    # Even if it is loaded: another client may have asked for a window that we will not get.
    await pages.load("/api/generate", body={"model": model})
    loaded = _entry(await pages.read("/api/ps"), "models", "name", model, f"{model}:latest")
    shown = await pages.load("/api/show", body={"model": model})
    architecture = field_at(shown, "model_info", "general.architecture")
    return ServerStatus(
        _window_at(loaded, "context_length"),
        _window_at(shown, "model_info", f"{architecture}.context_length"),
        is_fixed_by_model="num_ctx" in str(shown.get("parameters")),
    )


async def _ask_lm_studio(pages: _Pages, model: str) -> ServerStatus | None:
    status = await _read_lm_studio(pages, model)
    if status is None or status.window:
        return status
    # Its own /load would ignore the user's choices on loading on demand, and on unloading.
    await pages.load("/v1/completions", body={"model": model, "prompt": "Hi", "max_tokens": 1})
    return await _read_lm_studio(pages, model)


async def _read_lm_studio(pages: _Pages, model: str) -> ServerStatus | None:
    models = _entries(await pages.read("/api/v1/models"), "models")
    if any("loaded_instances" in entry for entry in models):
        return _lm_studio_status(models, model)
    page = await pages.read("/api/v0/models")  # Before version 0.4.
    if not any("max_context_length" in entry for entry in _entries(page, "data")):
        return None
    listed = _entry(page, "data", "id", model)
    return ServerStatus(
        _window_at(listed, "loaded_context_length"), _window_at(listed, "max_context_length")
    )


def _lm_studio_status(models: list[Json], model: str) -> ServerStatus:
    """A loaded instance answers to a name of its own, and else to its model's."""
    loaded = [
        (entry, instance) for entry in models for instance in _entries(entry, "loaded_instances")
    ]
    by_own_name = [(entry, instance) for entry, instance in loaded if instance.get("id") == model]
    by_model = [(entry, instance) for entry, instance in loaded if entry.get("key") == model]
    for entry, instance in by_own_name or by_model:
        window = _window_at(instance, "config", "context_length")
        return ServerStatus(window, _window_at(entry, "max_context_length"))
    return ServerStatus()


async def _ask_vllm(pages: _Pages, model: str) -> ServerStatus | None:
    page = await pages.read("/v1/models")
    if not any(entry.get("owned_by") == "vllm" for entry in _entries(page, "data")):
        return None
    listed = _entry(page, "data", "id", model)
    if not listed.get("max_model_len"):  # An adapter has the window of the model under it.
        listed = _entry(page, "data", "id", str(listed.get("parent")))
    return ServerStatus(_window_at(listed, "max_model_len"))


class _Kind(NamedTuple):
    """One program that serves models."""

    label: str
    ask: Callable[[_Pages, str], Awaitable[ServerStatus | None]]
    """Gives None if the server is another program."""
    cure: str
    """How to get a window of `{size}` tokens for `{model}`."""


_KINDS: Final = {
    "llamacpp": _Kind(
        "llama.cpp",
        _ask_llama_cpp,
        "Start llama-server again with `--ctx-size {size} --parallel 1`. For a router's model, "
        "the same goes in its preset, as `ctx-size = {size}`.",
    ),
    "ollama": _Kind(
        "Ollama",
        _ask_ollama,
        "Stop Ollama and start it with `OLLAMA_CONTEXT_LENGTH={size} ollama serve`, or set Context "
        "length in its app's settings. As a service, it takes that variable from `systemctl edit "
        "ollama`.",
    ),
    "lmstudio": _Kind(
        "LM Studio",
        _ask_lm_studio,
        "Run `lms unload {model}` and `lms load {model} --context-length {size}`, or load it again "
        "in the app with that Context Length.",
    ),
    "vllm": _Kind("vLLM", _ask_vllm, "Start vLLM again with `--max-model-len {size}`."),
}

_MODELFILE_CURE: Final = (
    "Its Modelfile sets that. In `ollama run {model}`, enter `/set parameter num_ctx {size}` and "
    "then `/save {model}`."
)
_NO_CURE: Final = "That is all that this model was trained for, so only another model has more."


class LocalServer:
    """The server behind one model, which may turn out to be one of the programs that we know."""

    def __init__(self, endpoint: Endpoint, model: str) -> None:
        self._endpoint = endpoint
        self._model = model
        self._candidates: list[_Kind] = []
        if endpoint.preset.local or _is_nearby(endpoint.base_url):
            names = sorted(_KINDS, key=lambda name: name != endpoint.provider)
            self._candidates = [_KINDS[name] for name in names]

    @property
    def may_tell(self) -> bool:
        return bool(self._candidates)

    @property
    def label(self) -> str:
        """The program's name, once `status` has recognised it."""
        return self._candidates[0].label

    def cure(self, status: ServerStatus, configured: int | None) -> str:
        """Says how to get a good window, or the configured one if that is larger."""
        size = max(GOOD_WINDOW, configured or 0)
        if trained := status.trained_window:
            if trained <= (status.window or 0):
                return _NO_CURE
            size = min(size, trained)
        template = _MODELFILE_CURE if status.is_fixed_by_model else self._candidates[0].cure
        return template.format(size=size, model=shlex.quote(self._model))

    async def status(self, client: httpx.AsyncClient, headers: httpx.Headers) -> ServerStatus:
        """Asks anew each time, since the server may have been started again with another window."""
        pages = _Pages(client, headers, self._endpoint)
        if len(self._candidates) > 1 and self._endpoint.provider not in _KINDS:
            await pages.read_ahead(_TELLING_PAGES)
        try:
            for kind in self._candidates:
                if status := await kind.ask(pages, self._model):
                    self._candidates = [kind]
                    return status
        except (httpx.HTTPError, _NotReadyError):
            return ServerStatus()
        if len(self._candidates) > 1:  # It is none of them, and need not be asked again.
            self._candidates = []
        return ServerStatus()


def _is_nearby(url: str) -> bool:
    """Local servers speak the vendors' formats too, so a vendor's preset may lead to one."""
    host = urlsplit(url).hostname or ""
    try:
        return not ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith(_LOCAL_DOMAINS)


def _json_object(response: httpx.Response) -> Json:
    try:
        page = response.json()
    except ValueError:
        return {}
    return page if response.is_success and isinstance(page, dict) else {}


def _entries(page: Json, name: str) -> list[Json]:
    entries = page.get(name)
    if not isinstance(entries, list):
        return []
    return [entry for entry in entries if isinstance(entry, dict)]


def _entry(page: Json, list_name: str, key: str, *names: str) -> Json:
    """Returns the list's first entry that has one of the names, in any case, or an empty one."""
    wanted = {name.lower() for name in names}
    entries = _entries(page, list_name)
    return next((entry for entry in entries if str(entry.get(key)).lower() in wanted), {})


def _window_at(entry: Json, *keys: str) -> int | None:
    size = field_at(entry, *keys)
    return size if isinstance(size, int) and size > 0 else None
