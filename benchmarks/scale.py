"""Large corpora and rate limits: `uv run python -m benchmarks.scale`.

Each run is the whole command, over HTTP on loopback, with a Prefect server running and a random
audit of 1,000, so that it includes reading, storing, the analyses and the report.
"""

import csv
import random

from benchmarks.coding import always_none, policy_study
from benchmarks.harness import GOLDCHECK, Scoreboard, scratch, timed
from tests.stub import Stub, rate_limited
from tests.studies import edit, query, write_csv

TOPICS = ["health", "education", "labour", "none"]
ALLOWED_PER_SECOND = 40


def append_units(path, numbers):
    """Row by row: a child's peak memory starts from that of this process."""
    with path.open("a", newline="") as file:
        filler = "and a further clause that brings the text to the length of a real sentence"
        csv.writer(file).writerows((f"u{n}", f"{TOPICS[n % 4]} {n} {filler}") for n in numbers)


def audited_study(folder, url, n_units):
    study = policy_study(folder, url, 1, concurrency=256)
    (folder / "corpus.csv").write_text("id,text\r\n")
    append_units(folder / "corpus.csv", range(n_units))
    luck = random.Random(1)
    drawn = luck.sample(range(n_units), 1000)
    gold = [{"id": f"u{n}", "topic": TOPICS[(n + (luck.random() < 0.15)) % 4]} for n in drawn]
    write_csv(folder / "gold.csv", gold)
    return edit(study, gold={"path": "gold.csv", "sample": "random"})


def large_corpora(board, folder, stub):
    small = timed(*GOLDCHECK, "run", audited_study(folder / "small", stub.url, 100_000))
    board.row("100,000 units", small)
    study = audited_study(folder / "large", stub.url, 1_000_000)
    large = timed(*GOLDCHECK, "run", study)
    ratio = large.seconds / small.seconds
    met = ratio <= 12 and large.megabytes < 1500
    board.row("1,000,000 units", f"{large}, {ratio:.1f}×", "12×, 1,500 MB", met)
    stub.forget()
    append_units(study.with_name("corpus.csv"), range(1_000_000, 1_001_000))
    more = timed(*GOLDCHECK, "run", study)
    assert stub.count == 100
    board.row("1,000 more", more, "30 s", more.seconds < 30)
    status = timed(*GOLDCHECK, "status", study)
    board.row("status of that study", status, "1 s", status.seconds < 1)


def unstated_limit(board, folder, stub, n_requests=2400):
    stub.respond, stub.latency = rate_limited(ALLOWED_PER_SECOND, always_none), 0.2
    stub.forget()
    study = policy_study(folder / "limited", stub.url, n_requests, batch_size=1)
    timed(*GOLDCHECK, "run", study)
    [(excluded,)] = query(study, "SELECT count(*) FROM labels WHERE outcome = 'excluded'")
    share = n_requests / (stub.last_reply - stub.first_request) / ALLOWED_PER_SECOND
    throttled = 1 - n_requests / stub.count
    board.row(
        f"A limit of {ALLOWED_PER_SECOND} requests/s that is not stated",
        f"{share:.0%} of it, {excluded} excluded, {throttled:.0%} of requests throttled",
        "90%, none excluded",
        share >= 0.9 and not excluded,
    )


def main():
    board = Scoreboard()
    with scratch(prefect=True) as folder, Stub(keep_requests=False) as stub:
        large_corpora(board, folder, stub)
        unstated_limit(board, folder, stub)
    board.finish()


if __name__ == "__main__":
    main()
