"""The statistics: arrays and frames in, named results out, and no I/O."""

from goldcheck.stats.comparison import Comparison, Difference, compare_labellers
from goldcheck.stats.correction import Correction, gold_correct
from goldcheck.stats.linking import normalise_text
from goldcheck.stats.result import Result, plain
from goldcheck.stats.scores import NO_ANSWER, LabellerScores, Score
from goldcheck.stats.share_grid import ShareGrid, share_lambda_grid

__all__ = [
    "NO_ANSWER",
    "Comparison",
    "Correction",
    "Difference",
    "LabellerScores",
    "Result",
    "Score",
    "ShareGrid",
    "compare_labellers",
    "gold_correct",
    "normalise_text",
    "plain",
    "share_lambda_grid",
]
