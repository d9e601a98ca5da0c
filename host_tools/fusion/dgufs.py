"""Choosing variables without labels, by DGUFS's objective (Guo and Zhu, 2018).

It seeks variables Y and a matrix L of shared clusters that maximise
β tr(SᵀL) + (1 − β) tr(YᵀY H L H), where S joins near neighbours and H centres. At these sample
sizes the published iteration never moves from its start, the variables of smallest norm. So L is
relaxed to a projection whose rank is the number of clusters less one, and L and Y are solved in
turn, each exactly.
"""

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, eigsh

from host_tools.fusion.arrays import Floats, Integers

_NEIGHBOURS = 5
_BETA = 0.5
_ROUNDS = 20
# A dense solver's time grows as the cube of the rows, and up to here it is the quicker.
_MAX_DENSE_ROWS = 250


class Dgufs:
    """Chooses columns of z-scores (n, d)."""

    def __init__(self, values: Floats, n_clusters: int) -> None:
        n = len(values)
        self._values, self._rank = values, min(n_clusters, n) - 1
        gram = values @ values.T
        nearest = np.argsort(np.diag(gram) - 2 * gram, axis=1, kind="stable")[:, : _NEIGHBOURS + 1]
        joined = np.zeros((n, n))
        np.put_along_axis(joined, nearest, 1.0, axis=1)
        joined = np.maximum(joined, joined.T)
        self._joined = csr_array(joined)
        self._joined_norm = _norm(_centred(_centred(joined).T))

    def columns(self, size: int) -> Integers:
        chosen = np.arange(self._values.shape[1])
        for _ in range(_ROUNDS):
            clusters = self._clusters(self._values[:, chosen])
            strength = ((clusters.T @ self._values) ** 2).sum(axis=0)
            before, chosen = chosen, np.sort(np.argsort(-strength, kind="stable")[:size])
            if np.array_equal(before, chosen):
                break
        return chosen

    def _clusters(self, chosen: Floats) -> Floats:
        """L's basis (n, rank): leading eigenvectors of the two terms, each scaled to norm 1."""
        n, dependence_norm = len(chosen), _norm(chosen.T @ chosen)

        def times(vectors: Floats) -> Floats:
            neighbours = _centred(self._joined @ _centred(vectors)) / self._joined_norm
            dependence = chosen @ (chosen.T @ vectors) / dependence_norm
            return np.asarray(_BETA * neighbours + (1 - _BETA) * dependence)

        if n <= _MAX_DENSE_ROWS:
            _, basis = eigh(times(np.eye(n)), subset_by_index=(n - self._rank, n - 1))
        else:
            start = np.random.default_rng(0).normal(size=n)  # Or ARPACK would draw its own.
            operator = LinearOperator((n, n), times, dtype=np.float64)
            _, basis = eigsh(operator, self._rank, which="LA", v0=start)
        return np.asarray(basis)


def _centred(vectors: Floats) -> Floats:
    return np.asarray(vectors - vectors.mean(axis=0))


def _norm(matrix: Floats) -> float:
    return float(np.linalg.norm(matrix)) or 1.0
