"""Random histories of a study, replayed under many seeds. The design must stay true in all."""

import random
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from goldcheck import audit
from goldcheck.auditing.design import load_design
from goldcheck.db.database import open_database
from goldcheck.db.units import load_units
from goldcheck.errors import InputError
from goldcheck.study.loading import load_study
from tests.growing import code, corrected
from tests.sheets import fill
from tests.studies import edit, make_study, write_csv

BLOCK, BLOCKS = 60, 5
STEPS = ("grow", "shrink", "restore", "edit", "draw", "stratify", "top_up", "cancel", "add")


def corpus():
    """The model misses more of the topic in each later block, and is always wrong on `tax`."""
    rng, block = np.random.default_rng(0), np.arange(BLOCK * BLOCKS) // BLOCK
    truth = np.where(rng.random(len(block)) < 0.1 + 0.2 * block, "health", "none")
    said = np.where(rng.random(len(block)) < 0.22 * block, "none", truth)
    truth[::12], said[::12] = "health", "tax"
    return pd.DataFrame({"block": block, "truth": truth, "said": said})


CORPUS = corpus()


def random_history(number, length=7):
    rng = random.Random(number)
    return [rng.choice(["draw", "stratify"]), *rng.choices(STEPS, k=length - 1)]


@dataclass
class Replay:
    """Each step is a method. One that does not apply is refused, as a user's would be."""

    folder: object
    seed: int

    def __post_init__(self):
        settings = {"gold": {"path": None, "test_share": 0.4}, "model": {"provider": "column"}}
        self.study = make_study(self.folder, n=1, seed=self.seed, baseline=None, **settings)
        self.blocks, self.is_short, self.edits, self.sheets, self.n_sheets = 3, False, 0, [], 0
        self.write()

    def write(self):
        units = CORPUS[CORPUS["block"] < (1 if self.is_short else self.blocks)]
        rows = [
            {"id": n, "text": f"{truth} {n}" + "!" * self.edits * (n % 7 == 0), "truth": said}
            for n, _, truth, said in units.itertuples()
        ]
        write_csv(self.folder / "corpus.csv", rows)

    def grow(self):
        self.blocks += 1
        self.write()

    def shrink(self):
        self.is_short = True
        self.write()

    def restore(self):
        self.is_short = False
        self.write()

    def edit(self):
        self.edits += 1
        self.write()

    def draw(self, n=None, **options):
        self.n_sheets += 1
        n = n or (None if self.n_sheets > 1 else 45)
        drawn = audit.draw(self.study, n, out=self.folder / f"{self.n_sheets}.csv", **options)
        self.sheets += [(drawn.audit, drawn.sheet)] * bool(drawn.sheet)

    def stratify(self):
        code(self.study)
        self.draw(30, stratify=True)

    def top_up(self):
        self.draw(35)

    def cancel(self):
        cancelled = audit.cancel(self.study)["audit"]
        self.sheets = [s for s in self.sheets if s[0] not in (cancelled, None)]

    def add(self):
        sheets, self.sheets = self.sheets, []
        for _, sheet in sheets:
            audit.add(self.study, fill(sheet), coder="one")

    def new_share(self):
        edit(self.study, gold={"test_share": 0.8})

    def outcome(self, history):
        """Each unit's recorded chance and whether it is a test unit, and a share's error and SE."""
        for step in [*history, "restore", "draw", "add"]:
            with suppress(InputError):
                getattr(self, step)()
        result, study = corrected(self.study), load_study(self.study)
        with open_database(study) as db, db.read() as connection:
            units = load_units(connection)
            frame = load_design(connection, study, units, None).units
        frame = frame.set_axis(units["key"][frame.index].astype(int))
        covered = frame.index[frame["test"].groupby(frame["stratum"]).transform("any")]
        assert result.n_corpus == len(covered)
        health, truth = result.table.iloc[0], (CORPUS["truth"][covered] == "health").mean()
        return frame[["test_chance", "test"]], health["share_corrected"] - truth, health["se"]


def replay(folder, history, seeds):
    """In standard errors: each class's excess of test units, each unit's, and the share's bias.

    A class holds the units of one block with the same model label and edits, which every step
    treats alike.
    """
    outcomes = (Replay(folder / str(seed), seed).outcome(history) for seed in seeds)
    frames, errors, ses = zip(*outcomes, strict=True)
    rows = pd.concat(frames)
    rows = pd.DataFrame(
        {
            "excess": rows["test"] - rows["test_chance"],
            "variance": rows["test_chance"] * (1 - rows["test_chance"]),
        }
    )
    units = rows.groupby(level=0).sum()
    classes = units.groupby(
        [CORPUS["block"], CORPUS["said"], CORPUS.index.to_series() % 7 == 0]
    ).sum()
    by_class, by_unit = (s["excess"] / np.sqrt(s["variance"] + 1e-9) for s in (classes, units))
    return by_class, by_unit, np.sum(errors) / np.linalg.norm(ses)
