"""What the politeness and banking77 examples share.

Every row of those corpora has a human label, so the true shares are known. goldcheck sees the
human labels of a random 500 rows only.
"""

import json
import sys
from pathlib import Path

import pandas as pd

import goldcheck

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
SEED = 20270102


def folders(name):
    """The study's folder and the data's, from the command line."""
    if not 2 <= len(sys.argv) <= 3:
        sys.exit(f"Usage: python {sys.argv[0]} OUT_DIR [DATA_DIR]")
    out, data = Path(sys.argv[1]), Path(sys.argv[2] if sys.argv[2:] else SHARED_DATA) / name
    if not data.is_dir():
        sys.exit(f"{data} is missing. See examples/README.md.")
    out.mkdir(parents=True, exist_ok=True)
    return out, data.resolve()


def corrected_beside_truth(name, variable, question, labelled_by):
    out, data = folders(name)
    corpus = pd.read_csv(data / "corpus.csv", dtype=str, keep_default_na=False)
    audit = corpus.sample(500, random_state=SEED)
    audit[["id", "human"]].to_csv(out / "gold.csv", index=False, header=["id", variable])
    (out / "study.toml").write_text(
        f"""
name = "{name}"
seed = {SEED}

[corpus]
path = '{data / "corpus.csv"}'
text = "text"
id = "id"

[gold]
path = "gold.csv"
sample = "random"
test_share = 1  # nothing is tuned, so every audited unit can be a test unit
labelled_by = "{labelled_by}"
status = "reviewed"
independent_of = ["model"]

[codebook.variables.{variable}]
question = "{question}"
categories = {json.dumps(sorted(corpus["human"].unique()))}

[model]
provider = "column"
name = "the data set's LLM labels"
columns = {{ {variable} = "llm" }}
""",
        encoding="utf-8",
    )
    table = goldcheck.run(out / "study.toml").correction[variable].table.set_index("category")
    table["truth"] = corpus["human"].value_counts(normalize=True)
    table["covered"] = table["truth"].between(table["ci_lo"], table["ci_hi"])
    return table
