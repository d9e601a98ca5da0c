"""A new temperature and new thresholds for an exported model, with no training or TensorFlow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge.errors import DataError
from edge.inference.classifier import Classifier
from edge.inference.model_file import ModelFile
from edge.manifest import Sample
from host_tools.datasets.degradation import TEST_GROUPS, groups_a_to_d
from host_tools.datasets.loading import group_hash, image_hash
from host_tools.tactile.conditions import force_of, gels_of
from host_tools.tactile.graph import with_logits_divided
from host_tools.tactile.held_out import HeldOut
from host_tools.tactile.prediction import classify_samples

MIN_PRESSES = 12


@dataclass(frozen=True)
class Recalibration:
    model: ModelFile
    used: int
    trained_on: int
    """Presses left out because the model was trained on them."""
    wrong_force: int
    """Presses left out because the model would send them back for their force."""
    knew_groups: bool
    """Whether the presses were of specimens that the model was trained on."""
    metrics_before: dict[str, float]


def recalibrate(
    classifier: Classifier, samples: Sequence[Sample], name: str, coverage: float | None = None
) -> Recalibration:
    """Refit on labelled presses that the model has not seen, under groups A to D as in training."""
    card = classifier.card
    known = set(card.trained_on)
    seen: list[Sample] = []
    unseen: list[Sample] = []
    for sample in samples:
        (seen if image_hash(sample.image) in known else unseen).append(sample)
    fresh = [
        each for each in unseen if (force := force_of(each)) is None or card.suits_force(force)
    ]
    if len(fresh) < MIN_PRESSES:
        raise DataError(
            f"{name}: recalibration needs {MIN_PRESSES} labelled presses, at the model's force, "
            f"that it was not trained on, and there are {len(fresh)}. Collect a few dozen."
        )
    labels = np.array([_class_index(card.classes, sample) for sample in fresh])
    if missing := [label for i, label in enumerate(card.classes) if i not in labels]:
        raise DataError(
            f"{name}: no new press is labelled {', '.join(map(repr, missing))}, so the "
            "confidence would be fitted to the other classes alone. Add presses of every class."
        )

    answers = classify_samples(classifier.model, fresh, groups_a_to_d(len(fresh)))
    logits, distances, quality = zip(
        *((each.logits, each.distance, each.quality) for each in answers), strict=True
    )
    held_out = HeldOut(
        logits=np.array(logits),
        labels=labels.repeat(len(TEST_GROUPS)),
        groups=np.repeat([sample.group for sample in fresh], len(TEST_GROUPS)),
        test_groups=np.tile(list(TEST_GROUPS), len(fresh)),
        folds=np.zeros(len(logits), np.intp),
        distances=np.array(distances),
    )
    # Specimens that the model was trained on flatter it, so they may only make it more cautious.
    known_groups = {*card.trained_groups, *(group_hash(each.group) for each in seen)}
    knew_groups = any(group_hash(each.group) in known_groups for each in fresh)
    temperature = max(held_out.fit_temperature(), card.temperature if knew_groups else 0)
    thresholds = held_out.fit_thresholds(
        temperature,
        card.thresholds.coverage if coverage is None else coverage,
        quality,
    )
    if knew_groups:
        lowest = min(thresholds.min_probability, card.thresholds.min_probability)
        thresholds = thresholds.model_copy(update={"min_probability": lowest})
    rise = temperature / card.temperature
    changes = {
        "temperature": temperature,
        "thresholds": thresholds,
        "gels": gels_of(fresh),
        "recalibrated_from": classifier.id,
        "calibrated_on": sorted({image_hash(sample.image) for sample in fresh}),
        "metrics": card.metrics | held_out.metrics(temperature, thresholds),
        "known_answer": [logit / rise for logit in card.known_answer],
    }
    model = replace(
        classifier.model,
        network=with_logits_divided(classifier.model.network, rise),
        card=card.model_copy(update=changes),
    )
    before = held_out.metrics(card.temperature, card.thresholds)
    return Recalibration(
        model, len(fresh), len(seen), len(unseen) - len(fresh), knew_groups, before
    )


def _class_index(classes: list[str], sample: Sample) -> int:
    try:
        return [name.casefold() for name in classes].index(sample.label.casefold())
    except ValueError:
        raise DataError(
            f"{sample.image}: is labelled {sample.label!r}, but the model knows only "
            f"{', '.join(classes)}. Fix the label, or train a new model."
        ) from None
