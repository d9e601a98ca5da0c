"""A study: every method on the same splits by patient, scored and compared."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from host_tools.calibration import Assessment, Predictions, assess, softmax
from host_tools.fusion.arrays import Floats
from host_tools.fusion.catalogue import (
    ADAPTIVE,
    AUTO,
    REPEATS,
    VGG16_WEIGHTS,
    Protocol,
    Scheme,
    method_name,
)
from host_tools.fusion.cohort import Cohort
from host_tools.fusion.evidence import Evidence, stability
from host_tools.fusion.outcomes import SELECTING, Outcome, Trace
from host_tools.fusion.paper import paper_outcomes
from host_tools.fusion.runner import Runner
from host_tools.fusion.scores import auc, four_scores, tested
from host_tools.fusion.splits import Splits
from host_tools.fusion.training import Training


@dataclass(frozen=True)
class Spread:
    """A score's mean and standard deviation over the rounds. One round has no deviation."""

    mean: float
    deviation: float

    @classmethod
    def of(cls, values: Sequence[float]) -> "Spread":
        known = [value for value in values if not math.isnan(value)]
        return cls(float(np.mean(known)), float(np.std(known, ddof=1)) if known[1:] else math.nan)


@dataclass(frozen=True)
class Result:
    """One method under one protocol."""

    outcomes: list[Outcome]
    splits: Splits
    data: Training

    @cached_property
    def rounds(self) -> Floats:
        return self.splits.gather([outcome.logits for outcome in self.outcomes])

    @cached_property
    def scores(self) -> dict[str, Spread]:
        each = [four_scores(*pair) for pair in tested(self.rounds, self.data.labels)]
        return {name: Spread.of([scores[name] for scores in each]) for name in each[0]}

    @cached_property
    def evidence(self) -> Evidence:
        with threadpool_limits(1):
            return Evidence.of(self.rounds, self.data.labels, self.data.patients, self.data.seed)

    @cached_property
    def calibration(self) -> Assessment:
        """Of calibrated logits, from the first test of each lesion."""
        rounds = self.rounds[: len(self.splits.once().folds)]
        present = ~np.isnan(rounds[:, :, 0])
        rows, data = np.nonzero(present)[1], self.data
        answers = softmax(rounds[present])
        with threadpool_limits(1):
            return assess(
                Predictions.from_probabilities(answers, data.labels[rows], data.patients[rows])
            )

    @property
    def traces(self) -> list[Trace]:
        return [outcome.trace for outcome in self.outcomes if outcome.trace]

    def auc_of(self, logits: Sequence[Floats]) -> Spread:
        """Of other logits on the same splits, such as those of a stage."""
        rounds = self.splits.gather(logits)
        return Spread.of([auc(*pair) for pair in tested(rounds, self.data.labels)])

    @property
    def selections(self) -> list[tuple[int, ...]]:
        return [outcome.variables for outcome in self.outcomes]

    @property
    def stability(self) -> float:
        return stability(self.selections, self.data.inputs.measures[0].size)


@dataclass(frozen=True)
class Study:
    cohort: Cohort
    scheme: Scheme
    splits: Splits
    nested: dict[str, Result]
    paper: dict[str, Result]
    """MGHM and MG-CNN with the paper's protocol, if that was asked for."""

    @cached_property
    def best(self) -> str:
        """The method with the highest nested AUC."""
        return max(self.nested, key=lambda method: self.nested[method].scores["auc"].mean)

    def metrics(self) -> dict[str, dict[str, Any]]:
        """The content of metrics.json."""
        metrics = {method: self._nested_metrics(method) for method in self.nested}
        for method, result in self.paper.items():
            metrics[method] = {**self._scores(result, Protocol.PAPER), "nested": metrics[method]}
        return metrics

    def _nested_metrics(self, method: str) -> dict[str, Any]:
        result = self.nested[method]
        own = result.evidence
        metrics = self._scores(result, Protocol.NESTED)
        metrics["auc_interval"] = [own.auc.low, own.auc.high]
        if method in SELECTING:
            metrics["stability"] = result.stability
        if method == AUTO:
            metrics["ece"] = asdict(result.calibration.ece)
            metrics["ece_floor"] = result.calibration.ece_floor.mean
        metrics["against"] = {
            name: {
                "auc_difference": asdict(own.gain_over(other.evidence)),
                "wilcoxon_p": own.wilcoxon_p(other.evidence),
            }
            for name, other in self.nested.items()
            if name != method
        }
        return metrics

    def _scores(self, result: Result, protocol: Protocol) -> dict[str, Any]:
        return {
            **{name: spread.mean for name, spread in result.scores.items()},
            **{f"{name}_sd": spread.deviation for name, spread in result.scores.items()},
            "protocol": protocol.value,
            "split": self.scheme.value,
            "repeats": len(self.splits.folds),
        }


def run_study(
    cohort: Cohort,
    methods: Sequence[str],
    *,
    scheme: Scheme = Scheme.TWO_FOLD,
    repeats: int = REPEATS,
    protocol: Protocol = Protocol.NESTED,
    progress_folder: Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    vgg16_weights: str = VGG16_WEIGHTS,
) -> Study:
    """Score `methods`. Outcomes are kept in `progress_folder`, and not worked out twice."""
    data, methods = cohort.everything, [method_name(each) for each in methods]
    if scheme == Scheme.TWO_FOLD:
        splits = Splits.halves(data.labels, data.patients, repeats, data.seed)
    else:
        splits = Splits.leave_one_out(data.patients, data.labels)
    runner = Runner(cohort, splits, progress_folder, jobs, scheduler, vgg16_weights)
    nested = {name: Result(found, splits, data) for name, found in runner.run(methods).items()}
    leaky = [name for name in methods if name in ADAPTIVE and protocol == Protocol.PAPER]
    paper = {name: Result(paper_outcomes(name, runner), splits, data) for name in leaky}
    return Study(cohort, scheme, splits, nested, paper)
