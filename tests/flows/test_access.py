"""Who can use the Prefect servers that goldcheck starts."""

import json
import os
import signal
import socket
from base64 import b64encode
from pathlib import Path

import httpx
import pytest
from prefect.settings import PREFECT_API_AUTH_STRING, PREFECT_HOME, temporary_settings

from goldcheck.errors import InputError
from goldcheck.flows.server import local_server
from tests.commands import goldcheck, running, start, wait_for
from tests.flows.prefect_api import FAR_PROVIDER, Prefect, assert_locked, behind, environment
from tests.studies import make_study


def test_serve_lets_in_only_its_owner_and_works_behind_a_proxy(tmp_path, stub):
    home, study = tmp_path / "prefect", make_study(tmp_path / "study", FAR_PROVIDER)
    variables, log = environment(home, **behind(stub)), tmp_path / "log"
    with (
        log.open("w") as errors,
        running(
            start("serve", study, "--json", "--port", 0, env=variables, stderr=errors)
        ) as serve,
    ):
        printed = "".join(iter(serve.stdout.readline, ""))  # ends when the runs get standard error
        about = json.loads(printed)
        files = [Path(about["password_file"]), Path(about["sign_in"].removeprefix("file://"))]
        password, api = files[0].read_text(), f"{about['ui']}/api"
        encoded = b64encode(password.encode()).decode()
        assert [path.stat().st_mode & 0o777 for path in [home, *files]] == [0o700, 0o600, 0o600]
        assert f"{about['ui']}/sign-in#{encoded}" in files[1].read_text()
        assert "prefect-password" in httpx.get(f"{about['ui']}/sign-in", trust_env=False).text
        assert_locked(api)

        prefect = Prefect(api, password)
        prefect.start("goldcheck-run", "test")
        prefect.wait_for("test: run 1", "Completed")
        with start("run", study, env=variables | {"PREFECT_API_URL": api}) as run:
            printed += "".join(run.communicate(timeout=120))
        assert (run.returncode, len(stub.texts)) == (0, 40)
        reports = {"name": {"any_": ["Write the report"]}}
        wait_for(lambda: len(prefect.post("task_runs/filter", task_runs=reports)) == 2, pause=0.3)
        assert "Traceback" not in printed + log.read_text()

        # Without its server it would run nothing, and send the password to the port's next owner.
        server = Path(f"/proc/{serve.pid}/task/{serve.pid}/children").read_text().split()[0]
        os.kill(int(server), signal.SIGKILL)
        assert serve.wait(15) == 1
    assert "Error: The local Prefect server has ended" in log.read_text()
    for content in [
        printed.encode(),
        *(p.read_bytes() for p in tmp_path.rglob("*") if p.is_file()),
    ]:
        assert password.encode() not in content
        assert encoded.encode() not in content


def test_each_start_has_a_new_password_unless_one_is_chosen_for_workers(tmp_path):
    def password(ui_port, chosen=None):
        settings = {PREFECT_HOME: tmp_path, PREFECT_API_AUTH_STRING: chosen or ""}
        with temporary_settings(settings), local_server(ui_port) as server:
            assert server.password not in str(server._process.args)
            return server.password

    assert len({password(0), password(0), password(None), password(None)}) == 4
    assert password(0, "me:chosen") == "me:chosen" != password(None, "me:chosen")


def test_a_home_that_is_everyone_s_and_a_port_in_use_are_refused(tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(InputError, match=r"cannot be used \(Address already in use\)"),
        local_server(taken.getsockname()[1]),
    ):
        pass
    tmp_path.chmod(0o1777)
    with (
        temporary_settings({PREFECT_HOME: tmp_path}),
        pytest.raises(InputError, match="Set PREFECT_HOME"),
        local_server(),
    ):
        pass
    assert tmp_path.stat().st_mode & 0o777 == 0o777


def test_a_wrong_password_is_named_before_anything_is_sent(tmp_path, stub, prefect_api):
    with temporary_settings({PREFECT_API_AUTH_STRING: "goldcheck:old"}):
        done = goldcheck("run", make_study(tmp_path, stub.url))
    assert (done.returncode, stub.count, "refuses the login" in done.stderr) == (1, 0, True)
