"""`audit cancel`: take back the last draw, while nobody has labelled it."""

from typing import Any

from goldcheck.db import audits as audit_store
from goldcheck.db import ledger
from goldcheck.db.access import holding
from goldcheck.errors import InputError
from goldcheck.study.settings import Study


def cancel_audit(study: Study) -> dict[str, Any]:
    """Each unit keeps its lot, so cancelling and drawing again gives no other luck."""
    with holding(study, create=False) as db, db.write() as connection:
        standing = [
            a for a in audit_store.list_audits(connection) if "cancelled" not in a["details"]
        ]
        if not standing or standing[-1]["kind"] == "file":
            raise InputError("The last audit is not one that `audit draw` made, or there is none.")
        audit_id, details = standing[-1]["id"], standing[-1]["details"]
        frames = audit_store.load_frames(connection, drawn_only=True)
        drawn = frames[frames["drawn_in"] == audit_id]
        wordings = drawn["text_hash"].reset_index()
        if len(audit_store.load_codings(connection).merge(wordings)):
            raise InputError(f"Labels have been added for audit {audit_id}, so it stands.")
        audit_store.mark_drawn(connection, drawn, None)
        audit_store.remove_frame(connection, audit_id)
        for stratum_id, rate in details.get("rates_before", ()):
            audit_store.set_rate(connection, stratum_id, rate)
        audit_store.set_details(connection, audit_id, **details, cancelled=True)
        ledger.append(connection, "audit_cancelled", None, audit=audit_id, n=len(drawn))
    return {"audit": audit_id, "n_drawn": len(drawn)}
