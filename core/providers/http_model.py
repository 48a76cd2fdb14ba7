"""A model behind an HTTP server, and what this session has learnt that it takes.

`HttpModel.stream` sends a request again by itself only after changing something:

- a key from a command or the key store is fetched anew, once, if the server rejects it;
- calls are written as text if the server says that it has no tool support;
- an image or a tool that the server rejects is left out, by the rules in `omissions`;
- the wire format drops a feature that the server refuses, such as a thinking level.

Each change lasts for the session. Waiting and sending the same request again is left to `retries`.
Calls that a model writes as text are recovered from the reply in either mode.
"""

import asyncio
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Final

from pilothouse.core.messages.types import Json, LoadedWindow, OnDelta, Reply, Request
from pilothouse.core.protocol.replies import ToolCall, Usage
from pilothouse.core.protocol.tool_traits import LOAD_TOOLS, MCP_PREFIX
from pilothouse.core.providers import discovery, prices
from pilothouse.core.providers.endpoint import Endpoint, ModelName
from pilothouse.core.providers.failures import ProviderError
from pilothouse.core.providers.local_servers import LocalServer
from pilothouse.core.providers.omissions.blame import Prober, blame_from_wording
from pilothouse.core.providers.omissions.fitting import RequestFitter
from pilothouse.core.providers.omissions.rejections import Rejections, lowest
from pilothouse.core.providers.profiles import sources
from pilothouse.core.providers.profiles.listing import listed_prices, listed_window
from pilothouse.core.providers.profiles.profile import ModelProfile
from pilothouse.core.providers.reply_stream import read_reply
from pilothouse.core.providers.text_calls.parser import extract_text_calls
from pilothouse.core.providers.text_calls.request import TextCallAdapter
from pilothouse.core.providers.text_calls.stream_filter import CallStreamFilter
from pilothouse.core.providers.transport import Transport
from pilothouse.core.providers.wires.base import dumps, level_notice
from pilothouse.core.providers.wires.table import WIRES
from pilothouse.core.settings.schema import ModelSettings

if TYPE_CHECKING:
    from pilothouse.core.providers.search.answers import SearchAnswer
    from pilothouse.core.providers.search.requests import SearchRequest

_LONG_THINKING: Final = ("high", "xhigh", "max")
_REFUSES_TOOLS: Final = re.compile(
    r"(not|n't) support (tool|function)|requires --jinja|enable-auto-tool-choice|support tool use"
    r"|(tools?|function)( (use|calling|calls|choice))?[`'\"]? "
    r"(is |are )?(not (supported|enabled)|unsupported)",
    re.IGNORECASE,
)


