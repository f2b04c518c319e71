"""Everything that the analyses may use."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from goldcheck.auditing.design import NEARLY_ALL
from goldcheck.auditing.summary import GoldSummary
from goldcheck.corpus.baseline import BaselineSummary
from goldcheck.corpus.progress import Progress
from goldcheck.labellers.outcomes import Outcome
from goldcheck.stats.shares.differences import Inference
from goldcheck.stats.shares.estimators import Estimator
from goldcheck.stats.survey.predictions import Predictions
from goldcheck.stats.survey.sample import Sample
from goldcheck.study.codebook import Codebook
from goldcheck.study.settings import Grouping
from goldcheck.study.variables import UNCODABLE

PARTS = 10_000


@dataclass(frozen=True)
class Assistance:
    """What the assisted estimator uses. The frames are indexed by unit."""

    gold: pd.DataFrame  # the test split, and the dev split while nobody has read it
    predictions: dict[str, pd.DataFrame]  # by variable: each category's chance, out of `PARTS`


@dataclass(frozen=True, kw_only=True)
class Terms:
    """What the analyses need besides the units."""

    codebook: Codebook
    scale: tuple[str, ...]  # its items
    scale_model: Literal["2pl", "1pl"]
    by: tuple[Grouping, ...]
    estimator: Estimator
    inference: Inference = "corpus"  # that of a bundle which names none
    seed: int
    protocol_hash: str
    protocol_label: str
    stopped: str | None
    changed_while_unfinished: float = 0  # the share of the corpus, since the first label
    gold_details: GoldSummary | None
    baseline_details: BaselineSummary | None


@dataclass(frozen=True, kw_only=True)
class Evidence(Terms):
    """The frames are indexed by unit. No analysis reads anything else."""

    progress: Progress = field(repr=False)
    gold: pd.DataFrame = field(repr=False)  # the test split: a column for each variable
    strata: pd.DataFrame = field(repr=False)  # by variable; missing where no audit speaks
    groups: pd.DataFrame = field(repr=False)  # a column for each of `by`
    baseline: "pd.Series[str] | None" = field(repr=False)
    codings: pd.DataFrame = field(repr=False)  # a row for each: unit_id, coder, variable, label

    assistance: Assistance | None = field(default=None, repr=False)

    def sample(
        self, name: str, audited: pd.Index | None = None, of: pd.DataFrame | None = None
    ) -> Sample:
        """A variable's corpus and its random audit, or only the `audited` part of it.

        The labels are those of the test split, unless `of` has others.
        """
        variable, in_corpus = self.codebook.variables[name], self.progress.units["in_corpus"]
        strata, gold = (
            self.strata[name][in_corpus],
            (self.gold if of is None else of)[name].dropna(),
        )
        gold = gold if audited is None else gold[audited]
        gold = gold[self.strata[name][gold.index].notna()]
        model = variable.encode(self.progress.labels[name][in_corpus])
        names, human = variable.measures, variable.encode(gold)
        # A share of their own: to drop them would count them in the categories of the others.
        widest = self.assistance.gold[name] if self.assistance and audited is None else gold
        if variable.are_uncodable(widest).any():
            names, human = (
                [*names, UNCODABLE],
                np.where(variable.are_uncodable(gold), len(names), human),
            )
        return Sample.of(names, model, strata.index.get_indexer(gold.index), human, strata)

    def assisted(self, name: str) -> Sample | None:
        """The sample of the assisted estimator, if the study uses it."""
        if not self.assistance or (parts := self.assistance.predictions.get(name)) is None:
            return None
        sample, units = self.sample(name, of=self.assistance.gold), self.progress.units
        rows = units.index[units["in_corpus"]].get_indexer(parts.index)
        return replace(
            sample, assistance=Predictions.of(sample.model, rows, parts.to_numpy() / PARTS)
        )

    @property
    def any_scorable(self) -> bool:
        return bool((self.progress.units["outcome"] != Outcome.EXCLUDED).any())

    @property
    def in_frame(self) -> "pd.Series[bool]":
        """The units that a random audit speaks for, on every item of the scale."""
        return self.strata[list(self.scale)].notna().all(axis="columns")

    @property
    def equal_weights(self) -> bool:
        """Whether all of those had, near enough, the same chance to be in the test sample."""
        chances = pd.concat([self.chances(item)[self.in_frame] for item in self.scale], axis=1)
        return bool((chances.min() >= NEARLY_ALL * chances.max()).all())

    def chances(self, variable: str) -> "pd.Series[float]":
        """Each unit's inclusion probability: the share of its stratum with a test label."""
        strata = self.strata[variable]
        tested = self.gold[variable].notna().reindex(strata.index, fill_value=False)
        return tested.groupby(strata).transform("mean")
