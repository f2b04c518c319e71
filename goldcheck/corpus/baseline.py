"""The plain labeller that the model is compared with."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd
from sqlalchemy import Connection

from goldcheck.corpus.reading import field_values
from goldcheck.db.units import load_texts
from goldcheck.json_view import JsonView
from goldcheck.labellers.keywords.rules import KeywordRules, read_keywords
from goldcheck.study.hashing import fingerprint
from goldcheck.study.settings import Study
from goldcheck.study.variables import Variable


@dataclass(frozen=True)
class BaselineSummary(JsonView):
    variable: str
    kind: Literal["keywords", "column"]
    hash: str
    n_keywords: int | None = None
    column: str | None = None


@dataclass(frozen=True)
class Baseline:
    variable: str
    spec: Variable
    rules: KeywordRules | None
    column: str | None

    def label(self, connection: Connection, units: pd.DataFrame) -> "pd.Series[str]":
        if self.rules:
            texts = load_texts(connection, units.index.tolist())
            labels = [self.rules.label(texts[unit][0]) for unit in units.index]
        else:
            labels = [
                self.spec.match(cell) for cell in field_values(units["fields"], self.column or "")
            ]
        return pd.Series(labels, units.index, "str")

    def describe(self, labels: "pd.Series[str]") -> BaselineSummary:
        """The ledger counts a baseline with another hash as a new look at the test split."""
        if self.rules:
            return BaselineSummary(
                self.variable, "keywords", self.rules.hash, self.rules.n_keywords
            )
        frozen = fingerprint(labels.fillna("").tolist())
        return BaselineSummary(self.variable, "column", frozen, column=self.column)


def read_baseline(study: Study) -> Baseline | None:
    settings = study.baseline
    if settings is None:
        return None
    spec = study.codebook.variables[settings.variable]
    if settings.keywords is None:
        return Baseline(settings.variable, spec, None, settings.column)
    rules = read_keywords(
        settings.keywords,
        variable=settings.variable,
        categories=spec.measures,
        residual=spec.nothing_here,
        encoding=settings.encoding,
    )
    return Baseline(settings.variable, spec, rules, None)
