"""What Palpa says about a frame, and how probabilities become that."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from edge.inference.quality import Quality, QualityLimits
from edge.kudo import kudo_patterns


class Verdict(StrEnum):
    CONFIDENT = "confident"
    UNCERTAIN = "uncertain"
    UNFAMILIAR = "unfamiliar"
    RETAKE = "retake"
    UNCLASSIFIED = "unclassified"


class Prediction(BaseModel):
    """A result's fields from `label` on."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    label: str | None = None
    confidence: float | None = None
    probabilities: dict[str, float] | None = None
    prediction_set: list[str] | None = None
    """The classes that cannot be ruled out, most probable first. Never empty."""
    verdict: Verdict
    reason: str | None = None
    """A sentence for the operator, unless the verdict is `confident`."""
    neoplastic: float | None = None
    """The probability of a neoplastic class, from Kudo models and only beside a label."""

    @classmethod
    def retake(cls, reason: str) -> Self:
        return cls(verdict=Verdict.RETAKE, reason=reason)

    @classmethod
    def unclassified(cls, reason: str) -> Self:
        return cls(verdict=Verdict.UNCLASSIFIED, reason=reason)

    @classmethod
    def from_set(
        cls,
        classes: Sequence[str],
        probabilities: NDArray[np.floating],
        kept: NDArray[np.bool_],
        unfamiliar: str | None,
    ) -> Self:
        """The verdict on the classes that are `kept`. `unfamiliar` says why there is no label."""
        by_class = dict(zip(classes, probabilities.tolist(), strict=True))
        members = [classes[i] for i in np.argsort(-probabilities, kind="stable") if kept[i]]
        if unfamiliar:
            return cls(
                probabilities=by_class,
                prediction_set=members,
                verdict=Verdict.UNFAMILIAR,
                reason=unfamiliar,
            )
        alone = len(members) == 1
        return cls(
            label=members[0],
            confidence=by_class[members[0]],
            probabilities=by_class,
            prediction_set=members,
            verdict=Verdict.CONFIDENT if alone else Verdict.UNCERTAIN,
            reason=None if alone else f"{len(members)} classes cannot be ruled out.",
        )


class Thresholds(BaseModel):
    """The limits between verdicts, fitted on held-out groups."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    coverage: float = Field(gt=0, lt=1)
    min_probability: float = Field(ge=0, le=1)
    """The conformal threshold: a class this probable is in the prediction set."""
    max_distance: float = Field(ge=0)
    """A frame further than this from its neighbours in the training data is unfamiliar."""
    quality: QualityLimits

    def prediction_sets(self, probabilities: NDArray[np.floating]) -> NDArray[np.bool_]:
        return prediction_sets(probabilities, self.min_probability, self.coverage)


def prediction_sets(
    probabilities: NDArray[np.floating], min_probability: float, coverage: float
) -> NDArray[np.bool_]:
    """Which classes are in each row's set, as (frames, classes).

    Where no class reaches the threshold, the conformal set is empty. Naming the top class alone
    would call the most doubtful frames confident, so classes are added until together they do.
    """
    order = np.argsort(-probabilities, axis=1, kind="stable")
    ranked = np.take_along_axis(probabilities, order, axis=1)
    mass_above = np.cumsum(ranked, axis=1) - ranked
    kept = (ranked >= min_probability) | (mass_above < min(min_probability, coverage))
    sets = np.empty_like(kept)
    np.put_along_axis(sets, order, kept, axis=1)
    return np.asarray(sets)


def decide(
    classes: list[str],
    probabilities: NDArray[np.floating],
    quality: Quality,
    distance: float,
    limits: Thresholds,
) -> Prediction:
    """The prediction for one frame."""
    if objection := limits.quality.objection(quality):
        return Prediction.retake(objection)
    kept = limits.prediction_sets(probabilities[None])[0]
    unfamiliar = None
    if quality.relief < limits.quality.min_relief:
        unfamiliar = "The frame shows less of an imprint than those that the model was trained on."
    elif distance > limits.max_distance:
        unfamiliar = "The imprint is unlike those that the model was trained on."
    prediction = Prediction.from_set(classes, probabilities, kept, unfamiliar)
    patterns = kudo_patterns(classes)
    if unfamiliar or not patterns:
        return prediction
    shares = zip(classes, probabilities.tolist(), strict=True)
    neoplastic = sum(share for name, share in shares if patterns[name].neoplastic)
    return prediction.model_copy(update={"neoplastic": min(1.0, float(neoplastic))})
