"""What the Prefect UI does, through the same API."""

import os

import httpx
import pytest
from websockets.exceptions import ConnectionClosedError
from websockets.sync.client import connect

from tests.commands import wait_for

FAR_PROVIDER = "http://provider.invalid/v1"


def environment(home, **variables):
    """For a process that knows nothing of the tests' own server."""
    others = {name: value for name, value in os.environ.items() if "PREFECT_API" not in name}
    return others | {"PREFECT_HOME": str(home)} | variables


def behind(proxy):
    """A stub as the proxy, which answers for a provider that only it can reach."""
    address = proxy.url.removesuffix("/v1")
    socks = address.replace("http", "socks")
    return {"HTTP_PROXY": address, "https_proxy": address, "ALL_PROXY": socks, "NO_PROXY": "a.test"}


def assert_locked(api):
    for method, path in [("GET", "admin/settings"), ("POST", "deployments/filter")]:
        assert httpx.request(method, f"{api}/{path}", trust_env=False).status_code == 401
    for path in ("events/in", "events/out", "logs/out"):
        with connect(f"ws{api[4:]}/{path}", subprotocols=["prefect"], proxy=None) as websocket:
            websocket.send('{"type": "auth", "token": null}')
            with pytest.raises(ConnectionClosedError, match="1008"):
                websocket.recv(30)


class Prefect:
    def __init__(self, url, password=None):
        self.url, self.password = url, password or os.environ["PREFECT_API_AUTH_STRING"]

    def post(self, path, **body):
        options = {"auth": tuple(self.password.split(":")), "trust_env": False, "timeout": 30}

        def attempt():
            response = httpx.post(f"{self.url}/{path}", json=body, **options)
            return response.status_code != 503 and [response.raise_for_status().json()]

        return wait_for(attempt)[0]

    def runs(self, name, *states):
        where = {"name": {"like_": name}} | (
            {"state": {"name": {"any_": states}}} if states else {}
        )
        return self.post("flow_runs/filter", flow_runs=where, sort="START_TIME_ASC")

    def wait_for(self, name, *states):
        return wait_for(lambda: self.runs(name, *states), pause=0.3)[-1]

    def deployment(self, flow, name):
        where = {"flows": {"name": {"any_": [flow]}}, "deployments": {"name": {"any_": [name]}}}
        return wait_for(lambda: self.post("deployments/filter", **where), pause=0.3)[0]

    def start(self, flow, name, **parameters):
        path = f"deployments/{self.deployment(flow, name)['id']}/create_flow_run"
        return self.post(path, parameters=parameters)

    def set_state(self, run, kind, name):
        return self.post(f"flow_runs/{run['id']}/set_state", state={"type": kind, "name": name})

    def artifacts(self, run):
        return self.post("artifacts/filter", artifacts={"flow_run_id": {"any_": [run["id"]]}})
