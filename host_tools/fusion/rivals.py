"""SVM-RFE and DGUFS, two of the feature selectors that the paper compares with."""

import numpy as np

from host_tools.fusion.arrays import Floats, Integers
from host_tools.fusion.dgufs import Dgufs
from host_tools.fusion.inputs import Variables
from host_tools.fusion.scores import mean_auc
from host_tools.fusion.selection import Selector
from host_tools.fusion.svm import Svm, cubic_kernel, solve, to_logits
from host_tools.fusion.training import Training

_SIZES = (5, 10, 20, 40, 80)
_RFE_KEPT_SHARE = 0.8


def fit_svm_rfe(training: Training) -> Svm:
    """The cubic SVM on the top of the RFE ranking, as many as cross-validation favours."""
    variables = Variables.fit("ehm", training.inputs)
    values, splits = variables(training.inputs), training.splits
    decisions = np.full((len(_SIZES), *splits.folds.shape, len(training.signs)), np.nan)
    for split in splits:  # The ranking sees labels, so each fold makes its own.
        signs = training.signs[:, split.train]
        ranking = rfe_ranking(values[split.train], signs)
        for index, size in enumerate(_SIZES):
            chosen = values[:, ranking[:size]]
            kernel = cubic_kernel(chosen, chosen[split.train])
            weights, biases = solve(kernel[split.train], signs)
            decisions[index, split.round, split.test] = kernel[split.test] @ weights.T + biases
    size = _SIZES[_best(decisions, training.labels)]
    columns = rfe_ranking(values, training.signs)[:size]
    return Svm.fit(variables.only(columns), training.inputs, training.signs)


def fit_dgufs(training: Training) -> Svm:
    """The cubic SVM on DGUFS's variables, as many as cross-validation favours."""
    variables = Variables.fit("ehm", training.inputs)
    values = variables(training.inputs)
    dgufs = Dgufs(values, training.n_classes)
    choices = [dgufs.columns(size).tolist() for size in _SIZES]
    selector = Selector(values, training.signs, training.splits)
    decisions = np.array([selector.held_out(columns) for columns in choices])
    columns = choices[_best(decisions, training.labels)]
    return Svm.fit(variables.only(columns), training.inputs, training.signs)


def rfe_ranking(values: Floats, signs: Floats) -> Integers:
    """The variables, best first, by recursive elimination with a linear SVM (Guyon et al., 2002).

    Each round drops the fifth with the smallest weights.
    """
    ranking = np.arange(values.shape[1])
    size = len(ranking)
    while size > min(_SIZES):
        rest = values[:, ranking[:size]]
        weights, _ = solve(rest @ rest.T / size, signs)
        strength = ((weights @ rest) ** 2).sum(axis=0)
        ranking[:size] = ranking[np.argsort(-strength, kind="stable")]
        size = max(int(size * _RFE_KEPT_SHARE), min(_SIZES))
    return ranking


def _best(decisions: Floats, labels: Integers) -> int:
    """The size with the highest AUC, from held-out decisions (sizes, rounds, n, machines)."""
    return int(np.argmax([mean_auc(to_logits(each), labels) for each in decisions]))
