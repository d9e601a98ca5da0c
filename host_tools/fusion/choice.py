"""The choice among methods, and calibration, both by cross-validation inside the training data."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np
from pydantic import Field
from threadpoolctl import threadpool_limits

from host_tools.calibration import fit_temperature, softmax
from host_tools.fusion.arrays import Floats, Integers
from host_tools.fusion.catalogue import FAST
from host_tools.fusion.inputs import Inputs
from host_tools.fusion.methods import Classifier, Learner
from host_tools.fusion.records import Record
from host_tools.fusion.scores import auc, log_odds
from host_tools.fusion.splits import Split
from host_tools.fusion.training import Training

COVERAGE = 0.9
"""The share of each class's lesions whose prediction set should hold that class."""
FAVOURITE = "random-forest"
_LEADERS = 3
_STANDARD_ERRORS = 2.0
_SIGNIFICANCE = 0.05

Mapper = Callable[[Callable[[Split], Floats], list[Split]], Iterable[Floats]]


class Member(Record):
    method: str
    share: float
    temperature: float = Field(gt=0)
    classifier: Classifier


class Choice(Record):
    """The chosen methods. Their calibrated logits are averaged, and then calibrated again."""

    members: tuple[Member, ...] = Field(min_length=1, max_length=len(FAST))
    temperature: float = Field(gt=0)
    aucs: dict[str, float]
    """Each candidate's cross-validated AUC. The best of many is optimistic; a study's is not."""
    floors: tuple[float, ...]
    """For each class, the probability below which it may be ruled out. See `floors`."""

    def logits(self, inputs: Inputs) -> Floats:
        """Their softmax is the calibrated probabilities."""
        parts = [m.share / m.temperature * m.classifier.logits(inputs) for m in self.members]
        return np.asarray(np.sum(parts, axis=0) / self.temperature)


def choose(learner: Learner, candidates: Sequence[str], mapper: Mapper = map) -> Choice:
    """Cross-validate the candidates, and fit those that are chosen to all the training lesions."""
    training = learner.training
    labels, patients = training.labels, training.patients
    splits = list(training.splits.once())
    held_out = np.empty((len(candidates), len(labels), training.n_classes))
    aucs = np.empty((len(candidates), len(splits)))
    answers = mapper(partial(_answer, candidates, training), splits)
    for split, logits in zip(splits, answers, strict=True):
        held_out[:, split.test] = logits
        aucs[:, split.round] = [auc(each, labels[split.test]) for each in logits]
    aucs = np.nan_to_num(aucs, nan=0.5)

    members, blended = [], np.zeros_like(held_out[0])
    for method, share in shares(dict(zip(candidates, aucs, strict=True))).items():
        logits = held_out[candidates.index(method)]
        temperature = fit_temperature(logits, labels, patients)
        blended += share / temperature * logits
        classifier = learner.classifier(method)
        members.append(
            Member(method=method, share=share, temperature=temperature, classifier=classifier)
        )
    temperature = fit_temperature(blended, labels, patients)
    return Choice(
        members=tuple(members),
        temperature=temperature,
        floors=floors(blended / temperature, labels, patients, len(candidates)),
        aucs=dict(zip(candidates, aucs.mean(axis=1).tolist(), strict=True)),
    )


def shares(aucs: dict[str, Floats]) -> dict[str, float]:
    """The say of each chosen method, from every candidate's AUC in each fold.

    On a few hundred lesions the winner of a cross-validation is largely luck, and alone it does
    worse than an average of the leaders. So methods that clearly trail the winner are dropped, and
    the best three of the rest are averaged. The forest, which tunes nothing and so has had no
    luck, gets as much say again unless it was dropped.
    """
    ranked = sorted(aucs, key=lambda method: -aucs[method].mean())
    contenders = []
    for method in ranked:
        gaps = aucs[ranked[0]] - aucs[method]
        if gaps.mean() <= _STANDARD_ERRORS * gaps.std(ddof=1) / np.sqrt(len(gaps)):
            contenders.append(method)
    says = dict.fromkeys(contenders[:_LEADERS], 1)
    if FAVOURITE in contenders:
        says[FAVOURITE] = says.get(FAVOURITE, 0) + len(says)
    return {method: say / sum(says.values()) for method, say in says.items()}


def floors(logits: Floats, labels: Integers, patients: Integers, tries: int) -> tuple[float, ...]:
    """For each class, the probability that nine in ten of its held-out lesions reached.

    Calibration alone would rule a rare class out for nearly every lesion, its own among them.
    And on a few patients the best of many `tries` can look perfect by luck, so a class that is not
    told from the rest better than luck allows gets 0, and is never ruled out.
    """
    from scipy.stats import mannwhitneyu  # Slow to import, and predicting has no use for it.

    probabilities, found = softmax(logits), []
    for own in range(logits.shape[1]):
        odds, inside = log_odds(logits, own), labels == own
        sides = [_by_patient(odds[rows], patients[rows]) for rows in (inside, ~inside)]
        shown = all(map(len, sides)) and (
            tries * mannwhitneyu(*sides, alternative="greater").pvalue < _SIGNIFICANCE
        )
        reached = probabilities[inside, own]
        found.append(float(np.quantile(reached, 1 - COVERAGE, method="weibull")) if shown else 0.0)
    return tuple(found)


def _by_patient(values: Floats, patients: Integers) -> Floats:
    patient = np.unique(patients, return_inverse=True)[1]
    return np.asarray(np.bincount(patient, values) / np.bincount(patient))


def _answer(methods: Sequence[str], training: Training, split: Split) -> Floats:
    learner, test = Learner(training[split.train]), training.inputs[split.test]
    with threadpool_limits(1):
        return np.array([learner.classifier(method).logits(test) for method in methods])
