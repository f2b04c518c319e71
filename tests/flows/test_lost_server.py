"""A Prefect server that dies or hangs in the middle of a run."""

import os
import select
import socket
import socketserver
import subprocess
import sys
import threading
import time
from contextlib import suppress
from urllib.parse import urlsplit

import pytest

from tests.commands import running
from tests.stub import answer, error
from tests.studies import latest, make_study

SCRIPT = "import sys, goldcheck; sys.exit(goldcheck.run(sys.argv[1]).exit_status)"


class Relay(socketserver.BaseRequestHandler):
    """The way to the tests' real server, so that one run can lose it."""

    def handle(self):
        relay = self.server
        with suppress(OSError), socket.create_connection(relay.target) as target:
            other = {self.request: target, target: self.request}
            while relay.state != "dead":
                for end in select.select([] if relay.state == "hung" else other, [], [], 0.05)[0]:
                    if not (data := end.recv(65536)):
                        return
                    other[end].sendall(data)


@pytest.fixture
def relay(prefect_api):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.target, server.state = ("127.0.0.1", urlsplit(prefect_api).port), "up"
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.state = "dead"
        server.shutdown()


@pytest.mark.parametrize(
    ("state", "command", "status"),
    [("dead", ["-m", "goldcheck", "run"], 3), ("hung", ["-c", SCRIPT], 0)],
)
def test_the_process_ends_soon_after_its_report(tmp_path, stub, relay, state, command, status):
    def respond(request):
        if request.number == 2:
            relay.state = state
            if state == "dead":
                relay.shutdown()
                relay.socket.close()
        return error(400) if status and request.number == 3 else answer(request)

    stub.respond, study = respond, make_study(tmp_path, stub.url)
    environment = os.environ | {
        "PREFECT_API_URL": f"http://127.0.0.1:{relay.server_address[1]}/api"
    }
    options = {"env": environment, "stderr": subprocess.PIPE, "text": True}
    with running(subprocess.Popen([sys.executable, *command, study], **options)) as process:
        errors = process.communicate(timeout=120)[1]
    assert time.time() - latest(study, "report.html").stat().st_mtime < 15
    assert (process.returncode, "Traceback" in errors) == (status, False), errors
    assert "The Prefect server was lost" in errors
