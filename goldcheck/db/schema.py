"""The tables. A change here needs a migration in `migrations/versions` and a new `REVISION`."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Double,
    ForeignKey,
    Integer,
    MetaData,
    Table,
    Text,
    false,
)

REVISION = "0003"
VERSION_TABLE = "goldcheck_version"

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
        "ck": "ck_%(table_name)s_%(constraint_name)s",
    }
)
Json = JSON(none_as_null=True)

# Times are ISO 8601 text in UTC, which reads and hashes alike in every database.

ingests = Table(
    "ingests",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("at", Text, nullable=False),
    Column("study", Text, nullable=False),
    Column("text_column", Text, nullable=False),
    Column("id_column", Text),
    Column("n_units", Integer, nullable=False),
    Column("n_new", Integer, nullable=False),
    Column("n_edited", Integer, nullable=False),
    Column("n_withdrawn", Integer, nullable=False),
    Column("n_blank", Integer, nullable=False),
)

units = Table(
    "units",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("key", Text, nullable=False, unique=True),
    Column("position", Integer, nullable=False),  # order of arrival
    Column("ingest_id", ForeignKey("ingests.id"), nullable=False),  # the one that first brought it
    Column("in_corpus", Boolean, nullable=False),  # false for a gold text from elsewhere
    Column("withdrawn", Boolean, nullable=False),
    Column("split", Text),  # set when the unit is drawn or labelled, and final once labelled
    Column("split_by_hand", Boolean, nullable=False),  # given for a unit that was not drawn by lot
    Column("text_hash", BigInteger, nullable=False),
    Column("n_bytes", Integer, nullable=False),
    Column("fields", Text, nullable=False),  # the other columns that the study uses, as JSON
    Column("text", Text, nullable=False),
    CheckConstraint("split IN ('dev', 'test')", name="split"),
)

audits = Table(
    "audits",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("at", Text, nullable=False),
    Column("kind", Text, nullable=False),  # file, draw or top-up
    Column("ingest_id", ForeignKey("ingests.id"), nullable=False),  # the corpus drawn from
    Column("details", Json, nullable=False),
)


chances = Table(
    "chances",
    metadata,
    Column("id", Integer, primary_key=True),  # a cohort's latest row stands
    Column("cohort", Integer, nullable=False),  # units that every audit has treated alike
    Column("audit_id", ForeignKey("audits.id"), nullable=False),
    Column("stratum", Integer, nullable=False),
    Column("variable", Text, nullable=False),  # whose model labels made the strata, or empty
    Column("label", Text, nullable=False),  # that model label, or empty
    Column("test_chance", Double, nullable=False),  # to be a test unit, over all audits so far
)

frame_units = Table(
    "frame_units",
    metadata,
    Column("cohort", Integer, primary_key=True),
    Column("unit_id", ForeignKey("units.id"), primary_key=True),
    Column("text_hash", BigInteger, nullable=False),  # its wording when it entered the frame
    Column("drawn_in", ForeignKey("audits.id")),
    sqlite_with_rowid=False,
)

sheet_rows = Table(
    "sheet_rows",
    metadata,
    Column("sheet", Integer, primary_key=True),
    Column("unit_id", ForeignKey("units.id"), primary_key=True),
    Column("text_hash", BigInteger, nullable=False),  # the wording that the coders were given
    sqlite_with_rowid=False,
)

codebooks = Table(
    "codebooks",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("categories", Json, nullable=False),  # by variable
)

offers = Table(
    "offers",
    metadata,
    Column("unit_id", ForeignKey("units.id"), primary_key=True),
    Column("codebook_id", Integer, nullable=False),  # with which it first went to a coder
)

codings = Table(
    "codings",
    metadata,
    Column("id", Integer, primary_key=True),  # a coder's later label replaces the earlier one
    Column("at", Text, nullable=False),
    Column("coder", Text, nullable=False),
    Column("settles", Boolean, nullable=False),  # the ruling on a disagreement
    Column("unit_id", ForeignKey("units.id"), nullable=False),
    Column("variable", Text, nullable=False),
    Column("label", Text, nullable=False),
    Column("text_hash", BigInteger, nullable=False),
    Column("codebook_id", Integer, nullable=False, server_default="1"),
)

gold_versions = Table(
    "gold_versions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("at", Text, nullable=False),
    Column("hash", Text, nullable=False),
    Column("details", Json, nullable=False),
)

gold_labels = Table(
    "gold_labels",
    metadata,
    Column("version_id", ForeignKey("gold_versions.id"), primary_key=True),
    Column("unit_id", ForeignKey("units.id"), primary_key=True),
    Column("variable", Text, primary_key=True),
    Column("label", Text, nullable=False),
    Column("text_hash", BigInteger, nullable=False),  # the wording that was labelled
    Column("outdated", Boolean, nullable=False, server_default=false()),  # for other categories
)

protocols = Table(
    "protocols",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("hash", Text, nullable=False, unique=True),
    Column("locked_at", Text, nullable=False),
    Column("content", Text, nullable=False),  # JSON, as text so that its keys keep their order
)

runs = Table(
    "runs",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("kind", Text, nullable=False),  # run, rerun, pilot or tune
    Column("protocol_id", ForeignKey("protocols.id"), nullable=False),
    Column("declared_hash", Text, nullable=False),
    Column("ingest_id", ForeignKey("ingests.id"), nullable=False),
    Column("gold_version_id", ForeignKey("gold_versions.id")),
    Column("version", Text, nullable=False),
    Column("started_at", Text, nullable=False),
    Column("finished_at", Text),
    Column("status", Text, nullable=False),
    Column("stopped", Text),
    Column("stop_message", Text),
    Column("summary", Json),
)

shards = Table(
    "shards",
    metadata,
    Column("run_id", ForeignKey("runs.id"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("state", Text, nullable=False),  # waiting, started or closed
    Column("work", Text),  # what to send and how, as JSON; dropped once a worker has taken it
)

calls = Table(
    "calls",
    metadata,
    Column("id", Text, primary_key=True),  # run-batch, then a letter for each halving: "3-17ab"
    Column("run_id", ForeignKey("runs.id"), nullable=False, index=True),
    Column("batch", Integer, nullable=False),
    Column("at", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("status", Integer),
    Column("attempts", Integer, nullable=False),
    Column("n_units", Integer, nullable=False),
    Column("latency", Double, nullable=False),
    Column("input_tokens", Integer),
    Column("cached_tokens", Integer),
    Column("cache_write_tokens", Integer),
    Column("output_tokens", Integer),
    Column("cost", Double),
    Column("served_model", Text),
    Column("detail", Text),
    Column("unit_ids", Text, nullable=False),  # a JSON array, in the prompt's order
    Column("prompt", Text, nullable=False),  # the user message; the rest is in the protocol
    Column("raw_output", Text, nullable=False),
    Column("uncosted_attempts", Integer),  # which may have been billed, and are not in `cost`
    Column("uncosted_bound", Double),  # the most that those can have cost
)

labels = Table(
    "labels",
    metadata,
    Column("protocol_id", ForeignKey("protocols.id"), primary_key=True),
    Column("variable", Text, primary_key=True),
    Column("unit_id", ForeignKey("units.id"), primary_key=True),
    Column("input_hash", BigInteger, primary_key=True),
    Column("label", Text),
    Column("outcome", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("run_id", ForeignKey("runs.id"), nullable=False),
    Column("batch", Integer),
    Column("call_id", ForeignKey("calls.id")),
    Column("altered", Integer, nullable=False),  # flags: the text was 1 masked, 2 cut
    CheckConstraint("outcome IN ('answered', 'no_answer', 'excluded')", name="outcome"),
    CheckConstraint("(label IS NOT NULL) = (outcome = 'answered')", name="label_if_answered"),
    sqlite_with_rowid=False,
)

reviews = Table(
    "reviews",
    metadata,
    Column("id", Integer, primary_key=True),  # a call's latest review stands
    Column("at", Text, nullable=False),
    Column("call_id", ForeignKey("calls.id"), nullable=False, index=True),
    Column("decision", Text, nullable=False),
    Column("reviewer", Text),
    Column("note", Text),
    CheckConstraint("decision IN ('accept', 'correct', 'reject')", name="decision"),
)

edits = Table(
    "edits",
    metadata,
    Column("review_id", ForeignKey("reviews.id"), primary_key=True),
    Column("unit_id", ForeignKey("units.id"), primary_key=True),
    Column("variable", Text, primary_key=True),
    Column("label", Text, nullable=False),  # stands beside the model's, and enters no score
)

ledger = Table(
    "ledger",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("at", Text, nullable=False),
    Column("event", Text, nullable=False),
    Column("run_id", ForeignKey("runs.id")),
    Column("details", Json, nullable=False),
    Column("hash", Text, nullable=False),  # covers this row and the hash before it
)
