"""When to stop sending, judged from the replies so far."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from goldcheck.labellers.outcomes import (
    CONTENT_REASONS,
    DECLINED,
    HALVED,
    UNUSABLE,
    Outcome,
    Reason,
)
from goldcheck.labellers.providers.faults import TRANSIENT, Fault, own_words
from goldcheck.labellers.providers.replies import Reply

TRIAL_REPLIES = 20
IN_A_ROW = 3
FEW_DECLINED = 3
REMEDIES = {
    Reason.BAD_KEY: "Check the key that [model] api_key_env names.",
    Reason.PERMISSION: "Check the key's project, region and model access.",
    Reason.BILLING: "Add credit or wait for the quota to renew.",
    Reason.UNKNOWN_MODEL: "Check [model] name and base_url.",
    Reason.CERTIFICATE: (
        "Add its authority to the system's certificates, or name its file in SSL_CERT_FILE."
    ),
    Reason.REJECTED_REQUEST: "Check the [model] settings.",
    Reason.NETWORK: "Check [model] base_url and the connection.",
    Reason.TOO_LARGE: "Shorten the codebook, lower max_output_tokens or enlarge the context.",
    Reason.INPUT_FILTERED: "The codebook itself may be tripping the filter.",
    Reason.REJECTED_TEXT: "Check the [model] settings.",
    Reason.CUT_OFF: (
        "Raise [model] max_output_tokens, or lower batch_size or reasoning_effort. If "
        "`goldcheck calls` shows answers that go on past the last text, use a stronger model."
    ),
    Reason.INVALID_JSON: "Check that this model and server enforce JSON schemas.",
    Reason.UNKNOWN_ID: "The model does not copy the texts' ids: use a stronger one.",
    Reason.REPEATED_ID: "The model does not copy the texts' ids: use a stronger one.",
    Reason.REFUSED: "The codebook itself may be provoking the refusals.",
    Reason.OUTPUT_FILTERED: "The codebook itself may be tripping the filter.",
}
PARAMETER_REMEDIES = {
    "temperature": 'Set [model] temperature = "default".',
    "response_format": 'If it takes no schema, set [model] response_format = "json_object".',
    "max_tokens": "Set [model] max_output_tokens within the model's limit.",
    "max_completion_tokens": "Set [model] max_output_tokens within the model's limit.",
}


@dataclass(frozen=True)
class Stop:
    reason: str
    message: str


class Guard:
    """Keeps a misconfigured run or a failing server from spending money and making no-answers.

    Batches are judged by their numbers, not in order of arrival: rejections overtake answers, and
    cut-offs lag behind them, so both arrive in clusters.
    """

    def __init__(
        self, concurrency: int, batch_size: int, last_stop: str | None, *, has_worked: bool
    ) -> None:
        """Under this protocol: what stopped the last run, and whether any unit is scorable."""
        self._has_worked = has_worked
        self._concurrency, self._batch_size = concurrency, batch_size
        self._on_probation = last_stop in UNUSABLE  # requests go alone until one is usable
        self.has_label = False
        self.doubted_from: int | None = None  # no-answers from this batch on are not to be final
        self._replies = 0  # with a label
        self._blank: Counter[int] = Counter()  # each judged batch's units without one
        self._unusable: dict[int, Reason] = {}
        self._declined: Counter[int] = Counter()  # each batch's lone units since its last answer
        self._last_failure: Reason | None = None
        self._rejections: dict[int, str] = {}
        self._given_up = 0
        self._rejected_alone = 0

    @property
    def window(self) -> int:
        """How many requests may be in flight: few, until the first replies have been judged."""
        if self._on_probation:
            return 1
        on_trial = self._replies < TRIAL_REPLIES
        return min(self._concurrency, TRIAL_REPLIES) if on_trial else self._concurrency

    def judge(self, batch: int, size: int, reply: Reply, *, expected: bool) -> Stop | None:
        """The reply is to a batch of `size` units, or to a part of it.

        `expected` says that these texts failed like this before, through no fault of a run.
        """
        fault = reply.fault
        if fault is None or reply.outcome is not Outcome.EXCLUDED:
            return self._judge_scorable(batch, size, reply, expected)
        if fault.halts_run:
            return _stop(fault)
        if fault.reason in TRANSIENT:
            self._given_up += 1
            patience = IN_A_ROW * (self._concurrency if self._blank else 1)
            return _stop(fault) if self._given_up >= patience else None
        if fault.reason in CONTENT_REASONS:
            self._rejected_alone += len(reply.answers) == 1 and not expected
            return _stop(fault) if self._rejected_alone >= TRIAL_REPLIES else None
        kind = self._rejections[batch] = re.sub(r"\w*\d\w*", "", fault.detail)
        alike = _most_near(batch, IN_A_ROW, lambda other: self._rejections.get(other) == kind)
        return _stop(fault) if alike == IN_A_ROW else None

    def conclude(self) -> Stop | None:
        """For a run that was too short to be stopped."""
        if (reason := self._last_failure) is None:
            return None
        if self.has_label:
            if len(self._unusable) <= len(self._blank) / 2:
                return None
            [(reason, _)] = Counter(self._unusable.values()).most_common(1)
            return self._doubt(min(self._blank), reason, "Most batches were unusable")
        if self._has_worked and not self._unusable and self._declined.total() <= FEW_DECLINED:
            return None
        return self._doubt(min(self._blank), reason, "No reply held a usable label")

    def _judge_scorable(self, batch: int, size: int, reply: Reply, expected: bool) -> Stop | None:
        self._blank.setdefault(batch, 0)
        if reply.reason in HALVED and len(reply.answers) > 1:
            return None  # its halves are judged
        self._given_up = self._rejected_alone = 0
        if reply.outcome is Outcome.ANSWERED:
            self._replies += 1
            self.has_label, self._on_probation = True, False
            self._declined.pop(batch, None)
        if expected or reply.reason is Reason.OK:
            return None
        if reply.reason in DECLINED:
            return self._judge_declined(batch, reply.reason)
        self._blank[batch] += sum(
            all(label is None for label, _ in unit.values()) for unit in reply.answers
        )
        if self._blank[batch] <= size / 2:
            return None
        reason: Reason = reply.reason if reply.reason in UNUSABLE else Reason.INVALID_JSON
        self._unusable[batch] = self._last_failure = reason
        if self._on_probation:
            return self._doubt(batch, reason, "The first reply was unusable again")
        near = _most_near(batch, TRIAL_REPLIES, lambda other: other in self._unusable)
        if near <= TRIAL_REPLIES / 2:
            return None
        [(reason, _)] = Counter([*self._unusable.values()][-near:]).most_common(1)
        return self._doubt(
            batch, reason, f"{near} of {TRIAL_REPLIES} batches in a row were unusable"
        )

    def _judge_declined(self, batch: int, reason: Reason) -> Stop | None:
        """Some corpora draw many refusals, so only an unbroken row of them stops a run."""
        self._declined[batch] += 1
        self._last_failure = reason
        whole, span = min(self._batch_size, TRIAL_REPLIES), -(-TRIAL_REPLIES // self._batch_size)
        if _most_near(batch, span, lambda other: self._declined[other] >= whole) < span:
            return None
        return self._doubt(batch, reason, f"{TRIAL_REPLIES} texts in a row were declined")

    def _doubt(self, batch: int, reason: Reason, finding: str) -> Stop:
        first = batch - 2 * TRIAL_REPLIES  # the trouble began before it was plain
        self.doubted_from = first if self.doubted_from is None else min(first, self.doubted_from)
        remedy = REMEDIES[reason]
        if reason in DECLINED and self._has_worked:
            remedy = "A text that is declined again becomes a no-answer."
        return Stop(
            reason,
            f"{finding}. {reason.meaning} {remedy} Those units are set aside for the next run.",
        )


def _most_near(batch: int, span: int, counts: Callable[[int], bool]) -> int:
    """The most batches that count, in any `span` consecutive ones that include this one."""
    found = [counts(other) for other in range(batch - span + 1, batch + span)]
    return max(sum(found[first : first + span]) for first in range(span))


def _stop(fault: Fault) -> Stop:
    """The message is published, so it leaves out the provider's words."""
    summary = own_words(fault.detail)
    remedy = PARAMETER_REMEDIES.get(summary.partition("about ")[2]) or REMEDIES.get(
        fault.reason, "Rerun when the provider has recovered."
    )
    more = (
        "" if summary == fault.detail else " `goldcheck calls --json` has the provider's message."
    )
    return Stop(fault.reason, f"{fault.reason.meaning} ({summary}) {remedy}{more}")
