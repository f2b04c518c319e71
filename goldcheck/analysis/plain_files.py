"""`correct` and `compare`: plain files, linked and checked as a study's are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from goldcheck.analysis.plain_columns import LabelColumn, find_variable
from goldcheck.auditing.label_files import check_ids, labelled_rows
from goldcheck.corpus.label_columns import human_labels, model_labels
from goldcheck.corpus.periods import group_names
from goldcheck.errors import InputError
from goldcheck.labellers.keywords.dictionary import further_categories
from goldcheck.labellers.keywords.rules import read_keywords
from goldcheck.stats import (
    Comparison,
    Correction,
    GroupShares,
    compare_labellers,
)
from goldcheck.stats.inputs import DEFAULT_SEED, MISSING
from goldcheck.stats.linking import Keys, Link, link_exactly, texts_link_more
from goldcheck.stats.result import counted, named
from goldcheck.stats.shares.correction import correct_sample, could_be_moved
from goldcheck.stats.shares.differences import Inference
from goldcheck.stats.shares.frames import dev_codes, linked_sample
from goldcheck.stats.shares.groups import correct_sample_by
from goldcheck.stats.survey.sample import Sample
from goldcheck.study.settings import Grouping
from goldcheck.tables.grid import quoted
from goldcheck.tables.reading import Table, read_table
from goldcheck.tables.spelling import fold


@dataclass(frozen=True)
class Reading:
    """How to read the files. A column that is not named is used if it has the usual name."""

    id: str | None = None
    text: str | None = None
    stratum: str | None = None
    categories: str | None = None  # with commas between
    encoding: str | None = None


class PlainFiles:
    """`paths` and `names` give each role's file and column. Gold comes first, then the model."""

    def __init__(
        self, paths: Mapping[str, Path | None], names: Mapping[str, str | None], reading: Reading
    ) -> None:
        self._reading, self._columns = reading, _find_columns(paths, names, reading)
        gold, *labellers = self._columns.values()
        self._notes = [f"Labels: {', '.join(f'{c.role} from {c}' for c in (gold, *labellers))}."]
        if reading.text and not any(c.table.find(reading.text) for c in (gold, *labellers)):
            gold.table.column(reading.text, "--text")  # says that there is none
        self._variable = find_variable(gold, labellers, reading.categories, self._notes)
        truth = {"label": human_labels(gold.table, gold.header, self._variable)}
        self._gold = labelled_rows(
            gold.table, truth, reading.id or "id", reading.text or "text", linked=False
        )
        if blank := self._gold.n_unlabelled:
            self._notes.append(
                f"{counted(blank, 'row')} with no label in {gold} went unused. If they were drawn "
                "and skipped as hard, the results are biased."
            )
        self._is_test = pd.Series(True, self._gold.labels.index)
        if (splits := self._gold.splits) is not None:
            if splits.hasnans:
                place = gold.table.first_place(splits.isna())
                raise InputError(f"{place}: the split is blank. Write dev or test.")
            self._is_test = splits == "test"
        if n_dev := int((~self._is_test).sum()):
            self._notes.append(f"{counted(n_dev, 'row')} of the dev split entered no estimate.")

    def correct(
        self, by: Grouping | None, inference: Inference, hints: Sequence[str], **options: Any
    ) -> tuple[Correction, GroupShares | None]:
        model = self._columns["model"]
        link, coded = self._link(model.table), self._answers(model)
        rows, variable = link.positions[self._is_test], self._variable
        labels = (
            variable.encode(coded["label"]),
            variable.encode(self._gold.labels["label"][self._is_test]),
        )
        sample = linked_sample(variable.measures, *labels, rows, coded.get("stratum"), link.by)
        names, assisted, groups = None, None, None
        if by:
            names = group_names(
                model.table.column(by.column, "--by").str.strip(), by, as_options=True
            )
        if options["estimator"] == "assisted":
            assisted = self._assisted(sample, link, hints, [] if names is None else [names])
        elif hints:
            raise InputError("Only --estimator assisted uses --hint. Choose it, or give none.")
        result = correct_sample(sample, assisted, **options)
        gold = self._gold
        n_skipped = gold.n_skipped_rows(len(coded))
        unknown = n_skipped / (n_skipped + len(gold.labels))
        is_moved = n_skipped and could_be_moved(
            assisted or sample, unknown, result.estimator, result.conf
        )
        if is_moved or (gold.n_unlabelled and result.implausible):
            raise InputError(
                f"{gold.table.path.name}: {counted(gold.n_unlabelled, 'row')} with no label could "
                "move the shares beyond their intervals. Label them, "
                "as uncodable if no category fits. If they were never drawn, remove them."
            )
        if by and names is not None:
            groups = correct_sample_by(
                assisted or sample,
                names,
                by.column,
                ordered=bool(by.period),
                inference=inference,
                **options,
            )
            own_notes = tuple(note for note in groups.notes if note not in result.notes)
            groups = replace(groups, notes=own_notes)
        notes, unmatched = (*result.notes, *self._notes), int((rows == MISSING).sum())
        return replace(result, link_by=link.by, n_gold_unmatched=unmatched, notes=notes), groups

    def _assisted(
        self, sample: Sample, link: Link, hints: Sequence[str], groups: list[pd.Series]
    ) -> Sample:
        from goldcheck.stats.assistant.assist import assist, reader_of  # slow to import

        table, is_dev = self._columns["model"].table, ~self._is_test
        given = {name: table.column(name, "--hint").str.strip() for name in hints}
        dev = dev_codes(
            sample.names,
            len(sample.model),
            link.positions[is_dev],
            self._gold.labels["label"][is_dev],
        )
        return assist([sample], reader_of(self._texts(table)), given, DEFAULT_SEED, [dev], groups)[
            0
        ]

    def compare(self, keywords: Path | None, residual: str | None, **options: Any) -> Comparison:
        gold, *labellers = self._columns.values()
        variable, names = self._variable, self._variable.measures
        if residual is not None:
            variable = variable.model_copy(update={"residual": variable.match(residual.strip())})
            if variable.residual is None:
                raise InputError(
                    f"--residual is {quoted(residual)}. Use a category: {named(names)}."
                )
        units = self._gold.labels.set_axis(["gold"], axis="columns")
        texts = self._gold.texts if self._has_named_texts(gold.table) else None
        lacking = pd.Series(index=units.index, dtype="str")
        for labeller in labellers:
            own = self._answers(labeller).rename(columns={"label": labeller.role})
            if "stratum" in own:
                options["sizes"] = own["stratum"].value_counts().to_dict()
            rows = units.index
            if labeller.table is not gold.table:
                positions = self._link(labeller.table).positions
                rows = own.index[positions]
                lacking[positions == MISSING] = f"not in {labeller.table.path.name}"
            units = units.join(own.loc[rows].set_axis(units.index))
            if texts is None and (header := labeller.table.find(self._reading.text or "text")):
                texts = labeller.table.frame[header][rows].set_axis(units.index)
        units, lacking = units[self._is_test & lacking.isna()], lacking[self._is_test].dropna()
        if "stratum" in units and (undrawn := int(units["stratum"].isna().sum())):
            self._notes.append(f"{counted(undrawn, 'gold unit')} had no stratum and went unused.")
            units = units.dropna(subset="stratum")
        if units.empty:
            raise InputError(f"{gold.table.path.name} has no test unit that can be scored.")
        if keywords:
            if texts is None:
                raise InputError("Keyword rules need the texts. Name their column with --text.")
            encoding, nothing = self._reading.encoding, variable.nothing_here
            if not self._reading.categories and (
                more := further_categories(keywords, gold.header, variable, encoding)
            ):
                names += more
                self._notes.append(f"Only the keywords use {named(more)}.")
            rules = read_keywords(
                keywords,
                variable=gold.header,
                categories=names,
                residual=nothing,
                encoding=encoding,
            )
            units["baseline"] = texts[units.index].map(rules.label)
            if nothing is None:
                self._notes.append(
                    "With no --residual, a text that matches no keyword has no answer."
                )
        options |= {
            "residual": variable.residual,
            "categories": names,
            "strata": units.get("stratum"),
        }
        result = compare_labellers(units["gold"], units["model"], units.get("baseline"), **options)
        if len(lacking):
            ids = self._gold.ids
            excluded = [f"row {row}" if ids is None else ids[row] for row in lacking.index]
            result = result.partial(
                excluded, {str(k): int(n) for k, n in lacking.value_counts().items()}, None
            )
        return replace(result, notes=(*result.notes, *self._notes))

    def _answers(self, column: LabelColumn) -> pd.DataFrame:
        """A labeller's `label`, and beside the model's the `stratum` if there is one."""
        table, stratum = column.table, self._reading.stratum
        labels, strays = model_labels(
            table, column.header, self._variable, f"--{column.role}-column"
        )
        if len(strays):
            self._notes.append(
                f"In {column}, {counted(len(strays), 'label')} outside the categories "
                f"({named(sorted(strays.unique()))}) counted as no answer."
            )
        answers = labels.to_frame("label")
        if column.role == "model" and (stratum or table.find("stratum")):
            cells = table.column(stratum or "stratum", "--stratum")
            folded = cells.map({cell: fold(cell) for cell in cells.unique()})
            answers["stratum"] = folded.mask(folded.isin(["", "na"]))
        elif column.role == "model" and self._gold.table.find("stratum"):
            raise InputError(
                f"{self._gold.table.path.name} has a stratum column and {table.path.name} has "
                "none. Give every coded unit its stratum, since the weights need their sizes."
            )
        return answers

    def _link(self, table: Table) -> Link:
        """`--text` without `--id` links by text where the ids are unusable, or link fewer rows."""
        reading, gold, texts, ids = self._reading, self._gold, self._texts(table), None
        has_texts = gold.texts is not None and texts is not None
        may_use_texts = has_texts and bool(reading.text) and not reading.id
        rows, remedy = gold.keys(None, gold.texts), "name their column with --text, without --id"
        if reading.id or (gold.ids is not None and table.find("id")):
            try:
                ids = table.ids(reading.id or "id", "--id")
                rows = gold.keys(ids, gold.texts)
                check_ids(rows, ids, remedy)
                gold.table.ids(reading.id or "id", "--id")
            except InputError:
                if not may_use_texts:
                    raise
                ids = None
        elif not has_texts:
            raise InputError(
                f"{gold.table.path.name} and {table.path.name} share no 'id' or 'text' column to "
                "link by. Name one with --id or --text."
            )
        units = Keys(table.path.name, ids, texts)
        if ids is not None and may_use_texts and texts_link_more(rows, units):
            units = replace(units, ids=None)
        elif ids is not None and self._has_named_texts(table) != self._has_named_texts(gold.table):
            units = replace(units, texts=None)  # the other file's `text` may be a title
        return link_exactly(rows, units, remedy)

    def _has_named_texts(self, table: Table) -> bool:
        return table.find(self._reading.text or "text") is not None

    def _texts(self, table: Table) -> "pd.Series[str] | None":
        header = table.find(self._reading.text or "text") or table.find("text")
        return table.frame[header] if header else None


def _find_columns(
    paths: Mapping[str, Path | None], names: Mapping[str, str | None], reading: Reading
) -> dict[str, LabelColumn]:
    """A role with no file of its own is looked for in the files before it."""
    columns: dict[str, LabelColumn] = {}
    for role, path in paths.items():
        name = names[role]
        if path is not None:
            expect = [
                *([name] if name else [role, "label"]),
                reading.id or "id",
                reading.text or "text",
            ]
            columns[role] = LabelColumn.of(
                read_table(path, expect=expect, encoding=reading.encoding), role, name
            )
            continue
        tables = [column.table for column in reversed(columns.values())]
        holder = next((table for table in tables if table.find(name or role)), None)
        if holder or name or role == "model":
            columns[role] = LabelColumn.of(holder or tables[0], role, name, usual=role)
    if len({(c.table.path.resolve(), c.header) for c in columns.values()}) < len(columns):
        used = ", ".join(map(str, columns.values()))
        raise InputError(
            f"Two sets of labels come from the same column: {used}. "
            "Name each one's own column, as with --gold-column and --model-column."
        )
    return columns
