"""Classifying one HTTP reply. Every provider, the simulated one too, passes through here."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import orjson

from goldcheck.labellers.outcomes import Outcome, Reason
from goldcheck.labellers.providers.answers import Answer, ends_early, read_answers, unanswered
from goldcheck.labellers.providers.apis import Api, Usage
from goldcheck.labellers.providers.faults import Fault, classify_fault
from goldcheck.study.variables import Variable

GATEWAY_TIMEOUTS = (504, 524)
EMPTY = Fault(Reason.SERVER_ERROR, "HTTP 200, but empty", retry=True)  # a text can cause this
ABORTED = Fault(Reason.SERVER_ERROR, "HTTP 200, but empty or aborted", retry=True)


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
    may_be_renumbered: bool = False

    @property
    def may_be_billed(self) -> bool:
        """Providers do not bill what they turn down, but may bill a reply that was lost."""
        if self.fault is None or self.outcome is not Outcome.EXCLUDED:
            return True
        return self.fault.was_sent and self.status in (None, 200, *GATEWAY_TIMEOUTS)


def failed_reply(
    fault: Fault,
    n_units: int,
    variables: Iterable[str],
    status: int | None = None,
    raw: str = "",
    usage: Usage | None = None,
) -> Reply:
    answers = [unanswered(variables, fault.reason)] * n_units
    kept = "" if fault.reason is Reason.BAD_KEY else raw
    return Reply(answers, fault.reason.outcome, fault.reason, status, kept, fault, usage)


def blame_texts(reply: Reply) -> Reply:
    """An unexplained rejection or an empty reply, put down to the batch's own texts."""
    fault = reply.fault
    if (
        fault
        and (fault is EMPTY or reply.reason is Reason.REJECTED_REQUEST)
        and not fault.halts_run
    ):
        return voided(reply, replace(fault, reason=Reason.REJECTED_TEXT))
    return reply


def voided(reply: Reply, fault: Fault) -> Reply:
    """Gives no labels, but keeps what the reply said and cost."""
    variables = reply.answers[0]
    return failed_reply(fault, len(reply.answers), variables, reply.status, reply.raw, reply.usage)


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
    error, usage = _error_object(body), _usage(api, body)
    if status != 200 or error is not None:
        error = error or (body if isinstance(body, dict) else {"message": raw})
        code = error.get("code")
        meant = status if status != 200 else code if isinstance(code, int) else 500
        fault = classify_fault(meant, headers, error, sent)
        return failed_reply(fault, n_units, variables, status, raw, usage)
    try:
        text, failure, is_whole = api.read(body)
    except (LookupError, TypeError, AttributeError, ValueError):
        text, failure, is_whole = "", None, False
    if failure:
        answers = [unanswered(variables, failure)] * n_units
    else:
        answers = read_answers(text, n_units, variables)
    reasons = [reason for answer in answers for _, reason in answer.values()]
    broken_off = failure is None and reasons[0] is Reason.INVALID_JSON and not (text and is_whole)
    if broken_off or failure is Reason.SERVER_ERROR:
        # The model never gave its answer, so this is the server's failure.
        fault = EMPTY if is_whole else ABORTED
        return failed_reply(fault, n_units, variables, status, raw, usage)
    return Reply(
        answers,
        Outcome.ANSWERED if Reason.OK in reasons else Outcome.NO_ANSWER,
        next((reason for reason in reasons if reason is not Reason.OK), Reason.OK),
        status,
        raw,
        usage=usage,
        served_model=str(body.get("model") or "") or None,
        may_be_renumbered=(
            n_units > 1 and reasons[-1] is Reason.ITEM_SKIPPED and ends_early(text, n_units)
        ),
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
