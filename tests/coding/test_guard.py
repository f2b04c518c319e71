"""Replies that hold no labels: whose fault they are, and when they stop a run."""

import json

import pytest

from tests.stub import Response, answer, completion, ending, error
from tests.studies import corpus_rows, make_study, query, run_plain, write_csv

ONCE = {"max_attempts": 1}


def prose(request):
    return completion(request, "Well…")


def cut_off(request):
    return completion(request, '{"labels": [', cut_off=True)


def one_entry_only(request):
    return completion(request, '{"labels": [{"id": "2", "topic": "tax"}]}')


def numbered(request, ids, texts):
    labels = [{"id": str(n), "topic": t.split()[0]} for n, t in zip(ids, texts, strict=False)]
    return completion(request, json.dumps({"labels": labels}))


def filtered(request):
    return ending(completion(request, None), "content_filter")


def texts_of(numbers):
    return [row["text"] for row in corpus_rows(numbers)]


def refusal(request):
    response = completion(request, None)
    response.body["choices"][0]["message"]["refusal"] = "No."
    return response


def for_texts(texts, fault):
    return lambda request: fault(request) if set(texts) & set(request.texts) else answer(request)


@pytest.mark.parametrize(
    "fault",
    [
        lambda _: Response({"choices": [{"message": {"role": "assistant"}}]}),
        lambda r: completion(r, " \n"),
        lambda r: completion(r, "<think>Hm.</think>"),
        lambda r: ending(completion(r, '{"labels": [{"id'), None),
        lambda r: ending(completion(r, '{"labels": []}'), "aborted"),
        lambda r: ending(completion(r, '{"labels": []}'), "insufficient_system_resource"),
    ],
)
def test_an_empty_or_aborted_reply_is_the_servers_failure(tmp_path, stub, fault):
    stub.respond = lambda request: answer(request) if request.number <= 30 else fault(request)
    study = make_study(tmp_path, stub.url, n=600, gold=None, model=ONCE | {"concurrency": 2})
    run = run_plain(study).run
    assert (run.status, run.stopped, run.failures) == (
        "partial",
        "server_error",
        {"server_error": 300},
    )
    assert stub.count < 40


@pytest.mark.parametrize("fault", [prose, cut_off, one_entry_only, refusal])
def test_a_server_that_goes_bad_stops_the_run_and_leaves_nothing_final(tmp_path, stub, fault):
    stub.respond = lambda request: answer(request) if request.number <= 30 else fault(request)
    study = make_study(tmp_path, stub.url, n=2000, gold=None, model={"concurrency": 4})
    run = run_plain(study).run
    assert (run.status, run.no_answer, run.failures["stopped"] > 1400) == ("partial", 0, True)
    stub.respond = answer
    stub.forget()
    assert run_plain(study, yes=False).run.answered == 2000
    assert len(stub.texts) == run.excluded


def test_a_run_halts_when_most_of_its_first_replies_are_cut_off(tmp_path, stub):
    stub.respond = cut_off
    study = make_study(tmp_path, stub.url, n=2000, model={"concurrency": 200})
    run = run_plain(study).run
    assert (run.stopped, run.status) == ("cut_off", "failed")
    assert "max_output_tokens" in run.stop_message
    assert 11 <= stub.count <= 31
    assert run.failures == {"set_aside": 10 * stub.count, "stopped": 2000 - 10 * stub.count}
    stub.forget()
    again = run_plain(study)
    assert (stub.count, again.run.stopped, again.run.no_answer) == (1, "cut_off", 0)
    assert "rerun" not in again.notices[0].text


def test_half_of_the_replies_being_unusable_does_not_halt(tmp_path, stub):
    stub.respond = lambda r: cut_off(r) if r.number % 2 else answer(r)
    run = run_plain(make_study(tmp_path, stub.url, n=300, model={"concurrency": 1})).run
    assert (run.stopped, run.no_answer, run.answered) == (None, 150, 150)


@pytest.mark.parametrize("fault", [cut_off, refusal])
def test_scattered_failures_that_arrive_together_do_not_halt(tmp_path, stub, fault):
    def lagging(request):
        fails = request.number > 20 and request.number % 4 == 0
        stub.latency = 0.5 * fails
        return fault(request) if fails else answer(request)

    stub.respond = lagging
    model = {"batch_size": 1, "concurrency": 64}
    run = run_plain(make_study(tmp_path, stub.url, n=140, gold=None, model=model)).run
    assert (run.status, run.no_answer) == ("complete", 30)


def test_units_that_were_set_aside_and_fail_again_among_answers_are_final(tmp_path, stub):
    stub.respond = lambda request: answer(request) if request.number == 1 else cut_off(request)
    study = make_study(tmp_path, stub.url, n=200, gold=None, model={"concurrency": 1})
    assert run_plain(study).run.failures == {"set_aside": 110, "stopped": 80}
    stub.respond = for_texts(stub.texts, cut_off)
    run = run_plain(study).run
    assert (run.status, run.failures) == ("complete", {"cut_off": 110})


@pytest.mark.parametrize("fault", [prose, refusal])
def test_a_run_with_no_usable_label_is_no_success_however_short(tmp_path, stub, fault):
    stub.respond, study = fault, make_study(tmp_path, stub.url, n=10)
    for _ in range(2):
        results = run_plain(study)
        assert (results.exit_status, results.run.failures) == (1, {"set_aside": 10})
    stub.respond = answer
    assert run_plain(study).run.answered == 10


