"""What the benchmarks of the tactile model share: the data, and training beside a held-out test."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from host_tools.calibration import Predictions, assess
from host_tools.datasets.degradation import TEST_GROUPS, groups_a_to_d
from host_tools.datasets.loading import data_sha256, load_dataset
from host_tools.datasets.splits import grouped_folds
from host_tools.tactile.run import load_run, save_run
from host_tools.tactile.training import train

DATA = Path(os.environ.get("PALPA_REFERENCE_DATA", Path(__file__).parents[2] / "shared" / "data"))


def reference_dataset(name):
    if not (DATA / name).exists():
        sys.exit(f"{DATA / name} is missing. Set PALPA_REFERENCE_DATA.")
    return load_dataset(DATA / name)


def trained(samples, settings, encoder=None):
    """A run. With PALPA_RUN_CACHE set to a folder, benchmarks share runs and can be resumed."""
    cache = os.environ.get("PALPA_RUN_CACHE")
    if not cache:
        return train(samples, settings, encoder)
    name = f"{data_sha256(samples)[:12]}-{settings.arch}-{settings.recipe}-{settings.seed}"
    if not Path(cache, name).exists():
        save_run(train(samples, settings, encoder), Path(cache, name))
    return load_run(Path(cache, name))


def five_folds(samples, seed=0):
    """Each fold's training samples, test samples and the test samples' groups A to D."""
    degradations = groups_a_to_d(len(samples))
    for seen, unseen in grouped_folds(samples, seed=seed):
        yield (
            [samples[row] for row in seen],
            [samples[row] for row in unseen],
            [degradations[row] for row in unseen],
        )


@dataclass
class Tally:
    """Verdicts on groups A to D, sample after sample. A frame with no probabilities is wrong."""

    classes: list
    samples: list
    answers: list

    def predictions(self):
        blank = dict.fromkeys(self.classes, np.nan)
        rows = [list((answer.probabilities or blank).values()) for answer in self.answers]
        labels = [self.classes.index(sample.label) for sample in self.samples]
        groups = [sample.group for sample in self.samples]
        return Predictions.from_probabilities(
            rows, np.repeat(labels, len(TEST_GROUPS)), np.repeat(groups, len(TEST_GROUPS))
        )

    def error(self):
        return 1 - self.predictions().correct.mean()

    def share(self, verdict):
        return np.mean([answer.verdict == verdict for answer in self.answers])

    def __str__(self):
        predictions = self.predictions()
        overall = assess(predictions)
        accuracy, ece, floor = overall.accuracy, overall.ece, overall.ece_floor
        by_group = 1 - predictions.correct.reshape(-1, len(TEST_GROUPS)).mean(axis=0)
        errors = ", ".join(f"{g} {e:.1%}" for g, e in zip(TEST_GROUPS, by_group, strict=True))
        return (
            f"error {1 - accuracy.value:.1%} [{1 - accuracy.high:.1%}, {1 - accuracy.low:.1%}] "
            f"({errors}); ECE {ece.value:.3f} [{ece.low:.3f}, {ece.high:.3f}], noise floor "
            f"{floor.mean:.3f} [{floor.low:.3f}, {floor.high:.3f}]; confident "
            f"{self.share('confident'):.1%}, unfamiliar {self.share('unfamiliar'):.1%}, "
            f"retake {self.share('retake'):.2%}"
        )


def cross_validate(samples, settings):
    """A tally for each of `settings`, which must be able to share a frozen body."""
    tallies = [Tally(sorted({sample.label for sample in samples}), [], []) for _ in settings]
    for training, test, degradations in five_folds(samples):
        encoder = encoded = None
        for each, tally in zip(settings, tallies, strict=True):
            run = trained(training, each, encoder)
            encoder = run.encoder
            encoded = encoded or encoder.encode(test, degradations)
            tally.samples += test
            tally.answers += run.predictions(encoded)
    return tallies
