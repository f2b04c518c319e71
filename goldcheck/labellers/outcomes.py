"""The three outcomes of a unit, and the reason that decides each."""

from enum import StrEnum


class Outcome(StrEnum):
    ANSWERED = "answered"
    NO_ANSWER = "no_answer"  # the model's own failure: final, and scored as wrong
    EXCLUDED = "excluded"  # the request failed: not scored, and sent again


class Reason(StrEnum):
    OK = "ok"

    ITEM_SKIPPED = "item_skipped"
    REPEATED_ID = "repeated_id"
    INVALID_LABEL = "invalid_label"
    INVALID_JSON = "invalid_json"
    CUT_OFF = "cut_off"
    REFUSED = "refused"
    OUTPUT_FILTERED = "output_filtered"

    BAD_KEY = "bad_key"
    PERMISSION = "permission"
    BILLING = "billing"
    UNKNOWN_MODEL = "unknown_model"
    REJECTED_REQUEST = "rejected_request"
    TOO_LARGE = "too_large"
    INPUT_FILTERED = "input_filtered"
    REJECTED_TEXT = "rejected_text"
    RATE_LIMIT = "rate_limit"
    OVERLOADED = "overloaded"
    SERVER_ERROR = "server_error"
    NETWORK = "network"
    STOPPED = "stopped"

    @property
    def outcome(self) -> Outcome:
        if self is Reason.OK:
            return Outcome.ANSWERED
        return Outcome.NO_ANSWER if self in NO_ANSWER_REASONS else Outcome.EXCLUDED


NO_ANSWER_REASONS = {
    Reason.ITEM_SKIPPED,
    Reason.REPEATED_ID,
    Reason.INVALID_LABEL,
    Reason.INVALID_JSON,
    Reason.CUT_OFF,
    Reason.REFUSED,
    Reason.OUTPUT_FILTERED,
}

# The provider rejects these units for their content, so sending them again rarely helps.
CONTENT_REASONS = {Reason.TOO_LARGE, Reason.INPUT_FILTERED, Reason.REJECTED_TEXT}

# A run that these stop needs other settings, and a rerun would only waste more units.
UNUSABLE = {Reason.CUT_OFF, Reason.INVALID_JSON}

MEANINGS = {
    Reason.ITEM_SKIPPED: "The model gave no label for the unit.",
    Reason.REPEATED_ID: "The model answered twice for the unit.",
    Reason.INVALID_LABEL: "The model's label is not in the codebook.",
    Reason.INVALID_JSON: "The reply is not the JSON that was asked for.",
    Reason.CUT_OFF: "The reply reached its token limit.",
    Reason.REFUSED: "The model refused.",
    Reason.OUTPUT_FILTERED: "The provider filtered the reply.",
    Reason.BAD_KEY: "The provider rejected the key.",
    Reason.PERMISSION: "The key has no permission for this request.",
    Reason.BILLING: "The account is out of credit or quota.",
    Reason.UNKNOWN_MODEL: "The server knows no such model or address.",
    Reason.REJECTED_REQUEST: "The provider rejected the request.",
    Reason.TOO_LARGE: "The text does not fit the model's context.",
    Reason.INPUT_FILTERED: "The provider filtered the text.",
    Reason.REJECTED_TEXT: "The provider rejected the text in two runs, the second time alone.",
    Reason.RATE_LIMIT: "The rate limit outlasted every attempt.",
    Reason.OVERLOADED: "The provider was overloaded at every attempt.",
    Reason.SERVER_ERROR: "The server failed at every attempt.",
    Reason.NETWORK: "The server could not be reached, or did not answer in time.",
    Reason.STOPPED: "The run stopped before the unit was answered.",
}
