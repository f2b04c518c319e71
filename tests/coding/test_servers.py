"""The ways of particular servers: thinking, small contexts, formats, certificates and sizes."""

import gzip
import ssl
import sys
import tracemalloc

import orjson
import pytest
import trustme

import goldcheck
from tests.stub import Response, Stub, answer, completion, ending, error, using
from tests.studies import corpus_rows, edit, make_study, query, run_plain, write_csv

LONG_CODEBOOK = {"rules": ["Mind this rule and the next one."] * 1500}


def tokens(*messages):
    return sum(len(message["content"].encode()) for message in messages) // 4


def study_of(folder, url, filler, n=20, **changes):
    study = make_study(folder, url, gold=None, **changes)
    rows = [row | {"text": f"{row['text']} {filler}"} for row in corpus_rows(range(n))]
    write_csv(folder / "corpus.csv", rows)
    return study


def ollama(request):
    sent = tokens(*request.body["messages"])
    if sent <= 4096:
        return using(answer(request), prompt_tokens=sent, completion_tokens=20)
    guess = answer(request, lambda _: {"topic": "none"})
    return using(guess, prompt_tokens=2050, completion_tokens=20)


def counting(context, reported=None, per_word=1.33):
    """Guesses once a prompt is clipped."""

    def respond(request):
        sent = int(per_word * sum(len(m["content"].split()) for m in request.body["messages"]))
        if sent <= context:
            return using(answer(request), prompt_tokens=sent)
        guess = answer(request, lambda _: {"topic": "none"})
        return using(guess, prompt_tokens=reported or context)

    return respond


def wrong_labels(study):
    labels = query(study, "SELECT label, text FROM labels JOIN units ON units.id = unit_id")
    return [label for label, text in labels if label not in (None, text.split()[0])]


@pytest.mark.parametrize(
    ("start", "end"), [("<think>", "</think>"), ("", "</think>"), ("<thought>", "</thought>")]
)
def test_a_local_model_has_room_to_think_and_its_thoughts_are_skipped(tmp_path, stub, start, end):
    def think(request):
        thoughts = start + 'Perhaps {"labels": []}? '
        if request.body["max_tokens"] < 3000:
            return completion(request, thoughts, cut_off=True)
        labels = answer(request).body["choices"][0]["message"]["content"]
        return completion(request, f"{thoughts}{end}\n\n```json\n{labels}\n```")

    stub.respond = think
    assert run_plain(make_study(tmp_path, stub.url)).run.answered == 40


def test_room_to_think_does_not_shut_out_a_server_with_a_small_context(tmp_path, stub):
    too_much = (
        "The maximum context length is 4096 tokens (300 in the messages, 4638 in the completion)"
    )
    stub.respond = lambda r: error(400, too_much) if "max_tokens" in r.body else answer(r)
    run = run_plain(make_study(tmp_path, stub.url)).run
    assert (run.answered, run.usage["calls"]) == (40, 4)


@pytest.mark.parametrize(
    ("provider", "message"),
    [
        ("openai", "max_tokens is too large: 4638. This model supports at most 4096 tokens."),
        ("openai", "max_tokens is too large."),
        ("openai", "Use 4,096: the maximum value for `max_tokens` is below the `context_window`"),
        ("anthropic", "max_tokens: 4638 > 4096, which is the maximum for model-20240307"),
    ],
)
def test_the_default_cap_gives_way_to_a_models_limit(tmp_path, stub, provider, message):
    stub.respond = lambda r: error(400, message) if r.body["max_tokens"] > 4096 else answer(r)
    study = make_study(tmp_path, stub.url, model={"provider": provider, "max_attempts": 1})
    assert (run_plain(study).run.answered, stub.count) == (40, 5)
    assert stub.requests[-1].body["max_tokens"] == (4096 if "096" in message else 2319)
    assert (run_plain(study, yes=False).run.answered, stub.count) == (40, 5)
    run = run_plain(edit(study, model={"max_output_tokens": 5000})).run
    assert ("max_output_tokens" in run.stop_message, stub.count) == (True, 6)


@pytest.mark.parametrize(
    ("server", "words", "answered"),
    [
        (counting(2048), 1070, 40),
        (counting(2048), 400, 40),
        (counting(2048), 220, 40),
        (counting(4096), 1000, 40),
        (counting(4096, 2051, per_word=2.5), 400, 40),
        (counting(3000), 300, 40),
        (counting(3333), 1000, 40),
        (counting(2048), 1600, 0),
    ],
)
def test_a_clip_of_any_size_gives_no_wrong_label(tmp_path, stub, server, words, answered):
    stub.respond = server
    study = study_of(tmp_path, stub.url, "word " * words, n=40)
    assert (run_plain(study).run.answered, wrong_labels(study)) == (answered, [])


