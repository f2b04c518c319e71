"""What is sent, retried, halved and halted, through real HTTP."""

import json
import time

import pytest

from goldcheck.coding.selection import Rerun
from goldcheck.errors import InputError
from tests.stub import HANG, RESET, Response, answer, error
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

SOON = {"retry-after-ms": "1"}


@pytest.mark.parametrize(
    ("provider", "path"), [("openai", "/v1/chat/completions"), ("anthropic", "/v1/messages")]
)
def test_each_provider_labels_every_unit_and_the_call_is_stored(tmp_path, stub, provider, path):
    study = make_study(tmp_path, stub.url, model={"provider": provider})
    run_plain(study)
    truth = {row["id"]: row["truth"] for row in read_csv(tmp_path / "corpus.csv")}
    assert {row["id"]: row["topic"] for row in read_csv(latest(study, "labels.csv"))} == truth
    assert {request.path for request in stub.requests} == {path}
    calls = query(
        study, "SELECT prompt, raw_output, attempts, input_tokens, served_model, latency FROM calls"
    )
    sent = [request.units for request in stub.requests]
    assert all(json.loads(prompt) in sent and "labels" in raw for prompt, raw, *_ in calls)
    assert [call[2:5] for call in calls] == [(1, 100, "stub")] * 4
    assert all(call[5] > 0 for call in calls)


def test_only_texts_and_positions_leave_and_in_a_seeded_random_order(tmp_path, stub, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-meant-for-openai-alone")
    orders = []
    for folder, seed in (("a", 1), ("b", 1), ("c", 2)):
        stub.forget()
        run_plain(make_study(tmp_path / folder, stub.url, seed=seed, model={"concurrency": 1}))
        orders.append([int(text.split()[-1]) for text in stub.texts])
    assert orders[0] == orders[1] != orders[2] != sorted(orders[2])
    request = stub.requests[0]
    assert [list(unit) for unit in request.units] == [["id", "text"]] * 10
    assert [unit["id"] for unit in request.units] == [str(n) for n in range(1, 11)]
    assert "authorization" not in request.headers


def test_an_unset_key_is_refused_before_anything_is_sent_or_stored(tmp_path, stub):
    study = make_study(tmp_path, stub.url, model={"api_key_env": "NO_SUCH_KEY"})
    with pytest.raises(InputError, match="NO_SUCH_KEY is not set"):
        run_plain(study)
    assert stub.count == 0
    assert query(study, "SELECT count(*) FROM runs") == [(0,)]


@pytest.mark.parametrize("fault", [error(500, headers=SOON), error(429, headers=SOON), RESET, HANG])
def test_a_passing_fault_is_retried(tmp_path, stub, fault):
    stub.respond = lambda request: fault if request.number == 1 else answer(request)
    study = make_study(tmp_path, stub.url, n=10, model={"timeout": 0.5})
    assert run_plain(study).run.answered == 10
    assert query(study, "SELECT attempts FROM calls") == [(2,)]


def test_retry_after_is_honoured_and_attempts_are_capped(tmp_path, stub):
    times = []
    stub.respond = lambda _: (
        times.append(time.monotonic()) or error(503, headers={"retry-after": "1"})
    )
    results = run_plain(make_study(tmp_path, stub.url, n=10))
    assert len(times) == 2
    assert times[1] - times[0] >= 1
    assert results.run.failures == {"overloaded": 10}


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (error(403), "permission"),
        (error(404), "unknown_model"),
        (error(429, type="insufficient_quota"), "billing"),
        (error(400, "Unsupported.", param="temperature"), "rejected_request"),
    ],
)
def test_a_fault_that_dooms_every_request_costs_one(tmp_path, stub, fault, reason):
    stub.respond = lambda _: fault
    run = run_plain(make_study(tmp_path, stub.url, n=400)).run
    assert (stub.count, run.stopped, run.failures) == (1, reason, {reason: 400})


def test_three_rejections_alike_in_a_row_halt_and_scattered_ones_do_not(tmp_path, stub):
    model = {"concurrency": 1}
    stub.respond = lambda r: error(400, f"No ({r.number}).") if r.number > 1 else answer(r)
    run = run_plain(make_study(tmp_path / "a", stub.url, n=100, model=model)).run
    assert (stub.count, run.stopped, run.answered) == (4, "rejected_request", 10)
    stub.forget()
    stub.respond = lambda r: error(400, "No.") if r.number % 3 else answer(r)
    run = run_plain(make_study(tmp_path / "b", stub.url, n=90, model=model)).run
    assert (stub.count, run.stopped, run.answered) == (9, None, 30)


def test_a_server_that_never_answers_is_given_up_on_early(tmp_path, stub):
    stub.respond = lambda _: error(502, headers=SOON)
    run = run_plain(make_study(tmp_path, stub.url, n=2000)).run
    assert (run.stopped, run.status) == ("server_error", "failed")
    assert stub.count < 60


@pytest.mark.parametrize(
    ("fault", "reason"),
    [(error(413), "too_large"), (error(400, code="content_filter"), "input_filtered")],
)
def test_a_batch_is_halved_until_the_guilty_unit_stands_alone(tmp_path, stub, fault, reason):
    guilty = "tax remark number 7"
    stub.respond = lambda request: fault if guilty in request.texts else answer(request)
    study = make_study(tmp_path, stub.url)
    results = run_plain(study)
    assert (results.run.failures, results.exit_status) == ({reason: 1}, 0)
    assert results.comparison["topic"].excluded_ids == ("007",)
    assert results.comparison["topic"].verdict is None
    stub.forget()
    assert (run_plain(study).exit_status, stub.count) == (0, 0)
    stub.respond = answer
    assert (run_plain(study, Rerun()).run.answered, stub.texts) == (40, [guilty])


