"""Making an encoder: the one step of training that needs TensorFlow."""

import hashlib
import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge.errors import ModelError
from edge.files import write_atomically
from edge.inference.preprocessing import Preprocessing
from edge.manifest import Sample
from host_tools.datasets.loading import data_sha256, label_indices
from host_tools.datasets.splits import grouped_folds
from host_tools.parallel import parallel_map
from host_tools.progress import track
from host_tools.tactile.conversion import convert
from host_tools.tactile.cropping import lighting_of, training_crops
from host_tools.tactile.encoder import Encoder, to_input
from host_tools.tactile.lighting import Lighting
from host_tools.tactile.networks import build_body, load_weights
from host_tools.tactile.pooling import fit_axes, with_pooling
from host_tools.tactile.recipes import draw_view
from host_tools.tactile.settings import ARCHITECTURES, Settings
from host_tools.tactile.tensorflow_setup import keras
from host_tools.tactile.weights import read_weights

_RANGE_FRAMES = 64
_BATCH = 32
_SCRATCH_RATE, _TUNING_RATE = 3e-3, 2e-4
_CALIBRATION_FOLDS = 3
"""A trained body leaves one of so many folds unseen, for T and the thresholds."""
_EPOCHS_PER_READ = 4
_FRAMES_PER_READ = 1024


def make_encoder(
    samples: Sequence[Sample],
    preprocessing: Preprocessing,
    settings: Settings,
    checkpoints: Path | None,
) -> Encoder:
    keras.utils.set_random_seed(settings.seed)
    rng = np.random.default_rng(settings.seed)
    body = build_body(ARCHITECTURES[settings.arch])
    if settings.weights:
        try:
            load_weights(body, read_weights(settings.weights))
        except (KeyError, ValueError) as error:
            raise ModelError(
                f"{settings.weights}: its tensors do not fit the architecture {settings.arch!r}. "
                "'compact' and 'paper' take a ResNet-18 in timm's layout. Give one, or --scratch."
            ) from error
    trained_groups: frozenset[str] = frozenset()
    if not settings.frozen:
        seen, _ = grouped_folds(samples, _CALIBRATION_FOLDS, settings.seed)[0]
        samples = [samples[row] for row in seen]
        trained_groups = frozenset(sample.group for sample in samples)
        _train(body, samples, preprocessing, settings, checkpoints)

    # The ranges cover degraded frames whatever the recipe, so that recipes can share a body.
    chosen = [samples[row] for row in rng.permutation(len(samples))[:_RANGE_FRAMES]]
    crops = _draw_crops(chosen, preprocessing, "robust", None, 1, rng)[:, 0]
    exact = convert(body)
    axes = fit_axes(exact, map(to_input, crops))
    return Encoder(
        preprocessing,
        with_pooling(convert(body, crops), axes),
        with_pooling(exact, axes),
        trained_groups,
    )


def _train(
    body: Any,
    samples: Sequence[Sample],
    preprocessing: Preprocessing,
    settings: Settings,
    checkpoints: Path | None,
) -> None:
    """Train the body under a linear head, which is then thrown away."""
    labels, lighting = label_indices(samples), lighting_of(preprocessing, samples)
    pooled = keras.layers.GlobalAveragePooling2D()(body.outputs[-1])
    model = keras.Model(body.inputs, keras.layers.Dense(int(labels.max()) + 1)(pooled))
    steps = math.ceil(settings.epochs * len(samples) / _BATCH)
    rate = _TUNING_RATE if settings.weights else _SCRATCH_RATE
    model.compile(
        keras.optimizers.AdamW(keras.optimizers.schedules.CosineDecay(rate, steps), 0.05),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True),
        jit_compile=False,
    )
    model.optimizer.build(model.trainable_variables)
    checkpoint = None
    if checkpoints:
        key = hashlib.sha256(f"{settings}{data_sha256(samples)}".encode()).hexdigest()
        checkpoint = checkpoints / f"{key}.npz"
    done = _restore(model, checkpoint) if checkpoint and checkpoint.exists() else 0
    # Decoding a file costs more than a view of it, so each read serves several epochs.
    for epoch in track(range(done, settings.epochs, _EPOCHS_PER_READ), "Training the body"):
        rng = np.random.default_rng([settings.seed, epoch])
        views = min(_EPOCHS_PER_READ, settings.epochs - epoch)
        parts = math.ceil(len(samples) / _FRAMES_PER_READ)
        for rows in np.array_split(rng.permutation(len(samples)), parts):
            crops = _draw_crops(
                [samples[i] for i in rows], preprocessing, settings.recipe, lighting, views, rng
            )
            order = rng.permutation(len(rows) * views)
            for batch in np.array_split(order, math.ceil(len(order) / _BATCH)):
                row, view = np.divmod(batch, views)
                model.train_on_batch([to_input(crops[row, view])], labels[rows[row]])
        if checkpoint:
            _keep(model, epoch + views, checkpoint)


def _state(model: Any) -> list[Any]:
    return [*model.weights, *model.optimizer.variables]


def _keep(model: Any, epochs: int, path: Path) -> None:
    data = io.BytesIO()
    np.savez(data, *(variable.numpy() for variable in _state(model)), epochs=epochs)
    write_atomically(path, data.getvalue(), durable=True)


def _restore(model: Any, path: Path) -> int:
    """Go back to a checkpoint, and return how many epochs it has behind it."""
    with np.load(path) as arrays:
        for number, variable in enumerate(_state(model)):
            variable.assign(arrays[f"arr_{number}"])
        return int(arrays["epochs"])


def _draw_crops(
    samples: Sequence[Sample],
    preprocessing: Preprocessing,
    recipe: str,
    lighting: Lighting | None,
    views: int,
    rng: np.random.Generator,
) -> NDArray[np.uint8]:
    """(samples, views, size, size, 3)"""
    tasks = [
        (sample, [draw_view(recipe, rng, lighting) for _ in range(views)]) for sample in samples
    ]
    crops = parallel_map(
        lambda task: list(training_crops(preprocessing, *task)), tasks, "Cropping", threads=True
    )
    return np.array(list(crops))
