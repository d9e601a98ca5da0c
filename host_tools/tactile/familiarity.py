"""Choosing the training frames that a model carries, to tell familiar frames from others."""

import numpy as np
from numpy.typing import NDArray

from edge.inference.neighbours import (
    STEPS_PER_SPREAD,
    Floats,
    Neighbours,
    neighbour_type,
    squared_distances,
)
from host_tools.datasets.splits import Indices
from host_tools.tactile.head import Head

_MAX_SAMPLES = 500


def fit_neighbours(
    embeddings: Floats, labels: Indices, groups: NDArray[np.str_], head: Head, strengths: int
) -> Neighbours:
    """From (samples, views, features), where view 0 is clean and each other view is one kind.

    Only the leading `strengths` are kept. With the correlations too, more strangers pass as known.
    """
    kept = _thinned(labels)
    embeddings, labels, groups = embeddings[kept], labels[kept], groups[kept]
    logits = head.logits(embeddings[:, 0])
    embeddings = embeddings[..., :strengths]
    clean = embeddings[:, 0]
    members = [labels == label for label in np.unique(labels)]
    spread = np.concatenate([clean[rows] - clean[rows].mean(axis=0) for rows in members]).std(0)
    # A channel that hardly ever fires must not outweigh the rest when it does.
    spread += 0.05 * spread.mean() + 1e-6
    centre = clean.mean(axis=0)
    positions = np.clip(np.rint((embeddings - centre) / spread * STEPS_PER_SPREAD), -127, 127)

    rows = np.zeros(embeddings.shape[:2], neighbour_type(len(centre)))
    rows["label"], rows["position"] = labels[:, None], positions
    for view in range(embeddings.shape[1]):
        for member in members:
            rows["spacing"][member, view] = _spacing(positions[member, view], groups[member])
    usual_logits = [logits[member].mean(axis=0) for member in members]
    return Neighbours(centre, spread, rows.ravel(), usual_logits)


def _thinned(labels: Indices) -> Indices:
    """Evenly spaced samples of each class, so that the file's size has a limit."""
    classes = np.unique(labels)
    quota = max(8, _MAX_SAMPLES // len(classes))
    members = (np.flatnonzero(labels == label) for label in classes)
    return np.concatenate(
        [rows[np.linspace(0, len(rows) - 1, min(quota, len(rows)), dtype=int)] for rows in members]
    )


def _spacing(positions: Floats, groups: NDArray[np.str_]) -> float:
    """The mean squared distance to the nearest frame of another group."""
    # Frames that differ by one spread in each feature are twice this far apart.
    one_spread = float(positions.shape[1] * STEPS_PER_SPREAD**2)
    apart = groups[:, None] != groups
    if not apart.any():
        return 2 * one_spread
    nearest = np.where(apart, squared_distances(positions, positions), np.inf).min(axis=1)
    return max(float(nearest.mean()), 0.01 * one_spread)
