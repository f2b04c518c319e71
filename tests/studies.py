"""Small studies for tests, and ways to run and read them."""

import csv
import tomllib

import tomli_w

from goldcheck.analysis.analyses import in_turn
from goldcheck.coding.job import start_job
from goldcheck.coding.live import deliver_live
from goldcheck.db.database import open_database
from goldcheck.flows.dag import run_steps
from goldcheck.study.loading import load_study

TOPICS = ["health", "tax", "none"]


def corpus_rows(numbers):
    """Each text starts with its true topic, which is what the stub answers."""
    return [
        {"id": f"{n:03}", "text": f"{TOPICS[n % 3]} remark number {n}", "truth": TOPICS[n % 3]}
        for n in numbers
    ]


def gold_rows(numbers):
    return [{"id": row["id"], "topic": row["truth"]} for row in corpus_rows(numbers)]


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def read_csv(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def make_study(folder, url=None, n=40, audited=None, **changes):
    """`n` units, all of them test units unless `audited` says how many. See `edit` for changes."""
    folder.mkdir(exist_ok=True)
    write_csv(folder / "corpus.csv", corpus_rows(range(n)))
    write_csv(folder / "gold.csv", gold_rows(range(audited or n)))
    write_csv(folder / "keywords.csv", [{"category": "health", "keyword": "health"}])
    topic = {"question": "Which topic?", "residual": "none", "categories": TOPICS}
    model = {"provider": "simulated", "columns": {"topic": "truth"}}
    if url:
        model = {"provider": "openai", "name": "stub", "base_url": url, "max_attempts": 2}
    study = {
        "name": "test",
        "seed": 1,
        "corpus": {"path": "corpus.csv", "text": "text", "id": "id"},
        "gold": {"path": "gold.csv", "sample": "random", "test_share": 1},
        "codebook": {"variables": {"topic": topic}},
        "model": model,
        "baseline": {"variable": "topic", "keywords": "keywords.csv"},
    }
    path = folder / "study.toml"
    path.write_text(tomli_w.dumps(study), encoding="utf-8")
    return edit(path, **changes)


def edit(path, **changes):
    """Merge settings into a study file. None removes a key."""

    def merged(old, new):
        if not (isinstance(old, dict) and isinstance(new, dict)):
            return new
        both = {**old, **{key: merged(old.get(key), value) for key, value in new.items()}}
        return {key: value for key, value in both.items() if value is not None}

    settings = merged(tomllib.loads(path.read_text(encoding="utf-8")), changes)
    path.write_text(tomli_w.dumps(settings), encoding="utf-8")
    return path


class WithoutPrefect:
    """Takes each step in turn. An analysis that raises fails the test."""

    def code(self, job):
        if job.work:
            with deliver_live(job.work) as delivery:
                for chunk in job.work.chunks():
                    delivery.code(chunk)

    def call(self, title, step, *arguments):
        return step(*arguments)

    def submit(self, analyses, evidence):
        return in_turn(analyses, evidence)


def run_plain(path, part=None, yes=True):
    """The flow's DAG without Prefect, for the many tests that are not about it."""
    with start_job(load_study(path), lambda _: yes, part) as job:
        return run_steps(job, WithoutPrefect())


def query(path, sql):
    with open_database(load_study(path)) as db, db.connect() as connection:
        result = connection.exec_driver_sql(sql)
        rows = [tuple(row) for row in result] if result.returns_rows else None
        connection.commit()
    return rows


def latest(path, name):
    return path.parent / "results" / "latest" / name
