"""The head, with its answers on groups that it did not see."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax
from sklearn.exceptions import ConvergenceWarning

from edge.inference.neighbours import Floats
from host_tools.calibration import fit_temperature
from host_tools.datasets.degradation import TEST_GROUPS
from host_tools.datasets.splits import Indices, Split
from host_tools.parallel import parallel_map
from host_tools.tactile.familiarity import fit_neighbours
from host_tools.tactile.head import Dense, Head
from host_tools.tactile.head_fitting import (
    Perceptron,
    blend,
    fit_discriminant,
    fit_perceptron,
    fit_stretch,
    flat,
)
from host_tools.tactile.held_out import HeldOut

_PRIOR_WEIGHTS = (0.0, 0.5, 1.0)


@dataclass(frozen=True)
class Probe:
    """Discriminants alone on `training`, which are quick enough to compare inputs by."""

    training: Floats
    features: int
    """How many of the leading features they read."""
    discriminants: Sequence[Dense]
    """One for each split."""
    loss: float
    """Their held-out NLL."""


@dataclass(frozen=True)
class _Trial:
    """A head, one fitted like it for each split, and the held-out answers of those."""

    final: Head
    heads: Sequence[Head]
    logits: Floats
    loss: float


class CrossFitter:
    """Fits on each split's training side and answers for `validation` on its other side.

    Embeddings are (samples, views, features), and the views of `validation` go round groups A to D.
    The features are so many `strengths`, and then correlations.
    Answers have a row for each view of each held-out sample, split after split.
    """

    def __init__(
        self,
        validation: Floats,
        labels: Indices,
        groups: NDArray[np.str_],
        splits: Sequence[Split],
        strengths: int,
    ) -> None:
        self._validation, self._labels, self._splits = validation, labels, splits
        self._samples = np.concatenate([rows for _, rows in splits]).repeat(validation.shape[1])
        self._groups, self._strengths = groups, strengths
        self._truth, self._row_groups = labels[self._samples], groups[self._samples]

    def probe(self, training: Floats, *, correlations: bool = False) -> Probe:
        features = training.shape[-1] if correlations else self._strengths

        def fit(split: Split) -> Dense:
            return fit_discriminant(*self._data(training, split[0], features))

        fitted = list(parallel_map(fit, self._splits, "Fitting probes", threads=True))
        return Probe(training, features, fitted, self._loss(self._answers(fitted, features)))

    def fit(self, probe: Probe, final_rows: Indices, seed: int) -> tuple[Head, HeldOut]:
        """The head fitted on `final_rows`, and the held-out answers of heads fitted like it.

        It reads the correlations only if they lower the held-out loss. Whole heads are compared,
        since a discriminant alone shows little of their gain.
        """
        probes = (probe, self.probe(probe.training, correlations=True))
        best = min((self._trial(each, final_rows, seed) for each in probes), key=attrgetter("loss"))
        return best.final, self._held_out(best.heads, best.logits)

    def _data(self, training: Floats, rows: Indices, features: int) -> tuple[Floats, Indices]:
        return flat(training[rows, :, :features], self._labels[rows])

    def _trial(self, probe: Probe, final_rows: Indices, seed: int) -> _Trial:
        def fit(rows: Indices) -> Perceptron:
            return fit_perceptron(*self._data(probe.training, rows, probe.features), seed)

        sides = [seen for seen, _ in self._splits] + [final_rows]
        # Off the main thread, because there scikit-learn swallows Ctrl-C and keeps the half-fit.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            *perceptrons, last = parallel_map(fit, sides, "Fitting heads", threads=True)
        join = self._joiner(
            self._answers(probe.discriminants, probe.features),
            self._answers(perceptrons, probe.features),
        )
        heads = list(map(join, probe.discriminants, perceptrons))
        logits = self._answers([head.logits for head in heads], probe.features)
        discriminant = fit_discriminant(*self._data(probe.training, final_rows, probe.features))
        return _Trial(join(discriminant, last), heads, logits, self._loss(logits))

    def _joiner(self, first: Floats, second: Floats) -> Callable[[Dense, Perceptron], Head]:
        """How to make one head of two members, judged by their held-out answers."""
        # Each weighs by the inverse of its own temperature, or the bolder would drown the other.
        first_t, second_t = self._temperature(first), self._temperature(second)
        shares = (second_t / (first_t + second_t), first_t / (first_t + second_t))
        logits = (shares[0] * first + shares[1] * second).astype(np.float32)
        # A high temperature flattens the classes' frequencies along with the rest, though they
        # are then most of what is known.
        prior = self._temperature(logits) * np.log(np.bincount(self._labels), dtype=np.float32)
        offsets = (weight * (prior - prior.mean()) for weight in _PRIOR_WEIGHTS)
        offset = min(offsets, key=lambda offset: self._loss(logits + offset))
        stretch = fit_stretch(logits + offset, self._loss)
        return lambda one, other: replace(blend(one, other, shares, offset), stretch=stretch)

    def _loss(self, logits: Floats) -> float:
        log_probabilities = log_softmax(logits / self._temperature(logits), axis=1)
        return -float(log_probabilities[np.arange(len(logits)), self._truth].mean())

    def _held_out(self, heads: Sequence[Head], logits: Floats) -> HeldOut:
        views, features = self._validation.shape[1:]
        sizes = [len(rows) * views for _, rows in self._splits]
        folds = np.repeat(np.arange(len(sizes)), sizes)
        distances = np.empty(len(logits), np.float32)
        for fold, (seen, unseen) in enumerate(self._splits):
            known = self._validation[seen, : len(TEST_GROUPS)]
            neighbours = fit_neighbours(
                known, self._labels[seen], self._groups[seen], heads[fold], self._strengths
            )
            distances[folds == fold] = neighbours.distances(
                self._validation[unseen].reshape(-1, features), logits[folds == fold]
            )
        test_groups = np.resize(list(TEST_GROUPS), len(logits))
        return HeldOut(logits, self._truth, self._row_groups, test_groups, folds, distances)

    def _answers(self, members: Sequence[Callable[[Floats], Floats]], features: int) -> Floats:
        parts = [
            member(self._validation[rows, :, :features].reshape(-1, features))
            for member, (_, rows) in zip(members, self._splits, strict=True)
        ]
        return np.concatenate(parts)

    def _temperature(self, logits: Floats) -> float:
        return fit_temperature(logits, self._truth, self._row_groups)
