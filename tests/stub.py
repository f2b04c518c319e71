"""A model server on loopback that speaks both providers' formats, and fails as it is told."""

import asyncio
import threading
import time
from collections import Counter
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field

import orjson
from aiohttp import web

RESET, HANG = "reset", "hang"


@dataclass
class Request:
    number: int  # from 1, in order of arrival
    path: str
    headers: object
    body: dict
    units: list

    @property
    def texts(self):
        return [unit["text"] for unit in self.units]


@dataclass
class Response:
    body: object  # JSON, a string, bytes, or an async generator of bytes
    status: int = 200
    headers: dict = field(default_factory=dict)


def error(status, message="It failed.", headers=None, **fields):
    return Response({"error": {"message": message, **fields}}, status, headers or {})


def completion(request, content, *, cut_off=False, model=None):
    model = model or request.body["model"]
    cap = request.body.get("max_tokens") or request.body.get("max_completion_tokens")
    used = cap if cut_off else 20
    if request.path.endswith("/messages"):
        return Response(
            {
                "model": model,
                "content": [{"type": "text", "text": content}],
                "stop_reason": "max_tokens" if cut_off else "end_turn",
                "usage": {"input_tokens": 100, "output_tokens": used},
            }
        )
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": content},
        "finish_reason": "length" if cut_off else "stop",
    }
    usage = {"prompt_tokens": 100, "completion_tokens": used, "total_tokens": 100 + used}
    envelope = {"id": "stub", "object": "chat.completion", "created": 0}
    return Response({**envelope, "model": model, "choices": [choice], "usage": usage})


def ending(response, finish_reason):
    response.body["choices"][0]["finish_reason"] = finish_reason
    return response


def using(response, **usage):
    return Response(response.body | {"usage": usage})


def first_word(text):
    return {"topic": text.split()[0]}


def answer(request, label=first_word, **options):
    """Answers in reverse order, which a client that joins by position would get wrong."""
    labels = [{"id": unit["id"], **label(unit["text"])} for unit in reversed(request.units)]
    return completion(request, orjson.dumps({"labels": labels}).decode(), **options)


class Stub:
    """Set `respond` to a function from a Request to a Response, RESET or HANG."""

    def __init__(self, respond=answer, latency=0.0, keep_requests=True, tls=None):
        self._tls = tls
        self.respond, self.latency, self.keep_requests = respond, latency, keep_requests
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self.forget()

    def forget(self):
        self.requests, self.count, self.first_request, self.last_reply = [], 0, None, None

    @property
    def texts(self):
        return [text for request in self.requests for text in request.texts]

    def __enter__(self):
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=4096, ssl_context=self._tls).start()
        self.url = (
            f"{'https' if self._tls else 'http'}://127.0.0.1:{self._runner.addresses[0][1]}/v1"
        )

    async def _handle(self, http):
        self.first_request = self.first_request or time.monotonic()
        body = orjson.loads(await http.content.read())
        self.count += 1
        units = orjson.loads(body["messages"][-1]["content"])
        request = Request(self.count, http.path, http.headers, body, units)
        if self.keep_requests:
            self.requests.append(request)
        response = self.respond(request)
        await asyncio.sleep(3600 if response == HANG else self.latency)
        if response == RESET:
            http.transport.abort()
            return web.Response()
        self.last_reply = time.monotonic()
        is_raw = isinstance(response.body, str | bytes | AsyncGenerator)
        content = response.body if is_raw else orjson.dumps(response.body)
        headers = {"content-type": "application/json", **response.headers}
        return web.Response(body=content, status=response.status, headers=headers)


def rate_limited(per_second, respond=answer, headers=None):
    """Answers this many requests in each second of the clock, and throttles the rest."""
    served = Counter()

    def limited(request):
        second = int(time.monotonic())
        served[second] += 1
        return respond(request) if served[second] <= per_second else error(429, headers=headers)

    return limited
