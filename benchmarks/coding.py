"""Coding speed beside the OpenAI SDK's bare async loop: `uv run python -m benchmarks.coding`.

Both send the same requests to the same stub, which answers after 200 ms, and both are timed at the
stub, from the first request to the last reply. goldcheck runs as a command, with Prefect and
storage on. The SDK's loop neither parses nor stores its labels.
"""

import asyncio
import json
import statistics
import sys

from benchmarks.harness import GOLDCHECK, Scoreboard, scratch, timed
from goldcheck.study.templates import write_study
from tests.stub import Stub, answer
from tests.studies import corpus_rows, edit, query, write_csv

LATENCY = 0.2
CONCURRENCIES = (64, 128, 192, 256, 512)
REPEATS = 3


def policy_study(folder, url, n_units, **model):
    """The 22-topic codebook, so that requests have a realistic size."""
    path = write_study(folder, "policy-topics")
    filler = " and a further clause that brings the text to the length of a real sentence"
    write_csv(
        folder / "corpus.csv",
        [{"id": row["id"], "text": row["text"] + filler} for row in corpus_rows(range(n_units))],
    )
    # A stated price, so that costing each call is part of what is timed.
    settings = {"name": "stub", "base_url": url, "api_key_env": None}
    return edit(path, model=settings | {"price": {"input": 0.1, "output": 0.5}} | model)


def always_none(request):
    return answer(request, lambda _: {"topic": "none"})


def rate(stub, expected):
    assert stub.count == expected, (stub.count, expected)
    per_second = stub.count / (stub.last_reply - stub.first_request)
    stub.forget()
    return per_second


async def sdk_loop(url, body, n_requests, concurrency):
    from openai import AsyncOpenAI

    async with AsyncOpenAI(base_url=url, api_key="unused") as client:
        numbers = iter(range(n_requests))

        async def worker():
            for _ in numbers:
                await client.chat.completions.create(**body)

        await asyncio.gather(*(worker() for _ in range(concurrency)))


def main():
    board = Scoreboard()
    with scratch(prefect=True) as folder, Stub(always_none, LATENCY) as stub:
        timed(*GOLDCHECK, "run", policy_study(folder / "sample", stub.url, 1, batch_size=1))
        body = json.dumps(stub.requests[0].body)
        stub.keep_requests = False
        stub.forget()

        def sdk(concurrency):
            timed(sys.executable, "-m", "benchmarks.coding", stub.url, body, 3000, concurrency)
            return rate(stub, 3000)

        def ours(name, n_units, batch_size):
            study = policy_study(
                folder / name, stub.url, n_units, batch_size=batch_size, concurrency=512
            )
            timed(*GOLDCHECK, "run", study)
            assert query(study, "SELECT count(label) FROM labels") == [(n_units,)]
            return rate(stub, n_units // batch_size)

        sweep = {concurrency: sdk(concurrency) for concurrency in CONCURRENCIES}
        for concurrency, speed in sweep.items():
            board.row(f"OpenAI SDK, concurrency {concurrency}", f"{speed:,.0f} requests/s")
        best = max(sweep, key=sweep.get)
        rounds = [
            (sdk(best), ours(f"one{n}", 15_000, 1), 10 * ours(f"ten{n}", 60_000, 10))
            for n in range(REPEATS)
        ]
    theirs, single, batched = map(statistics.median, zip(*rounds, strict=True))
    board.row(f"OpenAI SDK at its best, median of {REPEATS}", f"{theirs:,.0f} requests/s")
    ratio = single / theirs
    measured = f"{single:,.0f} requests/s, {ratio:.1f}×"
    board.row("goldcheck, one unit a request", measured, "2×", ratio >= 2)
    board.row("goldcheck, ten units a request", f"{batched:,.0f} units/s", "5,000", batched >= 5000)
    board.finish()


if __name__ == "__main__":
    if len(sys.argv) > 1:
        asyncio.run(sdk_loop(sys.argv[1], json.loads(sys.argv[2]), *map(int, sys.argv[3:])))
    else:
        main()
