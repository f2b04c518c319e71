"""The shares of an unfinished run speak for the corpus, or are withheld."""

import pytest

import goldcheck
from goldcheck import audit
from tests.report.reading import everywhere
from tests.sheets import fill
from tests.studies import edit, make_study, run_plain, write_csv

NO_FILE = {"path": None, "sample": None}
PRICE = {"input": 1000, "output": 1000}


def write_corpus(folder, n_old, n_new):
    """A tenth of the old units are about health, and half of the new."""
    health = [n % (10 if n < n_old else 2) == 0 for n in range(n_old + n_new)]
    rows = [
        {"id": n, "text": f"{'health' if is_health else 'none'} {n}", "side": n % 3}
        for n, is_health in enumerate(health)
    ]
    write_csv(folder / "corpus.csv", rows)


def stopped_early(study):
    results = run_plain(edit(study, model={"max_cost": 2, "price": PRICE, "concurrency": 1}))
    assert results.run.stopped == "max_cost"
    return results


@pytest.fixture
def study(tmp_path, stub):
    path = make_study(
        tmp_path,
        stub.url,
        gold=NO_FILE,
        baseline=None,
        corpus={"by": ["side"]},
        model={"max_output_tokens": 200},
    )
    write_corpus(tmp_path, 300, 0)
    return path


@pytest.mark.parametrize("is_audited", [True, False])
def test_a_grown_corpus_has_no_shares_until_it_is_coded(study, is_audited):
    run_plain(study)
    write_corpus(study.parent, 300, 700)
    if is_audited:
        audit.add(study, fill(audit.draw(study, 300).sheet))
    results = stopped_early(study)
    assert results.shares == results.correction == results.groups == {}
    assert results.table.empty
    assert all("The shares are withheld: the corpus has" in shown for shown in everywhere(results))
    assert goldcheck.verify(goldcheck.bundle(study)["path"]).verified
    finished = run_plain(edit(study, model={"max_cost": None}))
    assert finished.table["share_naive"][0] == pytest.approx(0.38)
    assert bool(finished.correction) == is_audited


def test_the_old_part_keeps_the_correction_of_its_own_audit(study):
    audit.add(study, fill(audit.draw(study, 100).sheet))
    run_plain(study)
    write_corpus(study.parent, 300, 700)
    results = stopped_early(study)
    assert (results.shares, results.correction["topic"].n_corpus) == ({}, 300)
    assert results.table["share_corrected"][0] == pytest.approx(0.1)
    assert all("not those of the whole corpus" in shown for shown in everywhere(results))


def test_a_first_run_that_stops_has_coded_a_random_part(study):
    write_corpus(study.parent, 300, 700)
    audit.add(study, fill(audit.draw(study, 500).sheet))
    stopped_early(study)
    write_corpus(study.parent, 300, 702)
    results = stopped_early(study)
    assert list(results.shares) == list(results.correction) == ["topic"]


def test_units_that_return_are_as_new(study):
    write_corpus(study.parent, 300, 700)
    audit.add(study, fill(audit.draw(study, 300).sheet))
    write_corpus(study.parent, 300, 0)
    run_plain(study)
    write_corpus(study.parent, 300, 700)
    results = stopped_early(study)
    assert results.shares == results.correction == {}
    assert "DataFrame" not in str(results)
