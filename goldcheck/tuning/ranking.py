"""What `tune` reports: the ranking, how far labels move, and the worst confusions."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from goldcheck.coding.summary import EXIT_STATUS, Status
from goldcheck.db.units import load_texts
from goldcheck.labellers.providers.prices import format_cost
from goldcheck.stats import NO_ANSWER, Result, label_stability, rank_labellers
from goldcheck.stats.inputs import bracketed
from goldcheck.stats.result import Block, counted
from goldcheck.tuning.trials import Trial, Trials

CONFUSIONS_LISTED, TEXTS_LISTED, CHARACTERS_SHOWN = 5, 3, 200
MOVES = ("n_moved", "share_moved", "ci_lo", "ci_hi", "largest_shift", "largest_shift_category")
CAVEAT = "Dev scores are unweighted, and the best is flattered by having been chosen on them."


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Tuning(Result):
    """Each frame has a `variable` column. `stability` is measured against the study's protocol."""

    status: Status
    n_dev: int
    n_scored: int  # the dev units that no ranked protocol excluded
    best: dict[str, str]
    table: pd.DataFrame  # best first; `difference` is agreement less the best's
    protocols: pd.DataFrame  # name, hash, source, excluded, masked, cut, cost_per_1000
    stability: pd.DataFrame
    confusions: list[dict[str, Any]]  # of the best: variable, gold, model, n, examples
    notes: tuple[str, ...]

    @property
    def exit_status(self) -> int:
        return EXIT_STATUS[self.status]

    def _blocks(self) -> list[Block]:
        shown = self.protocols.assign(hash=self.protocols["hash"].str[:8])
        shown["cost_per_1000"] = [
            format_cost(None if pd.isna(c) else c) for c in shown["cost_per_1000"]
        ]
        blocks: list[Block] = [
            f"Protocols, on {self.n_scored:,} of {self.n_dev:,} dev units",
            shown,
        ]
        for name, best in self.best.items():
            blocks += [
                f"Ranking on {name}",
                _rows_of(self.table, name).drop(columns="cost_per_1000"),
            ]
            if len(self.stability):
                blocks += ["Labels that moved from the study's own", _rows_of(self.stability, name)]
            for pair in (pair for pair in self.confusions if pair["variable"] == name):
                blocks.append(
                    f"Gold {pair['gold']}, but {best} said {pair['model']}: {pair['n']:,}"
                )
                blocks += [
                    f"  {example['id']}: {textwrap.shorten(example['text'], CHARACTERS_SHOWN)}"
                    for example in pair["examples"]
                ]
        return [*blocks, *self.notes]


def _rows_of(table: pd.DataFrame, variable: str) -> pd.DataFrame:
    return table[table["variable"] == variable].drop(columns="variable")


def rank_trials(trials: Trials, done: Sequence[Trial]) -> Tuning:
    """All are scored on the same units, so one that lost most of them is left out instead."""
    ranked = [trial for trial in done if trial.run.excluded <= trial.run.units / 2]
    scored = trials.gold.index[: None if ranked else 0]
    for trial in ranked:
        scored = scored.difference(trial.progress.units.index[trial.progress.excluded])
    costs = {t.name: math.nan if t.cost_per_unit is None else 1000 * t.cost_per_unit for t in done}
    cheapest_first = pd.Series({t.name: costs[t.name] for t in ranked}).sort_values(kind="stable")
    best, tables, moves = {}, [], []
    confusions: list[dict[str, Any]] = []
    for name, variable in trials.inputs.study.codebook.variables.items():
        gold, categories = trials.gold[name][scored].dropna(), variable.measures
        if gold.empty:
            continue
        labels = {trial.name: trial.progress.labels[name][gold.index] for trial in ranked}
        ranking = rank_labellers(
            gold,
            {str(who): labels[str(who)] for who in cheapest_first.index},  # ties keep this order
            categories=categories,
            residual=variable.residual,
            seed=trials.inputs.study.seed,
        )
        best[name] = ranking.best
        table = ranking.table.drop(columns="agreement_substantive", errors="ignore")
        tables += table.assign(variable=name, cost_per_1000=table["name"].map(costs)).to_dict(
            "records"
        )
        confusions += _confusions(trials, name, gold, labels[ranking.best])
        for trial in ranked[1:] if ranked[0] is done[0] else []:
            moved = label_stability(labels[done[0].name], labels[trial.name], categories=categories)
            moves.append(
                {"variable": name, "name": trial.name} | {k: getattr(moved, k) for k in MOVES}
            )
    complete = len(done) == len(trials.candidates) and all(trial.run.complete for trial in done)
    return Tuning(
        status="failed" if not best else "complete" if complete else "partial",
        n_dev=len(trials.gold),
        n_scored=len(scored),
        best=best,
        table=pd.DataFrame(tables),
        protocols=pd.DataFrame(
            {"name": t.name, "hash": t.protocol}
            | {key: getattr(t.run, key) for key in ("source", "excluded", "masked", "cut")}
            | {"cost_per_1000": costs[t.name]}
            for t in done
        ),
        stability=pd.DataFrame(moves),
        confusions=confusions,
        notes=(*_problems(trials, done), *([CAVEAT] if best else [])),
    )


def _confusions(
    trials: Trials, variable: str, gold: "pd.Series[str]", model: "pd.Series[str]"
) -> Iterator[dict[str, Any]]:
    no_answer = bracketed(NO_ANSWER, trials.inputs.study.codebook.variables[variable].measures)
    pairs = pd.DataFrame({"gold": gold, "model": model.astype("str").fillna(no_answer)})
    wrong = pairs[pairs["gold"] != pairs["model"]].groupby(["gold", "model"])
    for (truth, said), units in sorted(wrong, key=lambda group: -len(group[1]))[:CONFUSIONS_LISTED]:
        keys = trials.inputs.units["key"][units.index[:TEXTS_LISTED]]
        with trials.inputs.db.read() as connection:
            texts = load_texts(connection, keys.index.tolist())
        examples = [{"id": keys[unit], "text": texts[unit][0]} for unit in keys.index]
        yield {
            "variable": variable,
            "gold": truth,
            "model": said,
            "n": len(units),
            "examples": examples,
        }


def _problems(trials: Trials, done: Sequence[Trial]) -> Iterator[str]:
    for trial in done:
        if trial.run.excluded:
            reasons = ", ".join(trial.run.table.query("outcome == 'excluded'")["reason"])
            yield (
                f"{trial.name} lacks {counted(trial.run.excluded, 'unit')} ({reasons}), which the "
                f"same command sends again. {trial.run.stop_message or ''}"
            ).rstrip()
    if untried := [candidate.name for candidate in trials.candidates[len(done) :]]:
        yield f"Stopped before {', '.join(untried)}."
