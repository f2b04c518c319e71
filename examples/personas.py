"""Calibrate a numeracy test on 400 people, helped by a model that answers for 6,000 personas.

The people and their answers are generated, so the true item parameters are known. The model is
simulated: it mostly believes what a persona claims to find easy, and people claim too much.
To use a real one, replace [model] in the study file that this writes, and `goldcheck run` it.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import goldcheck
from goldcheck.stats import simulate_2pl

SEED, PERSONAS, TESTED = 20270104, 6_000, 400
ITEMS = pd.DataFrame(
    [
        ("change", "What is left of $20 after spending $13.45?", 0.9, 1.2),
        ("percentages", "What is 15% of 80?", 1.4, 0.5),
        ("fractions", "What is 2/3 plus 1/4?", 1.6, 0.0),
        ("speeds", "How long does 150 km take at 60 km/h?", 1.2, -0.2),
        ("interest", "What is $100 after two years at 10% compound interest?", 1.5, -0.8),
        ("probability", "What is the chance of two sixes from two dice?", 1.1, -1.3),
    ],
    columns=["item", "problem", "a", "d"],
)


def write_study(out):
    rng = np.random.default_rng(SEED)
    ability = rng.standard_normal(PERSONAS)
    right = simulate_2pl(ability, ITEMS, rng=rng)
    claims = (0.2 + 0.77 * right) > rng.random(right.shape)
    schooling = np.clip(np.round(12 + 2 * ability + rng.normal(0, 2, PERSONAS)), 5, 20)
    personas = [
        f"An adult with {years:.0f} years of schooling, who claims to be good at "
        f"{', '.join(ITEMS['item'][claimed]) or 'no kind of arithmetic'}."
        for years, claimed in zip(schooling, claims.to_numpy(), strict=True)
    ]
    claims.assign(persona=personas).to_csv(out / "personas.csv", index_label="id")
    right.sample(TESTED, random_state=SEED).to_csv(out / "answers.csv", index_label="id")
    questions = "\n".join(
        f'{row.item}.question = "Would this person solve this problem? {row.problem}"'
        for row in ITEMS.itertuples()
    )
    (out / "study.toml").write_text(
        f"""
name = "personas"
seed = {SEED}
synthetic = true

[corpus]
path = "personas.csv"
text = "persona"
id = "id"

[gold]
path = "answers.csv"  # the people who took the test, a random sample of the personas
sample = "random"
test_share = 1
labelled_by = "a generator, from the 2PL model"
status = "reviewed"
independent_of = ["model"]

[codebook]
unit = "a description of one person"
rules = ["Answer for the person, with the mistakes that they would make."]

[codebook.variables]
{questions}

[scale]
items = {json.dumps(ITEMS["item"].tolist())}

[model]
provider = "simulated"
columns = {{ {", ".join(f'{item} = "{item}"' for item in ITEMS["item"])} }}
batch_size = 50
simulate = {{ accuracy = 0.97 }}
""",
        encoding="utf-8",
    )
    return out / "study.toml"


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(f"Usage: python {sys.argv[0]} OUT_DIR")
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    calibration = goldcheck.run(write_study(folder)).calibration
    print(calibration)
    fits = {"Calibrated": calibration.fit, "Human-only": calibration.human_only}
    for name, fit in (fits | {"Naive": calibration.naive}).items():
        errors = (fit.items[["a", "d"]] - ITEMS[["a", "d"]]).to_numpy()
        held = abs(errors) < 1.96 * fit.items[["se_a", "se_d"]].to_numpy()
        print(
            f"{name}: {held.sum()} of {held.size} intervals hold the truth. "
            f"The root mean squared error is {np.sqrt((errors**2).mean()):.2f}."
        )
    print("The gain over human-only holds on average: in one sample, either can be the nearer.")
