"""A Prefect server on loopback that lives no longer than the process that needs it."""

import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

import httpx

from goldcheck.errors import GoldcheckError, InputError

START_SECONDS = 180
STOP_SECONDS = 15
SETTINGS = {
    # Unbatched, the server falls behind and drops task history.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "200",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_READ_BATCH_SIZE": "200",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_BATCH_SIZE": "200",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "1",
    "PREFECT__SERVER_FINAL": "1",
}
WITH_UI = {
    "PREFECT_UI_ENABLED": "true",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    # Kept in memory, a crashed run's slot would never be freed after a restart.
    "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": (
        "prefect.server.concurrency.lease_storage.filesystem"
    ),
}
TEMPORARY = {
    "PREFECT__SERVER_EPHEMERAL": "1",
    "PREFECT_UI_ENABLED": "false",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
}


class LocalServer:
    def __init__(self, process: subprocess.Popen[bytes], api_url: str, log: IO[bytes]) -> None:
        self._process, self.api_url, self._log = process, api_url, log

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        with httpx.Client(trust_env=False) as client:
            while self._process.poll() is None and time.monotonic() < deadline:
                with suppress(httpx.TransportError):
                    if client.get(f"{self.api_url}/health").is_success:
                        return
                time.sleep(0.05)
        self._log.seek(0)
        last_words = self._log.read().decode(errors="replace").strip()[-600:]
        raise GoldcheckError(f"The local Prefect server did not start. {last_words}")


@contextmanager
def local_server(ui_port: int | None = None) -> Iterator[LocalServer]:
    """Yields at once, so that the caller can work while the server starts.

    With `ui_port` (0 for any) it is a full server, with a scheduler and the UI.
    """
    try:
        with socket.create_server(("127.0.0.1", ui_port or 0)) as probe:
            port = probe.getsockname()[1]
    except OSError as error:
        raise InputError(
            f"Port {ui_port} cannot be used ({os.strerror(error.errno or 0)}). Choose another "
            "`--port`, or set PREFECT_API_URL if your own Prefect server is there."
        ) from None
    origin = f"http://127.0.0.1:{port}"
    api_url = f"{origin}/api"
    # By default any web page in the user's browser could call the server.
    settings = SETTINGS | {"PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": origin}
    settings |= TEMPORARY if ui_port is None else WITH_UI | {"PREFECT_UI_API_URL": "/api"}
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(port)],
            env=settings | dict(os.environ) | {"PREFECT_API_URL": api_url},
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,  # Ctrl-C must not end it before the run has wound down
        )
        try:
            yield LocalServer(process, api_url, log)
        finally:
            process.terminate()
            try:
                process.communicate(timeout=STOP_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def _serve(port: int) -> None:
    import uvicorn

    server = uvicorn.Server(
        uvicorn.Config(
            "prefect.server.api.server:create_app",
            factory=True,
            host="127.0.0.1",
            port=port,
            log_level="error",
            timeout_graceful_shutdown=2,
        )
    )

    def follow_parent() -> None:
        os.read(sys.stdin.fileno(), 1)  # returns when the parent dies, however it dies
        server.should_exit = True

    threading.Thread(target=follow_parent, daemon=True).start()
    server.run()


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