class HttpModel:
    """The `Model` for any provider, put together from a transport and a wire format."""

    def __init__(
        self,
        transport: Transport,
        model: ModelName,
        settings: ModelSettings,
        on_notice: Callable[[str], None],
    ) -> None:
        transport.endpoint.check_serves(model)
        self.model = model
        self.name = str(model)
        self._transport = transport
        self._settings = settings
        self._on_notice = on_notice
        self._wire = WIRES[self.endpoint.preset.wire](self.endpoint, model)
        self._wire.use_profile(sources.profile_from_name(self.endpoint.preset, model.id, settings))
        self._has_full_profile = False
        self._text_calls = TextCallAdapter() if settings.tool_calls == "text" else None
        self._listing: Json = {}
        """The model's entry in its server's list."""
        self._gives_stop_reasons = False
        self._local_server = LocalServer(self.endpoint, model.id)
        self._fitter = RequestFitter()
        self._prober = Prober(self._probe)
        self._rejections = Rejections()
        self._told_omissions: set[str] = set()

    @property
    def endpoint(self) -> Endpoint:
        return self._transport.endpoint

    @property
    def is_local(self) -> bool:
        return self.endpoint.preset.local

    @property
    def profile(self) -> ModelProfile:
        """What the model takes. It goes by name and settings until `context_window` has run."""
        return self._wire.profile

    @property
    def thinking_level(self) -> str | None:
        return self._wire.thinking_level

    @property
    def max_tools(self) -> int | None:
        return lowest(self.profile.max_tools, self._rejections.max_tools)

    async def stream(self, request: Request, on_delta: OnDelta) -> Reply:
        has_renewed_key = False
        suspected = Rejections()
        while True:
            fitted, notices = self._fitter.fit(request, self.profile, self._rejections | suspected)
            outgoing = self._text_calls.rewrite(fitted) if self._text_calls else fitted
            try:
                reply = await self._send(outgoing, on_delta, hides_calls=bool(request.tools))
            except ProviderError as error:
                if error.bad_call:
                    return _reply_for_bad_call(error, request)
                if error.kind == "auth" and not has_renewed_key and self._transport.forget_key():
                    has_renewed_key = True
                elif (blamed := await self._get_round(error, outgoing)) is not None:
                    suspected |= blamed
                else:
                    if error.retryable:  # So that the retry does not begin the search again.
                        self._rejections |= suspected
                    raise
            else:
                self._rejections |= suspected
                self._prober.note_success(outgoing)
                self._tell_omissions(notices)
                return extract_text_calls(reply, request.tools) if request.tools else reply

    async def warm_up(self) -> None:
        """Makes the first request quicker. Nothing is sent."""
        await self._transport.warm_up()

    async def context_window(self) -> int | None:
        """Returns the window from the settings, else the server, else the price catalogue.

        Asking the server also tells the model's prices.
        """
        preset = self.endpoint.preset
        if not (self._settings.context_window and preset.local):
            self._listing = await discovery.entry_for(self._transport, self.model.id)
        await self._complete_profile()
        return self._settings.context_window or listed_window(self._listing) or self.profile.window

    async def load_profile(self) -> ModelProfile:
        if not self._has_full_profile:
            await self.context_window()
        return self.profile

    async def loaded_window(self) -> LoadedWindow | None:
        """Asking the server also tells whether the model supports tools."""
        server = self._local_server
        if not server.may_tell:
            return None
        with self._transport.translating_errors():
            status = await server.status(self._transport.client, await self._transport.headers())
        has_chosen_mode = self._settings.tool_calls or self._text_calls
        if status.supports_tools is False and not has_chosen_mode:
            self._switch_to_text_calls()
        if status.window is None:
            return None
        configured = self._settings.context_window
        cure = server.cure(status, configured)
        return LoadedWindow(status.window, server.label, cure, configured)

    async def list_models(self) -> list[str]:
        """Returns the names of all the models at this one's endpoint."""
        return list(await discovery.list_entries(self._transport))

    def cost(self, usage: Usage) -> float | None:
        settings = self._settings
        overrides = listed_prices(self._listing) | settings.model_dump(exclude_none=True)
        price_list = sources.price_list_for(self.endpoint.preset, settings)
        return prices.cost(price_list, settings.same_as or self.model.id, usage, overrides)

    async def search(self, query: str, domains: Sequence[str]) -> "SearchAnswer":
        """Has the provider search the web, apart from any history. Raises `ProviderError`."""
        from pilothouse.core.providers.search.requests import search_request  # Late: it is rare.

        request = search_request(self.endpoint.preset, self.model.id, self.profile, query, domains)
        try:
            return await self._send_search(request)
        except ProviderError as error:
            if error.kind == "auth" and self._transport.forget_key():
                return await self._send_search(request)
            raise

    def search_cost(self, usage: Usage, searches: int) -> float | None:
        """Returns the cost of a search's tokens and its fee, or None if the price is unknown."""
        for_tokens = self.cost(usage)
        if for_tokens is None:
            return None
        model_id = self._settings.same_as or self.model.id
        return for_tokens + searches * prices.search_fee(self.endpoint.preset.price_list, model_id)

    async def _send_search(self, request: "SearchRequest") -> "SearchAnswer":
        from pilothouse.core.providers.search.answers import read_answer

        async with self._transport.post(request.path, dumps(request.body)) as response:
            return read_answer(
                self.endpoint.preset.wire, await self._transport.read_whole(response)
            )

    async def _send(self, request: Request, on_delta: OnDelta, *, hides_calls: bool) -> Reply:
        body = self._wire.body(request)
        call_filter = CallStreamFilter(on_delta)
        decoder = self._wire.decoder(call_filter.feed if hides_calls else on_delta)
        decoder.expects_reason = self._gives_stop_reasons
        decoder.expects_long_thinking = self._wire.thinking_level in _LONG_THINKING
        idle_timeout = self._transport.idle_timeout
        try:
            async with self._transport.post(self._wire.path, body) as response:
                reply = await read_reply(response, decoder, call_filter.heartbeat, idle_timeout)
                on_delta("end", "")
        except ProviderError as error:
            error.is_mid_reply = decoder.progress > 0
            raise
        if decoder.stop_reason:
            self._gives_stop_reasons = True
        return reply

    async def _complete_profile(self) -> None:
        """Only once, since the server's refusals may have corrected the profile since."""
        if self._has_full_profile:
            return
        profile = await asyncio.to_thread(
            sources.full_profile,
            self.endpoint.preset,
            self.model.id,
            self._settings,
            self._listing,
        )
        if self._has_full_profile:  # Another agent got there first.
            return
        self._has_full_profile = True
        self._wire.use_profile(profile)
        wanted = self.model.thinking
        used = self._wire.thinking_level
        if wanted and wanted != (used or "off"):
            self._on_notice(f"{self.name} {level_notice(wanted, used)}")

    async def _get_round(self, error: ProviderError, request: Request) -> Rejections | None:
        """Returns what more to leave out, if anything, or None if sending again cannot help."""
        if blamed := blame_from_wording(error, request):
            return blamed
        if self._adapt(error, request):
            return Rejections()
        return await self._prober.blame(error, request)

    async def _probe(self, request: Request) -> None:
        def hang_up(*_: object) -> None:
            raise _ReplyBegan

        with suppress(_ReplyBegan):
            await self._send(request, hang_up, hides_calls=False)

    def _tell_omissions(self, notices: list[str]) -> None:
        for notice in notices:
            if notice not in self._told_omissions:
                self._told_omissions.add(notice)
                self._on_notice(f"{self.name} {notice}")

    def _adapt(self, error: ProviderError, request: Request) -> bool:
        """Tries to get round a refusal. Returns whether the request is worth sending again."""
        if request.tools and _REFUSES_TOOLS.search(error.message):
            self._switch_to_text_calls()
            return True
        if error.retryable:
            return False
        adaptation = self._wire.adapt(error, request)
        if adaptation is None:
            return False
        if adaptation.notice:
            self._on_notice(f"{self.name} {adaptation.notice}")
        return True

    def _switch_to_text_calls(self) -> None:
        self._text_calls = TextCallAdapter()
        self._on_notice(f"{self.name} has no tool support, so calls are read from its text.")


def _reply_for_bad_call(error: ProviderError, request: Request) -> Reply:
    """Groq refuses a call to a tool that is not loaded. That becomes a call to load it."""
    offered = {tool.name for tool in request.tools}
    called = re.search(rf"call tool '({MCP_PREFIX}[\w-]+)", error.message)
    if called and called[1] not in offered and LOAD_TOOLS in offered:
        return Reply((ToolCall(id="", name=LOAD_TOOLS, arguments={"names": [called[1]]}),))
    return Reply((), fault="malformed")


class _ReplyBegan(Exception):
    """Ends a request whose only purpose was to see whether the server takes it."""
