"""Fitting a head: the mean of a linear discriminant and a small perceptron.

The discriminant finds the faint features that survive blur, and the perceptron learns that blur
changes what a feature means. Their mistakes differ, so together they make fewer than either.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from edge.inference.neighbours import Floats
from host_tools.datasets.splits import Indices
from host_tools.tactile.head import Dense, Head, Stretch

_SHRINKAGE = 0.03
_MAX_HIDDEN_UNITS = 256
_BATCH = 256
_STEPS = 400
_INPUT_SPREAD = 1 / 3
_STRETCH_POWER = 1 / 3
_CLEAR_LOSS = 0.01


@dataclass(frozen=True)
class Perceptron:
    hidden: Dense
    output: Dense

    def __call__(self, embeddings: Floats) -> Floats:
        return self.output(np.maximum(self.hidden(embeddings), 0))


def flat(embeddings: Floats, labels: Indices) -> tuple[Floats, Indices]:
    """(samples, views, features) and the samples' labels, as one row for each view."""
    return embeddings.reshape(-1, embeddings.shape[-1]), labels.repeat(embeddings.shape[1])


def fit_discriminant(embeddings: Floats, labels: Indices) -> Dense:
    """Linear discriminant analysis of (rows, features), with every class in `labels`."""
    rows, centre, spread = _standardised(embeddings)
    means = np.array([rows[labels == label].mean(axis=0) for label in range(labels.max() + 1)])
    rows -= means[labels]
    covariance = rows.T @ rows / len(rows)
    covariance[np.diag_indices_from(covariance)] += _SHRINKAGE
    weights = cho_solve(cho_factor(covariance), means.T)
    return _on_raw_inputs(weights, -0.5 * (means * weights.T).sum(axis=1), centre, spread)


def fit_perceptron(embeddings: Floats, labels: Indices, seed: int) -> Perceptron:
    from sklearn.neural_network import MLPClassifier  # Slow to import, and export never needs it.

    rows, centre, spread = _standardised(embeddings)
    batch = min(_BATCH, len(rows))
    fitted = MLPClassifier(
        (min(_MAX_HIDDEN_UNITS, len(centre) // 2),),
        alpha=0.05,
        batch_size=batch,
        max_iter=math.ceil(_STEPS * batch / len(rows)),
        random_state=seed,
    ).fit(rows * np.float32(_INPUT_SPREAD), labels)
    weights, bias = fitted.coefs_[1], fitted.intercepts_[1]
    if len(bias) == 1:  # For two classes, scikit-learn keeps only the difference of the logits.
        weights, bias = np.hstack([-weights, weights]) / 2, np.hstack([-bias, bias]) / 2
    hidden = _on_raw_inputs(fitted.coefs_[0], fitted.intercepts_[0], centre, spread / _INPUT_SPREAD)
    return Perceptron(hidden, Dense(weights, bias))


def blend(
    discriminant: Dense, perceptron: Perceptron, shares: tuple[float, float], offset: Floats
) -> Head:
    """One head, whose logits are the sum of the two weighted by `shares`, plus `offset`."""
    layers = list(zip((discriminant, perceptron.output), shares, strict=True))
    return Head(
        perceptron.hidden,
        Dense(
            np.vstack([layer.weights * share for layer, share in layers]),
            np.sum([layer.bias * share for layer, share in layers], axis=0) + offset,
        ),
    )


def fit_stretch(logits: Floats, loss: Callable[[Floats], float]) -> Stretch:
    """The usual stretch, or none if it clearly raises the loss of held-out `logits`.

    A few dozen groups cannot choose the power: their choice does worse on new data than this one.
    """
    stretch = Stretch(_STRETCH_POWER, float(np.median(logits.var(axis=1))) or 1.0)
    return stretch if loss(stretch(logits)) < (1 + _CLEAR_LOSS) * loss(logits) else Stretch()


def _standardised(embeddings: Floats) -> tuple[Floats, Floats, Floats]:
    centre, spread = embeddings.mean(axis=0), embeddings.std(axis=0)
    spread += 0.05 * spread.mean() + 1e-6
    return (embeddings - centre) / spread, centre, spread


def _on_raw_inputs(weights: Floats, bias: Floats, centre: Floats, spread: Floats) -> Dense:
    weights = weights / spread[:, None]
    return Dense(weights.astype(np.float32), (bias - centre @ weights).astype(np.float32))
