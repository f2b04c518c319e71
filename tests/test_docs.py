"""The manual's examples run, and it names every setting and option."""

import re
import shlex
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer.main

from goldcheck import stats
from goldcheck.cli import app
from goldcheck.study import codebook, masking, settings, variables
from goldcheck.study.loading import load_study
from goldcheck.study.templates import write_demo
from goldcheck.tuning.candidates import candidates
from tests.commands import goldcheck
from tests.sheets import fill
from tests.studies import TOPICS, corpus_rows, edit, gold_rows, make_study, run_plain, write_csv

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path.read_text(encoding="utf-8") for path in sorted(ROOT.glob("docs/*.md"))}
README = (ROOT / "README.md").read_text(encoding="utf-8")


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def pages_with(pattern):
    return [name for name, text in PAGES.items() if re.search(pattern, text, re.MULTILINE)]


def follow(block):
    for line in block.splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program == "cp":
            shutil.copy(*arguments)
        else:
            done = goldcheck(*arguments)
            assert (program, done.returncode) == ("goldcheck", 0), (line, done.stderr)
    return done.stdout


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_walk_through_goes_from_a_raw_file_to_a_verified_bundle(stub, prefect_api):
    _, start, draw, rest = blocks(README, "sh")
    topics = ["price", "quality", "none"]
    write_csv(Path("reviews.csv"), [{"id": n, "text": f"{topics[n % 3]} {n}"} for n in range(500)])
    follow(start)
    edit(Path("reviews/study.toml"), model={"base_url": stub.url, "api_key_env": None})
    follow(draw)
    sheet = Path("reviews/audits/audit-1.xlsx")
    fill(sheet, lambda row: "none" if row["id"].endswith("7") else row["text"].split()[0], sheet)
    assert follow(rest).startswith("Verified")
    assert "Corrected" in Path("reviews/results/latest/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("page", pages_with(r"^```sh\ngoldcheck (?!serve)"))
def test_the_commands_run(page, prefect_api):
    run_plain(make_study(Path("study"), n=600, audited=60, gold={"test_share": 0.5}))
    coded = [row | {"label": row["truth"], "party": "a"} for row in corpus_rows(range(90))]
    write_csv(Path("coded.csv"), coded)
    write_csv(Path("gold.csv"), [{"id": r["id"], "gold": r["topic"]} for r in gold_rows(range(30))])
    shutil.copy("study/keywords.csv", ".")
    items = pd.DataFrame({"a": 1.2, "d": np.linspace(-1, 1, 5)})
    for seed, name in enumerate(["observed", "predicted", "generated"]):
        theta = np.random.default_rng(seed // 2).normal(size=400)
        stats.simulate_2pl(theta, items, rng=seed).to_csv(f"{name}.csv", index=False)
    for block in blocks(PAGES[page], "sh"):
        if block.startswith("goldcheck audit add"):
            [sheet] = Path("study/audits").iterdir()
            for copy in shlex.split(block)[4:]:
                fill(sheet, to=Path(copy))
        if block.startswith("goldcheck"):
            assert follow(block)


@pytest.mark.parametrize("page", pages_with("^```python"))
def test_the_python_examples_run(page, prefect_api):
    write_demo(Path("goldcheck-demo"))
    rng = np.random.default_rng(1)
    coded = pd.DataFrame({"id": range(300), "label": rng.choice(TOPICS, 300), "month": "2027-01"})
    labels = pd.DataFrame(rng.integers(3, size=(50, 2)))
    for block in blocks(PAGES[page], "python"):
        gold, model = coded[:50], coded["label"][50:100]
        given = {"coded": coded, "labels": labels, "model": model, "baseline": list(model)[::-1]}
        given |= {"dev_gold": gold["label"], "dev_model": model, "n_corpus": 300}
        exec(block, vars(stats) | given | {"gold": gold if "coded" in block else gold["label"]})


@pytest.mark.parametrize("page", pages_with("^```toml"))
def test_the_settings_are_valid(page):
    yes_no = {name: {"question": "Is it?"} for name in ("q1", "q2", "q3")}
    for block in blocks(PAGES[page], "toml"):
        study = make_study(Path("study"), "http://127.0.0.1:9", codebook={"variables": yes_no})
        assert candidates(load_study(edit(study, **tomllib.loads(block))))


def test_every_setting_is_named():
    for module in (settings, codebook, variables, masking):
        for section in vars(module).values():
            if isinstance(section, type) and issubclass(section, codebook.Section):
                for key in section.model_fields:
                    assert re.search(rf"`\[*{key}\]*`", PAGES["study-file.md"]), key


def test_every_command_and_option_is_named():
    text, commands = PAGES["commands.md"] + PAGES["irt.md"], [typer.main.get_command(app)]
    for command in commands:
        commands += getattr(command, "commands", {}).values()
        assert command is commands[0] or re.search(rf"`(audit )?{command.name}\b", text)
        for option in (name for parameter in command.params for name in parameter.opts):
            assert not option.startswith("--") or re.search(rf"{option}[` ]", text), option


def test_every_link_leads_somewhere():
    for path in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("[de]*/README.md")]:
        for target, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", path.read_text("utf-8")):
            file = path.parent / (target or path.name)
            assert file.exists(), (path.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", file.read_text("utf-8").lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
