"""A corpus whose topic rises from 10% to 25% after the first audit."""

import numpy as np

from goldcheck import audit
from goldcheck.analysis.gather import gather_evidence
from goldcheck.analysis.shares import correct_shares
from goldcheck.coding.job import start_job
from goldcheck.study.loading import load_study
from tests.sheets import fill
from tests.studies import WithoutPrefect, make_study, write_csv

FIRST, ALL = 300, 3000


def code(study, then=id):
    """A run without its analyses or report."""
    with start_job(load_study(study), lambda _: True) as job:
        WithoutPrefect().code(job)
        return then(job)


def corrected(study):
    return code(study, lambda job: correct_shares(gather_evidence(job))["topic"])


def audit_a_rising_topic(folder, seed):
    """Whether a share claimed the corpus before its audit, and covered the truth after it."""
    rng = np.random.default_rng(seed)
    truth = rng.random(ALL) < np.where(np.arange(ALL) < FIRST, 0.10, 0.25)
    said = rng.random(ALL) < np.where(truth, 0.6, 0.05)
    names = np.array(["none", "health"])
    rows = [
        {"id": number, "text": f"{true} {number}", "truth": label}
        for number, (true, label) in enumerate(zip(names[1 * truth], names[1 * said], strict=True))
    ]
    settings = {"seed": seed, "gold": None, "baseline": None, "model": {"provider": "column"}}
    study = make_study(folder, n=1, **settings)
    write_csv(folder / "corpus.csv", rows[:FIRST])
    audit.add(study, fill(audit.draw(study, 45, out=folder / "first.csv").sheet))
    write_csv(folder / "corpus.csv", rows)
    early = corrected(study)
    audit.add(study, fill(audit.draw(study, out=folder / "second.csv").sheet))
    late = corrected(study)
    health = late.table.iloc[0]
    covered = late.n_corpus == ALL and health["ci_lo"] <= truth.mean() <= health["ci_hi"]
    return early.n_corpus > FIRST, covered
