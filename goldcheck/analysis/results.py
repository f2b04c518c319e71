"""What a run returns, and writes as results.json."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from goldcheck.coding.summary import EXIT_STATUS, RunSummary
from goldcheck.stats import Calibration, Comparison, Correction, GroupShares, Result
from goldcheck.stats.result import Block


@dataclass(frozen=True)
class Notice:
    """A caveat that must stand above the scores."""

    kind: Literal["failed", "partial", "provisional", "simulated", "warning"]
    text: str


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Results(Result):
    """The analyses are keyed by variable. `left_out` says why any is missing."""

    study: dict[str, Any]
    run: RunSummary
    notices: list[Notice]
    shares: dict[str, pd.DataFrame]  # the model's own, over the whole corpus: not corrected
    correction: dict[str, Correction]
    groups: dict[str, dict[str, GroupShares]]  # then by column or period
    comparison: dict[str, Comparison]
    lambda_grid: dict[str, Any]  # the scale's is under "scale"
    calibration: Calibration | None
    left_out: list[str]
    errors: dict[str, str]
    protocol: dict[str, Any]
    gold: dict[str, Any] | None
    baseline: dict[str, Any] | None
    ledger: list[dict[str, Any]]
    folder: Path

    @property
    def exit_status(self) -> int:
        return EXIT_STATUS[self.run.status]

    @property
    def table(self) -> pd.DataFrame:
        """Every variable's shares: corrected where there is an audit, else the model's own."""
        tables = {
            name: self.correction[name].table if name in self.correction else naive
            for name, naive in self.shares.items()
        }
        if not tables:
            return pd.DataFrame(columns=["variable", "category", "share_naive"])
        return pd.concat(tables, names=["variable"]).reset_index("variable").reset_index(drop=True)

    def _blocks(self) -> list[Block]:
        blocks: list[Block] = [notice.text for notice in self.notices]
        blocks += self.run._blocks()
        if self.run.source:
            blocks += [f"Shares of {self.run.source} labels", self.table]
        for name, comparison in self.comparison.items():
            blocks += [f"Agreement with gold on {name}", *comparison._blocks()]
        if self.calibration:
            blocks += self.calibration._blocks()
        return [*blocks, *self.left_out, f"Report: {self.folder / 'report.html'}"]
