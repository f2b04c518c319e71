"""One attempt at one batch: build the request, send it, classify what comes back."""

import asyncio
import math
import urllib.request
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from typing import NamedTuple

import aiohttp
import httpx
import orjson
from httpx_aiohttp import AiohttpTransport

from goldcheck.labellers.outcomes import Reason
from goldcheck.labellers.providers.apis import api_for
from goldcheck.labellers.providers.faults import Fault
from goldcheck.labellers.providers.keys import key_hider, read_key
from goldcheck.labellers.providers.replies import Reply, failed_reply, read_reply
from goldcheck.labellers.providers.simulated import SimulatedModel
from goldcheck.study.protocol import Protocol
from goldcheck.study.settings import ModelSettings

CONNECT_SECONDS = 15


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
        self._api = api_for(protocol.provider)
        base = (settings.base_url or self._api.base_url).rstrip("/").removesuffix(self._api.path)
        if protocol.provider == "anthropic" and not base.endswith("/v1"):
            base += "/v1"  # Anthropic's own clients take the address without it
        self._url = httpx.URL(base + self._api.path)
        headers = {"content-type": "application/json", "user-agent": "goldcheck"}
        if key and protocol.service == "azure":
            headers["api-key"] = key
        elif key:
            headers["authorization"] = f"Bearer {key}"
        self._headers = httpx.Headers(headers | self._api.headers)
        # httpx's client adds cookies, redirects and logging, at a third of the CPU of a request.
        self._transport = (
            SimulatedModel(protocol, protocol.simulation)
            if protocol.simulation
            else AiohttpTransport(
                limits=httpx.Limits(max_connections=None, keepalive_expiry=4),
                proxy=_proxy_for(self._url),
            )
        )

    async def attempt(self, units: Sequence[Unit], message: str) -> Reply:
        variables = self._protocol.codebook.variables
        request = httpx.Request(
            "POST",
            self._url,
            headers=self._headers,
            content=orjson.dumps(self._api.body(self._protocol, message)),
            extensions={"timeout": {"connect": CONNECT_SECONDS}, "units": units},
        )
        try:
            async with self._patience.waiting():
                response = await self._transport.handle_async_request(request)
                async with aclosing(response):
                    content = await response.aread()
        except (httpx.RequestError, aiohttp.ClientError, TimeoutError) as error:
            # Only the kind: the exception's text can hold a proxy's address and password.
            detail = type(error.__cause__ or error).__name__
            if isinstance(error, TimeoutError):
                detail = f"No reply in {self._patience.seconds:g} s"
            return failed_reply(Fault(Reason.NETWORK, detail, retry=True), len(units), variables)
        if response.is_success:
            self._patience.answered()
        raw = self._hide_key(content.decode(errors="replace").replace("\0", ""))
        return read_reply(
            self._api, response.status_code, response.headers, raw, len(units), variables, message
        )

    async def close(self) -> None:
        await self._transport.aclose()


class Patience:
    """A timeout that leaves out the time spent in the server's queue.

    Otherwise a server that answers in turn would start each request just before it timed out.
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
            left = self._last_answer + self.seconds - loop.time()
            if left > 0 and self._answers - before < self._concurrency:
                timer = loop.call_later(left, check)
            else:
                deadline.reschedule(loop.time())

        async with asyncio.timeout(None) as deadline:
            timer = loop.call_later(self.seconds, check)
            try:
                yield
            finally:
                timer.cancel()


def _proxy_for(url: httpx.URL) -> httpx.Proxy | None:
    proxies = urllib.request.getproxies()
    for_all = proxies.get("all", "")
    proxy = proxies.get(url.scheme) or (for_all.startswith("http") and for_all)  # not SOCKS
    local = url.host in ("localhost", "127.0.0.1", "::1")
    if not proxy or local or urllib.request.proxy_bypass(url.host):
        return None
    return httpx.Proxy(proxy)
