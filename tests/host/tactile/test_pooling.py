import numpy as np
import pytest

from edge.inference.runtime import Network
from host_tools.tactile.conversion import convert
from host_tools.tactile.pooling import fit_axes, with_pooling
from host_tools.tactile.tensorflow_setup import keras

SIDE = 12


@pytest.fixture(scope="module")
def body():
    """Its first stage is its input, and its second is that twice over."""
    first = keras.layers.ReLU()(inputs := keras.Input((SIDE, SIDE, 4)))
    return convert(keras.Model(inputs, [keras.layers.Concatenate()([first, first]), first]))


def maps(seed):
    """Channel 3 hardly varies within a map, but differs much between maps."""
    rng = np.random.default_rng(seed)
    values = rng.random((SIDE, SIDE, 4)) @ rng.random((4, 4)) * [1, 1, 1, 1e-3]
    return (values + np.array([0, 0, 0, seed])).astype(np.float32)


def test_the_axes_leave_out_what_hardly_varies_within_a_crop(body):
    axes = fit_axes(body, map(maps, range(8)))
    np.testing.assert_allclose(axes.T @ axes, np.eye(3), atol=1e-5)
    assert np.abs(axes[3]).max() < 0.01


@pytest.mark.parametrize("seed", range(5))
def test_the_embedding_holds_strengths_then_correlations(body, seed):
    axes, stage = np.eye(4, 3, dtype=np.float32), maps(seed)
    (embedding,) = Network(with_pooling(body, axes)).run(stage)
    places = stage.reshape(-1, 4)
    mean, rms = places.mean(axis=0), np.sqrt(np.mean(places**2, axis=0))
    strengths = np.sqrt(np.concatenate([mean, rms, mean, mean, rms, rms]))
    np.testing.assert_allclose(embedding[:-3], strengths, rtol=1e-4)
    correlations = np.corrcoef(places[:, :3].T)[np.triu_indices(3, 1)]
    np.testing.assert_allclose(embedding[-3:], correlations, rtol=0.04)


def test_a_flat_map_has_no_correlations(body):
    network = Network(with_pooling(body, np.eye(4, 3, dtype=np.float32)))
    (embedding,) = network.run(np.zeros((SIDE, SIDE, 4), np.float32))
    assert not embedding.any()
