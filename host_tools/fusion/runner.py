"""Runs methods on every split, side by side, and keeps each outcome so that a study can resume."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from host_tools.fusion.catalogue import ON_SLICES, VGG16_WEIGHTS
from host_tools.fusion.cohort import Cohort
from host_tools.fusion.inputs import Inputs
from host_tools.fusion.methods import Learner
from host_tools.fusion.outcomes import Outcome, find_outcome
from host_tools.fusion.records import UNREADABLE, read_members, write_record
from host_tools.fusion.splits import Split, Splits
from host_tools.parallel import parallel_map
from host_tools.texture.provenance import hash_file

Finder = Callable[[str, Learner, Inputs], Outcome]


@dataclass(frozen=True)
class Runner:
    cohort: Cohort
    splits: Splits
    folder: Path | None = None
    """Where finished outcomes are kept."""
    jobs: int | None = None
    scheduler: str | None = None
    vgg16_weights: str = VGG16_WEIGHTS

    def run(self, methods: Sequence[str], find: Finder = find_outcome) -> dict[str, list[Outcome]]:
        """Each method's outcome on each split. What an earlier run finished is read back."""
        splits = list(self.splits)
        paths = {method: self._paths(method, splits) for method in methods}
        found = [{m: _read(paths[m][k]) for m in methods} for k in range(len(splits))]
        missing = [[method for method in methods if not each[method]] for each in found]
        cohort = self.cohort
        if any("vgg16" in each for each in missing):
            cohort = self._with_embeddings()
        waiting = [index for index, each in enumerate(missing) if each]
        results = parallel_map(
            partial(_run_split, cohort, find),
            [(splits[index], missing[index]) for index in waiting],
            "Splits",
            jobs=self.jobs,
            scheduler=self.scheduler,
        )
        for index, outcomes in zip(waiting, results, strict=True):
            for method, outcome in zip(missing[index], outcomes, strict=True):
                found[index][method] = outcome
                if path := paths[method][index]:
                    write_record(path, outcome)
        return {method: [one for each in found if (one := each[method])] for method in methods}

    def _paths(self, method: str, splits: Sequence[Split]) -> Sequence[Path | None]:
        """Names that follow from all that an outcome depends on, so that none is ever stale."""
        if self.folder is None:
            return [None] * len(splits)
        data, inputs = self.cohort.everything, self.cohort.everything.inputs
        weights = self.vgg16_weights if method == "vgg16" else ""
        if Path(weights).is_file():
            weights = hash_file(Path(weights))
        facts = (version("palpa"), self.cohort.settings, data.seed, data.groups, weights)
        digest = hashlib.sha256(repr(facts).encode())
        arrays: list[NDArray[Any]] = [inputs.measures, inputs.volumes, data.labels, data.patients]
        arrays += [part for lesion in self.cohort.unbinned for part in lesion.histogram]
        if method in ON_SLICES and inputs.slices is not None:
            arrays.append(inputs.slices)
        for array in arrays:
            digest.update(array.tobytes())
        names = (hashlib.sha256(digest.digest() + split.test.tobytes()) for split in splits)
        return [self.folder / method / f"{name.hexdigest()[:24]}.npz" for name in names]

    def _with_embeddings(self) -> Cohort:
        """The frozen body learns nothing from the lesions, so it runs once for all splits."""
        from host_tools.fusion.architectures import vgg16_embeddings

        data = self.cohort.everything
        assert data.inputs.slices is not None, "read the cohort with this method"
        embeddings = vgg16_embeddings(data.inputs.slices, self.vgg16_weights)
        inputs = replace(data.inputs, embeddings=embeddings)
        return replace(self.cohort, everything=replace(data, inputs=inputs))


def _run_split(cohort: Cohort, find: Finder, task: tuple[Split, list[str]]) -> list[Outcome]:
    split, methods = task
    # BLAS's sums depend on how many threads share them, and a report must not.
    with threadpool_limits(1):
        everything, _ = cohort.binned_by(split.train)
        learner, test = Learner(everything[split.train]), everything.inputs[split.test]
        return [find(method, learner, test) for method in methods]


def _read(path: Path | None) -> Outcome | None:
    if path is None or not path.is_file():
        return None
    try:
        text, arrays = read_members(path)
        return Outcome.model_validate_json(text, context=arrays)
    except UNREADABLE:  # As a power cut can leave it. It is worked out again.
        return None
