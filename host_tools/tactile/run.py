"""A training run, and the folder that keeps it. Neither needs TensorFlow."""

from dataclasses import dataclass, fields
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from pydantic import BaseModel

from edge.errors import DataError
from edge.files import new_folder
from edge.images import Frame
from edge.inference.card import Card
from edge.inference.neighbours import Neighbours
from edge.inference.verdict import Prediction, Thresholds, decide
from host_tools.calibration import softmax
from host_tools.tactile.encoder import Encoded, Encoder
from host_tools.tactile.findings import Findings
from host_tools.tactile.head import Dense, Head, Stretch
from host_tools.tactile.held_out import HeldOut
from host_tools.tactile.quantization_cost import QuantizationCost
from host_tools.tactile.settings import Settings

FORMAT_VERSION = 3
_SUMMARY, _ARRAYS = "run.json", "arrays.npz"


@dataclass(frozen=True)
class Run:
    settings: Settings
    card: Card
    encoder: Encoder
    head: Head
    neighbours: Neighbours
    known_crop: Frame
    held_out: HeldOut
    findings: Findings
    cost: QuantizationCost
    random_split: bool = False
    """Whether a study ignored the groups, so that T was fitted on specimens seen in training."""

    @property
    def classes(self) -> list[str]:
        return self.card.classes

    @property
    def temperature(self) -> float:
        return self.card.temperature

    @property
    def thresholds(self) -> Thresholds:
        return self.card.thresholds

    def predictions(self, encoded: Encoded) -> list[Prediction]:
        """What the exported model would say of each view, sample after sample."""
        embeddings = encoded.embeddings.reshape(-1, encoded.embeddings.shape[-1])
        logits = self.head.logits(embeddings)
        return [
            decide(self.classes, probabilities, quality, distance, self.thresholds)
            for probabilities, quality, distance in zip(
                softmax(logits, self.temperature),
                (each for views in encoded.quality for each in views),
                self.neighbours.distances(embeddings, logits),
                strict=True,
            )
        ]


class _Version(BaseModel):
    format_version: int


class _Summary(_Version):
    settings: Settings
    findings: Findings
    cost: QuantizationCost
    stretch: Stretch
    body_trained_on: list[str]
    card: Card
    random_split: bool = False
    usual_logits: list[list[float]] | None = None
    strengths: int | None = None
    """How many features the neighbours have. Before format 3, the head read no others."""


def save_run(run: Run, folder: Path) -> None:
    usual_logits = run.neighbours.usual_logits
    summary = _Summary(
        format_version=FORMAT_VERSION,
        settings=run.settings,
        findings=run.findings,
        cost=run.cost,
        stretch=run.head.stretch,
        body_trained_on=sorted(run.encoder.trained_groups),
        card=run.card,
        random_split=run.random_split,
        usual_logits=None if usual_logits is None else usual_logits.tolist(),
        strengths=run.neighbours.features,
    )
    with new_folder(folder) as partial:
        (partial / _SUMMARY).write_text(summary.model_dump_json(indent=2), encoding="utf-8")
        np.savez(
            partial / _ARRAYS,
            int8_body=np.frombuffer(run.encoder.int8_body, np.uint8),
            float_body=np.frombuffer(run.encoder.float_body, np.uint8),
            neighbours=np.frombuffer(run.neighbours.to_bytes(), np.uint8),
            hidden_weights=run.head.hidden.weights,
            hidden_bias=run.head.hidden.bias,
            output_weights=run.head.output.weights,
            output_bias=run.head.output.bias,
            known_crop=run.known_crop,
            **vars(run.held_out),
        )


def load_run(folder: Path) -> Run:
    if not (folder / _SUMMARY).is_file():
        raise DataError(f"{folder}: is not a training run. Give a folder written by 'palpa train'.")
    try:
        text = (folder / _SUMMARY).read_bytes()
        if (version := _Version.model_validate_json(text).format_version) > FORMAT_VERSION:
            raise DataError(
                f"{folder}: has format version {version}, and this Palpa reads up to "
                f"{FORMAT_VERSION}. Upgrade Palpa."
            )
        summary = _Summary.model_validate_json(text)
        with np.load(folder / _ARRAYS) as arrays:
            hidden = Dense(arrays["hidden_weights"], arrays["hidden_bias"])
            strengths = summary.strengths or len(hidden.weights)
            return Run(
                summary.settings,
                summary.card,
                Encoder(
                    summary.card.preprocessing,
                    arrays["int8_body"].tobytes(),
                    arrays["float_body"].tobytes(),
                    frozenset(summary.body_trained_on),
                ),
                Head(
                    hidden, Dense(arrays["output_weights"], arrays["output_bias"]), summary.stretch
                ),
                Neighbours.from_bytes(
                    arrays["neighbours"].tobytes(), strengths, summary.usual_logits
                ),
                arrays["known_crop"],
                HeldOut(*(arrays[field.name] for field in fields(HeldOut))),
                summary.findings,
                summary.cost,
                summary.random_split,
            )
    except (BadZipFile, EOFError, FileNotFoundError, KeyError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise DataError(
            f"{folder}: is damaged ({cause}). Copy it again, or train again."
        ) from error
