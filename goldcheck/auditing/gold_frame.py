"""Which corpus a gold file with `sample = "random"` was drawn from. That is never guessed."""

from datetime import date, timedelta
from typing import Any

import pandas as pd
from sqlalchemy import Connection

from goldcheck.auditing.design import NEARLY_ALL
from goldcheck.db import audits as audit_store
from goldcheck.db import ledger
from goldcheck.db.units import list_ingests
from goldcheck.errors import InputError
from goldcheck.study.settings import GoldSettings

UNLIKELY = 1e-4


def frame_gold_file(
    connection: Connection, settings: GoldSettings, linked: pd.Index, units: pd.DataFrame
) -> str | None:
    """Returns the day of the first reading, if that corpus has to stand for the frame."""
    growth = [ingest for ingest in list_ingests(connection) if ingest["n_new"]]
    first_day = date.fromisoformat(growth[0]["at"][:10])
    unseen = settings.drawn_from and settings.drawn_from < first_day - timedelta(1)  # time zones
    if unseen:
        _refuse_signs_of_growth(settings, units[units["ingest_id"] == growth[0]["id"]], linked)
    _store_frame(connection, settings, growth, linked, units)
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
    settings: GoldSettings,
    growth: list[dict[str, Any]],
    linked: pd.Index,
    units: pd.DataFrame,
) -> None:
    """Rows for units that no audit covers are a new sample, from those units alone."""
    newest = int(units["ingest_id"][linked].max())
    last_ingest = _last_ingest(settings, growth, newest)
    files = {a["id"]: a for a in audit_store.list_audits(connection) if a["kind"] == "file"}
    if settings.drawn_from:
        for audit_id, audit in files.items():
            if audit["ingest_id"] > last_ingest and audit["details"]["dated"]:  # a date was mended
                audit_store.remove_frame(connection, audit_id)
    strata = audit_store.load_strata(connection)
    drawn = audit_store.load_frames(connection, drawn_only=True)
    if (
        linked.isin(drawn.index).all()
        and drawn.index[drawn["drawn_in"].isin(files)].isin(linked).all()
    ):
        return
    framed = audit_store.load_frames(connection)
    for stratum_id, audit_id in strata["audit_id"][strata["kind"] == "file"].items():
        rows = framed[framed["stratum_id"] == stratum_id]
        _follow_file(connection, files[audit_id], rows, linked, units)
    loose = linked.difference(framed.index)
    if loose.empty:
        return
    if units["ingest_id"][loose].max() > last_ingest:
        raise _unknown_frame(settings, growth)
    in_file = units.index.isin(linked)
    could = (
        units["in_corpus"] & (units["ingest_id"] <= last_ingest) & (~units["withdrawn"] | in_file)
    )
    frame = units.assign(drawn=in_file)[could & ~units.index.isin(framed.index)]
    n_test = int((units["split"][loose] == "test").sum())
    audit_id = audit_store.add_audit(
        connection, "file", last_ingest, n_test=n_test, dated=settings.drawn_from is not None
    )
    audit_store.add_stratum(connection, audit_id, "", n_test / len(frame), frame)
    ledger.append(connection, "audit_framed", None, audit=audit_id, frame=len(frame), n=len(loose))


def _last_ingest(settings: GoldSettings, growth: list[dict[str, Any]], newest: int) -> int:
    """The last ingest whose units the sample could have drawn, or 0 if that is unknown."""
    first: int = growth[0]["id"]
    if (day := settings.drawn_from) is None:
        return first if len(growth) == 1 else 0
    # Units that came on the day itself were in the frame only if the sample shows it.
    known = [i["id"] for i in growth if (i["at"][:10], i["id"]) <= (day.isoformat(), newest)]
    return max(known, default=first)  # goldcheck may first have seen the corpus after the draw


def _follow_file(
    connection: Connection,
    audit: dict[str, Any],
    frame: pd.DataFrame,
    linked: pd.Index,
    units: pd.DataFrame,
) -> None:
    """A file gains and loses rows while it is being labelled."""
    in_file, own = frame.index.isin(linked), frame["drawn_in"].isin([audit["id"]])
    gained = in_file & frame["drawn_in"].isna()
    audit_store.mark_drawn(connection, frame[gained], audit["id"])
    audit_store.mark_drawn(connection, frame[own & ~in_file], None)
    n_test = int((units["split"][frame.index[gained | (own & in_file)]] == "test").sum())
    before = audit["details"]["n_test"]
    if min(n_test, before) < NEARLY_ALL * max(n_test, before):
        audit_store.raise_rate(connection, frame["stratum_id"][:1], (n_test - before) / len(frame))
        audit_store.set_details(connection, audit["id"], **audit["details"] | {"n_test": n_test})


def _unknown_frame(settings: GoldSettings, growth: list[dict[str, Any]]) -> InputError:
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
