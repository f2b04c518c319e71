"""Ledger entries in plain words. Light to import, since the `ledger` command needs no more."""

from typing import Any

LOOK = "for {purpose}: protocol {protocol:.8}, gold {gold:.8}"
PHRASES = {
    "kind": {"tune": "tuning run"},
    "purpose": {"pilot": "a pilot", "export": "an export", "bundle": "a bundle"},
}
SENTENCES = {
    "study_created": "The study “{study}” was created",
    "ingest": (
        "The corpus was read: {n_units:,} in all, {n_new:,} new, {n_edited:,} edited, "
        "{n_withdrawn:,} withdrawn, {n_blank:,} blank"
    ),
    "gold_stored": "Gold version {version} ({gold:.8}) was stored, for {units:,} of the units",
    "audit_framed": "Audit {audit} is the gold file's {n:,} units, drawn from {frame:,}",
    "audit_drawn": "Audit {audit} drew {n:,} of {frame:,} units",
    "audit_cancelled": "Audit {audit}, of {n:,} units, was cancelled before any was labelled",
    "audit_added": "Filled audit sheets were added, with {n:,} of the coders' labels",
    "dev_read": "The dev labels were scored on their own, to plan an audit",
    "reviewed": "Call {call} was reviewed: {decision}, with {edits:,} of its labels edited",
    "bundled": "A replication bundle was written and sealed",
    "protocol_locked": "Protocol {protocol:.8} was locked for {model}",
    "run_started": "A {kind} started under protocol {protocol:.8}, with {to_send:,} to code",
    "new_look": f"New look at the test labels, {LOOK}",
    "recomputation": f"Recomputation of an earlier look, {LOOK}",
    "run_finished": (
        "The run ended as {status}: {answered:,} answered, {no_answer:,} with no answer, "
        "{excluded:,} excluded"
    ),
}


def describe_entry(entry: dict[str, Any]) -> str:
    """One sentence. An entry of another version, or an altered one, gets its details listed."""
    event, details = entry["event"], entry["details"]
    try:
        words = {k: PHRASES[k].get(v, v) for k, v in details.items() if k in PHRASES}
        sentence = SENTENCES[event].format_map(details | words)
        if baseline := details.get("baseline"):
            sentence += f", baseline {baseline:.8}"
    except (KeyError, TypeError, ValueError):
        listed = ", ".join(f"{in_words(key)} {value}" for key, value in details.items())
        sentence = in_words(event).capitalize() + (f": {listed}" if listed else "")
    return f"{sentence}."


def in_words(name: str) -> str:
    """One of our own identifiers, never a user's label."""
    return name.replace("_", " ")
