"""The files that `benchmarks.interfaces` works on: `python -m benchmarks.workload DIR UNITS`."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import tomli_w

from goldcheck.stats import simulate_2pl

CATEGORIES = np.array([f"thème {number}" for number in range(77)])
WORDS = np.array(
    [
        "le",
        "budget",
        "予算",
        "rises,",
        "falls;",
        "«reform»",
        "école",
        "vote",
        '"now"',
        "año",
        "2027",
        "für",
    ]
)
N_ITEMS = 12


def write_study(folder, n, rng):
    """Uneven categories, texts of uneven length, a period to group by, and an audit."""
    weights = 1 / np.arange(1, len(CATEGORIES) + 1)
    truth = rng.choice(CATEGORIES, n, p=weights / weights.sum())
    corpus = pd.DataFrame(
        {
            "id": [f"doc-{number}" for number in range(n)],
            "text": [
                f"{label} {number} {' '.join(rng.choice(WORDS, length))}"
                for number, (label, length) in enumerate(
                    zip(truth, rng.geometric(1 / 30, n), strict=True)
                )
            ],
            "truth": truth,
            "date": pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(365, size=n), "D"),
            "label": np.where(rng.random(n) < 0.8, truth, rng.choice(CATEGORIES, n)),
        }
    )
    corpus.to_csv(folder / "corpus.csv", index=False)
    audit = corpus.sample(max(300, n // 50), random_state=rng)
    audit = audit.assign(gold=audit["truth"], model=audit["label"], topic=audit["truth"])
    audit[["id", "topic", "gold", "model"]].to_csv(folder / "gold.csv", index=False)
    keywords = pd.DataFrame({"category": CATEGORIES[1:3], "keyword": ["budget", "école*"]})
    keywords.to_csv(folder / "keywords.csv", index=False)
    topic = {"question": "Which?", "categories": CATEGORIES.tolist(), "residual": "thème 0"}
    study = {
        "name": "workload",
        "corpus": {"path": "corpus.csv", "id": "id", "by": [{"column": "date", "period": "month"}]},
        "gold": {"path": "gold.csv", "sample": "random"},
        "codebook": {"variables": {"topic": topic}},
        "model": {"provider": "simulated", "columns": {"topic": "truth"}},
        "baseline": {"variable": "topic", "keywords": "keywords.csv"},
    }
    (folder / "study.toml").write_text(tomli_w.dumps(study), encoding="utf-8")


def write_responses(folder, n, rng):
    items = pd.DataFrame({"a": rng.uniform(0.7, 2, N_ITEMS), "d": rng.normal(size=N_ITEMS)})
    items.to_csv(folder / "items.csv", index=False)
    biased, theta = items.assign(d=items["d"] + 0.3), rng.normal(size=max(300, n // 50))
    for name, abilities, parameters in (
        ("observed", theta, items),
        ("predicted", theta, biased),
        ("generated", rng.normal(size=n), biased),
    ):
        simulate_2pl(abilities, parameters, rng=rng).to_csv(folder / f"{name}.csv", index=False)


if __name__ == "__main__":
    for write in (write_study, write_responses):
        write(Path(sys.argv[1]), int(sys.argv[2]), np.random.default_rng(20270104))
