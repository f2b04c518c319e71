"""Which units a corrected share speaks for, and its estimators side by side."""

from goldcheck.analysis.results import Results
from goldcheck.report.blocks import Paragraph, Table
from goldcheck.report.numbers import decimal, interval, percent
from goldcheck.report.sections.gold_labels import stratified_by
from goldcheck.report.text import Span
from goldcheck.stats import Correction
from goldcheck.stats.result import counted, level

# The suffixes of the columns in `Correction.estimators`.
ESTIMATORS = {"human": "Human-only", "corrected": "Corrected", "tuned": "Tuned"}


def is_census(correction: Correction) -> bool:
    return correction.n_audit == correction.n_corpus


def labelled_units(results: Results, n: int) -> str:
    return ("the pilot's " if results.run.is_pilot else "the ") + counted(n, "labelled unit")


def scope(results: Results, correction: Correction) -> str:
    """The units behind the corrected shares."""
    units = labelled_units(results, correction.n_corpus)
    return f"{units} that the audit speaks for" if correction.n_unaudited else units


def headline_key(correction: Correction) -> str:
    return "tuned" if correction.estimator == "tuned" else "corrected"


def headline(correction: Correction) -> str:
    return f"The headline shares use the {correction.estimator} estimator."


def estimator_notes(correction: Correction) -> list[str]:
    """Which one leads and, where the audit can tell, what the model adds in human labels."""
    if correction.labels_worth is None:
        return [headline(correction)]
    total, n = round(correction.labels_worth), correction.n_audit
    if correction.n_strata > 1:  # the gain or loss is then partly the design's
        gain = "counting both the model's labels and the strata"
    elif total > n:
        gain = f"so the model was worth about {total - n:,} more"
    else:
        gain = "so the model added nothing"
    return [
        headline(correction),
        f"With the tuned estimator, the audit of {n:,} is as precise as about {total:,} randomly "
        f"drawn human labels used alone, {gain}.",
    ]


def estimator_table(correction: Correction) -> Table:
    shares = correction.estimators
    table = Table.named("Category", shares["category"], style="one-line")
    table.add("Naive", shares["share_naive"].map(percent))
    for key, title in ESTIMATORS.items():
        values = shares[[f"share_{key}", f"ci_lo_{key}", f"ci_hi_{key}"]].to_numpy()
        cells = [(percent(share), Span("small", interval(lo, hi))) for share, lo, hi in values]
        table.add(f"{title} (headline)" if key == headline_key(correction) else title, cells)
    table.add("Tuned λ", shares["lambda_tuned"].map(decimal))
    return table


def estimator_intro(results: Results, name: str, correction: Correction) -> Paragraph:
    intro = (
        f"All for {scope(results, correction)}, with {level(correction.conf)} intervals. Naive "
        "uses the model alone, and human-only the audit alone. Corrected is the difference "
        "estimator, which gives the model the weight λ = 1. Tuned chooses λ for each category, so "
        "its shares need not sum to 100%."
    )
    if results.gold and name in stratified_by(results.gold):
        intro += (
            " The strata are the model's labels, so here even the human-only estimate draws on "
            "them, and the last three can coincide."
        )
    return Paragraph(intro, "intro")
