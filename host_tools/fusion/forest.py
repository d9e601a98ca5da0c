"""The random forest: a ranking of variables for MGHM, and a classifier in its own right."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from host_tools.fusion import trees
from host_tools.fusion.arrays import Floats, Integers
from host_tools.fusion.inputs import Inputs, Variables
from host_tools.fusion.records import Matrix, Record, Vector

RANKING_TREES = 5000
VOTING_TREES = 1000
# Added to each class's share of the votes, so that a unanimous forest has finite logits.
_LEAST_SHARE = 0.01


class Forest(Record):
    """The nodes of all trees, in one list. A right child follows its left one."""

    kind: Literal["forest"] = "forest"
    variables: Variables
    roots: Vector
    variable: Vector
    threshold: Vector
    left_child: Vector
    """0 for a leaf."""
    shares: Matrix
    """(nodes, classes)."""

    @model_validator(mode="after")
    def _is_walkable(self) -> Self:
        """Numba checks no index, and these may come from a file."""
        if not 0 < len(self.roots) <= VOTING_TREES:
            raise ValueError(f"a forest must have 1 to {VOTING_TREES} trees")
        n_nodes = len(self.shares)
        if not len(self.variable) == len(self.threshold) == len(self.left_child) == n_nodes:
            raise ValueError("a forest's arrays differ in length")
        for indices, stop in (
            (self.roots, n_nodes),
            (self.variable, len(self.variables.columns)),
            (self.left_child, max(n_nodes - 1, 1)),
        ):
            if indices.dtype.kind == "f" or not 0 <= indices.min() <= indices.max() < stop:
                raise ValueError("a tree points outside its forest")
        parents = np.flatnonzero(self.left_child)
        if (self.left_child[parents] <= parents).any():
            raise ValueError("a tree loops back on itself")
        return self

    @classmethod
    def fit(
        cls, inputs: Inputs, labels: Integers, n_classes: int, rng: np.random.Generator
    ) -> Self:
        variables = Variables.fit("ehm", inputs)
        grown = _grow(variables(inputs), labels, n_classes, rng, VOTING_TREES, keep=True)
        sizes = np.where(grown.left_child[:, 0] > 0, grown.left_child.max(axis=1) + 2, 1)
        roots = np.cumsum(sizes) - sizes
        used = np.arange(grown.left_child.shape[1]) < sizes[:, None]
        left_child, counts = grown.left_child[used], grown.counts[used]
        return cls(
            variables=variables,
            roots=roots,
            variable=grown.variable[used],
            threshold=grown.threshold[used],
            left_child=np.where(left_child > 0, left_child + np.repeat(roots, sizes), 0),
            shares=counts / counts.sum(axis=1, keepdims=True),
        )

    def votes(self, inputs: Inputs) -> Floats:
        """Each class's mean share of the leaves reached, (n, classes)."""
        sums = np.zeros((len(inputs), self.shares.shape[1]))
        trees.vote(
            np.ascontiguousarray(self.variables(inputs), np.float64),
            np.ascontiguousarray(self.roots, np.int64),
            np.ascontiguousarray(self.variable, np.int64),
            np.ascontiguousarray(self.threshold, np.float64),
            np.ascontiguousarray(self.left_child, np.int64),
            np.ascontiguousarray(self.shares, np.float64),
            sums,
        )
        return sums / len(self.roots)

    def logits(self, inputs: Inputs) -> Floats:
        return np.log(self.votes(inputs) + _LEAST_SHARE)


def gini_importances(
    values: Floats, labels: Integers, rng: np.random.Generator, n_trees: int = RANKING_TREES
) -> Floats:
    """scikit-learn's `feature_importances_` for the columns of `values` (n, d)."""
    sums = _grow(values, labels, int(labels.max()) + 1, rng, n_trees, keep=False).importances
    return sums / (sums.sum() or 1.0)


@dataclass(frozen=True)
class _Grown:
    importances: Floats
    variable: Integers
    threshold: Floats
    left_child: Integers
    counts: Floats


def _grow(
    values: Floats,
    labels: Integers,
    n_classes: int,
    rng: np.random.Generator,
    n_trees: int,
    *,
    keep: bool,
) -> _Grown:
    if values.ndim != 2 or not values.size or labels.shape != values.shape[:1]:
        raise ValueError(f"Values {values.shape} and labels {labels.shape} do not match.")
    if not (np.isfinite(values).all() and 0 <= labels.min() <= labels.max() < n_classes):
        raise ValueError(f"The values must be finite, and the labels from 0 to {n_classes - 1}.")
    if len(labels) > trees.MAX_ROWS:
        raise ValueError(f"A forest takes at most {trees.MAX_ROWS} lesions, not {len(labels)}.")
    variables = np.ascontiguousarray(values.T, np.float64)
    row_at = np.argsort(variables, axis=1, kind="stable")
    nodes = (n_trees if keep else 1, 2 * len(labels))
    grown = _Grown(
        importances=np.zeros(len(variables)),
        variable=np.zeros(nodes, np.int64),
        threshold=np.zeros(nodes),
        left_child=np.zeros(nodes, np.int64),
        counts=np.zeros((*nodes, n_classes)),
    )
    trees.grow(
        np.take_along_axis(variables, row_at, axis=1),
        row_at.astype(np.uint16),
        np.argsort(row_at, axis=1).astype(np.uint16),
        np.ascontiguousarray(labels, np.int64),
        n_trees,
        int(rng.integers(2**63)),
        grown.importances,
        grown.variable,
        grown.threshold,
        grown.left_child,
        grown.counts,
    )
    return grown
