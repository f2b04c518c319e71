"""Comparing protocols on the dev split."""

import pytest

import goldcheck
from goldcheck.errors import InputError
from goldcheck.study.loading import load_study
from goldcheck.tuning.candidates import candidates
from tests.commands import goldcheck as command
from tests.commands import json_of
from tests.stub import answer, error
from tests.studies import corpus_rows, edit, gold_rows, make_study, query, run_plain, write_csv

pytestmark = pytest.mark.usefixtures("prefect_api")
DEV = 30


def write_gold(folder, test_label=None):
    rows = [row | {"split": "dev"} for row in gold_rows(range(60))]
    for row in rows[DEV:]:
        row.update(split="test", topic=test_label or row["topic"])
    write_csv(folder / "gold.csv", rows)


@pytest.fixture
def study(tmp_path, stub):
    def respond(request):
        """The small model mistakes tax for health. Any model favours the first category."""
        first = request.body["response_format"]["json_schema"]["schema"]["properties"]["labels"]
        first = first["items"]["properties"]["topic"]["enum"][0]

        def label(text):
            if request.body["model"] == "small":
                text = text.replace("tax", "health")
            return {"topic": first if text.endswith(" 0") else text.split()[0]}

        return error(404) if request.body["model"] == "gone" else answer(request, label)

    stub.respond = respond
    path = make_study(tmp_path, stub.url, n=100, model={"price": {"input": 1, "output": 5}})
    write_gold(tmp_path)
    return path


def test_protocols_are_ranked_on_the_dev_split_alone(study, stub):
    options = ["--model", "small", "--repeat", 1, "--shuffle", 1]
    assert json_of("tune", study, *options, "--dry-run")["small"]["units"] == DEV
    tuning = json_of("tune", study, *options)
    assert sorted(stub.texts) == sorted(row["text"] for row in corpus_rows(range(DEV)) * 4)
    table = {row["name"]: row for row in tuning["table"]}
    assert list(table) == ["study", "repeat 1", "order 1", "small"]
    assert table["small"]["difference"] == pytest.approx(-1 / 3)
    assert table["small"]["ci_hi"] < 0
    assert (table["study"]["cost_per_1000"], table["small"]["cost_per_1000"]) == (
        pytest.approx(0.02),
        None,
    )
    moved = {row["name"]: row["n_moved"] for row in tuning["stability"]}
    assert moved == {"small": 10, "order 1": 1, "repeat 1": 0}

    write_gold(study.parent, test_label="tax")
    assert json_of("tune", study, *options) == tuning
    assert stub.count == 12
    assert query(study, "SELECT count(*) FROM ledger WHERE event = 'new_look'") == [(0,)]
    assert run_plain(study, yes=False).run.usage["calls"] == 7


def test_the_worst_confusions_are_shown_with_their_texts(study):
    shown = command(
        "tune", edit(study, model={"name": "small"}), "--sample", 12, "--seed", 3
    ).stdout
    assert "12 of 12 dev units" in shown
    assert "Gold tax, but study said health" in shown
    assert "tax remark number" in shown


def test_a_protocol_that_fails_costs_the_others_nothing(study):
    masked = {"name": "masked", "model": {"mask": {"names": ["0"]}}}
    tuning = goldcheck.tune(edit(study, tune=[masked]), models=["gone"], progress=False)
    assert (tuning.exit_status, tuning.n_scored, len(tuning.table)) == (3, DEV, 2)
    assert tuning.protocols["masked"].tolist() == [0, 1, 0]
    assert "gone lacks 30 units (unknown_model)" in tuning.notes[0]


def test_a_key_does_not_follow_a_protocol_to_another_server(study):
    elsewhere = {"name": "other", "model": {"base_url": "http://127.0.0.1:9/v1"}}
    edit(study, model={"api_key_env": "OUR_KEY"}, tune=[elsewhere])
    keys = [c.study.model.api_key_env for c in candidates(load_study(study), batch_sizes=[2])]
    assert keys == ["OUR_KEY", None, "OUR_KEY"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"gold": None}, "no dev labels"),
        ({"tune": [{"name": "a", "model": {"batchsize": 2}}]}, "`batch_size`.*protocol 'a'"),
        ({"tune": [{"name": "study"}]}, "two protocols are named"),
        ({"tune": [{"name": "a", "modle": {}}]}, "Did you mean `model`"),
        (
            {"tune": [{"name": "a", "model": {"api_key_env": "UNSET_KEY", "name": "b"}}]},
            "UNSET_KEY",
        ),
        (
            {"tune": [{"name": "a", "codebook": {"variables": {"new": {"question": "?"}}}}]},
            "other variables",
        ),
    ],
)
def test_a_mistake_is_found_before_any_request(study, stub, changes, message):
    with pytest.raises(InputError, match=message):
        goldcheck.tune(edit(study, **changes), progress=False)
    assert stub.count == 0


def test_what_tune_coded_does_not_bias_a_partial_run(study, stub):
    goldcheck.tune(study, progress=False)
    stub.respond = lambda request: answer(request) if request.number < 7 else error(402)
    correction = run_plain(edit(study, model={"concurrency": 1})).correction["topic"]
    assert (correction.n_corpus, correction.n_parse_failures, correction.n_unaudited) == (
        30,
        40,
        30,
    )
    stub.respond = answer
    assert run_plain(study).correction["topic"].n_corpus == 100
