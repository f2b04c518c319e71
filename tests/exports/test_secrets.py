"""What is published gives away no masked name, and no text."""

import re

import orjson
import pytest

import goldcheck
from goldcheck.analysis.gather import gather_evidence
from goldcheck.corpus.reading import text_key
from goldcheck.db import runs
from goldcheck.exports.archive import pack, read_csv
from goldcheck.exports.last_run import last_job
from goldcheck.report.markdown import pages
from goldcheck.study.loading import load_study
from goldcheck.study.protocol import resolve_protocol
from tests.bundles import contents, verify
from tests.sheets import fill
from tests.stub import answer, error
from tests.studies import corpus_rows, edit, latest, make_study, query, run_plain, write_csv


def masking_study(folder):
    study = make_study(folder, model={"mask": {"names": ["Zebedee"]}})
    rows = [row | {"text": f"{row['text']} by Zebedee"} for row in corpus_rows(range(40))]
    write_csv(folder / "corpus.csv", rows)
    return study


def everything_published(study, results):
    files = contents(bundle := goldcheck.bundle(study, texts=True)["path"])
    assert goldcheck.verify(bundle).verified
    assert files["texts.csv"].count(b"by [NAME]") == results.run.masked == 40
    written = [latest(study, name).read_bytes() for name in ("report.html", "results.json")]
    return b"".join([*files.values(), *written]).decode() + "".join(pages(results).values())


def test_masked_names_are_not_published_and_no_hash_confirms_a_guess(tmp_path):
    results = run_plain(study := masking_study(tmp_path / "a"))
    [(content,)] = query(study, "SELECT content FROM protocols")
    guessed = resolve_protocol(load_study(study)).hash[:8]
    published = everything_published(study, results)
    assert [s for s in ("Zebedee", guessed, orjson.loads(content)["salt"]) if s in published] == []
    other = run_plain(masking_study(tmp_path / "b")).protocol
    assert other["mask"]["names"] != results.protocol["mask"]["names"]


def test_the_hash_of_a_protocol_with_masked_names_is_verified(tmp_path):
    run_plain(study := masking_study(tmp_path))
    files = contents(goldcheck.bundle(study)["path"])
    for name in ("protocol.json", "results.json"):
        files[name] = files[name].replace(b'"batch_size": 10', b'"batch_size": 1')
    assert "protocol.hash was published as" in verify(tmp_path, files, reseal=True).stdout


@pytest.mark.parametrize("salted", [True, False], ids=["new", "locked by 0.1.0"])
def test_a_stored_protocol_with_names_keeps_its_hash_and_labels(tmp_path, monkeypatch, salted):
    study = masking_study(tmp_path)
    with monkeypatch.context() as patch:
        if not salted:
            patch.setattr(runs, "_salted", lambda _, protocol: protocol)
        first = run_plain(study)
    again = run_plain(edit(study, model={"batch_size": 10}), yes=False)  # the default, spelt out
    assert (again.protocol.hash, again.run.usage["calls"]) == (first.protocol.hash, 0)
    assert "Zebedee" not in everything_published(study, again)


def bundle_without_hashes(study):
    files = contents(bundle := goldcheck.bundle(study)["path"])
    assert goldcheck.verify(bundle).verified
    hashes = [f"{text_key(h)}|{abs(h)}" for (h,) in query(study, "SELECT text_hash FROM units")]
    assert not re.search("|".join(hashes).encode(), b"".join(files.values()))
    return files


def test_without_ids_no_id_or_order_in_a_bundle_follows_from_the_texts(tmp_path, stub):
    stub.respond = lambda r: error(400) if "tax remark number 1" in r.texts else answer(r)
    study = make_study(tmp_path, stub.url, corpus={"id": None}, gold={"path": None})
    run_plain(study)
    sheet = goldcheck.audit.draw(study, 40).sheet
    goldcheck.audit.add(study, fill(sheet), fill(sheet, to=tmp_path / "b.csv"))
    assert run_plain(study).comparison["topic"].excluded_ids
    first, second = bundle_without_hashes(study), bundle_without_hashes(study)
    for name in ("labels.csv", "gold.csv", "baseline.csv", "codings.csv"):
        one, other = (read_csv(files[name]) for files in (first, second))
        assert one["id"].astype(int).is_monotonic_increasing
        assert one.iloc[:, -1].tolist() != other.iloc[:, -1].tolist()
    units = read_csv(first["units.csv"])
    assert units["id"].tolist() == units["unit"].tolist() == units["position"].tolist()


@pytest.mark.parametrize("ids", ["id", None], ids=["outside gold texts", "no ids"])
def test_no_file_that_others_can_read_has_the_hash_of_a_text(tmp_path, stub, ids):
    stub.respond = lambda r: error(400) if "tax remark number 40" in r.texts else answer(r)
    study = make_study(tmp_path, stub.url, corpus={"id": ids}, gold={"sample": "other"})
    write_csv(tmp_path / "corpus.csv", corpus_rows(range(40 if ids else 42)))
    gold = corpus_rows([*range(30), 40])
    write_csv(tmp_path / "gold.csv", [{"text": r["text"], "topic": r["truth"]} for r in gold])
    excluded = run_plain(study).comparison["topic"].excluded_ids
    hashes = [key for key in excluded if len(key) > len("000")]
    files = [*tmp_path.glob("results/*/*")]
    telling = [file for file in files if any(key in file.read_text() for key in hashes)]
    assert {file.stat().st_mode & 0o077 for file in telling} == {0}


def test_stale_ids_are_renamed_with_their_units(tmp_path):
    run_plain(study := make_study(tmp_path))
    rows = corpus_rows(range(40))
    write_csv(tmp_path / "corpus.csv", [rows[0] | {"text": "reworded"}, *rows[1:]])
    assert run_plain(study).gold.stale_ids == ["000"]
    with last_job(load_study(study), with_gold=True) as job:
        evidence = gather_evidence(job)
    files = pack(evidence, evidence.progress.units["in_corpus"], None)
    [stale] = orjson.loads(files["analysis.json"])["gold_details"]["stale_ids"]
    assert {stale} == {*read_csv(files["units.csv"])["id"]} - {*read_csv(files["gold.csv"])["id"]}


@pytest.mark.parametrize("ids", ["id", None])
def test_gold_texts_from_outside_the_corpus_are_not_named_by_their_hashes(tmp_path, stub, ids):
    study = make_study(tmp_path, stub.url, corpus={"id": ids}, gold={"sample": "other"})
    outside = [{"text": row["text"], "topic": row["truth"]} for row in corpus_rows(range(35, 60))]
    write_csv(study.with_name("gold.csv"), outside)
    run_plain(study)
    named = read_csv(bundle_without_hashes(study)["gold.csv"])["id"]
    assert (named.str.startswith("gold:").sum(), "035" in set(named)) == (20, bool(ids))
