"""A provider that fails often, and a process that is killed."""

import random
import time
from collections import defaultdict

from tests.commands import start, wait_for
from tests.stub import HANG, RESET, Response, answer, error
from tests.studies import TOPICS, latest, make_study, query, read_csv

UNITS, CONCURRENCY, LATENCY = 20_000, 64, 0.1


def test_no_reply_is_lost_or_paid_for_twice_through_faults_and_kills(tmp_path, stub, prefect_api):
    luck, given = random.Random(1), defaultdict(list)
    faults = [error(429), error(500), error(503), RESET, HANG, Response('{"choices": [{"mess')]

    def label(text):  # anew each time, so that a label can come from one reply only
        given[text].append((luck.choice(TOPICS), time.monotonic()))
        return {"topic": given[text][-1][0]}

    stub.respond = lambda r: luck.choice(faults) if luck.random() < 0.3 else answer(r, label)
    stub.latency, stub.keep_requests = LATENCY, False
    model = {"concurrency": CONCURRENCY, "timeout": 2, "max_attempts": 3, "batch_size": 20}
    study = make_study(tmp_path, stub.url, n=UNITS, audited=100, model=model)
    kills = []
    for reached in (4000, 9000, 15_000):
        with start("run", study) as process:
            wait_for(lambda reached=reached: len(given) >= reached)
            process.kill()
            kills.append(time.monotonic())
    with start("run", study) as process:
        process.communicate(timeout=120)
    assert process.returncode == 3  # some batches failed three times over

    rows = read_csv(latest(study, "labels.csv"))
    texts = {row["id"]: row["text"] for row in read_csv(tmp_path / "corpus.csv")}
    assert sorted(row["id"] for row in rows) == sorted(texts)
    assert query(study, "SELECT count(*), count(DISTINCT unit_id) FROM labels") == [(UNITS, UNITS)]
    assert {row["outcome"] for row in rows} == {"answered", "excluded"}
    assert sum(row["outcome"] == "answered" for row in rows) > 0.95 * UNITS
    for row in rows:
        replies = given[texts[row["id"]]]
        if row["outcome"] == "answered":
            assert row["topic"] == replies.pop()[0]
        for _, when in replies:  # paid for, and not kept
            assert any(abs(kill - when) < 1 + LATENCY for kill in kills)
    assert [s for (s,) in query(study, "SELECT status FROM runs")] == ["crashed"] * 3 + ["partial"]
