"""Replication bundles, and what `verify` makes of altered ones."""

import zipfile
from pathlib import Path

import orjson
import pytest

import goldcheck
from goldcheck.analysis.analyses import Analysis
from goldcheck.analysis.results import ANALYSES
from goldcheck.db import ledger
from goldcheck.errors import InputError
from goldcheck.exports import archive
from goldcheck.study.templates import write_demo
from tests.commands import goldcheck as command
from tests.commands import json_of
from tests.sheets import fill, true_topic
from tests.stub import answer, error
from tests.studies import (
    corpus_rows,
    edit,
    latest,
    make_study,
    query,
    read_csv,
    run_plain,
    write_csv,
)


def contents(path):
    with zipfile.ZipFile(path) as bundle:
        return {name: bundle.read(name) for name in bundle.namelist()}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Of a study with strata, groups, two coders and awkward ids."""
    folder = tmp_path_factory.mktemp("bundled")
    study = make_study(
        folder, n=300, gold={"path": None, "test_share": 0.8}, corpus={"by": ["id2"]}
    )
    ids = {0: "=a", 1: "'=a", 2: "NA"}
    rows = [
        row | {"id": ids.get(n, row["id"]), "id2": ["+x", "", "NA"][n % 7 % 3]}
        for n, row in enumerate(corpus_rows(range(300)))
    ]
    write_csv(folder / "corpus.csv", rows)
    run_plain(study)
    sheet = goldcheck.audit.draw(study, 90, stratify=True).sheet
    other = fill(
        sheet, lambda row: "tax" if "5" in row["id"] else true_topic(row), folder / "b.csv"
    )
    goldcheck.audit.add(study, fill(sheet), other)
    run_plain(study)
    return contents(json_of("export", study, "--bundle")["path"])


def verify(folder, files, *, checksums=False, reseal=False):
    """As after an alteration by someone who also mends the checksums, or even the ledger."""
    files = {name: content for name, content in files.items() if content is not None}
    old_list = files.pop(archive.CHECKSUMS)
    if reseal:
        *entries, last = map(orjson.loads, files.pop(archive.LEDGER).splitlines())
        last["details"]["files"] = archive.checksums(files)
        last["hash"] = ledger._seal(last, entries[-1]["hash"])
        files[archive.LEDGER] = b"\n".join(map(orjson.dumps, [*entries, last]))
    files[archive.CHECKSUMS] = archive.checksum_list(files) if checksums or reseal else old_list
    with zipfile.ZipFile(folder / "bundle.zip", "w") as bundle:
        for name, content in files.items():
            bundle.writestr(name, content)
    return command("verify", folder / "bundle.zip")


def test_a_bundle_verifies_packed_or_unpacked_and_holds_no_text(tmp_path, files):
    assert (
        verify(tmp_path, files).returncode == verify(tmp_path, files, reseal=True).returncode == 0
    )
    with zipfile.ZipFile(tmp_path / "bundle.zip") as bundle:
        bundle.extractall(tmp_path / "unpacked")
    assert json_of("verify", tmp_path / "unpacked")["n_numbers"] > 500
    assert not any(b"remark" in content or b"bundled0" in content for content in files.values())


@pytest.mark.parametrize("mended", [{}, {"checksums": True}, {"reseal": True}], ids=str)
@pytest.mark.parametrize("name", ["labels.csv", "gold.csv", "baseline.csv", "codings.csv"])
def test_a_changed_label_fails(tmp_path, files, name, mended):
    old, new = (b",none", b",health") if name == "baseline.csv" else (b",health", b",none")
    done = verify(tmp_path, files | {name: files[name].replace(old, new, 1)}, **mended)
    assert (done.returncode, done.stdout.startswith("Not verified")) == (1, True)
    assert ("was published as" in done.stdout) == ("reseal" in mended)


@pytest.mark.parametrize("checksums", [False, True])
def test_a_changed_or_missing_ledger_row_or_file_fails(tmp_path, files, checksums):
    rows = files[archive.LEDGER].splitlines(keepends=True)
    for change in (
        {archive.LEDGER: files[archive.LEDGER].replace(b"new_look", b"recomputation", 1)},
        {archive.LEDGER: b"".join(rows[:3] + rows[4:])},
        {archive.LEDGER: b"".join(rows[:-1])},
        {archive.LEDGER: b"{"},
        {archive.LEDGER: files[archive.LEDGER].replace(b'{"id"', b'{"note":"x","id"', 1)},
        {"gold.csv": None},
        {"report.html": files["report.html"].replace(b"%", b"0%")},
    ):
        assert verify(tmp_path, files | change, checksums=checksums).returncode == 1


def test_the_demo_with_its_scale_verifies_and_can_bring_its_texts(tmp_path):
    study = write_demo(tmp_path / "demo")
    assert run_plain(study).calibration
    bundle = goldcheck.bundle(study, tmp_path / "demo.zip", texts=True)
    verified = goldcheck.verify(bundle["path"])
    assert (verified.verified, verified.seal) == (True, bundle["seal"])
    assert "texts.csv" in contents(bundle["path"])
    assert goldcheck.export(study)["theta"].notna().any()


def test_a_partial_run_s_bundle_keeps_the_provider_s_quotes_out(tmp_path, stub):
    stub.respond = lambda r: answer(r) if r.number < 3 else error(402, r.texts[0])
    study = make_study(tmp_path, stub.url)
    assert "remark" in run_plain(study).run.stop_message
    bundle = goldcheck.bundle(study)["path"]
    assert goldcheck.verify(bundle).verified
    assert not any(b"remark" in content for content in contents(bundle).values())
    with pytest.raises(InputError, match="has changed since run 1"):
        goldcheck.bundle(edit(study, seed=2))


def test_a_bundle_says_what_the_run_said_though_the_study_file_says_otherwise(tmp_path):
    study = make_study(tmp_path, audited=20, corpus={"by": ["truth"]})
    run_plain(study)
    edit(study, name="renamed", synthetic=True, gold={"status": "reviewed", "labelled_by": "me"})
    bundle = goldcheck.bundle(study)["path"]
    assert goldcheck.verify(bundle).verified
    assert contents(bundle)["report.html"] == latest(study, "report.html").read_bytes()
    published = orjson.loads(latest(study, "results.json").read_bytes())
    bundled = orjson.loads(contents(bundle)["results.json"])
    assert bundled == published | {"folder": Path(published["folder"]).name}


@pytest.mark.parametrize(
    ("out", "refusal"),
    [
        ("bundle.tar", "is a .zip file"),
        ("folder.zip", "Is a directory"),
        ("corpus.csv/bundle.zip", "Cannot write"),
        ("corpus-2.zip", "an input of the study"),
    ],
)
def test_a_refused_path_leaves_no_look_in_the_ledger(tmp_path, out, refusal):
    study = make_study(tmp_path, corpus={"path": "corpus*"})
    (tmp_path / "folder.zip").mkdir()
    entries = run_plain(study).ledger
    with pytest.raises(InputError, match=refusal):
        goldcheck.bundle(study, tmp_path / out)
    assert query(study, "SELECT count(*) FROM ledger") == [(len(entries),)]
    assert not (tmp_path / out).is_file()


def test_a_run_with_a_failed_analysis_is_refused_with_no_look(tmp_path, monkeypatch):
    study = make_study(tmp_path)
    monkeypatch.setitem(ANALYSES, "comparison", Analysis("Fail", lambda _: MemoryError()))
    entries = run_plain(study).ledger
    with pytest.raises(InputError, match="Run 1 failed"):
        goldcheck.bundle(study)
    assert query(study, "SELECT count(*) FROM ledger") == [(len(entries),)]


def test_a_bundle_verifies_under_a_version_with_one_more_analysis(tmp_path, monkeypatch):
    run_plain(study := make_study(tmp_path))
    bundle = goldcheck.bundle(study)["path"]
    monkeypatch.setitem(ANALYSES, "means", Analysis("Average", lambda _: {"topic": 0.5}))
    assert goldcheck.verify(bundle).verified


OUR_WORDS = [
    "label", "unit", "key", "by x", "coder", "variable", "notes", "summary", "table", "items",
    "stratum", "group", "category",
]  # fmt: skip


def test_users_may_name_variables_columns_and_categories_as_we_name_things(tmp_path):
    variable = {"question": "Which?", "categories": ["notes", "Units"]}
    study = make_study(tmp_path, codebook=None, model=None, baseline=None)
    answers = ["notes", "Units", "Units"] * 20
    rows = [{"id": n, **dict.fromkeys(OUR_WORDS, label)} for n, label in enumerate(answers)]
    write_csv(tmp_path / "gold.csv", rows[:30])
    write_csv(tmp_path / "corpus.csv", [row | {"text": row["id"], "x": "a"} for row in rows])
    edit(
        study,
        corpus={"by": ["label", "by x", "x", "stratum", "group", "notes"]},
        codebook={"variables": dict.fromkeys(OUR_WORDS, variable)},
        model={"provider": "column", "columns": {name: name for name in OUR_WORDS}},
    )
    results = run_plain(study)
    shares = results.table.query("category == 'notes'").set_index("variable")["share_corrected"]
    assert shares.to_dict() == pytest.approx(dict.fromkeys(OUR_WORDS, 1 / 3))
    assert {row[name] for row in read_csv(latest(study, "labels.csv")) for name in OUR_WORDS} == {
        *answers
    }
    files = contents(goldcheck.bundle(study)["path"])
    assert files["report.html"].count(b"<h2>Variable:") == len(OUR_WORDS)
    published = orjson.loads(files["results.json"])
    published["groups"]["summary"]["notes"]["table"][0]["share_naive"] = 0.5
    done = verify(tmp_path, files | {"results.json": orjson.dumps(published)}, reseal=True)
    [difference] = done.stdout.splitlines()[1:]
    assert difference.startswith("groups.summary.notes.table[0].share_naive was published as 0.5")


def test_another_file_is_no_bundle(tmp_path):
    (tmp_path / "other.zip").write_text("text")
    assert command("verify", tmp_path / "other.zip").returncode == 2
