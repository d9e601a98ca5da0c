from dataclasses import replace

import numpy as np
import pytest
from sklearn.feature_selection import RFE
from sklearn.svm import SVC

from host_tools.calibration import Predictions, score, softmax
from host_tools.fusion.catalogue import FAST
from host_tools.fusion.choice import choose, shares
from host_tools.fusion.dgufs import Dgufs
from host_tools.fusion.hierarchy import Selection, integrate, integrate_whole
from host_tools.fusion.inputs import Inputs, Variables, klt
from host_tools.fusion.methods import Learner
from host_tools.fusion.rivals import rfe_ranking
from host_tools.fusion.scores import auc
from host_tools.fusion.svm import signs_of
from tests.support.cohorts import PLANTED, noise


def test_the_best_group_leads_then_the_others_by_auc_then_its_complement():
    worth = {0: 0.1, 1: -1, 2: 0.3, 3: -1, 4: 0.2, 5: -1}
    tried = []

    def extend(start, candidates):
        tried.append(list(candidates))
        members = (*start.members, *(each for each in candidates if worth[each] > 0))
        return Selection(members, sum(map(worth.get, members)))

    hierarchy = integrate([[0, 1], [2, 3], [4, 5]], extend, complement=True)
    assert tried[3:] == [[4, 5], [0, 1], [3]]
    assert [level.members for level in hierarchy.levels] == [(2,), (2, 4), (2, 4, 0), (2, 4, 0)]


def test_whole_groups_are_added_only_while_they_help():
    aucs = {(0,): 0.7, (1,): 0.8, (2,): 0.75, (1, 2): 0.8, (0, 1): 0.85}
    hierarchy = integrate_whole([[0], [1], [2]], aucs.__getitem__)
    assert [level.members for level in hierarchy.levels] == [(1,), (1,), (0, 1)]


@pytest.mark.parametrize("n_classes", [2, 4])
def test_every_fast_method_learns_a_difference_that_all_variables_share(n_classes):
    def shifted(seed):
        data = noise(seed, 48, n_classes=n_classes)
        by_class = np.random.default_rng(9).normal(size=(n_classes, 1, 28))
        measures = data.inputs.measures + by_class[data.labels]
        return replace(data, inputs=Inputs(measures, data.inputs.volumes * 30.0**data.labels))

    learner, new = Learner(shifted(0)), shifted(1)
    for method in FAST:
        assert auc(learner.classifier(method).logits(new.inputs), new.labels) > 0.8, method


@pytest.mark.parametrize("method", ["lasso", "svm-rfe"])
def test_the_supervised_selectors_find_planted_variables(method):
    columns = Learner(noise(0, 100, shift=1.5)).classifier(method).variables.columns
    assert len(set(columns) & set(PLANTED)) >= 5 and len(columns) < 60


def test_identical_lesions_give_every_method_finite_answers():
    data = replace(noise(0, 16), inputs=Inputs(np.full((16, 13, 28), 0.1), np.ones(16)))
    probabilities = softmax(choose(Learner(data), FAST).logits(data.inputs))
    np.testing.assert_allclose(probabilities, 0.5, atol=0.05)


def test_the_klt_ignores_how_the_lesion_lies():
    rng = np.random.default_rng(0)
    tables = rng.normal(size=(5, 13, 28))
    turned = klt(tables)
    np.testing.assert_allclose(klt(tables[:, rng.permutation(13)]), turned, atol=1e-10)
    covariance = np.cov(turned[0])
    np.testing.assert_allclose(covariance, np.diag(np.sort(np.diag(covariance))[::-1]), atol=1e-10)


def test_the_descriptors_have_the_papers_sizes():
    inputs = noise().inputs
    sizes = [Variables.fit(name, inputs)(inputs).shape[1] for name in ("hf", "ehf", "ehm", "klt")]
    assert sizes == [28, 56, 364, 364]


def test_a_round_of_rfe_drops_what_scikit_learns_drops():
    data = noise(0, 60, shift=1)
    values = data.inputs.measures[:, 0, :20]
    theirs = RFE(SVC(kernel="linear", C=1 / 20), n_features_to_select=16, step=4)
    kept = np.flatnonzero(theirs.fit(values, data.labels).support_)
    assert sorted(rfe_ranking(values, signs_of(data.labels, 2))[:16]) == kept.tolist()


def test_dgufs_takes_the_variables_that_carry_the_clusters_and_not_the_smallest():
    values = np.random.default_rng(0).normal(size=(60, 100))
    values[:30, 40:50] += 3
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    values[:, :10] *= 0.5
    assert Dgufs(values, 2).columns(10).tolist() == list(range(40, 50))


@pytest.mark.parametrize("n_classes", [2, 4])
def test_dgufs_chooses_alike_with_either_solver(n_classes, monkeypatch):
    values = noise(n=300, shift=2, n_classes=n_classes).inputs.measures.reshape(300, -1)
    dgufs = Dgufs(values - values.mean(axis=0), n_classes)
    iterative = dgufs.columns(20)
    monkeypatch.setattr("host_tools.fusion.dgufs._MAX_DENSE_ROWS", 300)
    np.testing.assert_array_equal(iterative, dgufs.columns(20))


def test_the_choice_drops_clear_losers_and_averages_the_leaders():
    folds = np.array([0.02, -0.02, 0.03, -0.03, 0])
    close = {"a": 0.8 + folds, "b": 0.79 - folds, "c": 0.785 - folds, "d": 0.78 - folds}
    assert shares(close) == pytest.approx(dict.fromkeys("abc", 1 / 3))
    assert shares({**close, "random-forest": 0.77 - folds})["random-forest"] == 0.5
    assert shares({"a": 0.9 + folds, "random-forest": 0.6 - folds}) == {"a": 1}


@pytest.mark.parametrize("shift", [0.0, 0.8])
def test_the_choice_is_calibrated_on_new_lesions(shift):
    new = noise(1, 3000, shift=shift)
    choice = choose(Learner(noise(0, 200, shift=shift)), ["ehm", "lasso", "random-forest"])
    probabilities = softmax(choice.logits(new.inputs))
    assert score(Predictions.from_probabilities(probabilities, new.labels, None)).ece < 0.1
    assert (probabilities.max() > 0.9) == (shift > 0)
