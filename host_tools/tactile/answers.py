"""What a model said about each sample under each degradation, and the degradations to try."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from edge.files import write_atomically
from edge.inference.verdict import Prediction
from host_tools.calibration import softmax
from host_tools.datasets.degradation import Degradation, Degradations

# The ranges of the paper's Figure 7, in the units of `Degradation`.
SWEEPS = {"blur": (1, 2, 4, 8, 16, 32, 64, 128, 256), "noise": (1, 10, 20, 30, 40, 50)}
SWEEP_STEPS = [(kind, sigma) for kind, sigmas in SWEEPS.items() for sigma in sigmas]
MAX_SWEPT_SAMPLES = 100


@dataclass(frozen=True)
class Answers:
    """Each array starts with the axes (samples, degradations)."""

    logits: NDArray[np.float32]
    """Before the temperature. They are there whatever the verdict."""
    temperatures: NDArray[np.float64]
    verdicts: NDArray[np.str_]
    sets: NDArray[np.bool_]
    """Which classes are in the prediction set. A retake has none."""

    @classmethod
    def of(
        cls,
        logits: NDArray[np.floating],
        temperature: float,
        predictions: Sequence[Prediction],
        classes: Sequence[str],
    ) -> Self:
        """From logits (samples, degradations, classes), and the predictions in their order."""
        sets = [[name in (each.prediction_set or ()) for name in classes] for each in predictions]
        return cls(
            logits.astype(np.float32),
            np.full(logits.shape[:2], temperature),
            np.reshape([each.verdict.value for each in predictions], logits.shape[:2]),
            np.reshape(sets, logits.shape),
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        arrays = ([getattr(part, field.name) for part in parts] for field in fields(cls))
        return cls(*map(np.concatenate, arrays))

    @classmethod
    def kept(cls, path: Path, compute: Callable[[], Self]) -> Self:
        """The answers saved at `path`, which are computed and saved unless they are there whole."""
        try:
            with path.open("rb") as file, np.load(file) as saved:
                return cls(**saved)
        except (FileNotFoundError, EOFError, BadZipFile, ValueError):
            answers = compute()
        buffer = io.BytesIO()
        np.savez(buffer, **vars(answers))
        write_atomically(path, buffer.getvalue())
        return answers

    def probabilities(self, *, scaled: bool = True) -> NDArray[np.float64]:
        return softmax(self.logits / self.temperatures[..., None] if scaled else self.logits)


def sweeps(samples: int, seed: int) -> tuple[NDArray[np.intp], Degradations]:
    """Which of so many samples to sweep, and for each a degradation for each of `SWEEP_STEPS`."""
    rng = np.random.default_rng(seed)
    rows = np.sort(rng.permutation(samples)[:MAX_SWEPT_SAMPLES])
    return rows, [
        [Degradation(**{kind: sigma}, seed=int(rng.integers(2**63))) for kind, sigma in SWEEP_STEPS]
        for _ in rows
    ]