@pytest.mark.parametrize(
    ("fault", "n_new", "statuses"),
    [(filtered, 1, [0]), (filtered, 4, [3, 0]), (filtered, 35, [3, 3, 0]), (prose, 4, [3, 0])],
)
def test_new_texts_that_always_fail_do_not_keep_a_study_partial(
    tmp_path, stub, fault, n_new, statuses
):
    study = make_study(tmp_path, stub.url, model={"batch_size": 1, "concurrency": 1})
    run_plain(study)
    write_csv(tmp_path / "corpus.csv", corpus_rows(range(40 + n_new)))
    stub.respond = fault
    for status in statuses:
        results = run_plain(study)
        assert results.exit_status == status
        assert "codebook" not in (results.run.stop_message or "")
    assert results.run.no_answer == n_new


@pytest.mark.parametrize("fault", [prose, cut_off])
def test_a_short_run_whose_batches_were_mostly_unusable_sets_them_aside(tmp_path, stub, fault):
    stub.respond = lambda request: answer(request) if request.number == 1 else fault(request)
    study = make_study(tmp_path, stub.url, n=100)
    run = run_plain(study).run
    assert (run.status, run.failures) == ("partial", {"set_aside": 90})
    stub.respond = answer
    assert run_plain(study).run.answered == 100


def test_texts_that_draw_an_empty_reply_are_singled_out_by_the_next_run(tmp_path, stub):
    stub.respond = for_texts(texts_of(range(0, 300, 50)), lambda r: completion(r, ""))
    study = make_study(tmp_path, stub.url, n=300, gold=None)
    assert list(run_plain(study).run.failures) == ["server_error"]
    stub.forget()
    run = run_plain(study).run
    assert (run.status, run.failures) == ("complete", {"rejected_text": 6})
    assert stub.count == run.usage["calls"] + 6  # only a lone text is retried


def test_a_column_without_one_usable_label_fails_the_run(tmp_path):
    study = make_study(tmp_path, model={"provider": "column", "columns": {"topic": "truth"}})
    write_csv(tmp_path / "corpus.csv", [row | {"truth": ""} for row in corpus_rows(range(40))])
    assert run_plain(study).exit_status == 1


@pytest.mark.parametrize(
    "miscount",
    [
        lambda r: numbered(r, range(1, 12), [r.texts[0], *r.texts]),
        lambda r: numbered(r, range(2, 12), r.texts),
        lambda r: numbered(r, [*range(1, 11), 10], [r.texts[0], *r.texts]),
        lambda r: numbered(r, range(1, 10), r.texts[:2] + r.texts[3:]),
    ],
)
def test_a_miscounted_reply_gives_no_labels_and_is_halved(tmp_path, stub, miscount):
    stub.respond = lambda r: miscount(r) if len(r.texts) == 10 else answer(r)
    study = make_study(tmp_path, stub.url, n=300)
    run = run_plain(study).run
    assert (run.answered, run.usage["served"], stub.count) == (300, {"stub": 300}, 90)
    labels = query(study, "SELECT label, text FROM labels JOIN units ON units.id = unit_id")
    assert all(text.startswith(label) for label, text in labels)


def test_halved_replies_do_not_hide_a_server_that_fails(tmp_path, stub):
    stub.respond = lambda r: prose(r) if len(r.texts) == 10 else error(500)
    study = make_study(tmp_path, stub.url, n=300, model=ONCE | {"concurrency": 2})
    assert (run_plain(study).run.stopped, stub.count < 20) == ("server_error", True)


def test_a_gap_in_the_ids_costs_only_its_own_unit(tmp_path, stub):
    stub.respond = lambda r: numbered(r, range(2, 11), r.texts[1:])
    run = run_plain(make_study(tmp_path, stub.url)).run
    assert (run.failures, stub.count) == ({"item_skipped": 4}, 4)


def test_a_model_that_never_copies_the_ids_stops_the_run_for_that(tmp_path, stub):
    stub.respond = lambda r: numbered(r, range(2, 12), r.texts)
    run = run_plain(make_study(tmp_path, stub.url, n=2000)).run
    assert (run.stopped, run.no_answer, stub.count < 400) == ("unknown_id", 0, True)
    assert ("ids" in run.stop_message, "JSON" in run.stop_message) == (True, False)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (refusal, "refused"),
        (filtered, "output_filtered"),
        (lambda r: completion(r, "I'm sorry, but I can't help with that."), "invalid_json"),
        (lambda _: error(400, "Output blocked by content filtering policy"), "output_filtered"),
    ],
)
def test_only_the_unit_that_is_declined_alone_is_a_no_answer(tmp_path, stub, fault, reason):
    stub.respond = for_texts(texts_of(range(0, 300, 10)), fault)
    study = make_study(tmp_path, stub.url, n=300, gold=None)
    run = run_plain(study).run
    assert (run.status, run.answered, run.failures) == ("complete", 270, {reason: 30})
    [(served,)] = query(
        study,
        "SELECT count(served_model) FROM labels JOIN calls ON calls.id = labels.call_id",
    )
    assert run.usage["served"] == {"stub": served}
