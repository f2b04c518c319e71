"""A Prefect server on loopback that lives no longer than the process that needs it."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any

from goldcheck.errors import GoldcheckError, InputError
from goldcheck.flows.access import SIGN_IN_PAGE, SIGN_IN_PATH, Login, private_home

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
    "PREFECT_UI_API_URL": "/api",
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
    def __init__(self, process: subprocess.Popen[bytes], log: IO[bytes], password: str) -> None:
        self._process, self._log, self.password = process, log, password
        # It says so once it holds the port, so the password goes to nobody else who took that.
        self.port = int((process.stdout and process.stdout.readline()) or 0)
        self.origin = f"http://127.0.0.1:{self.port}"
        self.api_url = f"{self.origin}/api"

    @property
    def settings(self) -> dict[Any, str]:
        """What points Prefect's clients at it."""
        from prefect.settings import PREFECT_API_AUTH_STRING, PREFECT_API_URL

        return {PREFECT_API_URL: self.api_url, PREFECT_API_AUTH_STRING: self.password}

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    @property
    def last_words(self) -> str:
        self._log.seek(0)
        return self._log.read().decode(errors="replace").strip()[-600:]

    def wait_until_ready(self) -> None:
        import httpx  # the server's process takes its port before any slow import

        deadline = time.monotonic() + START_SECONDS
        with httpx.Client(trust_env=False) as client:
            while not self.has_ended and time.monotonic() < deadline:
                with suppress(httpx.TransportError):
                    if client.get(f"{self.api_url}/health").is_success:
                        return
                time.sleep(0.05)
        raise GoldcheckError(f"The local Prefect server did not start. {self.last_words}")

    def kill(self) -> None:
        self._process.kill()


@contextmanager
def local_server(ui_port: int | None = None) -> Iterator[LocalServer]:
    """Yields before it is ready, so that the caller can work while the server starts.

    With `ui_port` (0 for any) it is a full server, with a scheduler, the UI and a `Login`.
    """
    private_home()
    password = _password(may_be_chosen=ui_port is not None)
    settings = SETTINGS | (TEMPORARY if ui_port is None else WITH_UI)
    with tempfile.TemporaryFile() as log, ExitStack() as stack:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(ui_port or 0)],
            env=settings | dict(os.environ) | {"PREFECT_SERVER_API_AUTH_STRING": password},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,  # Ctrl-C must not end it before the run has wound down
        )
        stack.callback(_stop, process)
        server = LocalServer(process, log, password)
        if not server.port:
            raise InputError(
                f"Port {ui_port or 0} cannot be used ({server.last_words}). Choose another "
                "`--port`, or set PREFECT_API_URL if your own Prefect server is there."
            )
        if ui_port is not None:
            stack.enter_context(Login.at(server.port).offering(server.origin, password))
        yield server


def _password(*, may_be_chosen: bool) -> str:
    """New at each start: an open tab sends the old one to whoever takes the port next."""
    from prefect.settings import get_current_settings

    settings = get_current_settings()
    chosen = may_be_chosen and (settings.server.api.auth_string or settings.api.auth_string)
    return chosen.get_secret_value() if chosen else f"goldcheck:{secrets.token_urlsafe()}"


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.communicate(timeout=STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def _take_port(port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        sys.exit(os.strerror(error.errno or 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # else replies wait 40 ms
    print(listener.getsockname()[1], flush=True)
    os.dup2(2, 1)  # nobody reads the pipe again
    return listener


def _app() -> Any:
    from prefect.server.api.server import create_app
    from starlette.responses import HTMLResponse
    from starlette.routing import Route

    app = create_app()
    app.router.routes.insert(0, Route(SIGN_IN_PATH, lambda _: HTMLResponse(SIGN_IN_PAGE)))
    return app


def _serve(listener: socket.socket) -> None:
    import uvicorn

    origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
    os.environ["PREFECT_API_URL"] = f"{origin}/api"
    # By default any web page in the user's browser could call the server.
    os.environ.setdefault("PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS", origin)
    server = uvicorn.Server(
        uvicorn.Config(_app, factory=True, log_level="error", timeout_graceful_shutdown=2)
    )

    def follow_parent() -> None:
        os.read(sys.stdin.fileno(), 1)  # returns when the parent dies, however it dies
        server.should_exit = True

    threading.Thread(target=follow_parent, daemon=True).start()
    server.run([listener])


if __name__ == "__main__":
    _serve(_take_port(int(sys.argv[1])))
