"""One attempt at one batch: build the request, send it, classify what comes back."""

import asyncio
import math
import os
import re
import ssl
import urllib.request
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from typing import Any, NamedTuple

import aiohttp
import httpx
import orjson
from httpx_aiohttp import AiohttpTransport

from goldcheck.labellers.outcomes import Reason
from goldcheck.labellers.providers.apis import api_for
from goldcheck.labellers.providers.context import ContextCheck
from goldcheck.labellers.providers.faults import Fault
from goldcheck.labellers.providers.keys import key_hider, read_key
from goldcheck.labellers.providers.replies import Reply, failed_reply, read_reply
from goldcheck.labellers.providers.simulated import SimulatedModel
from goldcheck.study.protocol import Protocol
from goldcheck.study.settings import ModelSettings

CONNECT_SECONDS = 15
WAKING_SECONDS = 5
LARGEST_REPLY_MB = 4  # several times the longest answer that any model gives
# These expand a piece of the body a thousandfold at most. Others, or two in a row, have no bound.
ENCODINGS = ("", "identity", "gzip", "deflate")
CAPS = ("max_tokens", "max_completion_tokens")
NAMES_THE_CAP = re.compile(r"max_(completion_|new_)?tokens|in the completion|output tokens")
BAD_PROXY = (
    "The proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY cannot be used. It must be the address of "
    "an HTTP proxy, and SOCKS is not supported"
)


class Unit(NamedTuple):
    id: int
    input_hash: int
    text: str
    fields: str
    altered: int = 0


def render_message(units: Sequence[Unit]) -> str:
    """The user message. Its ids are positions, so that none of the user's ids leave."""
    entries = [{"id": str(number), "text": unit.text} for number, unit in enumerate(units, 1)]
    return orjson.dumps(entries).decode()


class Endpoint:
    def __init__(self, protocol: Protocol, settings: ModelSettings) -> None:
        key = read_key(settings, protocol)
        self._protocol, self._hide_key = protocol, key_hider(key)
        self._patience = Patience(settings.timeout, settings.concurrency)
        self._api, self._context = api_for(protocol.provider), ContextCheck(protocol)
        base = (settings.base_url or self._api.base_url).rstrip("/").removesuffix(self._api.path)
        if protocol.provider == "anthropic" and not base.endswith("/v1"):
            base += "/v1"  # Anthropic's own clients take the address without it
        self._url = httpx.URL(base + self._api.path)
        headers = {"content-type": "application/json", "user-agent": "goldcheck"}
        headers["accept-encoding"] = "identity"
        if key and protocol.service == "azure":
            headers["api-key"] = key
        elif key:
            headers["authorization"] = f"Bearer {key}"
        self._headers = httpx.Headers(headers | self._api.headers)
        self._fault: Fault | None = None  # of this machine's set-up, which stops the run
        self._transport = (
            SimulatedModel(protocol, protocol.simulation)
            if protocol.simulation
            else self._http_transport()
        )

    def _http_transport(self) -> AiohttpTransport:
        """httpx's client adds cookies, redirects and logging, at a third of a request's CPU."""
        proxy, trusted = None, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            proxy = _proxy_for(self._url)
        except (ValueError, httpx.InvalidURL):
            self._fault = Fault(Reason.NETWORK, BAD_PROXY, halts_run=True, was_sent=False)
        if problem := certificate_file_problem():
            self._fault = Fault(Reason.CERTIFICATE, problem, halts_run=True, was_sent=False)
        elif "https" in (self._url.scheme, proxy and proxy.url.scheme):
            trusted = _system_certificates()
        limits = httpx.Limits(max_connections=None, keepalive_expiry=4)
        return AiohttpTransport(verify=trusted, limits=limits, proxy=proxy)

    async def attempt(self, units: Sequence[Unit], message: str) -> Reply:
        if self._fault:
            return failed_reply(self._fault, len(units), self._protocol.codebook.variables)
        body = self._api.body(self._protocol, message)
        reply = await self._exchange(body, units, message)
        if self._cap_does_not_fit(reply):
            # Without one the server stops at the end of its context, which comes sooner.
            uncapped = {key: value for key, value in body.items() if key not in CAPS}
            reply = await self._exchange(uncapped, units, message)
        return self._context.checked(reply, message)

    def _cap_does_not_fit(self, reply: Reply) -> bool:
        """vLLM, for one, wants room in its context for the prompt and the whole output cap."""
        return (
            reply.reason is Reason.TOO_LARGE
            and (self._protocol.provider, self._protocol.service) == ("openai", "other")
            and reply.status in (400, 422)
            and NAMES_THE_CAP.search(reply.raw) is not None
        )

    async def _exchange(self, body: dict[str, Any], units: Sequence[Unit], message: str) -> Reply:
        variables = self._protocol.codebook.variables
        request = httpx.Request(
            "POST",
            self._url,
            headers=self._headers,
            content=orjson.dumps(body),
            extensions={"timeout": {"connect": CONNECT_SECONDS}, "units": units},
        )
        try:
            async with self._patience.waiting():
                response = await self._transport.handle_async_request(request)
                async with aclosing(response):
                    content = await _read_within_limit(response)
        except (httpx.RequestError, aiohttp.ClientError, TimeoutError) as error:
            return failed_reply(self._fault_of(error), len(units), variables)
        if content is None:
            detail = f"The reply is over {LARGEST_REPLY_MB} MB, or compressed so that it could be"
            fault = Fault(Reason.SERVER_ERROR, detail)
            return failed_reply(fault, len(units), variables, response.status_code)
        if response.is_success:
            self._patience.answered()
        raw = self._hide_key(content.decode(errors="replace").replace("\0", ""))
        return read_reply(
            self._api, response.status_code, response.headers, raw, len(units), variables, message
        )

    def _fault_of(self, error: Exception) -> Fault:
        cause = error.__cause__ or error
        if isinstance(error, TimeoutError):
            return Fault(Reason.NETWORK, f"No reply in {self._patience.seconds:g} s", retry=True)
        if isinstance(cause, aiohttp.ClientConnectorCertificateError):
            why = getattr(cause.certificate_error, "verify_message", None) or "not verified"
            return Fault(Reason.CERTIFICATE, why, halts_run=True, was_sent=False)
        unsent = isinstance(cause, aiohttp.ClientConnectorError) or isinstance(
            error, httpx.ConnectTimeout | httpx.ProxyError
        )
        # Only the kind: the exception's text can hold a proxy's address and password.
        return Fault(Reason.NETWORK, type(cause).__name__, retry=True, was_sent=not unsent)

    def abandoned(self, n_units: int) -> Reply:
        """Stands for the reply to an attempt that was cancelled."""
        fault = Fault(Reason.STOPPED, "The reply was not waited for")
        return failed_reply(fault, n_units, self._protocol.codebook.variables)

    async def close(self) -> None:
        await self._transport.aclose()


