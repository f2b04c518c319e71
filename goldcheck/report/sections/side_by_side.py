"""Which units a corrected share speaks for, and its estimators side by side."""

from goldcheck.report.numbers import Cells, Record, decimal, interval, percent
from goldcheck.stats.result import counted

# The suffixes of the columns in `estimators`.
ESTIMATORS = {"human": "Human-only", "corrected": "Corrected", "tuned": "Tuned"}


def is_pilot(results: Record) -> bool:
    return bool(results["run"]["kind"] == "pilot")


def is_whole(results: Record, correction: Record) -> bool:
    """Whether the audit speaks for every unit of the corpus."""
    return not (is_pilot(results) or correction["n_unaudited"])


def is_census(correction: Record) -> bool:
    return bool(correction["n_audit"] == correction["n_corpus"])


def scope(results: Record, correction: Record) -> str:
    """The units behind the corrected shares."""
    owner = "the pilot's" if is_pilot(results) else "the"
    units = f"{owner} {counted(correction['n_corpus'], 'labelled unit')}"
    return f"{units} that the audit speaks for" if correction["n_unaudited"] else units


def headline_key(correction: Record) -> str:
    return "tuned" if correction["estimator"] == "tuned" else "corrected"


def headline(correction: Record) -> str:
    return f"The headline shares use the {correction['estimator']} estimator."


def worth(correction: Record) -> str | None:
    """What the model adds to the audit, in human labels. None where the audit cannot tell."""
    if correction["labels_worth"] is None:
        return None
    total, n = round(correction["labels_worth"]), correction["n_audit"]
    sentence = (
        f"With the tuned estimator, the audit of {n:,} is as precise as about {total:,} randomly "
        "drawn human labels used alone"
    )
    if correction["n_strata"] > 1:  # the gain or loss is then partly the design's
        return f"{sentence}, counting both the model's labels and the strata."
    gain = f"was worth about {total - n:,} more" if total > n else "added nothing"
    return f"{sentence}, so the model {gain}."


def estimator_cells(correction: Record) -> Cells:
    titles = [
        f"{title} (headline)" if key == headline_key(correction) else title
        for key, title in ESTIMATORS.items()
    ]
    rows = [
        [
            row["category"],
            percent(row["share_naive"]),
            *(_with_limits(row, key) for key in ESTIMATORS),
            decimal(row["lambda_tuned"]),
        ]
        for row in correction["estimators"]
    ]
    return Cells(["Category", "Naive", *titles, "Tuned λ"], rows)


def unaudited_cells(rows: list[Record]) -> Cells:
    cells = [[row["category"], f"{row['n']:,}", percent(row["share_naive"])] for row in rows]
    return Cells(["Category", "Unaudited units", "Naive, not corrected"], cells)


def _with_limits(row: Record, key: str) -> str:
    limits = interval({end: row[f"{end}_{key}"] for end in ("ci_lo", "ci_hi")})
    return f"{percent(row[f'share_{key}'])}\n({limits})"
