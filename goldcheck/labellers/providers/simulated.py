"""A model that runs offline and errs in a known way, behind the same HTTP interface."""

import random
from collections import Counter

import httpx
import orjson

from goldcheck.study.protocol import Protocol
from goldcheck.study.settings import Simulation


class SimulatedModel(httpx.AsyncBaseTransport):
    """Labels depend on the seed and the text alone, not on batching or order."""

    def __init__(self, protocol: Protocol, simulation: Simulation) -> None:
        self._protocol, self._simulation = protocol, simulation
        self._failures: Counter[str] = Counter()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        message = orjson.loads(request.content)["messages"][-1]["content"]
        rng = random.Random(f"{self._protocol.seed} {self._failures[message]} {message}")
        if rng.random() < self._simulation.failure_rate:
            self._failures[message] += 1
            error = {"error": {"message": "A simulated overload."}}
            return httpx.Response(503, headers={"retry-after-ms": "10"}, json=error)
        units = zip(orjson.loads(message), request.extensions["units"], strict=True)
        answers = ((sent["id"], self._answer(sent["text"], unit.fields)) for sent, unit in units)
        labels = [{"id": unit_id, **answer} for unit_id, answer in answers if answer]
        content = orjson.dumps({"labels": labels}).decode()
        body = {
            "model": self._protocol.model,
            "choices": [{"message": {"content": content}, "finish_reason": "stop"}],
            "usage": {
                "prompt_tokens": len(request.content) // 4,
                "completion_tokens": len(content) // 4,
            },
        }
        return httpx.Response(200, content=orjson.dumps(body))

    def _answer(self, text: str, stored_fields: str) -> dict[str, str] | None:
        rng = random.Random(f"{self._protocol.seed} {text}")
        if rng.random() < self._simulation.no_answer_rate:
            return None
        fields, columns = orjson.loads(stored_fields), self._protocol.columns
        accuracy, favours = self._simulation.accuracy, self._simulation.favours
        return {
            name: variable.simulate(
                fields.get(columns.get(name), ""), rng, accuracy, favours.get(name)
            )
            for name, variable in self._protocol.codebook.variables.items()
        }
