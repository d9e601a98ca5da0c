"""Answers on groups that nothing was trained on, and the temperature and thresholds they give."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import NDArray

from edge.inference.neighbours import Floats
from edge.inference.quality import Quality, QualityLimits
from edge.inference.verdict import Thresholds
from host_tools.calibration import Predictions, assess, fit_set_threshold, fit_temperature, softmax
from host_tools.datasets.degradation import TEST_GROUPS
from host_tools.datasets.splits import Indices

_CLEAN_FRAMES_UNFAMILIAR = 0.09
"""Fewer lets real surfaces that were left out of training pass as known ones."""
_LEAST_DISTANCE_LIMIT = 1.1
_CONTACT_FRAMES_RETAKEN = 0.003
_CLEAN_FRAMES_FAINT = 0.02
_LEAST_SHARPNESS = 0.29


@dataclass(frozen=True)
class HeldOut:
    """One row for each view of each held-out sample."""

    logits: Floats
    """Of the int8 body, before the temperature."""
    labels: Indices
    groups: NDArray[np.str_]
    test_groups: NDArray[np.str_]
    folds: Indices
    distances: Floats

    @property
    def clean(self) -> NDArray[np.bool_]:
        return np.asarray(self.test_groups == "A")

    def fit_temperature(self) -> float:
        return fit_temperature(self.logits, self.labels, self.groups)

    def fit_thresholds(
        self, temperature: float, coverage: float, quality: Sequence[Quality]
    ) -> Thresholds:
        probabilities = softmax(self.logits, temperature)
        overall = fit_set_threshold(probabilities, self.labels, self.groups, coverage)
        max_distance = np.quantile(self.distances[self.clean], 1 - _CLEAN_FRAMES_UNFAMILIAR)
        return Thresholds(
            coverage=coverage,
            min_probability=min(
                overall, _class_balanced_threshold(probabilities, self.labels, coverage)
            ),
            max_distance=max(float(max_distance), _LEAST_DISTANCE_LIMIT),
            quality=fit_quality_limits(quality),
        )

    def metrics(self, temperature: float, thresholds: Thresholds) -> dict[str, float]:
        probabilities = softmax(self.logits, temperature)
        predictions = Predictions.from_probabilities(probabilities, self.labels, self.groups)
        sets = thresholds.prediction_sets(probabilities)
        metrics = {
            "held_out_groups": float(predictions.n_groups),
            "coverage": float(sets[np.arange(len(sets)), self.labels].mean()),
            "mean_set_size": float(sets.sum(axis=1).mean()),
        }
        parts = {"": predictions, "clean_": predictions[self.clean]}
        for prefix, part in (parts | {"degraded_": predictions[~self.clean]}).items():
            assessment = assess(part)
            for name, estimate in (("accuracy", assessment.accuracy), ("ece", assessment.ece)):
                metrics[f"{prefix}{name}"] = estimate.value
                metrics[f"{prefix}{name}_low"] = estimate.low
                metrics[f"{prefix}{name}_high"] = estimate.high
            metrics[f"{prefix}ece_floor"] = assessment.ece_floor.mean
        return metrics


def _class_balanced_threshold(
    probabilities: NDArray[np.float64], labels: Indices, coverage: float
) -> float:
    """Overall coverage alone can be met by never naming a rare class, confidently."""
    true_probability = probabilities[np.arange(len(labels)), labels]
    covered_up_to = np.where(probabilities.argmax(axis=1) == labels, 1, true_probability)
    order = np.argsort(covered_up_to)
    missed = np.cumsum(1 / np.bincount(labels)[labels[order]])
    return float(covered_up_to[order[np.searchsorted(missed, (1 - coverage) * missed[-1])]])


def fit_quality_limits(quality: Sequence[Quality]) -> QualityLimits:
    """Limits that nearly every frame of groups A to D passes.

    Each also has a floor, so that a few dark, empty or blurred frames cannot switch it off.
    The frames go round the groups, starting with A.
    """
    brightness, contact, sharpness, relief = np.array([astuple(each) for each in quality]).T
    usual = QualityLimits()
    faintest = max(np.quantile(contact, _CONTACT_FRAMES_RETAKEN), usual.min_contact)
    softest = max(0.95 * sharpness.min(), min(_LEAST_SHARPNESS, 0.95 * np.median(sharpness)))
    return QualityLimits(
        min_brightness=float(max(0.5 * brightness.min(), 0.25 * np.median(brightness))),
        max_brightness=float(max(usual.max_brightness, (np.median(brightness) + 255) / 2)),
        # Where every imprint is deep, the limit need not touch the faintest of them.
        min_contact=float(min(faintest, 0.4 * np.median(contact))),
        min_sharpness=float(min(softest, usual.min_sharpness)),
        min_relief=float(0.9 * np.quantile(relief[:: len(TEST_GROUPS)], _CLEAN_FRAMES_FAINT)),
    )
