"""What the Prefect UI shows of a run. A Prefect server that fails never fails the run."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import cast
from uuid import UUID

from httpx import HTTPError
from prefect import artifacts
from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, temporary_settings

from goldcheck.analysis.results import Results
from goldcheck.report.progress_bar import Counts, describe


@contextmanager
def _if_the_server_answers(retries: int) -> Iterator[None]:
    """Prefect's own retries would hold the run up for a minute at each call."""
    with suppress(HTTPError), temporary_settings({PREFECT_CLIENT_MAX_RETRIES: retries}):
        yield


class LiveProgress:
    def __init__(self, counts: Counts) -> None:
        self._counts, self._since = counts, time.monotonic()
        self._id: UUID | None = None
        with _if_the_server_answers(retries=2):
            self._id = cast(UUID, artifacts.create_progress_artifact(0.0, description="Coding"))

    def update(self) -> None:
        if self._id:
            percent = 100 * self._counts.done / self._counts.total
            description = describe(self._counts, time.monotonic() - self._since)
            with _if_the_server_answers(retries=0):
                artifacts.update_progress_artifact(self._id, percent, description)


def show_results(results: Results) -> None:
    """Keys stay the same from run to run, so the UI lists each page's history."""
    from goldcheck.report.markdown import pages  # `tune` and workers need not load Matplotlib

    with _if_the_server_answers(retries=2):
        for name, page in pages(results).items():
            key = re.sub("[^a-z0-9]+", "-", f"{results.study.name} {name}".lower()).strip("-")
            artifacts.create_markdown_artifact(page, key)
