"""The labelled lesions of a manifest, checked and measured."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from edge.errors import ConfigError, DataError
from host_tools.fusion.arrays import Integers
from host_tools.fusion.catalogue import ON_MATRICES
from host_tools.fusion.labels import find_classes, listed, require_patients
from host_tools.fusion.measuring import Measured, inputs_of, measure_all, stacked, warnings_of
from host_tools.fusion.networks import LEAST_LEVELS
from host_tools.fusion.training import Training
from host_tools.texture import direction_groups
from host_tools.texture.lesions import Lesion, fit_binning
from host_tools.texture.names import Direction
from host_tools.texture.settings import Settings
from host_tools.texture.sources import Source, read_sources
from host_tools.texture.workers import Failure


@dataclass(frozen=True)
class Cohort:
    name: str
    sources: list[Source]
    classes: list[str]
    """Of two, the positive one is last."""
    directions: list[Direction]
    settings: Settings
    everything: Training
    """All the lesions. Under pooled binning, take them from `binned_by` instead."""
    unbinned: Sequence[Lesion] = ()
    """The voxels, where pooled edges have to be fitted to each training set."""
    skipped: Sequence[Failure] = ()
    warnings: Sequence[str] = ()

    def binned_by(self, rows: Integers) -> tuple[Training, Settings]:
        """All the lesions, measured with any pooled edges fitted to `rows` alone."""
        if not self.unbinned:
            return self.everything, self.settings
        binning = fit_binning(self.settings.binning, [self.unbinned[row] for row in rows])
        settings, before = replace(self.settings, binning=binning), self.everything.inputs
        row_of = partial(inputs_of, matrices=before.matrices is not None)
        after = stacked(
            [row_of(each.matrices(settings), each.volume_mm3) for each in self.unbinned]
        )
        inputs = replace(before, measures=after.measures, matrices=after.matrices)
        return replace(self.everything, inputs=inputs), settings


def read_cohort(
    manifest: Path,
    settings: Settings,
    methods: Collection[str] = (),
    *,
    positive: str | None = None,
    skip_unusable: bool = False,
    seed: int = 0,
    jobs: int | None = None,
) -> Cohort:
    """Read a texture manifest or a tactile dataset, with the inputs that `methods` need."""
    if settings.binning.n_levels < LEAST_LEVELS and set(methods) & set(ON_MATRICES):
        raise ConfigError(f"The CNNs on matrices need at least {LEAST_LEVELS} levels. Give more.")
    sources = read_sources(manifest)
    classes = find_classes(sources, positive)
    outcomes = measure_all(sources, settings, methods, jobs)
    usable = [each for each in outcomes if isinstance(each, Measured)]
    skipped = [each for each in outcomes if isinstance(each, Failure)]
    if skipped and not (skip_unusable and usable):
        raise DataError(
            f"{len(skipped)} of {len(sources)} lesions cannot be used:"
            f"{listed([str(each) for each in skipped])}\n"
            "Mend or drop these rows, or go on without them with --skip-unusable."
        )
    sources, joined = _join_copies(usable)
    require_patients(sources, classes)
    numbers = {patient: k for k, patient in enumerate(dict.fromkeys(s.patient for s in sources))}
    everything = Training(
        inputs=stacked([each.inputs for each in usable]),
        labels=np.array([classes.index(source.label) for source in sources]),
        patients=np.array([numbers[source.patient] for source in sources]),
        n_classes=len(classes),
        groups=direction_groups(usable[0].directions),
        seed=seed,
    )
    return Cohort(
        name=manifest.resolve().name,
        sources=sources,
        classes=classes,
        directions=usable[0].directions,
        settings=settings,
        everything=everything,
        unbinned=[each.lesion for each in usable if each.lesion],
        skipped=skipped,
        warnings=[*_unnamed_patients(usable), *joined, *warnings_of(usable)],
    )


def _unnamed_patients(lesions: Sequence[Measured]) -> list[str]:
    if any(each.source.names_patient for each in lesions):
        return []
    return [
        "No patients are named, so each image counts as one. If some images share a patient, "
        "add a 'patient' column, or these scores are too high."
    ]


def _join_copies(lesions: Sequence[Measured]) -> tuple[list[Source], list[str]]:
    """The sources, with patients who share a copy of one lesion made one; and a warning if so.

    The copy would otherwise be trained on and then tested.
    """
    sources, notes = [each.source for each in lesions], []
    first_with: dict[bytes, int] = {}
    for row, each in enumerate(lesions):
        first = sources[first_with.setdefault(each.inputs.measures.tobytes(), row)]
        copy = sources[row]
        # Flat regions are alike without being copies. Their energy, the first measure, is 1.
        if first.patient != copy.patient and each.inputs.measures[0, 0, 0] < 1:
            notes.append(f"{copy.name} has the very texture of {first.name}")
            sources = [
                replace(source, patient=first.patient) if source.patient == copy.patient else source
                for source in sources
            ]
    if not notes:
        return sources, []
    return sources, [f"{len(notes)} patient(s) are joined to another, as where {notes[0]}."]