async def _read_within_limit(response: httpx.Response) -> bytearray | None:
    if response.headers.get("content-encoding", "").lower() not in ENCODINGS:
        return None
    content = bytearray()
    async for piece in response.aiter_bytes():
        content += piece
        if len(content) > LARGEST_REPLY_MB * 2**20:
            return None
    return content


class Patience:
    """A timeout that leaves out the time spent in the server's queue, or asleep.

    Otherwise a server that answers in turn would start each request just before it timed out,
    and a laptop that wakes would discard the replies that wait to be read.
    """

    def __init__(self, seconds: float, concurrency: int) -> None:
        self.seconds, self._concurrency = seconds, concurrency
        self._answers, self._last_answer = 0, -math.inf

    def answered(self) -> None:
        self._answers += 1
        self._last_answer = asyncio.get_running_loop().time()

    @asynccontextmanager
    async def waiting(self) -> AsyncIterator[None]:
        """Raises TimeoutError. Answers restart the clock, while this request could be queued."""
        loop, before = asyncio.get_running_loop(), self._answers
        timer: asyncio.TimerHandle

        def check() -> None:
            nonlocal timer
            left = min(
                loop.time() - timer.when(), WAKING_SECONDS
            )  # as long as the loop stood still
            if self._answers - before < self._concurrency:
                left = max(left, self._last_answer + self.seconds - loop.time())
            if left > 0.01:
                timer = loop.call_later(left, check)
            else:
                deadline.reschedule(loop.time())

        async with asyncio.timeout(None) as deadline:
            timer = loop.call_later(self.seconds, check)
            try:
                yield
            finally:
                timer.cancel()


def certificate_file_problem() -> str | None:
    try:
        if file := os.environ.get("SSL_CERT_FILE"):
            ssl.create_default_context(cafile=file)
    except OSError:
        return "SSL_CERT_FILE names no readable file of PEM certificates. Correct it or unset it"
    return None


def _system_certificates() -> ssl.SSLContext:
    """Those that the providers' SDKs trust. httpx's own list lacks an institution's authority."""
    import httpx2  # slow to import

    return httpx2.create_ssl_context()


def _proxy_for(url: httpx.URL) -> httpx.Proxy | None:
    proxies = urllib.request.getproxies()
    for_all = proxies.get("all", "")
    proxy = proxies.get(url.scheme) or (not for_all.startswith("socks") and for_all)
    local = url.host in ("localhost", "127.0.0.1", "::1")
    if not proxy or local or urllib.request.proxy_bypass(url.host):
        return None
    found = httpx.Proxy(proxy if "://" in proxy else f"http://{proxy}")
    if found.url.scheme not in ("http", "https") or not found.url.host:
        raise ValueError(BAD_PROXY)
    return found
