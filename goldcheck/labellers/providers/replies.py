"""Classifying one HTTP reply. Every provider, the simulated one too, passes through here."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import orjson

from goldcheck.labellers.outcomes import Outcome, Reason
from goldcheck.labellers.providers.answers import Answer, read_answers, unanswered
from goldcheck.labellers.providers.apis import Api, Usage
from goldcheck.labellers.providers.faults import Fault, classify_fault
from goldcheck.study.variables import Variable


@dataclass(frozen=True, slots=True)
class Reply:
    answers: list[Answer]
    outcome: Outcome  # answered if any label is usable
    reason: Reason  # the first thing that went wrong
    status: int | None = None
    raw: str = ""
    fault: Fault | None = None
    usage: Usage | None = None
    served_model: str | None = None


def failed_reply(
    fault: Fault,
    n_units: int,
    variables: Iterable[str],
    status: int | None = None,
    raw: str = "",
) -> Reply:
    answers = [unanswered(variables, fault.reason)] * n_units
    kept = "" if fault.reason is Reason.BAD_KEY else raw
    return Reply(answers, fault.reason.outcome, fault.reason, status, kept, fault)


def blame_texts(reply: Reply) -> Reply:
    """An unexplained rejection, put down to the batch's own texts. Any other reply as it is."""
    if reply.fault is None or reply.reason is not Reason.REJECTED_REQUEST or reply.fault.halts_run:
        return reply
    fault = replace(reply.fault, reason=Reason.REJECTED_TEXT)
    return failed_reply(fault, len(reply.answers), reply.answers[0], reply.status, reply.raw)


def read_reply(
    api: Api,
    status: int,
    headers: Mapping[str, str],
    raw: str,
    n_units: int,
    variables: Mapping[str, Variable],
    sent: str = "",
) -> Reply:
    try:
        body = orjson.loads(raw)
    except orjson.JSONDecodeError:
        body = None
    error = _error_object(body)
    if status != 200 or error is not None:
        error = error or (body if isinstance(body, dict) else {"message": raw})
        code = error.get("code")
        meant = status if status != 200 else code if isinstance(code, int) else 500
        fault = classify_fault(meant, headers, error, sent)
        return failed_reply(fault, n_units, variables, status, raw)
    try:
        text, failure = api.read(body)
    except (LookupError, TypeError, AttributeError, ValueError):
        # A broken envelope is the server's failure, not the model's answer.
        fault = Fault(Reason.SERVER_ERROR, "HTTP 200 without a completion", retry=True)
        return replace(
            failed_reply(fault, n_units, variables, status, raw), usage=_usage(api, body)
        )
    if failure:
        answers = [unanswered(variables, failure)] * n_units
    else:
        answers = read_answers(text, n_units, variables)
    reasons = [reason for answer in answers for _, reason in answer.values()]
    return Reply(
        answers,
        Outcome.ANSWERED if Reason.OK in reasons else Outcome.NO_ANSWER,
        next((reason for reason in reasons if reason is not Reason.OK), Reason.OK),
        status,
        raw,
        usage=_usage(api, body),
        served_model=str(body.get("model") or "") or None,
    )


def _usage(api: Api, body: Any) -> Usage | None:
    """Counts that cannot be read make the cost unknown, and leave the labels good."""
    try:
        usage = api.usage(body["usage"])
    except (LookupError, TypeError, AttributeError, ValueError):
        return None
    return usage if any(usage) and all(0 <= count < 2**31 for count in usage) else None


def _error_object(body: Any) -> dict[str, Any] | None:
    match body:
        case [{"error": dict(error)}, *_] | {"error": dict(error)} if any(error.values()):
            return error
        case {"error": str(message)} if message:
            return {"message": message}
        case {"choices": [{"finish_reason": "error", **choice}, *_]}:
            return _error_object(choice) or {"message": "The provider failed while answering."}
    return None
