"""What the results say about the human labels and how they were sampled."""

from dataclasses import dataclass
from typing import Literal

from goldcheck.stats import Reliability


@dataclass(frozen=True, kw_only=True)
class StratumSummary:
    """The present units that one audit took into one stratum."""

    audit: int
    kind: Literal["file", "draw"]
    variable: str | None = None  # whose model labels made the strata
    label: str  # for display only, such as "topic=health"; empty if not stratified
    test_rate: float
    units: int
    drawn: int
    test: int


@dataclass(frozen=True, kw_only=True)
class GoldSummary:
    """Counts are of units, but `n_unmatched`, `n_blank` and `n_split_kept` count a file's rows."""

    labelled_by: str | None = None
    status: Literal["draft", "reviewed"] = "draft"
    independent_of: tuple[str, ...] = ()
    not_independent_of: tuple[str, ...] = ()
    version: int
    hash: str
    sample: Literal["random", "other"]
    link_by: Literal["id", "text"]
    n_dev: int
    n_test: int
    n_drawn: int
    n_awaited: int  # drawn, and not labelled yet
    n_unsettled: int  # the coders disagree
    n_coders: int
    alpha: dict[str, Reliability]
    strata: list[StratumSummary]
    n_unmatched: int
    n_blank: dict[str, int]
    n_split_kept: int
    n_stale: int  # labelled for a wording that has since been edited
    stale_ids: list[str]
    n_withdrawn: int
    n_undrawn: int  # labelled, but outside the random sample
    n_split_by_hand: int
    n_coded_early: int
    frame_assumed: str | None  # the day of the first reading, if that stands for the frame
    design_faults: tuple[str, ...] = ()  # sentences on a stored design that is known to be biased
