"""Fitting the window to a dataset, and cutting crops out of its files."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edge.errors import DataError
from edge.images import Frame
from edge.inference.preprocessing import Preprocessing, halve
from edge.inference.quality import imprint, thumbnail
from edge.manifest import Sample
from host_tools.datasets.loading import checked_frames, read_frames
from host_tools.parallel import parallel_map
from host_tools.tactile.lighting import Lighting, fit_lighting
from host_tools.tactile.recipes import View
from host_tools.tactile.settings import CROP_SIZE

_SMALLEST_SIDE, _LARGEST_SIDE = 32, 16384
_MAX_FRAMES, _LIGHTING_FRAMES = 200, 64
_IMPRINT_LEFT_OUT = 0.01
"""The share of the training imprints that may lie beyond each side of the window."""


def fit_preprocessing(samples: Sequence[Sample]) -> Preprocessing:
    """The window, as square as the frame allows, that holds nearly all of the imprints."""
    height, width = read_frames(samples[0])[0].shape[:2]
    if not _SMALLEST_SIDE <= min(width, height) <= max(width, height) <= _LARGEST_SIDE:
        raise DataError(
            f"{samples[0].image}: is {width} × {height}. Give frames of {_SMALLEST_SIDE} to "
            f"{_LARGEST_SIDE} pixels a side."
        )

    def change_in(sample: Sample) -> NDArray[np.float32]:
        frame, reference = read_frames(sample)
        for path, image in ((sample.image, frame), (sample.reference, reference)):
            if image is not None and image.shape[:2] != (height, width):
                raise DataError(
                    f"{path}: is {image.shape[1]} × {image.shape[0]}, but {samples[0].image} is "
                    f"{width} × {height}. A model sees one scale, so give frames of one size."
                )
        return thumbnail(frame) - (0 if reference is None else thumbnail(reference))

    # Every file is read, so that a bad one stops the run now and not minutes into it.
    changes = parallel_map(change_in, samples, "Reading frames", threads=True)
    step = math.ceil(len(samples) / _MAX_FRAMES)
    kept = np.array([change for i, change in enumerate(changes) if i % step == 0])
    has_references = samples[0].reference is not None
    if not has_references:
        kept -= np.median(kept, axis=0)
    energy = np.mean([_share_of_imprint(change) for change in kept], axis=0)

    (left, right), (top, bottom) = _span(energy.sum(0), width), _span(energy.sum(1), height)
    side = max(right - left, bottom - top, min(width, height) / 4)
    (left, across), (top, down) = (
        _place(left, right, side, width),
        _place(top, bottom, side, height),
    )
    return Preprocessing(
        frame_width=width,
        frame_height=height,
        window=(left, top, across, down),
        size=CROP_SIZE,
        subtracts_reference=has_references,
        removes_shading=not has_references,
    )


def lighting_of(preprocessing: Preprocessing, samples: Sequence[Sample]) -> Lighting | None:
    chosen = samples[:: math.ceil(len(samples) / _LIGHTING_FRAMES)]
    return fit_lighting(preprocessing.crop(*checked_frames(preprocessing, each)) for each in chosen)


def training_crops(
    preprocessing: Preprocessing, sample: Sample, views: Sequence[View]
) -> Iterator[Frame]:
    """A crop for each view. Large frames are halved first, as preprocessing would do afterwards."""
    frame, reference = checked_frames(preprocessing, sample)
    noise_left = 1.0
    while min(preprocessing.window[2:]) >= 2 * preprocessing.size:
        frame, reference = halve(frame), None if reference is None else halve(reference)
        noise_left /= 2
        preprocessing = preprocessing.model_copy(
            update={
                "frame_width": frame.shape[1],
                "frame_height": frame.shape[0],
                "window": tuple(each // 2 for each in preprocessing.window),
            }
        )
    for view in views:
        degradation = replace(view.degradation, noise=view.degradation.noise * noise_left)
        yield replace(view, degradation=degradation).crop(preprocessing, frame, reference)


def _share_of_imprint(change: NDArray[np.float32]) -> NDArray[np.float32]:
    energy = imprint(change) ** 2
    # The median stands for the noise, which covers the whole frame.
    energy = np.maximum(energy - 2 * np.median(energy), 0) + 1e-9
    return np.asarray(energy / energy.sum(), np.float32)


def _span(profile: NDArray[np.float32], length: int) -> tuple[float, float]:
    edges = np.linspace(0, length, len(profile) + 1)
    below = np.concatenate([[0], np.cumsum(profile) / profile.sum()])
    start, end = np.interp([_IMPRINT_LEFT_OUT, 1 - _IMPRINT_LEFT_OUT], below, edges)
    return float(start), float(end)


def _place(start: float, end: float, side: float, length: int) -> tuple[int, int]:
    """The start and length of a stretch of `side` around a span, within the frame."""
    kept = min(round(side), length)
    return int(np.clip(round((start + end - kept) / 2), 0, length - kept)), kept
