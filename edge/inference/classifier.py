"""A loaded model: frames in, predictions out."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from edge.errors import ModelError
from edge.images import Frame
from edge.inference.model_file import ModelFile, read_model
from edge.inference.quality import Quality, QualityLimits, measure_quality
from edge.inference.runtime import Network
from edge.inference.verdict import Prediction, decide


@dataclass(frozen=True)
class Classification:
    """A prediction with what it rests on, which is there whatever the verdict."""

    prediction: Prediction
    crop: Frame
    logits: NDArray[np.float32]
    """Before the temperature, in the order of the card's classes."""
    distance: float
    """From the training frames of the most probable class."""
    quality: Quality


class Classifier:
    """Runs a model, once it has given its known answer. Not for use by two threads at once."""

    def __init__(self, model: ModelFile, name: str = "the model", threads: int = 1) -> None:
        self.model = model
        self.card = model.card
        self.id = model.id
        try:
            self._network = Network(model.network, threads)
            self._check_known_answer()
        except ModelError as error:
            raise ModelError(f"{name}: {error}") from error

    @classmethod
    def load(cls, path: Path, threads: int = 1) -> Self:
        return cls(read_model(path), str(path), threads)

    def classify(
        self, frame: Frame, reference: Frame | None, force_n: float | None = None
    ) -> Classification:
        """Classify an RGB frame. Raises ModelError for input that the card rules out."""
        card = self.card
        crop = card.preprocessing.crop(frame, reference)
        quality = measure_quality(frame, card.preprocessing.used(reference))
        probabilities, logits, embedding = self._network.run(crop)
        logits = logits * np.float32(card.temperature)
        distance = float(self.model.neighbours.distances(embedding[None], logits[None])[0])
        prediction = decide(card.classes, probabilities, quality, distance, card.thresholds)
        if not card.preprocessing.subtracts_reference and _shows_no_contact(frame, reference):
            prediction = Prediction.retake(
                "The frame is like its reference. Check that the surface touches the gel."
            )
        if force_n is not None and not card.suits_force(force_n):
            prediction = Prediction.retake(
                f"The force was {force_n:.2f} N, but the model was trained at {card.force_n:.2f} N."
            )
        return Classification(prediction, crop, logits, distance, quality)

    def _check_known_answer(self) -> None:
        expected = np.array(self.card.known_answer)
        try:
            probabilities, logits, embedding = self._network.run(self.model.known_crop)
        except (RuntimeError, ValueError) as error:
            raise ModelError(
                f"the network does not fit its card ({error}). Export the model again."
            ) from error
        # Runtimes round int8 arithmetic differently, so their logits agree only roughly.
        tolerance = 0.25 + 0.1 * np.ptp(expected)
        if not (
            probabilities.shape == logits.shape == expected.shape
            and embedding.shape == (self.model.neighbours.features,)
            and self.model.neighbours.classes == len(expected)
            and np.abs(logits - expected).max() <= tolerance
            and abs(probabilities.sum() - 1) < 1e-3
        ):
            raise ModelError(
                "the network does not give the known answer on its card. Export the model again, "
                "and if that fails too, reinstall the interpreter."
            )


def _shows_no_contact(frame: Frame, reference: Frame | None) -> bool:
    """A model trained without references can take the bare gel's own shading for an imprint."""
    if reference is None or reference.shape != frame.shape:
        return False
    return measure_quality(frame, reference).contact < QualityLimits().min_contact
