"""What `correct` and `compare` need from their files, linked unit by unit."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from goldcheck.analysis.plain_labels import (
    LabelColumn,
    Reading,
    find_variable,
    read_strata,
    read_truth,
)
from goldcheck.corpus.periods import group_names
from goldcheck.errors import InputError
from goldcheck.stats.inputs import MISSING
from goldcheck.stats.linking import link
from goldcheck.stats.result import counted, named
from goldcheck.study.settings import Grouping
from goldcheck.study.variables import Variable
from goldcheck.tables.grid import quoted
from goldcheck.tables.reading import Table


@dataclass(frozen=True)
class CorrectionInput:
    coded: pd.DataFrame
    gold: pd.DataFrame
    categories: list[str]
    notes: list[str]


@dataclass(frozen=True)
class ComparisonInput:
    """`units` has a column for each role, and `text` and `stratum` where the files do.

    `excluded` names the test units that a labeller's file lacks.
    """

    units: pd.DataFrame
    variable: Variable
    sizes: dict[str, int] | None
    excluded: list[str]
    failures: dict[str, int]
    notes: list[str]


def read_for_correction(
    model: LabelColumn,
    gold: LabelColumn,
    reading: Reading,
    stratum: str | None,
    categories: str | None,
) -> CorrectionInput:
    notes = [_sources([gold, model])]
    variable = find_variable(gold, [model], categories, notes)
    truth = read_truth(gold, variable, notes)
    gold_keys, coded = reading.keys(gold.labelled().table, model.table)
    coded["label"] = model.answers(variable, notes)
    if (strata := _strata(gold, model, stratum)) is not None:
        coded["stratum"] = strata
    return CorrectionInput(coded, gold_keys.join(truth), list(variable.categories), notes)


def read_groups(table: Table, by: str, period: str | None, form: str | None) -> "pd.Series[str]":
    grouping = Grouping.model_validate({"column": by, "period": period, "format": form})
    cells = table.column(by, "--by").str.strip()
    try:
        return group_names(cells, grouping)
    except InputError as error:
        # The message names the study file's settings.
        message = str(error).replace("[corpus] by", "--by").replace("format = ", "--date-format ")
        raise InputError(message.replace("`period`", "--period")) from error


def find_columns(
    reading: Reading, paths: Mapping[str, Path | None], names: Mapping[str, str | None]
) -> dict[str, LabelColumn]:
    """A role with no file of its own is looked for in the files before it."""
    columns: dict[str, LabelColumn] = {}
    for role, path in paths.items():
        name = names[role]
        if path is not None:
            columns[role] = reading.column(path, role, name)
            continue
        tables = [column.table for column in reversed(columns.values())]
        holder = next((table for table in tables if table.find(name or role)), None)
        if holder or name or role == "model":
            columns[role] = LabelColumn.of(holder or tables[0], role, name, usual=role)
    return columns


def read_for_comparison(
    columns: Mapping[str, LabelColumn],
    reading: Reading,
    stratum: str | None,
    categories: str | None,
    residual: str | None,
) -> ComparisonInput:
    gold, *labellers = columns.values()
    notes = [_sources([gold, *labellers])]
    variable = _with_residual(find_variable(gold, labellers, categories, notes), residual)
    truth = read_truth(gold, variable, notes)
    units = truth[["label"]].rename(columns={"label": "gold"})
    table, strata = gold.labelled().table, _strata(gold, columns["model"], stratum)
    if (texts := reading.texts(table)) is not None:
        units["text"] = texts
    lacking = pd.Series(index=units.index, dtype="str")
    for labeller in labellers:
        own = labeller.answers(variable, notes).to_frame(labeller.role)
        if "text" not in units and (texts := reading.texts(labeller.table)) is not None:
            own["text"] = texts
        if labeller.role == "model" and strata is not None:
            own["stratum"] = strata
        if labeller.table is not gold.table:
            gold_keys, keys = reading.keys(table, labeller.table)
            rows, _ = link(keys, gold_keys)
            own = own.iloc[rows].set_axis(units.index)
            lacking[rows == MISSING] = f"not in {labeller.table.path.name}"
        units = units.join(own)
    if "split" in truth:
        is_test = truth["split"] == "test"
        units, lacking = units[is_test], lacking[is_test]
    units, lacking = units[lacking.isna()], lacking.dropna()
    if strata is not None and (undrawn := int(units["stratum"].isna().sum())):
        notes.append(f"{counted(undrawn, 'gold unit')} had no stratum and went unused.")
        units = units[units["stratum"].notna()]
    if units.empty:
        raise InputError(f"{table.path.name} has no test unit that can be scored.")
    id_header = table.find(reading.id or "id")
    return ComparisonInput(
        units=units,
        variable=variable,
        sizes=None if strata is None else _counts(strata),
        excluded=[
            table.frame[id_header][row].strip() if id_header else f"row {row}"
            for row in lacking.index
        ],
        failures=_counts(lacking),
        notes=notes,
    )


def _counts(values: pd.Series) -> dict[str, int]:
    return {str(value): int(n) for value, n in values.value_counts().items()}


def _sources(columns: list[LabelColumn]) -> str:
    if len({(column.table.path.resolve(), column.header) for column in columns}) < len(columns):
        raise InputError(
            f"Two sets of labels come from the same column: {', '.join(map(str, columns))}. "
            "Name each one's own column, as with --gold-column and --model-column."
        )
    return f"Labels: {', '.join(f'{column.role} from {column}' for column in columns)}."


def _strata(gold: LabelColumn, model: LabelColumn, name: str | None) -> "pd.Series[str] | None":
    strata = read_strata(model.table, name)
    if strata is None and gold.table.find("stratum"):
        raise InputError(
            f"{gold.table.path.name} has a stratum column and {model.table.path.name} has none. "
            "Give every coded unit its stratum, since the weights need their sizes."
        )
    return strata


def _with_residual(variable: Variable, residual: str | None) -> Variable:
    if residual is None:
        return variable
    if (category := variable.match(residual.strip())) is None:
        raise InputError(
            f"--residual is {quoted(residual)}. Use a category: {named(list(variable.categories))}."
        )
    return variable.model_copy(update={"residual": category})
