"""One exported model on a dataset, through the same code that runs on the Pi."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from edge.errors import DataError, ModelError, PalpaError
from edge.images import Frame
from edge.inference.classifier import Classifier
from edge.inference.model_file import ModelFile
from edge.inference.preprocessing import Preprocessing
from edge.manifest import Sample
from host_tools.calibration import Assessment, Estimate, Resampler, assess, softmax
from host_tools.datasets.degradation import Degradation, Degradations, groups_a_to_d
from host_tools.datasets.loading import checked_frames, data_sha256
from host_tools.parallel import parallel_map
from host_tools.tactile.answers import Answers, sweeps
from host_tools.tactile.overlap import Overlap, without_training_groups
from host_tools.tactile.prediction import classify_sample
from host_tools.tactile.run import Run
from host_tools.tactile.scoring import Trial

MISTAKES_SHOWN = 12
_FRAMES_A_STEP = 128


@dataclass(frozen=True)
class Mistake:
    sample: Sample
    degradation: Degradation
    frame: Frame
    """As recorded."""
    crop: Frame
    """What the network saw, degradation included."""
    answer: str
    confidence: float
    verdict: str


@dataclass(frozen=True)
class FloatComparison:
    """The float network on the same frames, with the same retakes and temperature."""

    scores: Assessment
    agreement: Estimate
    """How often the float and int8 networks have the same top class."""


@dataclass(frozen=True)
class Evaluation:
    model: ModelFile
    trial: Trial
    seed: int
    overlap: Overlap
    mistakes: list[Mistake]
    float_comparison: FloatComparison | None

    def metrics(self) -> dict[str, object]:
        floats = self.float_comparison
        return {
            "model": self.model.id,
            **asdict(self.overlap),
            **self.trial.metrics(),
            "float": floats and {**floats.scores.metrics(), "agreement": floats.agreement.value},
        }


def evaluate(
    model: ModelFile,
    samples: Sequence[Sample],
    folder: Path,
    *,
    bins: int,
    seed: int = 0,
    degrade: bool = True,
    run: Run | None = None,
) -> Evaluation:
    """Score test groups A to D and the sweeps or, without `degrade`, only the recorded frames.

    Finished steps wait in `folder` until all are done, so an interrupted evaluation resumes.
    """
    card = model.card
    samples, overlap = without_training_groups(card, _in_the_spelling_of(card.classes, samples))
    if run is not None:
        _check_same_training(run, model, samples[0])
    identity = (model.id, data_sha256(samples), [each.details for each in samples], seed, degrade)
    key = hashlib.sha256(repr(identity).encode()).hexdigest()[:16]

    degradations = [each[: 4 if degrade else 1] for each in groups_a_to_d(len(samples), seed)]
    with _unfinished(folder) as steps:
        answers = _in_steps(model, samples, degradations, steps / key / "Classifying")
        swept = None
        if degrade:
            rows, sigmas = sweeps(len(samples), seed)
            chosen = [samples[row] for row in rows]
            swept = rows, _in_steps(model, chosen, sigmas, steps / key / "Sweeping")
        trial = Trial(card.classes, samples, answers, swept, bins)
        floats = None if run is None else _compare_float(run, trial, degradations, card.temperature)

    mistakes = _worst_mistakes(trial, degradations, card.preprocessing)
    return Evaluation(model, trial, seed, overlap, mistakes, floats)


@contextmanager
def _unfinished(folder: Path) -> Iterator[Path]:
    """A place for steps that outlasts an interruption, but not bad input, which has to change."""
    steps = folder / ".unfinished"
    made = steps if folder.exists() else folder
    try:
        yield steps
    except PalpaError:
        shutil.rmtree(steps, ignore_errors=True)
        with suppress(OSError):
            made.rmdir()
        raise
    shutil.rmtree(steps)


def _in_the_spelling_of(classes: list[str], samples: Sequence[Sample]) -> list[Sample]:
    spelling = {name.casefold(): name for name in classes}
    for sample in samples:
        if sample.label.casefold() not in spelling:
            raise DataError(
                f"{sample.image}: has the label {sample.label!r}, but the model's classes are "
                f"{', '.join(map(repr, classes))}. Rename the label, or leave out its images; "
                "palpa predict shows what the model makes of them."
            )
    return [replace(sample, label=spelling[sample.label.casefold()]) for sample in samples]


def _in_steps(
    model: ModelFile,
    samples: Sequence[Sample],
    degradations: Degradations,
    folder: Path,
) -> Answers:
    size = _FRAMES_A_STEP // len(degradations[0])

    def step(start: int) -> Answers:
        part = slice(start, start + size)
        compute = partial(_classify, model, samples[part], degradations[part])
        return Answers.kept(folder / f"{start}.npz", compute)

    starts = range(0, len(samples), size)
    return Answers.join(list(parallel_map(step, starts, folder.name, threads=True)))


def _classify(model: ModelFile, samples: Sequence[Sample], degradations: Degradations) -> Answers:
    classifier = Classifier(model)
    results = [
        result
        for sample, views in zip(samples, degradations, strict=True)
        for result in classify_sample(classifier, sample, views)
    ]
    logits = np.reshape([each.logits for each in results], (len(samples), len(degradations[0]), -1))
    predictions = [each.prediction for each in results]
    return Answers.of(logits, model.card.temperature, predictions, model.card.classes)


def _worst_mistakes(
    trial: Trial, degradations: Degradations, preprocessing: Preprocessing
) -> list[Mistake]:
    """Each sample at most once, by its most confident wrong answer."""
    shape = trial.answers.verdicts.shape
    wrongness = np.where(trial.after.correct, 0, trial.after.confidence).reshape(shape)
    mistakes = []
    for row in np.argsort(-wrongness.max(axis=1), kind="stable")[:MISTAKES_SHOWN]:
        view = int(wrongness[row].argmax())
        if wrongness[row, view] > 0:
            sample, degradation = trial.samples[row], degradations[row][view]
            frame, reference = checked_frames(preprocessing, sample)
            mistakes.append(
                Mistake(
                    sample,
                    degradation,
                    frame,
                    preprocessing.crop(degradation.apply(frame), reference),
                    trial.classes[trial.answers.logits[row, view].argmax()],
                    float(wrongness[row, view]),
                    str(trial.answers.verdicts[row, view]),
                )
            )
    return mistakes


def _compare_float(
    run: Run, trial: Trial, degradations: Degradations, temperature: float
) -> FloatComparison:
    logits = run.head.logits(run.encoder.encode(trial.samples, degradations, int8=False).embeddings)
    same = logits.argmax(axis=2) == trial.answers.logits.argmax(axis=2)
    return FloatComparison(
        assess(trial.predictions(softmax(logits, temperature)), trial.bins),
        Resampler(trial.after.groups).share(same.ravel()),
    )


def _check_same_training(run: Run, model: ModelFile, sample: Sample) -> None:
    # Logits before the temperature, because recalibrating a model changes its card but not them.
    views = groups_a_to_d(1)
    exported = _classify(model, [sample], views).logits
    if (run.classes, run.card.recipe) != (model.card.classes, model.card.recipe) or not np.allclose(
        run.head.logits(run.encoder.encode([sample], views).embeddings), exported, atol=0.01
    ):
        raise ModelError(
            "the model was not exported from the run given with --run. "
            "Give the run that it came from."
        )
