"""A run on a machine with no Prefect server, behind a proxy."""

import sqlite3
import subprocess
import sys
from contextlib import closing

from tests.commands import wait_for
from tests.flows.prefect_api import FAR_PROVIDER, assert_locked, behind, environment
from tests.stub import answer, error
from tests.studies import make_study

KEY = "sk-planted-0123456789abcdefXYZW"
# The command, which first notes down where its server is.
COMMAND = """
import pathlib, goldcheck.cli, goldcheck.flows.server as module
wait = module.LocalServer.wait_until_ready
module.LocalServer.wait_until_ready = lambda s: (pathlib.Path("api").write_text(s.api_url), wait(s))
goldcheck.cli.main()
"""


def test_it_keeps_task_history_and_writes_neither_key_nor_corpus_there(tmp_path, stub):
    def respond(request):
        echo = f"{request.headers['authorization']} {request.texts[0]}"
        if request.number == 2:
            return error(400, f"Rejected: {echo}")
        if request.number == 2050:
            return error(401, f"Incorrect key: sk-plan***{KEY[-4:]}")
        return answer(request)

    stub.respond = respond
    model = {"api_key_env": "PLANTED", "batch_size": 1}
    study = make_study(tmp_path / "study", FAR_PROVIDER, n=2100, audited=50, model=model)
    home = tmp_path / "prefect"
    home.mkdir(0o755)
    options = {"env": environment(home, PLANTED=KEY, **behind(stub)), "cwd": tmp_path, "text": True}
    options |= {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", COMMAND, "run", study], **options) as process:
        wait_for(lambda: stub.count or process.poll())
        assert_locked((tmp_path / "api").read_text())
        printed = "".join(process.communicate(timeout=240))
    assert process.returncode == 3, printed
    assert ("Traceback" in printed, home.stat().st_mode & 0o777) == (False, 0o700)
    assert stub.requests[0].headers["authorization"] == f"Bearer {KEY}"

    with closing(sqlite3.connect(home / "prefect.db")) as prefect:
        tasks = prefect.execute("SELECT name, state_name FROM task_run").fetchall()
        flows = prefect.execute("SELECT name, state_type, state_name FROM flow_run").fetchall()
    assert flows == [("test: run 1", "FAILED", "Partial")]
    assert dict(tasks) == dict.fromkeys(
        [
            "Code batches 1-1000",
            "Code batches 1001-2000",
            "Code batches 2001-2100",
            "Read labels and gold",
            "Correct the shares",
            "Compare the labellers",
            "Simulate over λ",
            "Write the report",
            "Show the results",
        ],
        "Completed",
    )
    assert KEY not in printed
    for path in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        content = path.read_bytes()
        assert KEY[3:].encode() not in content, path
        assert f"***{KEY[-4:]}".encode() not in content, path
        assert not (home in path.parents and b"remark number" in content), path
