import json
import subprocess
import sys

from tests.commands import goldcheck, json_of
from tests.stub import answer, error
from tests.studies import make_study, query, read_csv, run_plain


def test_the_demo_corrects_a_bias_toward_the_known_truth(tmp_path, prefect_api):
    results = json_of("demo", tmp_path)
    truth = [row["true_topic"] for row in read_csv(tmp_path / "corpus.csv")]
    share = truth.count("macroeconomics") / len(truth)
    rows = {row["category"]: row for row in results["correction"]["topic"]["table"]}
    biased = rows["macroeconomics"]
    assert biased["ci_lo"] < share < biased["ci_hi"] < biased["share_naive"] - 0.05
    assert results == json.loads((tmp_path / "results/latest/results.json").read_text())
    assert results["run"]["source"] == "simulated"


def test_init_then_bad_input_gives_one_message_and_status_2(tmp_path):
    assert goldcheck("init", tmp_path, "--template", "policy-topics").returncode == 0
    done = goldcheck("run", tmp_path, "--dry-run", "--json")
    assert done.returncode == 2
    assert done.stderr.count("\n") == 1
    assert "corpus.csv: no such file" in json.loads(done.stdout)["error"]


def test_a_dry_run_sends_and_stores_nothing(tmp_path, stub):
    study = make_study(tmp_path, stub.url, n=45, model={"api_key_env": "NO_SUCH_KEY"})
    estimate = json_of("run", study, "--dry-run")
    assert (estimate["units"], estimate["requests"], estimate["cost"]) == (45, 5, None)
    assert (stub.count, list(tmp_path.glob("*.db*"))) == (0, [])


def test_rerun_shows_the_cost_and_asks_first(tmp_path, stub, prefect_api):
    stub.respond = lambda request: error(400) if request.number == 2 else answer(request)
    study = make_study(tmp_path, stub.url)
    run_plain(study)
    declined = goldcheck("rerun", study)
    assert (declined.returncode, stub.count) == (2, 4)
    assert "10 units in 1 request" in declined.stderr
    assert (goldcheck("rerun", study, stdin="y\n").returncode, stub.count) == (0, 5)
    runs = json_of("status", study)["runs"]
    assert [(run["status"], run["excluded"]) for run in runs] == [("partial", 10), ("complete", 0)]
    assert "unknown" in goldcheck("status", study).stdout


def test_ledger_reports_tampering(tmp_path):
    study = make_study(tmp_path)
    run_plain(study)
    assert "intact" in goldcheck("ledger", study).stdout
    query(study, "DROP TRIGGER ledger_no_delete")
    query(study, "DELETE FROM ledger WHERE event = 'new_look'")
    assert json_of("ledger", study, status=1)["intact"] is False


def test_commands_that_run_no_flow_load_neither_prefect_nor_pandas(tmp_path):
    study = make_study(tmp_path)
    run_plain(study)
    for arguments in (["--help"], ["status", study], ["ledger", study]):
        command = [sys.executable, "-X", "importtime", "-m", "goldcheck", *arguments]
        imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        assert " typer" in imports
        assert " prefect" not in imports
        assert " pandas" not in imports
