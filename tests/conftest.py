import os
import shutil
import tempfile
from urllib.parse import urlsplit
from uuid import uuid4

import pytest

# Before anything imports Prefect: no telemetry, and nothing of the user's own set-up.
for name in [name for name in os.environ if name.startswith("PREFECT_")]:
    del os.environ[name]
os.environ["PREFECT_HOME"] = tempfile.mkdtemp(prefix="goldcheck-prefect-")
os.environ["PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"] = "CRITICAL"

from goldcheck.flows.server import local_server  # noqa: E402
from tests.stub import Stub  # noqa: E402


def pytest_unconfigure():
    shutil.rmtree(os.environ["PREFECT_HOME"], ignore_errors=True)


@pytest.fixture
def stub():
    with Stub() as server:
        yield server


@pytest.fixture(scope="session")
def prefect_api():
    """A real Prefect server, configured for this process and for the commands that it starts."""
    with local_server(ui_port=0) as server, pytest.MonkeyPatch.context() as patch:
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker
        from prefect.settings import temporary_settings

        server.wait_until_ready()
        for setting, value in server.settings.items():
            patch.setenv(setting.name, value)
        with temporary_settings(server.settings):
            yield server.api_url
            EventsWorker.drain_all()
            APILogWorker.drain_all()


@pytest.fixture
def postgresql():
    """The URL of a new database on the server that GOLDCHECK_TEST_POSTGRES names."""
    if not (server := os.environ.get("GOLDCHECK_TEST_POSTGRES")):
        pytest.skip("GOLDCHECK_TEST_POSTGRES names no PostgreSQL server")
    import psycopg

    name = f"goldcheck_test_{uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        yield f"postgresql+psycopg://{urlsplit(server).netloc}/{name}"
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    """A study's `database` setting, for each kind in turn."""
    if request.param == "sqlite":
        return str(tmp_path / "goldcheck.db")
    return request.getfixturevalue("postgresql")
