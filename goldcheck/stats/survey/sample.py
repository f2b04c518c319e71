"""A corpus and its audit as aligned arrays, which is all that an analysis reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from goldcheck.errors import InputError
from goldcheck.stats.counts import cross_count, group_sums
from goldcheck.stats.inputs import MISSING, Bools, Floats, Ints, Labels, as_series
from goldcheck.stats.survey.design import SamplingDesign, stratify
from goldcheck.stats.survey.predictions import Predictions

# A matrix with a row of numbers for each unit, or a vector of codes that stands for 0/1 columns
# with a 1 at the code. A unit with no answer has NaN or `MISSING`, and adds 0 to every sum.
Values = NDArray[Any]


@dataclass(frozen=True, kw_only=True, eq=False)
class Sample:
    """One variable's columns of numbers. `audited` holds positions, and `human` their values.

    Build one with `of`, and set `predicted`, `bounds`, `weight` or `cluster` with `replace`.
    """

    names: list[str]  # of the columns
    model: Values
    predicted: Values  # what residuals are taken from: `model`, unless a better guess replaces it
    audited: Ints
    human: Values
    strata: Ints  # places in `design`, and `MISSING` where no audit speaks
    design: SamplingDesign
    bounds: tuple[float, float] = (0, 1)  # of a human value
    weight: Floats | None = None  # of each unit in a mean, such as its number of words
    cluster: Ints | None = None
    assistance: Predictions | None = None  # these stand in for `predicted`
    left_out: Mapping[Any, int] = field(default_factory=dict)  # the sizes of unaudited strata
    notes: tuple[str, ...] = ()  # on how the sample was put together

    def __post_init__(self) -> None:
        arrays = self.model, self.predicted, self.strata, self.weight, self.cluster
        lengths = {len(array) for array in arrays if array is not None}
        if len(lengths) > 1 or len(self.human) != len(self.audited):
            raise InputError("The sample's arrays differ in length. Give one value for each unit.")
        if not _has_answer(self.human).all():
            raise InputError("An audited unit has no human value. Leave it out of the audit.")
        if self.weight is not None and not (np.isfinite(self.weight) & (self.weight >= 0)).all():
            raise InputError("A weight is missing or negative. Give each unit one of 0 or more.")

    @classmethod
    def of(
        cls,
        names: Sequence[str],
        model: Values,
        audited: Ints,
        human: Values,
        strata: Ints | pd.Series | None = None,
    ) -> Self:
        """A whole corpus, with a simple random audit of it, or of each of its `strata`.

        A unit that could not have been drawn has `MISSING` as its stratum, or a gap in a Series.
        """
        left_out: dict[Any, int] = {}
        if strata is None:
            codes = np.zeros(len(model), np.int64)
            design = SamplingDesign.of(np.array([len(model)]), np.array([len(audited)]))
        else:
            if not isinstance(strata, pd.Series):
                strata = pd.Series(strata, dtype="Int64").mask(strata == MISSING)
            codes, design, left_out = stratify(strata, audited)
        # Codes are multiplied later, which would overflow a narrow type such as a Categorical's.
        model, human = (
            v.astype(np.int64, copy=False) if v.ndim == 1 else v for v in (model, human)
        )
        return cls(
            names=list(names),
            model=model,
            predicted=model,
            audited=audited,
            human=human,
            strata=codes,
            design=design,
            left_out=left_out,
        )

    @classmethod
    def of_audit(
        cls,
        names: Sequence[str],
        model: Values,
        human: Values,
        strata: Labels | None = None,
        sizes: Mapping[Any, int] | None = None,
    ) -> Self:
        """The audited units alone, with their strata's `sizes`. It has no corpus means."""
        sample = cls.of(names, model, np.arange(len(human)), human)
        if strata is None and sizes is None:
            return sample
        if strata is None or not isinstance(sizes, Mapping | pd.Series):
            raise InputError("Give both strata and sizes, a mapping from stratum to its count.")
        if len(column := as_series("strata", strata)) != len(human):
            raise InputError(
                f"strata has {len(column):,} values and gold has {len(human):,}. "
                "Give one for each unit."
            )
        codes, design, left_out = stratify(column, sample.audited, sizes)
        return replace(sample, strata=codes, design=design, left_out=left_out)

    @property
    def inclusion(self) -> Floats:
        """Each unit's inclusion probability, which is 0 where no audit speaks."""
        return np.append(1 / self.design.expansion, 0)[self.strata]

    @cached_property
    def covered(self) -> Bools:
        """The units that the audit speaks for."""
        covered = np.asarray(self.strata != MISSING)
        if np.count_nonzero(covered) < self.design.sizes.sum():
            raise InputError("This sample holds the audit alone. Build it from the whole corpus.")
        return covered

    @cached_property
    def answered(self) -> Bools:
        return _has_answer(self.model)

    @cached_property
    def has_prediction(self) -> Bools:
        """To an assistant, no answer from the model is one more thing to predict from."""
        return self.answered | (self.assistance is not None)

    def parsed(self) -> Self:
        """The domain of the units with a prediction."""
        known = self.has_prediction
        return self if known.all() else self.domain(np.flatnonzero(known))

    def domain(self, units: Ints) -> Self:
        """The units at these positions, as far as the audit speaks for them."""
        units = units[self.covered[units]]
        strata, places = self.strata[units], self._places_in_audit[units]
        audited = np.flatnonzero(places != MISSING)
        sizes = np.bincount(strata, minlength=len(self.design.sizes))
        return replace(
            self,
            model=self.model[units],
            predicted=self.predicted[units],
            audited=audited,
            human=self.human[places[audited]],
            strata=(np.cumsum(sizes > 0) - 1)[strata],
            design=self.design.domain(sizes, np.bincount(strata[audited], minlength=len(sizes))),
            weight=None if self.weight is None else self.weight[units],
            cluster=None if self.cluster is None else self.cluster[units],
            assistance=self.assistance and self.assistance.take(units),
        )

    @cached_property
    def _places_in_audit(self) -> Ints:
        places = np.full(len(self.strata), MISSING)
        places[self.audited] = np.arange(len(self.audited))
        return places

    def audited_labels(self) -> tuple[Ints, Ints]:
        """The human's and the model's codes, for an analysis that needs one label for a unit."""
        if self.human.ndim > 1 or self.model.ndim > 1 or not len(self.audited):
            raise InputError("This needs an audit of at least one unit, with its labels as codes.")
        return self.human, self.model[self.audited]

    def matrix(self, values: Values) -> NDArray[Any]:
        """`values` with every column written out. Keep it to few units, such as the audited."""
        if values.ndim == 1:
            return np.asarray(values[:, None] == np.arange(len(self.names)))
        return np.nan_to_num(values)

    def totals(
        self, values: Values, groups: Ints, n_groups: int, weight: Floats | None = None
    ) -> NDArray[Any]:
        """Each group's column sums. A unit whose group is `MISSING` is left out."""
        if values.ndim == 1:
            return cross_count(groups, n_groups, values, len(self.names), weight)[:, :-1]
        columns = (np.nan_to_num(column) * (1 if weight is None else weight) for column in values.T)
        return np.column_stack([group_sums(groups, n_groups, column) for column in columns])

    def means(self, values: Values, groups: Ints, n_groups: int) -> Floats:
        """Each group's weighted column means, which are NaN for an empty group."""
        sizes = group_sums(groups, n_groups, self.weight)[:, None]
        totals: Floats = self.totals(values, groups, n_groups, self.weight)
        return np.asarray(totals / np.where(sizes, sizes, np.nan))

    def mean(self, values: Values) -> Floats:
        """The weighted column means of the units that the audit speaks for."""
        size = np.count_nonzero(self.covered) if self.weight is None else self.weight @ self.covered
        totals = self.totals(values, self.strata, len(self.design.sizes), self.weight)
        return np.asarray(totals.sum(axis=0) / (size or np.nan))

    def predicted_range(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """The lowest and the highest prediction, by stratum and column."""
        sizes = self.design.sizes
        if self.predicted.ndim == 1:
            ones = self.totals(self.predicted, self.strata, len(sizes))
            return ones == sizes[:, None], ones > 0
        parts = (self.matrix(self.predicted[self.strata == h]) for h in range(len(sizes)))
        ranges = np.array([(part.min(axis=0), part.max(axis=0)) for part in parts])
        return ranges[:, 0], ranges[:, 1]


def _has_answer(values: Values) -> Bools:
    return np.asarray(values != MISSING if values.ndim == 1 else ~np.isnan(values).any(axis=1))
