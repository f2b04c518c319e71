"""Code text with an LLM, then check and correct the result against human labels."""

from goldcheck import audit
from goldcheck.api.records import bundle, calls, export, review, status, verify
from goldcheck.api.runs import dry_run, dry_tune, rerun, run, serve, tune

__all__ = [
    "audit", "bundle", "calls", "dry_run", "dry_tune", "export", "rerun", "review", "run", "serve",
    "status", "tune", "verify",
]  # fmt: skip
