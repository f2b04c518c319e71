"""When to stop sending, judged from the replies so far."""

import re
from dataclasses import dataclass

from goldcheck.labellers.outcomes import CONTENT_REASONS, UNUSABLE, Outcome, Reason
from goldcheck.labellers.providers.faults import TRANSIENT, Fault
from goldcheck.labellers.providers.replies import Reply

TRIAL_REPLIES = 20
IN_A_ROW = 3
REMEDIES = {
    Reason.BAD_KEY: "Check the key that [model] api_key_env names.",
    Reason.PERMISSION: "Check the key's project, region and model access.",
    Reason.BILLING: "Add credit or wait for the quota to renew.",
    Reason.UNKNOWN_MODEL: "Check [model] name and base_url.",
    Reason.REJECTED_REQUEST: "Check the [model] settings against that message.",
    Reason.NETWORK: "Check [model] base_url and the connection.",
    Reason.TOO_LARGE: "Shorten the codebook, lower max_output_tokens or enlarge the context.",
    Reason.INPUT_FILTERED: "The codebook itself may be tripping the filter.",
    Reason.REJECTED_TEXT: "Check the [model] settings against that message.",
    Reason.CUT_OFF: (
        "Raise [model] max_output_tokens, or lower batch_size or reasoning_effort. If "
        "`goldcheck calls` shows answers that go on past the last text, use a stronger model."
    ),
    Reason.INVALID_JSON: "Check that this model and server enforce JSON schemas.",
}


@dataclass(frozen=True)
class Stop:
    reason: str
    message: str


class Guard:
    """Keeps a misconfigured run from spending money or making no-answers final."""

    def __init__(self, concurrency: int, last_stop: str | None) -> None:
        """`last_stop` is what stopped the last run under this protocol."""
        self._concurrency = concurrency
        self._on_probation = last_stop in UNUSABLE  # one unusable reply then stops this run
        self._replies = 0
        self._unusable: list[Reason] = []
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

    def judge(self, batch: int, reply: Reply, *, expected: bool = False) -> Stop | None:
        """`expected` says that an earlier run saw these texts rejected for their content."""
        fault = reply.fault
        if fault is None or reply.outcome is not Outcome.EXCLUDED:
            return self._judge_scorable(reply)
        if fault.halts_run:
            return _stop(fault)
        if fault.reason in TRANSIENT:
            self._given_up += 1
            patience = IN_A_ROW * (self._concurrency if self._replies else 1)
            return _stop(fault) if self._given_up >= patience else None
        if fault.reason in CONTENT_REASONS:
            self._rejected_alone += len(reply.answers) == 1 and not expected
            return _stop(fault) if self._rejected_alone >= TRIAL_REPLIES else None
        return _stop(fault) if self._is_third_alike(batch, fault) else None

    def _judge_scorable(self, reply: Reply) -> Stop | None:
        self._given_up = self._rejected_alone = 0
        self._replies += 1
        declined = reply.reason in (Reason.REFUSED, Reason.OUTPUT_FILTERED)
        if self._replies > TRIAL_REPLIES or reply.outcome is Outcome.ANSWERED or declined:
            self._on_probation = False
            return None
        self._unusable.append(reply.reason)
        if len(self._unusable) <= TRIAL_REPLIES / 2 and not self._on_probation:
            return None
        mostly_cut = self._unusable.count(Reason.CUT_OFF) > len(self._unusable) / 2
        reason = Reason.CUT_OFF if mostly_cut else Reason.INVALID_JSON
        return Stop(
            reason,
            f"{len(self._unusable)} of the first {self._replies} replies were "
            f"{'cut off' if mostly_cut else 'invalid'}. {REMEDIES[reason]} A no-answer is "
            "final, so only a changed protocol codes those units again.",
        )

    def _is_third_alike(self, batch: int, fault: Fault) -> bool:
        # By batch number, not by arrival: rejections overtake answers and so arrive together.
        kind = self._rejections[batch] = re.sub(r"\w*\d\w*", "", fault.detail)
        return any(
            all(self._rejections.get(first + step) == kind for step in range(IN_A_ROW))
            for first in range(batch - IN_A_ROW + 1, batch + 1)
        )


def _stop(fault: Fault) -> Stop:
    remedy = REMEDIES.get(fault.reason, "Rerun when the provider has recovered.")
    return Stop(fault.reason, f"{fault.reason.meaning} ({fault.detail[:300]}) {remedy}")
