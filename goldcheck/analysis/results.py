"""What a run returns, and writes as results.json."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import pandas as pd

from goldcheck.analysis.agreement import COMPARISON
from goldcheck.analysis.analyses import Analysis, Submit, declared, in_turn
from goldcheck.analysis.evidence import Evidence
from goldcheck.analysis.notices import Notice, ledger_notices, run_notices
from goldcheck.analysis.scale import SCALE, ScaleAnalysis
from goldcheck.analysis.shares import CORRECTION, GROUPS, LAMBDA_GRID, naive_shares
from goldcheck.auditing.summary import GoldSummary
from goldcheck.coding.summary import EXIT_STATUS, RunSummary
from goldcheck.corpus.baseline import BaselineSummary
from goldcheck.db.ledger import Entry
from goldcheck.db.runs import LockedProtocol
from goldcheck.json_view import JsonView
from goldcheck.stats import Calibration, Comparison, Correction, GroupShares, ScaleGrid, ShareGrid
from goldcheck.stats.result import Block, Result
from goldcheck.study.protocol import Protocol
from goldcheck.study.settings import Grouping
from goldcheck.study.variables import Variable


@dataclass(frozen=True)
class StudySummary(JsonView):
    name: str
    seed: int
    synthetic: bool
    scale: tuple[str, ...]  # its items
    by: tuple[Grouping, ...]

    def __post_init__(self) -> None:
        self.update(vars(self), by=[grouping.model_dump() for grouping in self.by])


@dataclass(frozen=True)
class ProtocolSummary(JsonView):
    hash: str
    label: str
    locked_at: str
    content: Protocol  # the public one. In the JSON, its fields stand beside the three above.

    def __post_init__(self) -> None:
        content = self.content.model_dump(mode="json")
        self.update(hash=self.hash, label=self.label, locked_at=self.locked_at, **content)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Results(Result):
    """The analyses are keyed by variable. `left_out` says why any is missing."""

    study: StudySummary
    run: RunSummary
    notices: list[Notice]
    shares: dict[str, pd.DataFrame]  # the model's own, over the whole corpus: not corrected
    correction: dict[str, Correction] = declared(CORRECTION)
    groups: dict[str, dict[str, GroupShares]] = declared(GROUPS)  # then by column or period
    comparison: dict[str, Comparison] = declared(COMPARISON)
    lambda_grid: Mapping[str, ShareGrid | ScaleGrid] = declared(LAMBDA_GRID)  # and for "scale"
    calibration: Calibration | None = declared(SCALE)
    left_out: list[str]
    errors: dict[str, str]
    protocol: ProtocolSummary
    gold: GoldSummary | None
    baseline: BaselineSummary | None
    ledger: list[Entry]
    folder: Path

    @property
    def variables(self) -> dict[str, Variable]:
        return self.protocol.content.codebook.variables

    @property
    def exit_status(self) -> int:
        return EXIT_STATUS[self.run.status]

    @property
    def table(self) -> pd.DataFrame:
        """Every variable's shares: corrected where there is an audit, else the model's own."""
        tables = self.shares | {name: found.table for name, found in self.correction.items()}
        if not tables:
            return pd.DataFrame(columns=["variable", "category", "share_naive"])
        return pd.concat(tables, names=["variable"]).reset_index("variable").reset_index(drop=True)

    def _blocks(self) -> list[Block]:
        blocks: list[Block] = [notice.text for notice in self.notices]
        blocks += self.run._blocks()
        if self.shares or self.correction:
            blocks += [f"Shares of {self.run.source} labels", self.table]
        for name, comparison in self.comparison.items():
            blocks += [f"Agreement with gold on {name}", *comparison._blocks()]
        if self.calibration:
            blocks += self.calibration._blocks()
        return [*blocks, *self.left_out, f"Report: {self.folder / 'report.html'}"]


ANALYSES: dict[str, Analysis[Any]] = {
    field.name: field.metadata["analysis"] for field in fields(Results) if field.metadata
}


def analyse(evidence: Evidence, submit: Submit = in_turn) -> dict[str, Any]:
    """The outcome of every analysis that the study wants, by name."""
    return submit({name: a for name, a in ANALYSES.items() if a.wanted(evidence)}, evidence)


def published_numbers(evidence: Evidence, done: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of the results that the evidence alone decides."""
    numbers = {"shares": naive_shares(evidence)} | {name: done.get(name, {}) for name in ANALYSES}
    scale = done.get("calibration", ScaleAnalysis())
    grids = numbers["lambda_grid"] | ({"scale": scale.grid} if scale.grid else {})
    return numbers | {"calibration": scale.calibration, "lambda_grid": grids}


def collect_results(
    evidence: Evidence,
    done: Mapping[str, Any],
    errors: dict[str, str],
    *,
    study: StudySummary,
    run: RunSummary,
    locked: LockedProtocol,
    ledger: list[Entry],
    folder: Path,
) -> Results:
    """`done` has the result of each analysis that gave one, and `errors` why any other failed."""
    notices = list(ledger_notices(ledger))
    notices += run_notices(run, evidence.gold_details, errors, synthetic=study.synthetic)
    left_out: list[str] = []
    if evidence.any_scorable:
        for name, result in done.items():
            notices += [Notice("warning", w) for w in ANALYSES[name].warnings(evidence, result)]
            left_out += ANALYSES[name].left_out(evidence, result)
    return Results(
        study=study,
        run=run,
        notices=notices,
        **published_numbers(evidence, done),
        left_out=left_out,
        errors=errors,
        protocol=ProtocolSummary(
            locked.hash, locked.label, locked.locked_at, locked.protocol.public
        ),
        gold=evidence.gold_details,
        baseline=evidence.baseline_details,
        ledger=ledger,
        folder=folder,
    )
