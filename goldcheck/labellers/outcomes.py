"""The three outcomes of a unit, and the reason that decides each."""

from enum import StrEnum
from typing import Self


class Outcome(StrEnum):
    ANSWERED = "answered"
    NO_ANSWER = "no_answer"  # the model's own failure: final, and scored as wrong
    EXCLUDED = "excluded"  # the request failed: not scored, and sent again


class Reason(StrEnum):
    meaning: str

    OK = "ok"

    ITEM_SKIPPED = "item_skipped", "The model gave no label for the unit."
    REPEATED_ID = "repeated_id", "The reply repeats an id, so no id in it is trusted."
    UNKNOWN_ID = "unknown_id", "The reply has an id that was not sent, so no id in it is trusted."
    MISCOUNTED = "miscounted", "The reply lacks its last ids, so the rest may be renumbered."
    INVALID_LABEL = "invalid_label", "The model's label is not in the codebook."
    INVALID_JSON = "invalid_json", "The reply is not the JSON that was asked for."
    CUT_OFF = "cut_off", "The reply reached its token limit."
    REFUSED = "refused", "The model refused."
    OUTPUT_FILTERED = "output_filtered", "The provider filtered the reply."

    BAD_KEY = "bad_key", "The provider rejected the key."
    PERMISSION = "permission", "The key has no permission for this request."
    BILLING = "billing", "The account is out of credit or quota."
    UNKNOWN_MODEL = "unknown_model", "The server knows no such model or address."
    CERTIFICATE = "certificate", "The server's certificate is not trusted."
    REJECTED_REQUEST = "rejected_request", "The provider rejected the request."
    TOO_LARGE = "too_large", "The text does not fit the model's context."
    INPUT_FILTERED = "input_filtered", "The provider filtered the text."
    REJECTED_TEXT = (
        "rejected_text",
        "The provider rejected the text in two runs, the second time alone.",
    )
    RATE_LIMIT = "rate_limit", "The rate limit outlasted every attempt."
    OVERLOADED = "overloaded", "The provider was overloaded at every attempt."
    SERVER_ERROR = "server_error", "The server failed at every attempt."
    NETWORK = "network", "The server could not be reached, or did not answer in time."
    SET_ASIDE = "set_aside", "So many replies were unusable that this one is not taken as final."
    STOPPED = "stopped", "The run stopped before the unit was answered."

    def __new__(cls, value: str, meaning: str = "") -> Self:
        reason = str.__new__(cls, value)
        reason._value_, reason.meaning = value, meaning
        return reason

    @property
    def outcome(self) -> Outcome:
        if self is Reason.OK:
            return Outcome.ANSWERED
        return Outcome.NO_ANSWER if self in NO_ANSWER_REASONS else Outcome.EXCLUDED


NO_ANSWER_REASONS = {
    Reason.ITEM_SKIPPED,
    Reason.REPEATED_ID,
    Reason.UNKNOWN_ID,
    Reason.MISCOUNTED,
    Reason.INVALID_LABEL,
    Reason.INVALID_JSON,
    Reason.CUT_OFF,
    Reason.REFUSED,
    Reason.OUTPUT_FILTERED,
}

# The provider rejects these units for their content, so sending them again rarely helps.
CONTENT_REASONS = {Reason.TOO_LARGE, Reason.INPUT_FILTERED, Reason.REJECTED_TEXT}

DECLINED = {Reason.REFUSED, Reason.OUTPUT_FILTERED}

GARBLED = {Reason.INVALID_JSON, Reason.REPEATED_ID, Reason.UNKNOWN_ID, Reason.MISCOUNTED}

# One text can cause these for its whole batch, which is then halved until that text stands alone.
HALVED = CONTENT_REASONS | DECLINED | GARBLED

# A run that these stop needs other settings or a mended server, so the next one starts warily.
UNUSABLE = {Reason.CUT_OFF, *GARBLED, *DECLINED}

MEANINGS = {reason: reason.meaning for reason in Reason}
