"""Real Prefect workers on a work pool, with PostgreSQL."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from tests.commands import running, wait_for
from tests.flows.prefect_api import Prefect
from tests.stub import answer
from tests.studies import TOPICS, latest, make_study, read_csv, run_plain

PREFECT = [sys.executable, "-m", "prefect", "--no-prompt"]
YAML = Path(__file__).parents[2] / "deployments" / "prefect.yaml"


def test_two_workers_label_as_one_process_does_and_send_nothing_twice(
    tmp_path, stub, postgresql, prefect_api
):
    def by_batch(request):  # a label depends on its neighbours, as a real model's can
        return answer(request, lambda text: {"topic": TOPICS[hash((text, *request.texts)) % 3]})

    stub.respond, prefect = by_batch, Prefect(prefect_api)
    alone = make_study(tmp_path / "alone", stub.url, n=1005, audited=50)
    run_plain(alone)
    stub.forget()
    settings = {"name": "shared", "database": postgresql, "workers": {"shards": 2}}
    study = make_study(tmp_path / "shared", stub.url, n=1005, audited=50, **settings)
    prefect.post("work_pools/", name="goldcheck", type="process")
    environment = os.environ | {"GOLDCHECK_STUDY": str(study), "PREFECT_WORKER_QUERY_SECONDS": "1"}
    quiet = {"cwd": tmp_path, "env": environment, "stdout": subprocess.DEVNULL}
    subprocess.run([*PREFECT, "deploy", "--all", "--prefect-file", YAML], check=True, **quiet)
    with ExitStack() as stack:
        for name, limit in (("first", "2"), ("second", "1")):  # one place is the run's own
            worker = [*PREFECT, "worker", "start", "-p", "goldcheck", "-n", name, "-l", limit]
            stack.enter_context(running(subprocess.Popen(worker, **quiet)))
        prefect.start("goldcheck-run", "weekly")
        wait_for(lambda: len(prefect.runs("shared: run 1", "Completed")) == 3, pause=0.5)
    for path in Path(os.environ["PREFECT_HOME"]).glob("prefect.db*"):
        assert prefect.password.encode() not in path.read_bytes()
    assert len(stub.texts) == len(set(stub.texts)) == 1005
    assert read_csv(latest(study, "labels.csv")) == read_csv(latest(alone, "labels.csv"))
    assert len(list(study.parent.glob("results/*-run-*"))) == 1
