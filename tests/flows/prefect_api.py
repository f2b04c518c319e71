"""What the Prefect UI does, through the same API."""

import httpx

from tests.commands import wait_for


class Prefect:
    def __init__(self, url):
        self.url = url

    def post(self, path, **body):
        def attempt():
            response = httpx.post(f"{self.url}/{path}", json=body, trust_env=False, timeout=30)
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
