"""A model that runs offline and errs in a known way, behind the same HTTP interface."""

import random
from collections import Counter
from typing import TYPE_CHECKING

import httpx
import orjson

from goldcheck.study.protocol import Protocol
from goldcheck.study.settings import Simulation

if TYPE_CHECKING:
    from goldcheck.labellers.providers.endpoint import Unit

SHARE_OF_ERRORS_TO_FAVOURITE = 0.7


class SimulatedModel(httpx.AsyncBaseTransport):
    """Labels depend on the seed and the text alone, not on batching or order."""

    def __init__(self, protocol: Protocol, simulation: Simulation) -> None:
        self._protocol, self._simulation = protocol, simulation
        self._failures: Counter[str] = Counter()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        message = orjson.loads(request.content)["messages"][-1]["content"]
        luck = random.Random(f"{self._protocol.seed} {self._failures[message]} {message}")
        if luck.random() < self._simulation.failure_rate:
            self._failures[message] += 1
            error = {"error": {"message": "A simulated overload."}}
            return httpx.Response(503, headers={"retry-after-ms": "10"}, json=error)
        units = zip(orjson.loads(message), request.extensions["units"], strict=True)
        answers = ((sent["id"], self._answer(sent["text"], unit)) for sent, unit in units)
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

    def _answer(self, text: str, unit: "Unit") -> dict[str, str] | None:
        luck = random.Random(f"{self._protocol.seed} {text}")
        if luck.random() < self._simulation.no_answer_rate:
            return None
        fields, answer = orjson.loads(unit.fields), {}
        for name, variable in self._protocol.codebook.variables.items():
            categories = list(variable.categories)
            known = variable.match(fields.get(self._protocol.columns.get(name), ""))
            label = known or luck.choice(categories)
            if luck.random() >= self._simulation.accuracy:
                favourite = self._simulation.favours.get(name, categories[0])
                leans = luck.random() < SHARE_OF_ERRORS_TO_FAVOURITE
                label = favourite if leans else luck.choice([c for c in categories if c != label])
            answer[name] = label
        return answer
