"""Running an exported model on a dataset's files."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain
from threading import get_ident

from edge.inference.classifier import Classification, Classifier
from edge.inference.model_file import ModelFile
from edge.manifest import Sample
from host_tools.datasets.degradation import Degradation, Degradations
from host_tools.datasets.loading import checked_frames
from host_tools.parallel import parallel_map
from host_tools.tactile.conditions import force_of


def classify_samples(
    model: ModelFile, samples: Sequence[Sample], degradations: Degradations | None = None
) -> Iterator[Classification]:
    """Each sample under each of its degradations, or else as recorded: in order, on every core."""
    classifier_of = cache(lambda _thread: Classifier(model))

    def classify(row: int) -> list[Classification]:
        views = degradations[row] if degradations else [Degradation()]
        return classify_sample(classifier_of(get_ident()), samples[row], views)

    rows = range(len(samples))
    return chain.from_iterable(parallel_map(classify, rows, "Classifying", threads=True))


def classify_sample(
    classifier: Classifier, sample: Sample, degradations: Sequence[Degradation]
) -> list[Classification]:
    frame, reference = checked_frames(classifier.card.preprocessing, sample)
    force_n = force_of(sample)
    return [classifier.classify(each.apply(frame), reference, force_n) for each in degradations]
