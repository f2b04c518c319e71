"""Kernel ridge regression, in which no unit is predicted from its own target."""

import numpy as np
from scipy.linalg import blas, lapack

from goldcheck.stats.assistant.text import Matrix


class Ridge:
    """`left_out` has the leave-one-out prediction of each training unit, about the mean."""

    def __init__(self, kernel: Matrix, targets: Matrix, penalty: float) -> None:
        """Overwrites the kernel."""
        targets = targets - targets.mean(axis=0)
        kernel.flat[:: len(kernel) + 1] += penalty
        factor, _ = lapack.spotrf(kernel.T, lower=True, overwrite_a=True)
        root, _ = lapack.strtri(factor, lower=True, overwrite_c=True)  # of the inverse
        halfway = blas.strmm(1, root, targets, lower=True)
        self._weights: Matrix = blas.strmm(1, root, halfway, lower=True, trans_a=True)
        self.left_out: Matrix = targets - self._weights / np.einsum("ij,ij->j", root, root)[:, None]

    def predict(self, kernel: Matrix) -> Matrix:
        return kernel @ self._weights
