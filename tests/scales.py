"""A small study with a scale, whose model's answers are columns of the corpus."""

import pandas as pd

from tests.stats.irt.references import frames
from tests.studies import edit, make_study


def scale_frames(**options):
    return frames(**{"items": 4, "n": 300, "n_generated": 700, "agreement": 0.9} | options)


def scale_study(folder, tables=None, **changes):
    """The first rows of the corpus are the audited ones."""
    observed, predicted, generated = tables or scale_frames()
    path, items = make_study(folder, baseline=None, codebook=None, model=None), list(observed)
    corpus = pd.concat([predicted, generated], ignore_index=True)
    corpus.assign(text=corpus.index.map("unit {}".format)).to_csv(
        folder / "corpus.csv", index_label="id"
    )
    observed.to_csv(folder / "gold.csv", index_label="id")
    edit(
        path,
        codebook={"variables": {item: {"question": f"Is it {item}?"} for item in items}},
        model={"provider": "column", "columns": {item: item for item in items}},
        scale={"items": items},
    )
    return edit(path, **changes)
