"""The files of a replication bundle, and the evidence that they hold."""

import io
from collections.abc import Mapping
from dataclasses import fields
from hashlib import sha256

import pandas as pd
from pydantic import TypeAdapter

from goldcheck.analysis.evidence import Evidence, Terms
from goldcheck.corpus.progress import Progress
from goldcheck.tables.writing import guarded_csv, unguarded

FORMAT = 1
CHECKSUMS, LEDGER = "SHA256SUMS", "ledger.jsonl"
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


def checksum_list(files: Files) -> bytes:
    """As `sha256sum` writes it."""
    return "".join(f"{digest}  {name}\n" for name, digest in checksums(files).items()).encode()


def pack(evidence: Evidence) -> dict[str, bytes]:
    """Each table starts with the unit's id. The rows keep the order that the analyses saw."""
    units = evidence.progress.units
    codings = evidence.codings.set_index("unit_id")[["coder", "variable", "label"]]
    tables = {
        "units.csv": units.assign(unit=units.index)[list(UNIT_COLUMNS)].astype(UNIT_COLUMNS),
        "labels.csv": evidence.progress.labels,
        "gold.csv": evidence.gold,
        "strata.csv": evidence.strata,
        "groups.csv": evidence.groups.add_prefix("by "),
        "baseline.csv": None if evidence.baseline is None else evidence.baseline.to_frame("label"),
        "codings.csv": codings.assign(coder=pd.factorize(codings["coder"], sort=True)[0] + 1),
    }
    terms = Terms(**{field.name: getattr(evidence, field.name) for field in fields(Terms)})
    return {"analysis.json": TERMS.dump_json(terms, indent=2)} | {
        name: guarded_csv(
            table.set_axis(pd.Index(units["key"][table.index])).reset_index(names="id")
        )
        for name, table in tables.items()
        if table is not None
    }


def unpack(files: Files) -> Evidence:
    terms = TERMS.validate_json(files["analysis.json"])
    units = read_csv(files["units.csv"]).astype(UNIT_COLUMNS).astype({"in_corpus": bool})
    unit_of = units.set_index("id")["unit"]
    units = units.rename(columns={"id": "key"}).set_index("unit").rename_axis("id")

    def table(name: str) -> pd.DataFrame:
        rows = read_csv(files[name])
        return rows.set_axis(pd.Index(unit_of[rows["id"]])).drop(columns="id").rename_axis("id")

    labels = table("labels.csv").apply(lambda c: terms.codebook.variables[c.name].as_column(c))
    return Evidence(
        **vars(terms),
        progress=Progress(units, labels),
        gold=table("gold.csv"),
        strata=table("strata.csv").astype("Int32"),
        groups=table("groups.csv").rename(columns=lambda name: name.removeprefix("by ")),
        baseline=table("baseline.csv")["label"] if "baseline.csv" in files else None,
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
