"""Code text with an LLM, then check and correct the result against human labels."""

from goldcheck import audit
from goldcheck.api import dry_run, rerun, run, serve

__all__ = ["audit", "dry_run", "rerun", "run", "serve"]