def test_a_codebook_too_large_for_the_context_is_not_blamed_on_the_units(tmp_path, stub):
    stub.respond = lambda _: error(413)
    study = make_study(tmp_path, stub.url, n=500, model={"concurrency": 1})
    assert run_plain(study).run.stopped == "too_large"
    assert stub.count < 50
    stub.respond = answer
    assert run_plain(study).run.answered == 500


def test_an_unknown_price_is_unknown_and_a_stated_one_is_used(tmp_path, stub):
    assert run_plain(make_study(tmp_path / "a", stub.url)).run.usage["cost"] is None
    priced = make_study(tmp_path / "b", stub.url, model={"price": {"input": 2, "output": 10}})
    assert run_plain(priced).run.usage["cost"] == pytest.approx(4 * (100 * 2 + 20 * 10) / 1e6)


def test_the_simulated_model_errs_toward_its_favourite_whatever_the_batching(tmp_path):
    simulate = {"accuracy": 0.7, "favours": {"topic": "tax"}, "failure_rate": 0.1}
    study = make_study(tmp_path, n=900, model={"simulate": simulate})
    results = run_plain(study)
    assert results.table.set_index("category")["share_naive"]["tax"] > 0.42
    assert results.run.usage["attempts"] > results.run.usage["calls"] == 90
    labels = read_csv(latest(study, "labels.csv"))
    assert {row["source"] for row in labels} == {"simulated"}
    run_plain(edit(study, model={"batch_size": 7}))
    assert read_csv(latest(study, "labels.csv")) == labels


@pytest.mark.parametrize("batch_size", [1, 10])
def test_texts_that_are_rejected_again_are_singled_out_and_hold_up_nothing(
    tmp_path, stub, batch_size
):
    guilty = {row["text"] for row in corpus_rows(range(0, 200, 40))}
    stub.respond = lambda r: error(400, "No.") if guilty & set(r.texts) else answer(r)
    study = make_study(tmp_path, stub.url, n=200, model={"batch_size": batch_size})
    assert run_plain(study).exit_status == 3
    results = run_plain(study)
    assert (results.run.failures, results.exit_status) == ({"rejected_text": 5}, 0)


def test_a_server_that_turns_to_rejecting_every_text_does_not_complete_the_run(tmp_path, stub):
    stub.respond = lambda request: answer(request) if request.number == 1 else error(413)
    study = make_study(tmp_path, stub.url, n=300, model={"concurrency": 1})
    run = run_plain(study).run
    assert (run.status, run.stopped, run.failures["too_large"]) == ("partial", "too_large", 20)
    stub.respond = answer
    assert run_plain(study).run.answered == 300


@pytest.mark.parametrize("words", ["temperature", "API key", "credit balance", "context window"])
def test_a_rejection_that_quotes_the_text_is_not_read_as_a_fault_of_the_run(tmp_path, stub, words):
    study = make_study(tmp_path, stub.url, gold=None)
    rows = [row | {"text": f"{row['text']} on the {words}"} for row in corpus_rows(range(40))]
    write_csv(tmp_path / "corpus.csv", rows)
    stub.respond = lambda r: (
        error(400, f"Not allowed: {r.texts[0]}") if r.number == 1 else answer(r)
    )
    run = run_plain(study).run
    assert (run.stopped, run.failures) == (None, {"rejected_request": 10})


@pytest.mark.parametrize(
    "echo", ["ab\\/cd\\u002Bef-secret-WXYZ", "ab%2Fcd%2Bef-secret-WXYZ", "ab****WXYZ", "...WXYZ"]
)
def test_a_key_that_a_reply_repeats_in_another_spelling_is_not_stored(
    tmp_path, stub, monkeypatch, echo
):
    monkeypatch.setenv("KEY", "ab/cd+ef-secret-WXYZ")
    stub.respond = lambda _: Response(f'{{"error": {{"message": "No access for {echo}"}}}}', 403)
    study = make_study(tmp_path, stub.url, model={"api_key_env": "KEY"})
    run_plain(study)
    assert query(study, "SELECT detail FROM calls") == [("HTTP 403: No access for [key]",)]
    assert "WXYZ" not in str(query(study, "SELECT * FROM calls"))


@pytest.mark.parametrize(
    "extra", [{"error": {}}, {"usage": {"prompt_tokens": "many"}}, {"usage": {"total": 3}}]
)
def test_an_oddity_beside_a_good_answer_does_not_lose_it(tmp_path, stub, extra):
    stub.respond = lambda request: Response(answer(request).body | extra)
    study = make_study(tmp_path, stub.url, model={"price": {"input": 2, "output": 10}})
    run = run_plain(study).run
    assert (run.answered, stub.count, run.usage["cost"] is None) == (40, 4, "usage" in extra)


def test_rerun_picks_a_run_a_batch_or_a_reason(tmp_path, stub):
    faults = {2: error(400), 4: error(400), 5: error(500, headers={"x-should-retry": "false"})}
    stub.respond = lambda request: faults.get(request.number) or answer(request)
    study = make_study(tmp_path, stub.url, n=60, model={"concurrency": 1})
    run_plain(study)
    batches, stub.respond = [sorted(request.texts) for request in stub.requests], answer
    for choice, batch in [(Rerun(batch=4), 4), (Rerun(reason="server_error"), 5), (Rerun(1), 2)]:
        stub.forget()
        results = run_plain(study, choice)
        assert sorted(stub.texts) == batches[batch - 1]
    assert results.exit_status == 0
