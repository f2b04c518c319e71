"""The files of a replication bundle, and the evidence that they hold."""

import io
from collections.abc import Mapping
from dataclasses import fields, replace
from hashlib import sha256

import numpy as np
import orjson
import pandas as pd
from pydantic import TypeAdapter

from goldcheck.analysis.evidence import Assistance, Evidence, Terms
from goldcheck.corpus.progress import Progress
from goldcheck.stats.shares.groups import BLANK
from goldcheck.tables.writing import guarded_csv, unguarded

FORMAT = 2
CHECKSUMS, LEDGER, TEXTS = "SHA256SUMS", "ledger.jsonl", "texts.csv"
ASSISTED = "gold-assisted.csv"
Files = Mapping[str, bytes]
TERMS = TypeAdapter(Terms)
UNIT_COLUMNS = {
    "unit": "int64",
    "position": "int64",
    "in_corpus": "int8",
    "outcome": "str",
    "reason": "str",
    "altered": "Int8",
}


def checksums(files: Files) -> dict[str, str]:
    return {name: sha256(files[name]).hexdigest() for name in sorted(files)}


def checksum_list(digests: Mapping[str, str]) -> bytes:
    """As `sha256sum` writes it."""
    return "".join(f"{digests[name]}  {name}\n" for name in sorted(digests)).encode()


def format_of(files: Files) -> int:
    return int(orjson.loads(files["versions.json"])["format"])


def pack(
    evidence: Evidence, hidden: "pd.Series[bool]", texts: "pd.Series[str] | None"
) -> dict[str, bytes]:
    """Each table starts with the unit's id, and is in the order of the units' numbers.

    The `hidden` units are those whose ids are hashes of their texts.
    """
    known = evidence.progress.units
    units = _renumbered(known, hidden)
    codings = evidence.codings.set_index("unit_id")[["coder", "variable", "label"]]
    tables = {
        "units.csv": units[list(UNIT_COLUMNS)].astype(UNIT_COLUMNS),
        "labels.csv": evidence.progress.labels,
        "gold.csv": evidence.gold,
        "strata.csv": evidence.strata,
        "groups.csv": evidence.groups.add_prefix("by "),
        "baseline.csv": None if evidence.baseline is None else evidence.baseline.to_frame("label"),
        "codings.csv": codings.assign(coder=pd.factorize(codings["coder"], sort=True)[0] + 1),
        TEXTS: None if texts is None else texts.to_frame("text"),
    }
    if assistance := evidence.assistance:
        tables[ASSISTED] = assistance.gold
        tables |= {file: assistance.predictions.get(name) for file, name in _predicted(evidence)}
    terms = Terms(**{field.name: getattr(evidence, field.name) for field in fields(Terms)})
    if (gold := terms.gold_details) and hidden.any():
        stale = units["key"][known["key"].isin(gold.stale_ids)]
        terms = replace(terms, gold_details=replace(gold, stale_ids=sorted(stale)))

    def as_csv(table: pd.DataFrame) -> bytes:
        table = table.iloc[np.argsort(units["unit"][table.index].to_numpy(), kind="stable")]
        ids = pd.Index(units["key"][table.index])
        return guarded_csv(table.set_axis(ids).reset_index(names="id"))

    return {"analysis.json": TERMS.dump_json(terms, indent=2)} | {
        name: as_csv(table) for name, table in tables.items() if table is not None
    }


def _predicted(terms: Terms) -> list[tuple[str, str]]:
    """Each variable's file. Its own name need not be one that a file can have."""
    return [(f"predictions-{n}.csv", name) for n, name in enumerate(terms.codebook.variables, 1)]


def _renumbered(units: pd.DataFrame, hidden: "pd.Series[bool]") -> pd.DataFrame:
    """Hidden units are shuffled without the seed, and named by their new numbers.

    A guessed text would give away not only its id, but its number, which the seed and the id
    decide, and its position in a sorted file. No analysis depends on the order of the units.
    """
    units = units.assign(unit=units.index)
    among = units.index[hidden]
    numbers = pd.Series(np.random.default_rng().permutation(among), among, "int64")
    names = numbers.astype("str")
    units.loc[among, "key"] = names.where(units["in_corpus"][among], "gold:" + names)
    units.loc[among, "unit"] = units.loc[among, "position"] = numbers
    return units


def unpack(files: Files) -> Evidence:
    terms = TERMS.validate_json(files["analysis.json"])
    units = read_csv(files["units.csv"]).astype(UNIT_COLUMNS).astype({"in_corpus": bool})
    unit_of = units.set_index("id")["unit"]
    units = units.rename(columns={"id": "key"}).set_index("unit").rename_axis("id")

    def table(name: str) -> pd.DataFrame:
        rows = read_csv(files[name])
        return rows.set_axis(pd.Index(unit_of[rows["id"]])).drop(columns="id").rename_axis("id")

    labels = table("labels.csv").apply(lambda c: terms.codebook.variables[c.name].as_column(c))
    groups = table("groups.csv").rename(columns=lambda name: name.removeprefix("by "))
    if format_of(files) == 1:  # a group of this name was one with the blank cells
        groups = groups.mask(groups == BLANK)
    predictions = {
        name: table(file).astype("int64") for file, name in _predicted(terms) if file in files
    }
    return Evidence(
        **vars(terms),
        progress=Progress(units, labels),
        gold=table("gold.csv"),
        strata=table("strata.csv").astype("Int32"),
        groups=groups,
        baseline=table("baseline.csv")["label"] if "baseline.csv" in files else None,
        assistance=Assistance(table(ASSISTED), predictions) if ASSISTED in files else None,
        codings=table("codings.csv").reset_index(names="unit_id"),
    )


def read_csv(content: bytes) -> pd.DataFrame:
    rows = pd.read_csv(
        io.BytesIO(content),
        dtype="str",
        keep_default_na=False,
        na_values=[""],
        skip_blank_lines=False,
    )
    return rows.apply(unguarded).set_axis(unguarded(rows.columns.to_series()).tolist(), axis=1)
