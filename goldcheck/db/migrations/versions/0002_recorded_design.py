"""Record each cohort's stratum and chance, and the categories that the coders chose from."""

import json
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

audits = sa.table(
    "audits", *map(sa.column, ["id", "at", "kind", "ingest_id"]), sa.column("details", sa.JSON)
)
ledger = sa.table("ledger", *map(sa.column, ["event", "run_id"]), sa.column("details", sa.JSON))
Categories = dict[str, list[str]]
OFFERED_BY = {
    "audit_drawn": "SELECT unit_id FROM frames WHERE drawn_in = :audit",
    "gold_stored": "SELECT unit_id FROM gold_labels WHERE version_id = :version",
}
FRAMED = "frames f JOIN strata s ON s.id = f.stratum_id JOIN units u ON u.id = f.unit_id"


def upgrade() -> None:
    chances = op.create_table(
        "chances",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("cohort", sa.Integer(), nullable=False),
        sa.Column("audit_id", sa.Integer(), sa.ForeignKey("audits.id"), nullable=False),
        sa.Column("stratum", sa.Integer(), nullable=False),
        sa.Column("variable", sa.Text(), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("test_chance", sa.Double(), nullable=False),
    )
    for table, group, more in (
        (
            "frame_units",
            "cohort",
            [sa.Column("drawn_in", sa.Integer(), sa.ForeignKey("audits.id"))],
        ),
        ("sheet_rows", "sheet", []),
    ):
        op.create_table(
            table,
            sa.Column(group, sa.Integer(), primary_key=True),
            sa.Column("unit_id", sa.Integer(), sa.ForeignKey("units.id"), primary_key=True),
            sa.Column("text_hash", sa.BigInteger(), nullable=False),
            *more,
            sqlite_with_rowid=False,
        )
    op.execute(
        "INSERT INTO frame_units SELECT stratum_id, unit_id, text_hash, drawn_in FROM frames"
    )
    op.execute(
        "INSERT INTO sheet_rows SELECT stratum_id, unit_id, text_hash FROM frames "
        "WHERE drawn_in IS NOT NULL"
    )
    every = op.get_bind().execute(audits.select().order_by(audits.c.id)).all()
    history = _history(every)
    op.bulk_insert(chances, history + list(_set_withdrawn_apart(every, history)))
    for audit in every:
        if fault := _fault(audit):
            marked = audits.update().values(details=audit.details | fault)
            op.execute(marked.where(audits.c.id == audit.id))
    op.execute(  # what cancelled draws left behind
        "UPDATE units SET split = NULL WHERE split IS NOT NULL "
        "AND id NOT IN (SELECT unit_id FROM sheet_rows UNION SELECT unit_id FROM gold_labels)"
    )
    _record_offers()
    op.drop_table("frames")
    op.drop_table("strata")


def _query(sql: str, **parameters: Any) -> Any:
    return op.get_bind().execute(sa.text(sql), parameters)


def _record_offers() -> None:
    codebooks = op.create_table(
        "codebooks",
        sa.Column("id", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("categories", sa.JSON(), nullable=False),
    )
    offers = op.create_table(
        "offers",
        sa.Column("unit_id", sa.Integer(), sa.ForeignKey("units.id"), primary_key=True),
        sa.Column("codebook_id", sa.Integer(), nullable=False),
    )
    op.add_column(
        "codings", sa.Column("codebook_id", sa.Integer(), nullable=False, server_default="1")
    )
    op.add_column(
        "gold_labels",
        sa.Column("outdated", sa.Boolean(), nullable=False, server_default=sa.false()),
    )
    known: list[Categories] = []
    first: dict[int, int] = {}
    for units, categories in _offers():
        known += [categories] * (categories not in known)
        first |= dict.fromkeys(units, known.index(categories) + 1)
    op.bulk_insert(codebooks, [{"id": n, "categories": c} for n, c in enumerate(known, 1)])
    op.bulk_insert(offers, [{"unit_id": unit, "codebook_id": n} for unit, n in first.items()])
    op.execute(
        "UPDATE codings SET codebook_id = "
        "coalesce((SELECT codebook_id FROM offers WHERE unit_id = codings.unit_id), 1)"
    )


def _offers() -> Iterator[tuple[set[int], Categories]]:
    """The new units of each draw or gold version, and the categories that their coders had.

    Those are the ones that the runs before and after it share, and any other that was used.
    """
    of_runs = "SELECT r.id, content FROM runs r JOIN protocols p ON p.id = r.protocol_id"
    variables = {
        run: json.loads(content)["codebook"]["variables"]
        for run, content in _query(f"{of_runs} WHERE kind <> 'tune'")
    }
    events = op.get_bind().execute(ledger.select().order_by(sa.column("id"))).all()
    starts = [
        (at, variables[e.run_id])
        for at, e in enumerate(events)
        if e.event == "run_started" and e.run_id in variables
    ]
    columns = "SELECT unit_id, variable, label FROM"
    labels, seen = _query(f"{columns} codings UNION {columns} gold_labels").all(), set[int]()
    for place, (event, _, details) in enumerate(events):
        sql = OFFERED_BY.get(event)
        if not sql or not (units := set(_query(sql, **details).scalars()) - seen):
            continue
        seen |= units
        before: dict[str, Any] = next((run for at, run in reversed(starts) if at < place), {})
        after: dict[str, Any] = next((run for at, run in starts if at > place), {})
        categories = {}
        for name in before | after:
            had = [set(run[name]["categories"]) for run in (before, after) if name in run]
            sure = set.intersection(*had)
            if name not in after or had[0] != had[-1]:
                sure |= {label for unit, of, label in labels if of == name and unit in units}
            categories[name] = sorted(sure)
        yield units, categories


def _history(every: Any) -> list[dict[str, Any]]:
    """Each old stratum is a cohort. Those of one label and rate were pooled into one stratum."""
    top_ups = [a for a in every if a.kind == "top-up" and "cancelled" not in a.details]
    variables = {audit.id: audit.details.get("stratify") or "" for audit in every}
    steps = []
    for cohort, first, name, rate in _query("SELECT id, audit_id, label, test_rate FROM strata"):
        later = [a for a in top_ups if a.id > first and cohort in dict(a.details["rates_before"])]
        rates = [*(dict(a.details["rates_before"])[cohort] for a in later), rate]
        for audit_id, chance in zip([first, *(a.id for a in later)], rates, strict=True):
            steps.append((audit_id, cohort, variables[first], name, chance))
    strata = {key: n for n, key in enumerate(sorted({step[-2:] for step in steps}), 1)}
    return [
        {"cohort": cohort, "audit_id": audit_id, "stratum": strata[name, chance]}
        | {"variable": variable, "label": name.removeprefix(f"{variable}="), "test_chance": chance}
        for audit_id, cohort, variable, name, chance in sorted(steps)
    ]


def _set_withdrawn_apart(every: Any, history: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Units that a top-up may have missed must not rejoin its strata when they return."""
    short = {audit.id for audit in every if _missed_by(audit) > 0}
    spare = len(history) + max((row["cohort"] for row in history), default=0)
    first_rows = {row["cohort"]: row for row in reversed(history)}
    for cohort in {row["cohort"] for row in history if row["audit_id"] in short}:
        moved = _query(
            "UPDATE frame_units SET cohort = :new WHERE cohort = :old "
            "AND unit_id IN (SELECT id FROM units WHERE withdrawn) RETURNING 1",
            new=spare + cohort,
            old=cohort,
        )
        if moved.all():
            yield first_rows[cohort] | {"cohort": spare + cohort, "stratum": spare + cohort}


def _missed_by(audit: Any) -> int:
    """How many more units the audits before a top-up had framed than it drew from."""
    if audit.kind != "top-up" or "cancelled" in audit.details:
        return 0
    draws = op.get_bind().scalars(
        sa.select(ledger.c.details).where(ledger.c.event == "audit_drawn")
    )
    [drawn_from] = (draw["frame"] for draw in draws if draw["audit"] == audit.id)
    count = f"SELECT count(DISTINCT u.id) FROM {FRAMED} WHERE s.audit_id < :audit"
    framed = _query(count, audit=audit.id).scalar_one()
    return int(framed - drawn_from)


def _fault(audit: Any) -> dict[str, Any] | None:
    returned = (  # since this audit
        "SELECT (SELECT n_units FROM ingests ORDER BY id DESC LIMIT 1) - sum(n_new - n_withdrawn) "
        "- (SELECT n_units FROM ingests WHERE id = :ingest) FROM ingests WHERE id > :ingest"
    )
    if (missed := _missed_by(audit)) > 0 and _query(returned, ingest=audit.ingest_id).scalar():
        return {"fault": "short_corpus", "n_affected": missed}
    if not ("cancelled" in audit.details and audit.details.get("stratify")):
        return None
    # A model label with no unit outside the test split had them all put there by this draw.
    forced = _query(
        f"""SELECT count(*) FROM labels l JOIN units u ON u.id = l.unit_id
        WHERE l.variable = :variable AND NOT u.withdrawn AND l.protocol_id = (
            SELECT protocol_id FROM runs WHERE kind IN ('run', 'rerun') AND started_at <= :at
            ORDER BY id DESC LIMIT 1)
        AND u.ingest_id <= (SELECT ingest_id FROM audits WHERE id = :audit)
        AND u.id NOT IN (SELECT u.id FROM {FRAMED} WHERE s.audit_id < :audit)
        AND EXISTS (SELECT 1 FROM units WHERE split = 'dev')
        GROUP BY l.label HAVING count(*) = count(CASE WHEN u.split = 'test' THEN 1 END)
        AND 0 < count(CASE WHEN u.id IN (
            SELECT u.id FROM {FRAMED} WHERE f.drawn_in > :audit AND s.test_rate < 1) THEN 1 END)""",
        variable=audit.details["stratify"],
        at=audit.at,
        audit=audit.id,
    )
    n_forced = sum(forced.scalars())
    return {"fault": "forced_splits", "n_affected": n_forced} if n_forced else None
