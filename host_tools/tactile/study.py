"""The tactile paper's study: train each recipe on four fifths of a dataset, test on the rest."""

import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from edge.errors import DataError
from edge.files import write_atomically
from edge.inference.verdict import Prediction
from edge.manifest import Sample
from host_tools.calibration import Assessment, Estimate, Predictions, Resampler, assess, softmax
from host_tools.datasets.degradation import Degradations, groups_a_to_d
from host_tools.datasets.loading import classes_of, data_sha256
from host_tools.datasets.splits import Indices, Split, grouped_folds, require_groups, ungrouped
from host_tools.tactile.answers import Answers, sweeps
from host_tools.tactile.conditions import force_of
from host_tools.tactile.encoder import Encoded, Encoder
from host_tools.tactile.findings import Findings, examine
from host_tools.tactile.run import Run, load_run, save_run
from host_tools.tactile.scoring import Trial
from host_tools.tactile.settings import Settings
from host_tools.tactile.training import train

FORMAT_VERSION = 1
FOLDS = 5
_MARKER, _LAST_STEP = "study.json", "swept.npz"
# One group to test on, and two for the cross-validation that fits the temperature.
_GROUPS_NEEDED = 3
_WRONG_FORCE = Prediction.retake("The force was not the model's.")


@dataclass(frozen=True)
class Design:
    """`settings` holds for every recipe, and its seed draws the split and the test groups."""

    settings: Settings
    recipes: Sequence[str]
    random_split: bool = False
    """Split by image as the paper does, so that a group can stand on both sides."""
    all_folds: bool = False
    """Repeat everything with each fifth as the test set, and pool the answers."""


@dataclass(frozen=True)
class CrossValidation:
    """A run's out-of-fold answers within its training data, after its temperature."""

    fold_accuracies: list[float]
    scores: Assessment


@dataclass(frozen=True)
class Study:
    design: Design
    samples: Sequence[Sample]
    """In their groups as given."""
    n_splits: int
    trials: dict[str, Trial]
    cross_validations: dict[str, CrossValidation]
    """Of the first split."""
    findings: Findings

    def advantage(self, recipe: str, over: str) -> Estimate:
        """The difference in accuracy, on the same frames."""
        first, second = self.trials[recipe].after, self.trials[over].after
        return Resampler(first.groups).mean(first.correct.astype(int) - second.correct)

    def metrics(self) -> dict[str, object]:
        return {
            recipe: {
                **trial.metrics(),
                "cross_validation": {
                    **self.cross_validations[recipe].scores.metrics(),
                    "fold_accuracies": self.cross_validations[recipe].fold_accuracies,
                },
            }
            for recipe, trial in self.trials.items()
        }


def run_study(
    samples: Sequence[Sample], design: Design, folder: Path, bins: int, tell: Callable[[str], None]
) -> Study:
    """Run what `folder` does not hold yet. `tell` gets a line as each step starts."""
    units = ungrouped(samples) if design.random_split else samples
    require_groups(units, _GROUPS_NEEDED)
    # Groups that share a picture are joined first, or its twin could be in the test set.
    units, findings = examine(units, design.settings.seed)
    require_groups(units, _GROUPS_NEEDED)
    splits = grouped_folds(units, FOLDS, design.settings.seed)[: FOLDS if design.all_folds else 1]

    outcomes: dict[str, list[_Outcome]] = {recipe: [] for recipe in design.recipes}
    with _claimed(folder, samples, design):
        for number, split in enumerate(splits, 1):
            fold = _Fold(units, split, design, folder / f"split-{number}")
            for place, recipe in enumerate(design.recipes, 1):
                resumed = " (done before)" if (fold.folder / recipe / _LAST_STEP).exists() else ""
                tell(
                    f"Split {number} of {len(splits)}, "
                    f"recipe {place} of {len(design.recipes)}: {recipe}{resumed}"
                )
                outcomes[recipe].append(fold.outcome(recipe))

    # However the split was drawn, the intervals resample specimens.
    grouped = samples if design.random_split else units
    tested = [grouped[row] for _, test in splits for row in test]
    classes = classes_of(samples)
    return Study(
        design,
        samples,
        len(splits),
        {recipe: _trial(classes, tested, each, bins) for recipe, each in outcomes.items()},
        {recipe: _cross_validation(each[0].run, bins) for recipe, each in outcomes.items()},
        findings,
    )


@dataclass(frozen=True)
class _Outcome:
    run: Run
    tested: Answers
    swept_rows: Indices
    swept: Answers


