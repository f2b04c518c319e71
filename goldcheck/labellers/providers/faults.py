"""What an error reply means: its reason, and whether to try again or stop the run."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from goldcheck.labellers.outcomes import Reason

FATAL = {
    Reason.BAD_KEY,
    Reason.PERMISSION,
    Reason.BILLING,
    Reason.UNKNOWN_MODEL,
    Reason.CERTIFICATE,
}
TRANSIENT = {Reason.RATE_LIMIT, Reason.OVERLOADED, Reason.SERVER_ERROR, Reason.NETWORK}

# Matched against an error's codes and message. The first match wins.
BAD_REQUESTS = {
    Reason.CUT_OFF: r"could not finish the message|json_validate_failed.*max completion tokens",
    Reason.INVALID_JSON: r"json_validate_failed",
    Reason.REJECTED_REQUEST: r"maximum value for .max_",  # which goes on to name the context
    Reason.OUTPUT_FILTERED: r"output blocked by content filter",
    Reason.INPUT_FILTERED: r"content_filter|invalid_prompt|content_policy_violation",
    Reason.TOO_LARGE: (
        r"context.(length|size|window)|prompt is too long|string_above_max_length"
        r"|input token count.*exceeds|max_model_len|max_new_tokens. must be"
    ),
    Reason.BAD_KEY: r"api.key",
    Reason.PERMISSION: r"organization_on_hold",
    Reason.BILLING: r"credit balance|usage limits",
    Reason.UNKNOWN_MODEL: r"model_decommissioned|model_not_found|not a valid model",
}
OUT_OF_QUOTA = re.compile(
    r"insufficient_quota|credit_balance_exhausted|spend_limit|usage_limit_exceeded"
    r"|per.?day|\blimit: 0\b"
)
NAMES_A_PARAMETER = re.compile(
    r"temperature|max_tokens|max_completion_tokens|reasoning_effort|response_format|schema"
    r"|output_config|thinking|prompt_cache|cache_control|unsupported[ _](parameter|value)"
    r"|requested parameters"
)
ANY_CLUE = re.compile("|".join([*BAD_REQUESTS.values(), NAMES_A_PARAMETER.pattern]))


@dataclass(frozen=True, slots=True)
class Fault:
    reason: Reason
    detail: str  # our own words, then ": " and the provider's, which can quote a text
    retry: bool = False
    halts_run: bool = False
    retry_after: float | None = None
    was_sent: bool = True  # False if no connection was made


def own_words(detail: str) -> str:
    """The part of a fault's detail that may be published."""
    return detail.partition(": ")[0]


def classify_fault(
    status: int, headers: Mapping[str, str], error: Mapping[str, Any], sent: str = ""
) -> Fault:
    """`error` is the provider's error object, out of its wrapper. `sent` is the batch's texts."""
    message = str(error.get("message") or "")
    fields = ("type", "code", "status", "details", "message", "failed_generation")
    clues = " ".join(str(error.get(field) or "") for field in fields).lower()
    # An error can quote the texts, so a clue that also occurs in them is ignored.
    texts = sent.lower()
    clues = ANY_CLUE.sub(lambda found: "" if found[0] in texts else found[0], clues)
    retry_after = _retry_after(headers, clues)
    reason = _reason(status, error, clues, told_to_wait=retry_after is not None)
    halts_run = reason in FATAL or (
        reason is Reason.REJECTED_REQUEST
        and (300 <= status < 400 or _names_a_parameter(error.get("param"), clues))
    )
    told = headers.get("x-should-retry")
    retry = not halts_run and (told == "true" or (reason in TRANSIENT and told != "false"))
    detail = f"HTTP {status}"
    named = NAMES_A_PARAMETER.search(f"{error.get('param')} {clues}")
    if named and halts_run and reason is Reason.REJECTED_REQUEST:
        detail += f", about {named[0]}"
    if reason is not Reason.BAD_KEY:  # an authentication message can repeat part of the key
        detail += f": {message}"
    return Fault(reason, detail, retry, halts_run, retry_after)


def _reason(status: int, error: Mapping[str, Any], clues: str, told_to_wait: bool) -> Reason:
    match status:
        case 400 | 422:
            matches = (r for r, pattern in BAD_REQUESTS.items() if re.search(pattern, clues))
            return next(matches, Reason.REJECTED_REQUEST)
        case 401:
            return Reason.BAD_KEY
        case 402:
            return Reason.RATE_LIMIT if told_to_wait else Reason.BILLING
        case 403:
            flagged = "moderation" in clues or "flagged_input" in str(error.get("metadata"))
            return Reason.INPUT_FILTERED if flagged else Reason.PERMISSION
        case 404 if "requested parameters" in clues:  # OpenRouter has no endpoint that takes them
            return Reason.REJECTED_REQUEST
        case 404:
            return Reason.UNKNOWN_MODEL
        case 413:
            return Reason.TOO_LARGE
        case 429 if "request too large" in clues:  # above a minute's tokens, so waiting is no use
            return Reason.TOO_LARGE
        case 429:
            return Reason.BILLING if OUT_OF_QUOTA.search(clues) else Reason.RATE_LIMIT
        case 498 | 503 | 529:
            return Reason.OVERLOADED
    return Reason.SERVER_ERROR if status in (408, 409) or status >= 500 else Reason.REJECTED_REQUEST


def _names_a_parameter(param: Any, clues: str) -> bool:
    # The messages differ from batch to batch; every other parameter is the same in all.
    if param and not str(param).startswith(("messages", "prompt", "input")):
        return True
    return NAMES_A_PARAMETER.search(clues) is not None


def _retry_after(headers: Mapping[str, str], clues: str) -> float | None:
    """Seconds to wait, from the headers or else from Gemini's error details."""
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError, TypeError):
        return (parsedate_to_datetime(headers["retry-after"]) - datetime.now(UTC)).total_seconds()
    delay = re.search(r"retrydelay\W+(\d+(\.\d+)?)s", clues)
    return float(delay[1]) if delay else None
