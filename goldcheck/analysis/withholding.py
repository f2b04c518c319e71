"""When a share would not speak for the corpus, and is better not given."""

from goldcheck.analysis.evidence import Evidence
from goldcheck.stats.result import counted
from goldcheck.stats.shares.correction import could_be_moved, implausible_names

NEGLIGIBLE = 0.01  # of the corpus, for shares that have no interval to judge it by
LOPSIDED = (
    "the corpus has changed since its coding began, and the run is unfinished, so the coded units "
    "are no random part of it. `goldcheck rerun` codes the rest."
)


def is_lopsided(evidence: Evidence) -> bool:
    """Whether the model's own shares of the coded units could mislead."""
    uncoded = evidence.progress.excluded[evidence.progress.units["in_corpus"]]
    return bool(min(uncoded.mean(), evidence.changed_while_unfinished) > NEGLIGIBLE)


def why_withheld(evidence: Evidence, name: str) -> str | None:
    """Why a variable with a random audit has no correction. It completes a sentence."""
    if not (gold := evidence.gold_details):
        return None
    if n := gold.n_to_relabel.get(name):
        return (
            f"its categories have changed since the audit. `goldcheck audit draw` writes the sheet "
            f"for the {counted(n, 'unit')} to label again."
        )
    if gold.n_empty_rows and implausible_names(evidence.sample(name)):
        return (
            f"the gold file has {counted(gold.n_empty_rows, 'row')} with no label, and the rest do "
            "not look like a random sample. Give each drawn row a category or `uncodable`."
        )
    skipped, uncoded = gold.share_skipped.get(name, 0), 0.0
    if evidence.changed_while_unfinished and (covered := evidence.strata[name].notna()).any():
        uncoded = min(evidence.progress.excluded[covered].mean(), evidence.changed_while_unfinished)
    unknown = 1 - (1 - skipped) * (1 - uncoded)
    if not (
        unknown
        and could_be_moved(
            evidence.assisted(name) or evidence.sample(name), unknown, evidence.estimator
        )
    ):
        return None
    if uncoded > skipped:
        return LOPSIDED
    where = (
        "in the gold file" if gold.n_blank.get(name) else "on the sheet of `goldcheck audit draw`"
    )
    return (
        f"the coders skipped it in {counted(gold.n_skipped[name], 'row')}, which could move them "
        f"beyond their intervals. Give each blank a category or `uncodable`, {where}."
    )