class _Fold:
    """One split. A frozen body serves every recipe, so it sees each test frame only once."""

    def __init__(
        self, samples: Sequence[Sample], split: Split, design: Design, folder: Path
    ) -> None:
        self.folder = folder
        self._settings, self._random_split = design.settings, design.random_split
        self._training = [samples[row] for row in split[0]]
        self._test = [samples[row] for row in split[1]]
        # Drawn for the whole dataset, so that a sample's test frames do not depend on the split.
        test_groups = groups_a_to_d(len(samples), design.settings.seed)
        self._test_groups = [test_groups[row] for row in split[1]]
        self._encoder: Encoder | None = None
        self._encoded: dict[str, Encoded] = {}

    def outcome(self, recipe: str) -> _Outcome:
        if not self._settings.frozen:
            self._encoder, self._encoded = None, {}
        run = self._run(recipe)
        self._encoder = run.encoder
        rows, steps = sweeps(len(self._test), self._settings.seed)
        return _Outcome(
            run,
            self._answers(run, self.folder / recipe / "tested.npz", self._test, self._test_groups),
            rows,
            self._answers(
                run, self.folder / recipe / _LAST_STEP, [self._test[row] for row in rows], steps
            ),
        )

    def _run(self, recipe: str) -> Run:
        folder = self.folder / recipe / "run"
        if not folder.exists():
            settings = replace(self._settings, recipe=recipe)
            checkpoints = folder.with_name("checkpoints")
            run = train(self._training, settings, self._encoder, checkpoints, FOLDS)
            save_run(replace(run, random_split=self._random_split), folder)
            shutil.rmtree(checkpoints, ignore_errors=True)
        return load_run(folder)

    def _answers(
        self, run: Run, path: Path, samples: Sequence[Sample], degradations: Degradations
    ) -> Answers:
        def compute() -> Answers:
            if path.name not in self._encoded:
                self._encoded[path.name] = run.encoder.encode(samples, degradations)
            encoded = self._encoded[path.name]
            logits = run.head.logits(encoded.embeddings)
            forces = (force_of(sample) for sample in samples for _ in degradations[0])
            predictions = [
                each if force is None or run.card.suits_force(force) else _WRONG_FORCE
                for each, force in zip(run.predictions(encoded), forces, strict=True)
            ]
            return Answers.of(logits, run.temperature, predictions, run.classes)

        return Answers.kept(path, compute)


@contextmanager
def _claimed(folder: Path, samples: Sequence[Sample], design: Design) -> Iterator[None]:
    """A study that stops with nothing to resume from leaves its folder free for a mended one."""
    is_new = not folder.exists()
    _claim(folder, samples, design)
    try:
        yield
    finally:
        if not any(folder.glob("split-*")):
            (folder / _MARKER).unlink()
            if is_new and not any(folder.iterdir()):
                folder.rmdir()


def _claim(folder: Path, samples: Sequence[Sample], design: Design) -> None:
    """Mark `folder` as this study's, so that only the same study resumes from it."""
    identity = {
        "format_version": FORMAT_VERSION,
        "palpa": version("palpa"),
        "dataset": data_sha256(samples),
        "random_split": design.random_split,
        **{name: str(value) for name, value in vars(design.settings).items() if name != "recipe"},
    }
    marker = folder / _MARKER
    if not marker.exists():
        if folder.is_file() or any(folder.glob("[!.]*")):
            raise DataError(f"{folder}: holds files but no study. Choose a new or empty folder.")
        write_atomically(marker, json.dumps(identity, indent=2) + "\n", durable=True)
        return
    try:
        earlier = dict(json.loads(marker.read_bytes()))
    except (ValueError, TypeError) as error:
        raise DataError(f"{marker}: is damaged. Choose another folder.") from error
    if changed := [name for name, value in identity.items() if earlier.get(name) != value]:
        raise DataError(
            f"{folder}: holds a study that differs in: {', '.join(changed)} (see {marker.name}). "
            "Repeat that study's command to resume it, or choose another folder."
        )


def _trial(
    classes: list[str], tested: Sequence[Sample], outcomes: Sequence[_Outcome], bins: int
) -> Trial:
    starts = np.cumsum([0, *(len(each.tested.logits) for each in outcomes[:-1])])
    swept_rows = [start + each.swept_rows for start, each in zip(starts, outcomes, strict=True)]
    swept = np.concatenate(swept_rows), Answers.join([each.swept for each in outcomes])
    return Trial(classes, tested, Answers.join([each.tested for each in outcomes]), swept, bins)


def _cross_validation(run: Run, bins: int) -> CrossValidation:
    held_out = run.held_out
    predictions = Predictions.from_probabilities(
        softmax(held_out.logits, run.temperature), held_out.labels, held_out.groups
    )
    correct, folds = predictions.correct, held_out.folds
    accuracies = [float(correct[folds == fold].mean()) for fold in np.unique(folds)]
    return CrossValidation(accuracies, assess(predictions, bins))