def test_a_count_that_repeats_for_prompts_of_other_lengths_is_a_clip(tmp_path, stub):
    stub.respond = counting(3333)
    study = study_of(tmp_path, stub.url, "word " * 330, n=18, model={"concurrency": 1})
    run_plain(study)
    assert query(study, "SELECT reason FROM calls WHERE id = '1-2'") == [("too_large",)]


def test_a_clipped_codebook_is_not_taken_for_a_hidden_cache(tmp_path, stub):
    stub.respond = counting(3333)
    run = run_plain(study_of(tmp_path, stub.url, "word " * 100, codebook=LONG_CODEBOOK)).run
    assert (run.status, run.answered) == ("failed", 0)


def test_an_honest_count_that_looks_like_a_context_costs_one_request(tmp_path, stub):
    def count(request):
        return using(answer(request), prompt_tokens=1748 + 300 * len(request.texts))

    stub.respond = count
    model = {"batch_size": 1, "price": {"input": 1e6, "output": 0}}
    study = study_of(tmp_path, stub.url, "word " * 1500, model=model)
    run = run_plain(study).run
    assert (run.answered, stub.count, wrong_labels(study)) == (20, 21, [])
    assert run.usage["cost"] == pytest.approx(21 * 2048 + 300)


def test_a_suspect_count_gives_no_labels_if_its_test_fails(tmp_path, stub):
    stub.respond = lambda r: counting(2048)(r) if r.number == 1 else error(402)
    run = run_plain(study_of(tmp_path, stub.url, "word " * 220)).run
    assert (run.stopped, run.failures, stub.count) == ("billing", {"billing": 20}, 2)


@pytest.mark.parametrize("filler", ["and some more " * 400, "政府今天宣布了新的税收政策" * 130])
def test_a_clipped_prompt_is_too_large_and_is_halved(tmp_path, stub, filler):
    stub.respond = ollama
    study = study_of(tmp_path, stub.url, filler, model={"price": {"input": 1e6, "output": 0}})
    run = run_plain(study).run
    labels = query(study, "SELECT label, text FROM labels JOIN units ON units.id = unit_id")
    assert [label for label, _ in labels] == [text.split()[0] for _, text in labels]
    billed = sum(ollama(request).body["usage"]["prompt_tokens"] for request in stub.requests)
    assert (run.answered, run.usage["cost"]) == (20, pytest.approx(billed))


@pytest.mark.parametrize("filler", ["", "and some more " * 30])
def test_a_codebook_that_is_always_clipped_gives_no_labels(tmp_path, stub, filler):
    stub.respond = ollama
    run = run_plain(study_of(tmp_path, stub.url, filler, n=10, codebook=LONG_CODEBOOK)).run
    assert (run.status, run.failures) == ("failed", {"too_large": 10})
    assert run.table["example"].tolist() == ["The server clipped the prompt to 2,050 tokens"]


@pytest.mark.parametrize("cache", ["beside", "unreported", "all of it"])
def test_a_cached_prompt_is_not_taken_for_a_clipped_one(tmp_path, stub, cache):
    def count(request):
        cached, fresh = map(tokens, request.body["messages"])
        fresh = 1 if cache == "all of it" else fresh
        details = {"cached_tokens": cached} if cache == "beside" else None
        return using(answer(request), prompt_tokens=fresh, prompt_tokens_details=details)

    stub.respond = count
    study = study_of(tmp_path, stub.url, "and some more " * 40, codebook=LONG_CODEBOOK)
    assert (run_plain(study).run.answered, stub.count) == (20, 3 if cache == "unreported" else 2)


@pytest.mark.parametrize(
    ("piece", "its_tokens"),
    [
        ("государственное здравоохранение ", 2),
        ("अंतर्राष्ट्रीय ", 1),
        ("中华人民共和国今天宣布", 4),
        ("哈" * 16, 1),
        ("ありがとうございます政府", 3),
        ("รัฐบาลประกาศนโยบาย", 3),
        ("=" * 64 + " " * 64, 2),
    ],
)
def test_texts_that_tokenise_tightly_are_not_taken_for_clipped(tmp_path, stub, piece, its_tokens):
    read = 150 + 10 * (8 + 100 * its_tokens)
    stub.respond = lambda request: using(answer(request), prompt_tokens=read)
    study = study_of(tmp_path, stub.url, piece * 100, n=10)
    assert (run_plain(study).run.answered, stub.count) == (10, 1)


