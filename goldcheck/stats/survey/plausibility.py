"""Whether an audit's model labels look like a random draw from the corpus."""

import numpy as np
from scipy.special import bdtr, bdtrc

from goldcheck.stats.inputs import Bools, Ints

FALSE_ALARMS = 0.001


def implausible_labels(corpus: Ints, audit: Ints) -> Bools:
    """The labels that the audit holds far too often or too seldom, in a stratum or overall.

    Both tables count units by stratum and label. Binomial tails bound those of draws without
    replacement and of their sum over strata, however rare the label. With Bonferroni's
    correction, a random audit is flagged with a probability of at most `FALSE_ALARMS`.
    """
    n = audit.sum(axis=1, keepdims=True)
    share = corpus / corpus.sum(axis=1, keepdims=True)
    if len(corpus) > 1:
        share = np.vstack([share, (n * share).sum(axis=0) / n.sum()])
        audit, n = np.vstack([audit, audit.sum(axis=0)]), np.vstack([n, [[n.sum()]]])
    tail = np.minimum(bdtr(audit, n, share), bdtrc(audit - 1, n, share))
    tests = max(1, int(((share > 0) & (share < 1)).sum()))
    return np.asarray((2 * tests * tail < FALSE_ALARMS).any(axis=0))
