"""From a run to a checked model file. This needs no TensorFlow."""

from pathlib import Path

import numpy as np

from edge.errors import ModelError
from edge.files import write_atomically
from edge.inference.classifier import Classifier
from edge.inference.model_file import ModelFile, parse_model, read_model
from edge.inference.runtime import Network
from host_tools.calibration import softmax
from host_tools.tactile.graph import with_head
from host_tools.tactile.run import Run


def build_model(run: Run, name: str = "the run") -> ModelFile:
    if run.random_split:
        raise ModelError(
            f"{name}: comes from a study with --random-split, so its confidence is too high for "
            "new specimens. Nothing was exported. Use 'palpa train', or study again by group."
        )
    if objection := run.cost.objection():
        raise ModelError(
            f"{name}: on held-out groups, int8 {objection}. Nothing was exported. Train again "
            "with another --seed or --arch, which gives other quantization ranges."
        )
    network = with_head(run.encoder.int8_body, run.head, run.temperature, run.neighbours.features)
    return ModelFile(network, run.card, run.known_crop, run.neighbours)


def write_model(model: ModelFile, path: Path) -> None:
    """Write the file, once its very bytes load as on the Pi and give calibrated probabilities."""
    if path.exists() and not _is_replaceable(path):
        raise ModelError(
            f"{path}: already exists and is not a model of Palpa's. Choose another name."
        )
    data = model.to_bytes()
    finished = parse_model(data, str(path))
    Classifier(finished, str(path))
    # A bare interpreter is given the whole file, card and all.
    probabilities = Network(data).run(finished.known_crop)[0]
    if np.abs(probabilities - softmax(finished.card.known_answer)).max() > 0.05:
        raise ModelError(f"{path}: would not give the run's probabilities. Train again.")
    write_atomically(path, data)


def _is_replaceable(path: Path) -> bool:
    try:
        read_model(path)
    except ModelError:
        return path.is_file() and path.stat().st_size == 0
    return True
