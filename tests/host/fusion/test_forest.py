"""The compiled forest, against scikit-learn's."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from host_tools.fusion.forest import Forest, gini_importances
from host_tools.fusion.inputs import Inputs
from tests.support import plain_mghm as plain
from tests.support.cohorts import noise


@pytest.mark.parametrize(("n", "n_classes"), [(31, 2), (150, 3)])
def test_importances_are_scikit_learns_within_their_sampling_noise(n, n_classes):
    rng = np.random.default_rng(n)
    labels = np.arange(n) % n_classes
    values = rng.normal(size=(n, 16)) + labels[:, None] * np.linspace(1, 0, 16) ** 3
    values[:, 3] = values[:, 3].round()  # Ties, a constant and a copy, as real measures have.
    values[:, 4], values[:, 5] = 7, values[:, 0]
    ours = gini_importances(values, labels, rng, 20_000)
    theirs = RandomForestClassifier(600, random_state=0).fit(values, labels)
    by_tree = np.array([tree.feature_importances_ for tree in theirs.estimators_])
    assert ours.sum() == pytest.approx(1) and ours[4] == 0
    assert (abs(ours - theirs.feature_importances_) <= 4 * by_tree.std(axis=0) / 600**0.5).all()


@pytest.mark.parametrize("n_classes", [2, 3])
def test_votes_are_scikit_learns_within_their_sampling_noise(n_classes):
    data, new = (noise(seed, n, shift=2, n_classes=n_classes) for seed, n in ((0, 70), (1, 300)))
    forest = Forest.fit(data.inputs, data.labels, n_classes, np.random.default_rng(0))
    theirs = RandomForestClassifier(400, random_state=0)
    theirs.fit(forest.variables(data.inputs), data.labels)
    gaps = forest.votes(new.inputs) - theirs.predict_proba(forest.variables(new.inputs))
    assert gaps.std() < 1.15 * np.sqrt(0.25 / 400 + 0.25 / 1000)
    nodes = np.mean([tree.tree_.node_count for tree in theirs.estimators_])
    assert len(forest.shares) / len(forest.roots) == pytest.approx(nodes, rel=0.04)


def test_a_lone_useful_variable_among_constants_is_always_found():
    labels, values = np.arange(20) % 2, np.zeros((20, 100))
    values[:, 42] = labels
    ours = gini_importances(values, labels, np.random.default_rng(0), 5)
    np.testing.assert_allclose(ours, plain.importances(values, labels, 5))


def test_lesions_that_cannot_be_told_apart_get_the_share_of_their_class():
    inputs, labels = Inputs(np.ones((40, 13, 28)), np.ones(40)), (np.arange(40) < 10).astype(int)
    forest = Forest.fit(inputs, labels, 2, np.random.default_rng(0))
    np.testing.assert_allclose(forest.votes(inputs)[:, 1], 0.25, atol=0.01)


@pytest.mark.parametrize(
    ("values", "labels"), [([[1], [np.nan]], [0, 1]), ([[1], [2]], [-1, 1]), ([[1], [2]], [0])]
)
def test_arrays_that_would_derail_the_kernel_are_refused(values, labels):
    with pytest.raises(ValueError):
        gini_importances(np.array(values), np.array(labels), np.random.default_rng(0))


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("roots", lambda old: old - 1),
        ("roots", lambda old: old + 10**6),
        ("variable", lambda old: old + 364),
        ("variable", lambda old: old.astype(float)),
        ("threshold", lambda old: old[:-1]),
        ("left_child", lambda old: np.where(old, len(old) - 1, 0)),
        ("left_child", np.ones_like),
    ],
)
def test_a_saved_forest_that_would_derail_the_kernel_is_refused(name, change):
    data = noise(n=8)
    parts = dict(Forest.fit(data.inputs, data.labels, 2, np.random.default_rng(0)))
    Forest(**parts)
    with pytest.raises(ValueError, match=r"forest|tree"):
        Forest(**parts | {name: change(parts[name])})