@pytest.mark.parametrize("finish", ["length", "model_length"])
def test_an_answer_that_outgrows_the_context_is_halved_and_cut_off_only_alone(
    tmp_path, stub, finish
):
    def fill(request):
        fits = len(request.texts) < 4 and "tax remark number 7" not in request.texts
        return answer(request) if fits else ending(completion(request, '{"labels": ['), finish)

    stub.respond = fill
    assert run_plain(make_study(tmp_path, stub.url)).run.failures == {"cut_off": 1}


def test_a_request_above_a_minutes_tokens_is_halved_and_not_retried(tmp_path, stub):
    too_large = error(429, "Request too large for gpt on tokens per min (TPM): Limit 30000")
    stub.respond = lambda request: too_large if len(request.texts) > 5 else answer(request)
    assert (run_plain(make_study(tmp_path, stub.url)).run.answered, stub.count) == (40, 12)


def test_a_parameter_that_no_endpoint_takes_is_not_called_an_unknown_model(tmp_path, stub):
    stub.respond = lambda _: error(404, "No endpoints can handle the requested parameters.")
    assert (run_plain(make_study(tmp_path, stub.url)).run.stopped, stub.count) == (
        "rejected_request",
        1,
    )


def test_a_server_that_takes_only_json_object(tmp_path, stub):
    def respond(request):
        if request.body["response_format"] != {"type": "json_object"}:
            return error(400, "This response_format type is unavailable now")
        return answer(request)

    stub.respond, study = respond, make_study(tmp_path, stub.url)
    assert 'response_format = "json_object"' in run_plain(study).run.stop_message
    edit(study, model={"response_format": "json_object"})
    assert (run_plain(study, yes=False).run.answered, stub.count) == (40, 5)


@pytest.mark.parametrize("status", [400, 402, 500])
def test_an_error_that_quotes_a_text_stays_in_the_calls(tmp_path, stub, status):
    stub.respond = lambda r: error(status, f"Not for: {r.texts[0]}") if r.number > 1 else answer(r)
    study = make_study(tmp_path, stub.url, n=100, model={"max_attempts": 1, "concurrency": 1})
    results = run_plain(study)
    assert f"HTTP {status}" in results.run.stop_message
    published = [path.read_text(encoding="utf-8") for path in results.folder.iterdir()]
    assert "remark" not in str([*published, goldcheck.status(study)])
    assert "remark" in str(query(study, "SELECT detail FROM calls"))


@pytest.mark.skipif(sys.platform != "linux", reason="stands in for OpenSSL's store")
def test_an_untrusted_certificate_halts_and_one_of_the_systems_is_trusted(tmp_path, monkeypatch):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "system.pem")
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    with Stub(tls=tls) as stub:
        study = make_study(tmp_path, stub.url)
        run = run_plain(study).run
        assert (run.stopped, run.failures) == ("certificate", {"certificate": 40})
        assert (run.usage["attempts"], run.usage["uncosted_attempts"]) == (1, 0)
        assert "unable to get local issuer certificate" in run.stop_message
        paths = ssl.get_default_verify_paths()._replace(openssl_cafile=str(tmp_path / "system.pem"))
        monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: paths)
        assert run_plain(study).run.answered == 40


async def endless():
    while True:
        yield b" " * 2**16


@pytest.mark.parametrize("encoding", ["identity", "gzip", "gzip, gzip"])
def test_a_huge_reply_is_refused_unread(tmp_path, stub, encoding):
    body = endless() if encoding == "identity" else b" " * 10**8
    for _ in range(encoding.count("gzip")):
        body = gzip.compress(body, 6)
    stub.respond = lambda _: Response(body, headers={"content-encoding": encoding})
    study = make_study(tmp_path, stub.url, n=10, gold=None, model={"timeout": 3})
    run_plain(make_study(tmp_path / "imports", n=10, gold=None))
    tracemalloc.start()
    try:
        run = run_plain(study).run
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (run.failures, stub.count, peak < 7e7) == ({"server_error": 10}, 1, True)
    assert "over 4 MB" in run.table["example"].item()


def test_a_compressed_reply_is_read(tmp_path, stub):
    zipped = {"content-encoding": "gzip"}
    stub.respond = lambda r: Response(gzip.compress(orjson.dumps(answer(r).body)), headers=zipped)
    assert run_plain(make_study(tmp_path, stub.url)).run.answered == 40
