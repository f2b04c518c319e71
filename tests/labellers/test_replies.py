import json
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from goldcheck.labellers.providers.answers import read_answers
from goldcheck.labellers.providers.apis import Usage, api_for
from goldcheck.labellers.providers.faults import classify_fault
from goldcheck.labellers.providers.replies import read_reply
from goldcheck.study.variables import Variable

CASES = {
    case["name"]: case
    for case in json.loads(
        (Path(__file__).parents[1] / "reference" / "provider_responses.json").read_text()
    )
}
VARIABLES = {"label": Variable(question="?", categories=["health", "none"])}
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-5, 600) | st.sampled_from(["1", "health", "x", ""]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(
                ["labels", "id", "label", "choices", "message", "content", "error", "code", "usage"]
            ),
            inner,
            max_size=3,
        )
    ),
)


def reply_to(case):
    raw = case["body"] if isinstance(case["body"], str) else json.dumps(case["body"])
    return read_reply(api_for(case["api"]), case["status"], case["headers"], raw, 2, VARIABLES)


def labels_of(*entries):
    answers = read_answers(json.dumps({"labels": entries}), 2, VARIABLES)
    return [answer["label"] for answer in answers]


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_each_reference_reply_gets_its_listed_outcome(case):
    reply = reply_to(case)
    assert reply.outcome == {"answer": "answered"}.get(case["outcome"], case["outcome"])
    assert reply.reason == case["reason"]
    assert bool(reply.fault and reply.fault.retry) == case["retry"]
    assert bool(reply.fault and reply.fault.halts_run) == case["halts_run"]
    expected = {"ok": ["health", "none"], "item_skipped": ["health", None]}
    labels = [answer["label"][0] for answer in reply.answers]
    assert labels == expected.get(case["reason"], [None, None])


def test_an_authentication_message_is_discarded_since_it_repeats_part_of_the_key():
    assert "wxyz" not in repr(reply_to(CASES["openai_bad_key_echoed"]))


def test_input_tokens_include_the_cached_ones_for_both_providers():
    assert reply_to(CASES["openai_answer"]).usage == Usage(1300, 1200, 0, 24)
    assert reply_to(CASES["anthropic_answer_after_thinking"]).usage == Usage(1300, 1200, 0, 84)


@pytest.mark.parametrize(
    ("name", "seconds"),
    [
        ("openai_rate_limit", 1.5),
        ("anthropic_rate_limit", 7),
        ("gemini_throttle_worded_as_billing", 11),
        ("proxy_html_502", None),
    ],
)
def test_the_wait_that_a_provider_asks_for(name, seconds):
    assert reply_to(CASES[name]).fault.retry_after == seconds


def test_retry_after_as_a_date():
    when = format_datetime(datetime.now(UTC) + timedelta(seconds=100), usegmt=True)
    assert 60 < classify_fault(503, {"retry-after": when}, {}).retry_after <= 100


def test_a_daily_quota_halts_and_an_unexplained_rejection_does_not():
    daily = {"message": "Quota exceeded.", "details": [{"quotaId": "RequestsPerDayPerProject"}]}
    assert classify_fault(429, {}, daily).halts_run
    assert not classify_fault(400, {}, {"message": "No.", "param": "messages[1]"}).halts_run


@pytest.mark.parametrize("raw", ["", "<html>Sign in</html>", '{"choices": [', '{"choices": []}'])
def test_a_broken_envelope_is_retried_and_not_held_against_the_model(raw):
    reply = read_reply(api_for("openai"), 200, {}, raw, 2, VARIABLES)
    assert (reply.outcome, reply.fault.retry) == ("excluded", True)


def test_unknown_ids_repeated_ids_and_strange_labels_never_become_data():
    good, other = {"id": "2", "label": "none"}, {"id": "1", "label": "health"}
    assert labels_of({"id": "7", "label": "health"}, good) == [(None, "unknown_id")] * 2
    for repeats in ([other, good, good], [other, other, good], [other, other]):
        assert labels_of(*repeats) == [(None, "repeated_id")] * 2
    assert labels_of(other, good, other, good) == [("health", "ok"), ("none", "ok")]
    assert labels_of({"id": "1", "label": "sport"}, good) == [
        (None, "invalid_label"),
        ("none", "ok"),
    ]


def test_a_reply_numbered_from_zero_gives_no_unit_its_neighbours_label():
    entries = {"id": 0, "label": "health"}, {"id": 1, "label": "none"}
    assert labels_of(*entries) == [(None, "unknown_id")] * 2


def test_fenced_json_and_numeric_ids_are_read():
    text = '```json\n{"labels": [{"id": 1, "label": "health"}]}\n```'
    assert read_answers(text, 1, VARIABLES) == [{"label": ("health", "ok")}]


def test_each_variable_has_its_own_outcome():
    variables = VARIABLES | {"angry": Variable(question="?")}
    text = '{"labels": [{"id": "1", "label": "sport", "angry": true}]}'
    assert read_answers(text, 1, variables) == [
        {"label": (None, "invalid_label"), "angry": ("yes", "ok")}
    ]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    JSON, st.sampled_from(["openai", "anthropic"]), st.sampled_from([200, 400, 429]), st.booleans()
)
def test_any_reply_gives_each_unit_one_outcome_and_only_codebook_labels(value, api, status, wrap):
    if wrap:
        text = json.dumps(value)
        value = {"choices": [{"message": {"content": text}}], "content": text}
    reply = read_reply(api_for(api), status, {}, json.dumps(value), 2, VARIABLES)
    assert len(reply.answers) == 2
    for label, reason in (answer["label"] for answer in reply.answers):
        assert label in (("health", "none") if reason == "ok" else (None,))
