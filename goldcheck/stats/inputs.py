"""Checks on arguments, and labels turned into integer codes."""

from collections.abc import Collection, Mapping, Sequence
from itertools import combinations
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from goldcheck.errors import InputError
from goldcheck.stats.result import named

Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Floats = NDArray[np.float64]
Labels = Sequence[Any] | NDArray[Any] | pd.Series | pd.Index | pd.Categorical

DEFAULT_SEED = 20261010
MISSING = -1
ROUNDING = 1e-12  # shares that differ by less than this differ by rounding alone
TRUTH_VALUES = {"True": "1", "False": "0"}


def check_share(name: str, value: float, wanted: str, *, ends: bool = True) -> None:
    """A number from 0 to 1, which may be 0 or 1 itself only with `ends`."""
    if not (isinstance(value, Real) and (0 <= value <= 1 if ends else 0 < value < 1)):
        raise InputError(f"{name} is {value!r}. Give {wanted}.")


def check_conf(conf: float) -> None:
    check_share("conf", conf, "a level between 0 and 1, such as 0.95", ends=False)


def check_count(name: str, value: int, minimum: int) -> None:
    if not (isinstance(value, Integral) and value >= minimum):
        raise InputError(f"{name} is {value!r}. Give a whole number of at least {minimum:,}.")


def check_choice(name: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"{name} is {value!r}. Use {' or '.join(map(repr, choices))}.")


def value_as_text(value: object) -> str:
    """An id or label as text. One gap turns a column of integers into floats, so 7.0 is "7"."""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return str(value)


def bracketed(name: str, taken: Collection[str]) -> str:
    """One of our own names, such as "(blank)", in more brackets if a user's name is the same."""
    return bracketed(f"({name})", taken) if name in taken else name


def as_text(values: pd.Series) -> pd.Series:
    """`value_as_text` for a whole column. Missing and blank values become NaN."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype(object)
    if pd.api.types.is_integer_dtype(values.dtype):
        text = pd.Series(pa.array(values).cast(pa.string()), index=values.index, dtype="str")
    elif pd.api.types.infer_dtype(values) == "string":
        text = values.astype("str")
    else:
        text = values.astype(object).map(value_as_text, na_action="ignore").astype("str")
    return text.mask(text.str.strip() == "")


def encode_labels(
    columns: Mapping[str, Labels], categories: Labels | None
) -> tuple[list[str], dict[str, Ints]]:
    """The category names, and each column as positions among them (`MISSING` for no label).

    Without a codebook the categories are the labels seen, sorted. A column named "gold"
    must be complete.
    """
    codes, seen = {}, {}
    for name, labels in columns.items():
        codes[name], distinct = pd.factorize(as_series(name, labels))
        seen[name] = as_text(pd.Series(distinct))
    if any(labels.isin(TRUTH_VALUES.values()).any() for labels in seen.values()):
        for name, labels in seen.items():  # to Python, True is 1
            if labels.dropna().isin(TRUTH_VALUES).all():
                seen[name] = labels.replace(TRUTH_VALUES)
    if categories is None:
        names = sorted({label for labels in seen.values() for label in labels.dropna()})
    else:
        names = _codebook(categories)

    encoded = {}
    for name, labels in seen.items():
        positions = pd.Index(names, dtype="str").get_indexer(pd.Index(labels))
        _refuse_unknown(name, sorted(labels[(positions == MISSING) & labels.notna()]), names)
        # factorize codes a missing value as -1, which picks the appended entry.
        encoded[name] = np.append(positions, MISSING).astype(np.int64)[codes[name]]
    if "gold" in columns:
        _refuse_gaps(columns["gold"], encoded["gold"])
    return names, encoded


def encode_aligned(
    columns: Mapping[str, Labels], categories: Labels | None
) -> tuple[list[str], dict[str, Ints]]:
    """`encode_labels` for columns that hold the same units in the same order."""
    names, codes = encode_labels(columns, categories)
    if len({len(column) for column in codes.values()}) > 1:
        lengths = ", ".join(f"{name} has {len(column):,}" for name, column in codes.items())
        raise InputError(
            f"The labels differ in number: {lengths}. Give one for each unit, in the same order."
        )
    _refuse_other_orders(columns)
    first = next(iter(codes))
    if not len(codes[first]):
        raise InputError(f"{first} is empty. Give at least one labelled unit.")
    return names, codes


def as_series(name: str, labels: Labels) -> pd.Series:
    if not pd.api.types.is_list_like(labels, allow_sets=False):
        raise InputError(f"{name} is a {type(labels).__name__}. Give a list or column of labels.")
    if getattr(labels, "ndim", 1) != 1:
        raise InputError(f"{name} is not one-dimensional. Give one label for each unit.")
    return pd.Series(labels) if hasattr(labels, "dtype") else pd.Series(list(labels), dtype=object)


def _refuse_other_orders(columns: Mapping[str, Labels]) -> None:
    """Pairing by index and by position would differ, and either could be meant."""
    indexes = {name: c.index for name, c in columns.items() if isinstance(c, pd.Series)}
    for (one, first), (other, second) in combinations(indexes.items(), 2):
        if not first.equals(second) and first.isin(second).all():
            raise InputError(
                f"{one} and {other} have the same index in different orders. Pair them by index "
                "with .reindex(), or by position with .to_numpy()."
            )


def _codebook(categories: Labels) -> list[str]:
    names = as_text(as_series("categories", categories))
    if names.empty or names.isna().any():
        raise InputError("categories is empty or holds a blank. Name every category.")
    if repeated := names[names.duplicated()].unique().tolist():
        raise InputError(f"categories repeats {named(repeated)}. List each category once.")
    return names.tolist()


def _refuse_unknown(name: str, unknown: list[str], names: list[str]) -> None:
    if not unknown:
        return
    remedy = "add them to the codebook" if name == "gold" else "blank them to mean no answer"
    raise InputError(
        f"{name} has labels outside the codebook: {named(unknown)}. "
        f"The codebook has {named(names)}. Correct them, or {remedy}."
    )


def _refuse_gaps(gold: Labels, codes: Ints) -> None:
    gaps = as_series("gold", gold).index[codes == MISSING]
    if len(gaps):
        raise InputError(
            f"gold has no label at index {gaps[0]} ({len(gaps):,} missing in all). "
            "Label every unit: leaving out the hard ones biases the result."
        )
