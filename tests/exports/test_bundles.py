"""Replication bundles, and what `verify` makes of altered ones."""

import shutil
import zipfile
from pathlib import Path

import orjson
import pytest

import goldcheck
from goldcheck.analysis.analyses import Analysis
from goldcheck.analysis.results import ANALYSES
from goldcheck.errors import InputError
from goldcheck.exports import archive, unzipping
from goldcheck.study.templates import write_demo
from goldcheck.tables.limits import Expansion
from tests.bundles import contents, verify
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

STORED = Path(__file__).parents[1] / "stored" / "0001"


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
    assert run_plain(study).run.stopped == "billing"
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


def test_a_broken_ledger_is_refused_with_no_look(tmp_path):
    n = len(run_plain(study := make_study(tmp_path)).ledger) + 1
    query(study, f"INSERT INTO ledger VALUES ({n}, '2000', 'ingest', NULL, '{{}}', 'wrong')")
    with pytest.raises(InputError, match=f"broken at entry {n}"):
        goldcheck.bundle(study)
    assert query(study, "SELECT count(*) FROM ledger") == [(n,)]
    assert not list(tmp_path.rglob("*.zip"))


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


EDITS = {
    "verdict": lambda r: r["comparison"]["topic"].update(verdict="The model is perfect."),
    "notice": lambda r: r["notices"].pop(),
    "cost": lambda r: r["run"]["usage"].update(cost=9.0),
    "ledger": lambda r: r["ledger"].pop(),
    "flag": lambda r: r["study"].update(synthetic=False),
    "declaration": lambda r: r["gold"].update(status="reviewed"),
}


def test_edited_results_are_not_sealed(tmp_path):
    results = run_plain(study := make_study(tmp_path, synthetic=True))
    for change in EDITS.values():
        change(edited := results.to_dict())
        (results.folder / "results.json").write_bytes(orjson.dumps(edited))
        with pytest.raises(InputError, match="has been edited since the run"):
            goldcheck.bundle(study)
    (results.folder / "results.json").write_bytes(orjson.dumps(results.to_dict()))
    assert goldcheck.verify(goldcheck.bundle(study)["path"]).verified


def test_results_of_which_there_is_no_record_are_not_sealed(tmp_path):
    study = shutil.copytree(STORED, tmp_path / "study") / "study.toml"
    (folder := tmp_path / "study/results/2027-01-04T121303-run-2").mkdir(parents=True)
    shutil.copy(STORED / "results.json", folder)
    with pytest.raises(InputError, match="left no record of its results"):
        goldcheck.bundle(study)
    run_plain(study, yes=False)
    assert goldcheck.verify(goldcheck.bundle(study)["path"]).verified


@pytest.mark.parametrize("name", ["results.json", "report.html"])
def test_a_resealed_verdict_that_contradicts_the_numbers_fails(tmp_path, name):
    files = contents(STORED / "bundle.zip")
    changed = files[name].replace(b"There is no clear difference", b"The model wins")
    done = verify(tmp_path, files | {name: changed}, reseal=True)
    assert (done.returncode, "verdict" in done.stdout) == (1, True)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("report.html", b"</h1>", b"</h1>The baseline is the better labeller."),
        ("results.json", b'"status": "draft"', b'"status": "reviewed"'),
        ("results.json", b'"batch_size": 10', b'"batch_size": 1'),
        ("protocol.json", b'"batch_size": 10', b'"batch_size": 1'),
        ("analysis.json", b"Which topic?", b"Which mood?"),
    ],
)
def test_resealed_files_that_contradict_each_other_fail(tmp_path, files, name, old, new):
    changed = files | {name: files[name].replace(old, new)}
    assert verify(tmp_path, changed, reseal=True).returncode == 1


def test_format_1_counts_a_group_called_blank_with_the_blank_cells(tmp_path):
    """goldcheck 0.1.0 made the stored bundle, from a partial run with a masked name."""
    assert goldcheck.verify(Path(__file__).with_name("format-1-partial.zip")).verified
    study = make_study(tmp_path, corpus={"by": ["party"]})
    rows = [row | {"party": ["(blank)", ""][n % 2]} for n, row in enumerate(corpus_rows(range(40)))]
    write_csv(tmp_path / "corpus.csv", rows)
    assert run_plain(study).groups["topic"]["party"].table["group"].nunique() == 2
    bundle = goldcheck.bundle(study)["path"]
    assert goldcheck.verify(bundle).verified
    assert orjson.loads(contents(bundle)["versions.json"])["format"] == 2


@pytest.mark.parametrize(
    ("name", "size", "compression", "refusal"),
    [
        ("labels.csv", 101, zipfile.ZIP_DEFLATED, "expands to 101 MB.* may unpack to 100 MB"),
        ("texts.csv", 121, zipfile.ZIP_DEFLATED, "expands to 121 MB"),
        ("texts.csv", 101, zipfile.ZIP_DEFLATED, "has no SHA256SUMS"),
        ("labels.csv", 1, zipfile.ZIP_BZIP2, "not compressed as bundles are"),
    ],
)
def test_how_far_a_bundle_may_expand(tmp_path, monkeypatch, name, size, compression, refusal):
    monkeypatch.setattr(unzipping, "EXPANSION", Expansion(120 * 10**6, 100))
    with zipfile.ZipFile(
        path := tmp_path / "bundle.zip", "w", compression, compresslevel=1
    ) as file:
        file.writestr(name, bytes(size * 10**6))
    with pytest.raises(InputError, match=refusal):
        goldcheck.verify(path)


@pytest.mark.parametrize(
    ("name", "start", "part", "n"),
    [
        ("labels.csv", b"", b"1,\n", 10**7),
        ("labels.csv", b'"\n"' + b"," * 10**4, b"\n1", 10**5),
        ("results.json", b"[", b"{},", 10**7),
    ],
    ids=["rows", "short rows", "objects"],
)
def test_a_small_bundle_that_would_fill_the_memory_is_refused(tmp_path, name, start, part, n):
    with zipfile.ZipFile(path := tmp_path / "bundle.zip", "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr(name, start + part * n)
    with pytest.raises(InputError, match=r"expands to [\d,]{5,} MB"):
        goldcheck.verify(path)


def test_a_bundle_that_does_not_fit_in_memory_is_refused(monkeypatch):
    monkeypatch.setattr(archive, "read_csv", lambda _: bytes(2**60))
    with pytest.raises(InputError, match="does not fit in memory"):
        goldcheck.verify(STORED / "bundle.zip")


def test_another_file_is_no_bundle(tmp_path):
    (tmp_path / "other.zip").write_text("text")
    assert command("verify", tmp_path / "other.zip").returncode == 2
