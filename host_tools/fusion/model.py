"""A fitted texture model, and its file. docs/texture-classifiers.md describes the format."""

import json
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import Field, ValidationError
from threadpoolctl import threadpool_limits

from edge.errors import ConfigError, ModelError
from host_tools.calibration import softmax
from host_tools.fusion.arrays import Flags, Floats
from host_tools.fusion.catalogue import AUTO, FAST, ON_MATRICES, model_method
from host_tools.fusion.choice import Choice, choose
from host_tools.fusion.cohort import Cohort
from host_tools.fusion.inputs import Inputs
from host_tools.fusion.measuring import Measured, from_matrices, measure_all, stacked
from host_tools.fusion.methods import Learner
from host_tools.fusion.records import UNREADABLE, Array, Record, Vector, read_members, write_record
from host_tools.parallel import parallel_map
from host_tools.texture import MEASURES, directions
from host_tools.texture.names import Direction
from host_tools.texture.settings import Settings

FORMAT = "palpa-texture-model"
FORMAT_VERSION = 1

_N_EXAMPLES = 16
# A lesion is unfamiliar when this share of its variables lie a deviation beyond all training ones.
_UNFAMILIAR_SHARE = 0.1
# Or when its volume lies this factor beyond them.
_UNFAMILIAR_VOLUME = 3.0
# Another processor can round a value across the threshold of a few trees.
_KNOWN_ANSWER_TOLERANCE = 0.02

Part = Literal["mask", "reference"]


class Examples(Record):
    """A few training lesions: SHAP's background, and the model's known answer."""

    matrices: Array
    volumes: Vector
    probabilities: Array


class TextureModel(Record):
    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    palpa_version: str
    classes: tuple[str, ...] = Field(min_length=2)
    settings: Settings
    directions: tuple[Direction, ...]
    needs: tuple[Part, ...]
    """What every training lesion had beside its image."""
    n_lesions: int
    n_patients: int
    simulated: bool
    familiar: Array
    """(2, directions, 28): the least and greatest familiar value of each variable."""
    familiar_volumes: tuple[float, float]
    choice: Choice
    examples: Examples

    @property
    def methods(self) -> list[str]:
        return [member.method for member in self.choice.members]

    @property
    def cautions(self) -> list[str]:
        found = ["The model learnt from simulated images."] if self.simulated else []
        pairs = zip(self.classes, self.choice.floors, strict=True)
        if unproven := [repr(name) for name, floor in pairs if not floor]:
            found.append(
                f"On its {self.n_patients} patients the model is not shown to recognise "
                f"{' or '.join(unproven)} better than chance. It never rules such a class out, "
                "and its probabilities may be far too sure. Fit it on more patients."
            )
        return found

    def probabilities(self, inputs: Inputs) -> Floats:
        """Calibrated, (n, classes)."""
        return softmax(self.choice.logits(inputs))

    def is_unfamiliar(self, inputs: Inputs) -> Flags:
        outside = (inputs.measures < self.familiar[0]) | (inputs.measures > self.familiar[1])
        odd_size = inputs.volumes.clip(*self.familiar_volumes) != inputs.volumes
        return np.asarray(odd_size | (outside.mean(axis=(1, 2)) > _UNFAMILIAR_SHARE))

    def save(self, path: Path) -> None:
        write_record(path, self)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a model, and check that it still gives the answers that it gave when fitted."""
        try:
            text, arrays = read_members(path)
            _require_known_format(path, json.loads(text))
            model = cls.model_validate_json(text, context=arrays)
            with np.errstate(all="ignore"):
                model._require_known_answer()
        except (*UNREADABLE, ConfigError, IndexError, TypeError, RecursionError) as error:
            cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
            raise ModelError(
                f"{path}: is not a whole texture model ({cause}). Give the file that "
                "'palpa texture fit' wrote, unchanged."
            ) from error
        return model

    def _require_known_answer(self) -> None:
        examples, side = self.examples, self.settings.binning.n_levels
        n, n_directions = len(examples.volumes), len(self.directions)
        if (
            n > _N_EXAMPLES
            or examples.matrices.shape != (n, n_directions, side, side)
            or examples.probabilities.shape != (n, len(self.classes))
            or list(self.directions) != directions(len(self.directions[0]), self.settings.distances)
            or self.familiar.shape != (2, n_directions, len(MEASURES))
            or not len(self.classes) == len(set(self.classes)) == len(self.choice.floors)
        ):
            raise ValueError("its parts do not fit together")
        answers = self.probabilities(from_matrices(examples.matrices, examples.volumes))
        if answers.shape != examples.probabilities.shape or not np.allclose(
            answers, examples.probabilities, rtol=0, atol=_KNOWN_ANSWER_TOLERANCE
        ):
            raise ValueError("it no longer gives its known answer")


def fit_model(
    cohort: Cohort, method: str = AUTO, *, jobs: int | None = None, scheduler: str | None = None
) -> TextureModel:
    """Fit one method, or the automatic choice, and calibrate it by cross-validation."""
    method = model_method(method)
    training, settings = cohort.binned_by(np.arange(len(cohort.sources)))
    mapper = partial(parallel_map, description="Cross-validating", jobs=jobs, scheduler=scheduler)
    with threadpool_limits(1):
        choice = choose(Learner(training), FAST if method == AUTO else [method], mapper)

    # Evenly through the classes, so that the examples have their proportions.
    by_class = np.lexsort((training.rng("examples").random(len(training.labels)), training.labels))
    rows = np.unique(by_class[np.linspace(0, len(by_class) - 1, _N_EXAMPLES).astype(int)])
    measured = measure_all([cohort.sources[row] for row in rows], settings, ON_MATRICES, jobs)
    examples = stacked([each.inputs for each in measured if isinstance(each, Measured)])
    matrices = np.asarray(examples.matrices)
    answers = softmax(choice.logits(from_matrices(matrices, examples.volumes)))

    values, volumes = training.inputs.measures, training.inputs.volumes
    margin = np.maximum(values.std(axis=0), 1e-9)
    parts: tuple[Part, ...] = ("mask", "reference")
    return TextureModel(
        palpa_version=version("palpa"),
        classes=tuple(cohort.classes),
        settings=settings,
        directions=tuple(cohort.directions),
        needs=tuple(part for part in parts if all(getattr(s, part) for s in cohort.sources)),
        n_lesions=len(cohort.sources),
        n_patients=len(np.unique(training.patients)),
        simulated=any(source.simulated for source in cohort.sources),
        familiar=np.array([values.min(axis=0) - margin, values.max(axis=0) + margin]),
        familiar_volumes=(volumes.min() / _UNFAMILIAR_VOLUME, volumes.max() * _UNFAMILIAR_VOLUME),
        choice=choice,
        examples=Examples(matrices=matrices, volumes=examples.volumes, probabilities=answers),
    )


def _require_known_format(path: Path, record: object) -> None:
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise ValueError("it holds something else")
    if record["format_version"] > FORMAT_VERSION:
        raise ModelError(
            f"{path}: has format version {record['format_version']}, and this Palpa reads up to "
            f"{FORMAT_VERSION}. Upgrade Palpa."
        )
