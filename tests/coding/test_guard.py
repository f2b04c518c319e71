"""Replies that hold no labels: whose fault they are, and when they stop a run."""

import pytest

from tests.stub import Response, answer, completion, ending, error
from tests.studies import corpus_rows, make_study, query, run_plain, write_csv

ONCE = {"max_attempts": 1}


def prose(request):
    return completion(request, "Well…")


def cut_off(request):
    return completion(request, '{"labels": [', cut_off=True)


def first_entry_only(request):
    return completion(request, '{"labels": [{"id": "1", "topic": "tax"}]}')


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


@pytest.mark.parametrize("fault", [prose, cut_off, first_entry_only, refusal])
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


def test_half_of_the_replies_being_invalid_does_not_halt(tmp_path, stub):
    stub.respond = lambda r: prose(r) if r.number % 2 else answer(r)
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
    stub.respond = lambda request: answer(request) if request.number == 1 else prose(request)
    study = make_study(tmp_path, stub.url, n=200, gold=None, model={"concurrency": 1})
    assert run_plain(study).run.failures == {"set_aside": 110, "stopped": 80}
    stub.respond = for_texts(stub.texts, prose)
    run = run_plain(study).run
    assert (run.status, run.failures) == ("complete", {"invalid_json": 110})


@pytest.mark.parametrize("fault", [prose, refusal])
def test_a_run_with_no_usable_label_is_no_success_however_short(tmp_path, stub, fault):
    stub.respond, study = fault, make_study(tmp_path, stub.url, n=10)
    for _ in range(2):
        results = run_plain(study)
        assert (results.exit_status, results.run.failures) == (1, {"set_aside": 10})
    stub.respond = answer
    assert run_plain(study).run.answered == 10
    write_csv(tmp_path / "corpus.csv", corpus_rows(range(11)))
    stub.respond = fault
    assert run_plain(study).exit_status == 3
    results = run_plain(study)  # else one hard text would keep the study partial for good
    assert (results.exit_status, results.run.no_answer) == (0, 1)


def test_a_column_without_one_usable_label_fails_the_run(tmp_path):
    study = make_study(tmp_path, model={"provider": "column", "columns": {"topic": "truth"}})
    write_csv(tmp_path / "corpus.csv", [row | {"truth": ""} for row in corpus_rows(range(40))])
    assert run_plain(study).exit_status == 1


@pytest.mark.parametrize("ids", [range(1, 12), range(2, 12)])
def test_a_reply_with_an_id_that_was_never_sent_gives_no_labels(tmp_path, stub, ids):
    entries = ", ".join(f'{{"id": "{n}", "topic": "tax"}}' for n in ids)
    miscounted = f'{{"labels": [{entries}]}}'
    stub.respond = lambda r: completion(r, miscounted) if r.number == 2 else answer(r)
    run = run_plain(make_study(tmp_path, stub.url)).run
    assert (run.answered, run.failures) == (30, {"unknown_id": 10})


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (refusal, "refused"),
        (lambda r: ending(completion(r, None), "content_filter"), "output_filtered"),
        (lambda _: error(400, "Output blocked by content filtering policy"), "output_filtered"),
    ],
)
def test_only_the_unit_that_is_declined_alone_is_a_no_answer(tmp_path, stub, fault, reason):
    stub.respond = for_texts([row["text"] for row in corpus_rows(range(0, 300, 10))], fault)
    study = make_study(tmp_path, stub.url, n=300, gold=None)
    run = run_plain(study).run
    assert (run.status, run.answered, run.failures) == ("complete", 270, {reason: 30})
    [(served,)] = query(
        study,
        "SELECT count(served_model) FROM labels JOIN calls ON calls.id = labels.call_id",
    )
    assert run.usage["served"] == {"stub": served}
