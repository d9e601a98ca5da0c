"""A texture model's answers for new lesions."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from edge.errors import DataError
from edge.inference.verdict import Prediction, prediction_sets
from host_tools.fusion.arrays import Floats
from host_tools.fusion.choice import COVERAGE
from host_tools.fusion.measuring import Measured, measure_all, stacked
from host_tools.fusion.model import TextureModel
from host_tools.texture.sources import Source, read_sources
from host_tools.texture.workers import Failure


def new_sources(
    path: Path, mask: Path | None = None, segment: str = "", reference: Path | None = None
) -> list[Source]:
    """The lesions of a manifest or dataset, or the one in an image."""
    if not path.exists():
        raise DataError(f"{path}: does not exist. Check the path.")
    is_table = path.suffix.lower() in (".csv", ".tsv", ".txt")
    if is_table and (mask or segment or reference):
        raise DataError(f"{path}: is a manifest, so give masks and references in its columns.")
    if is_table or (path.is_dir() and not (mask or reference)):
        return read_sources(path, for_splitting=False)
    name, mask_name = str(path), str(mask or "")
    return [Source(name, path, mask, segment, reference=reference, place=name, mask_name=mask_name)]


def measure_for(
    model: TextureModel, sources: Sequence[Source], methods: Collection[str], jobs: int | None
) -> list[Measured | Failure]:
    """Measure lesions with the model's own settings. Those that it rules out become failures."""
    if "reference" not in model.needs:  # It learnt from frames with nothing subtracted.
        sources = [_without_reference(source) for source in sources]
    outcomes = measure_all(sources, model.settings, methods, jobs)
    return [_checked(model, each) if isinstance(each, Measured) else each for each in outcomes]


def predict(model: TextureModel, lesions: Sequence[Measured | Failure]) -> list[Prediction]:
    """One prediction for each, in order. A failure is `unclassified`, with its reason."""
    usable = [each.inputs for each in lesions if isinstance(each, Measured)]
    answers = []
    if usable:
        inputs = stacked(usable)
        pairs = zip(model.probabilities(inputs), model.is_unfamiliar(inputs), strict=True)
        answers = [_decide(model, row, unfamiliar) for row, unfamiliar in pairs][::-1]
    return [
        answers.pop() if isinstance(each, Measured) else Prediction.unclassified(each.reason)
        for each in lesions
    ]


def as_table(
    classes: Sequence[str], answers: Sequence[tuple[Source, Prediction]]
) -> tuple[list[str], list[list[object]]]:
    """The columns and rows of a CSV of predictions."""
    columns = ["image", "mask", "segment", "prediction", "confidence", "verdict", "reason"]
    rows: list[list[object]] = []
    for source, answer in answers:
        rows.append([source.name, source.mask_name, source.segment])
        rows[-1] += [answer.label, answer.confidence, answer.verdict.value, answer.reason]
        rows[-1] += map((answer.probabilities or {}).get, classes)
    return [*columns, *(f"probability_{name}" for name in classes)], rows


def _without_reference(source: Source) -> Source:
    blanks = tuple(column for column in source.blanks if column != "reference")
    return replace(source, reference=None, blanks=blanks)


def _checked(model: TextureModel, lesion: Measured) -> Measured | Failure:
    source, own, trained = lesion.source, len(lesion.directions[0]), len(model.directions[0])
    if own != trained:
        return Failure(
            source, f"{source.name}: is {own}D, and the model is for {trained}D. Use another model."
        )
    for part in model.needs:
        if getattr(source, part) is None:
            return Failure(
                source,
                f"{source.name}: has no {part}, and every lesion that the model learnt from had "
                f"one. Give it in a '{part}' column, or with --{part}.",
            )
    return lesion


def _decide(model: TextureModel, probabilities: Floats, unfamiliar: bool) -> Prediction:
    kept = prediction_sets(probabilities[None], 1.0, COVERAGE)[0]
    kept |= probabilities >= model.choice.floors
    reason = "Its texture or size lies outside the range of the training lesions."
    return Prediction.from_set(model.classes, probabilities, kept, reason if unfamiliar else None)
