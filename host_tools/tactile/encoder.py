"""Preprocessing and a converted body: samples in, embeddings out. This needs no TensorFlow."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from threading import get_ident

import numpy as np
from numpy.typing import NDArray

from edge.images import Frame
from edge.inference.neighbours import Floats
from edge.inference.preprocessing import Preprocessing
from edge.inference.quality import Quality, measure_quality
from edge.inference.runtime import Network
from edge.manifest import Sample
from host_tools.datasets.degradation import Degradations
from host_tools.datasets.loading import checked_frames
from host_tools.parallel import parallel_map
from host_tools.tactile.cropping import training_crops
from host_tools.tactile.recipes import View


def to_input(crops: NDArray[np.uint8]) -> Floats:
    """What a float body takes: levels about zero, spread like normalised ImageNet pictures."""
    return np.asarray((crops.astype(np.float32) - 128) / 64, np.float32)


@dataclass(frozen=True)
class Encoded:
    embeddings: Floats
    """(samples, views, features)"""
    quality: list[list[Quality]]


@dataclass(frozen=True)
class Encoder:
    preprocessing: Preprocessing
    int8_body: bytes
    float_body: bytes
    trained_groups: frozenset[str] = frozenset()
    """The groups on which the body's weights were trained."""

    def encode(
        self,
        samples: Sequence[Sample],
        degradations: Degradations,
        int8: bool = True,
    ) -> Encoded:
        """Each sample under each of its degradations, exactly as the Pi would see it."""
        quality: list[list[Quality]] = [[] for _ in samples]

        def crops(row: int) -> Iterable[Frame]:
            frame, reference = checked_frames(self.preprocessing, samples[row])
            for degradation in degradations[row]:
                degraded = degradation.apply(frame)
                quality[row].append(measure_quality(degraded, self.preprocessing.used(reference)))
                yield self.preprocessing.crop(degraded, reference)

        return Encoded(
            self.embed(
                crops, len(samples), f"Running the {'int8' if int8 else 'float'} body", int8
            ),
            quality,
        )

    def embed_views(self, samples: Sequence[Sample], views: Sequence[Sequence[View]]) -> Floats:
        """(samples, views, features), for training."""
        return self.embed(
            lambda row: training_crops(self.preprocessing, samples[row], views[row]),
            len(samples),
            "Running the body on varied frames",
        )

    def embed(
        self,
        crops: Callable[[int], Iterable[Frame]],
        rows: int,
        description: str,
        int8: bool = True,
    ) -> Floats:
        """The embeddings of `crops(row)` for each row, on every core."""
        network_of = cache(lambda _thread: Network(self.int8_body if int8 else self.float_body))

        def embed_row(row: int) -> Floats:
            network = network_of(get_ident())
            inputs = crops(row) if int8 else map(to_input, crops(row))
            return np.array([network.run(each)[0] for each in inputs])

        return np.array(list(parallel_map(embed_row, range(rows), description, threads=True)))
