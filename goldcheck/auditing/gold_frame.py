"""Which corpus a gold file with `sample = "random"` was drawn from. That is never guessed."""

from datetime import date, timedelta

import pandas as pd
from sqlalchemy import Connection

from goldcheck.auditing.design import NEARLY_ALL, leave_absent_behind, load_design, record_stratum
from goldcheck.db import audits as audit_store
from goldcheck.db import ledger
from goldcheck.db.database import Row
from goldcheck.db.units import list_ingests
from goldcheck.errors import InputError
from goldcheck.study.settings import GoldSettings, Study

UNLIKELY = 1e-4


def frame_gold_file(
    connection: Connection, study: Study, linked: pd.Index, units: pd.DataFrame
) -> str | None:
    """Returns the day of the first reading, if that corpus has to stand for the frame.

    The units marked `apart` have another chance to be test units than the rest.
    """
    settings = study.gold
    growth = [ingest for ingest in list_ingests(connection) if ingest["n_new"]]
    first_day = date.fromisoformat(growth[0]["at"][:10])
    unseen = settings.drawn_from and settings.drawn_from < first_day - timedelta(1)  # time zones
    if unseen:
        _refuse_signs_of_growth(settings, units[units["ingest_id"] == growth[0]["id"]], linked)
    _store_frame(connection, study, growth, linked, units)
    return first_day.isoformat() if unseen else None


def _refuse_signs_of_growth(settings: GoldSettings, first: pd.DataFrame, linked: pd.Index) -> None:
    """A random sample reaches both ends of the corpus that it was drawn from."""
    ranks = first["position"][first["in_corpus"]].rank()
    drawn = ranks[ranks.index.isin(linked)]
    n, span = len(drawn), (drawn.max() - drawn.min() + 1) / len(ranks)
    if n * span ** (n - 1) < UNLIKELY:
        raise InputError(
            f"{settings.path}: its labels span only {span:.0%} of the corpus's rows, so the corpus "
            f"has probably grown since {settings.drawn_from}, before goldcheck first read it. Run "
            "once on the corpus of that day, with a new `database`, and then add the rest."
        )


def _store_frame(
    connection: Connection,
    study: Study,
    growth: list[Row],
    linked: pd.Index,
    units: pd.DataFrame,
) -> None:
    """Rows for units that no audit covers are a new sample, from those units alone."""
    settings = study.gold
    last_ingest = _last_ingest(settings, growth, int(units["ingest_id"][linked].max()))
    files = [audit for audit in audit_store.standing_audits(connection) if audit["kind"] == "file"]
    for audit in files[:] if settings.drawn_from else ():
        if audit["ingest_id"] > last_ingest and audit["details"]["dated"]:  # a date was mended
            audit_store.cancel_audit(connection, audit)
            files.remove(audit)
    drawn = audit_store.load_frames(connection, drawn_only=True)
    from_files = drawn.index[drawn["drawn_in"].isin([audit["id"] for audit in files])]
    if linked.isin(drawn.index).all() and from_files.isin(linked).all():
        return
    framed = load_design(connection, study, units, None).units
    for audit in files:
        _follow_file(connection, audit, framed[framed["audit_id"] == audit["id"]], linked, units)
    taken = framed.index.union(units.index[units["split_by_hand"]])  # those had no fair chance
    loose = linked.difference(taken)
    if loose.empty:
        return
    if units["ingest_id"][loose].max() > last_ingest:
        raise _unknown_frame(settings, growth)
    frame = units[
        units["in_corpus"] & (units["ingest_id"] <= last_ingest) & ~units.index.isin(taken)
    ]
    in_file = frame.index.isin(linked)
    frame = frame.assign(test=in_file & (frame["split"] == "test"), variable="", label="")
    audit_id = audit_store.add_audit(
        connection,
        "file",
        last_ingest,
        n_test=int(frame["test"].sum()),
        dated=bool(settings.drawn_from),
    )
    frame["drawn_in"] = pd.Series(audit_id, frame.index, "Int32").where(in_file)
    # Withdrawn units may or may not have been there for the draw, so they too stand apart.
    parts = [p for _, p in frame.groupby(["withdrawn", "apart"]) if p["drawn_in"].count()][::-1]
    for part in parts:
        record_stratum(
            connection, audit_id, part.assign(cohort=audit_store.add_cohort(connection, part))
        )
    ledger.append(
        connection, "audit_framed", None, audit=audit_id, frame=sum(map(len, parts)), n=len(loose)
    )


def _last_ingest(settings: GoldSettings, growth: list[Row], newest: int) -> int:
    """The last ingest whose units the sample could have drawn, or 0 if that is unknown."""
    first: int = growth[0]["id"]
    if (day := settings.drawn_from) is None:
        return first if len(growth) == 1 else 0
    # Units that came on the day itself were in the frame only if the sample shows it.
    known = [i["id"] for i in growth if (i["at"][:10], i["id"]) <= (day.isoformat(), newest)]
    return max(known, default=first)  # goldcheck may first have seen the corpus after the draw


def _follow_file(
    connection: Connection, audit: Row, frame: pd.DataFrame, linked: pd.Index, units: pd.DataFrame
) -> None:
    """A file gains and loses rows while it is being labelled, and the chances change with them."""
    in_file, own = frame.index.isin(linked), frame["drawn_in"].isin([audit["id"]])
    gained, lost = in_file & frame["drawn_in"].isna(), own & ~in_file
    audit_store.mark_drawn(connection, frame[gained], audit["id"])
    audit_store.mark_drawn(connection, frame[lost], None)
    is_test = units["split"][frame.index] == "test"
    frame = frame.assign(test=(frame["test"] | (gained & is_test)) & ~lost)
    n_test, before = int((frame["test"] & (own | gained)).sum()), audit["details"]["n_test"]
    if min(n_test, before) < NEARLY_ALL * max(n_test, before):
        audit_store.update_audit(connection, audit, n_test=n_test)
        for _, stratum in frame.groupby("stratum"):
            leave_absent_behind(connection, audit["id"], stratum)
            if stratum["present"].any():
                record_stratum(connection, audit["id"], stratum[stratum["present"]])


def _unknown_frame(settings: GoldSettings, growth: list[Row]) -> InputError:
    arrivals = ", ".join(f"{i['n_new']:,} units on {i['at'][:10]}" for i in growth[-5:])
    problem = (
        f"it labels units that arrived after {settings.drawn_from}"
        if settings.drawn_from
        else "these labels appeared after the corpus grew, so their sampling frame is unknown"
    )
    return InputError(
        f"{settings.path}: {problem}. Set [gold] drawn_from to the date of the corpus that "
        f"they were drawn from (it gained {arrivals})."
    )
