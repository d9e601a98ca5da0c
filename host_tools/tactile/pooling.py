"""From a body's feature maps to its embedding, in float: int8 would lose the weak channels."""

from collections.abc import Iterable

import numpy as np

from edge.inference.neighbours import Floats
from edge.inference.runtime import Network
from host_tools.tactile.flatbuffer import OPERATOR, Graph
from host_tools.tactile.head import Dense

_AXES_KEPT = 0.75
"""As a share of the channels. Correlations with the weakest axes add more noise than signal."""
_LEAST_SPREAD = 0.01
"""As a share of the axes' mean spread."""


def fit_axes(body: bytes, inputs: Iterable[Floats]) -> Floats:
    """(channels, axes): the principal axes along which the first stage varies within a crop."""
    network = Network(body)
    stages = (min(network.run(each), key=lambda stage: stage.shape[-1]) for each in inputs)
    covariances = [np.cov(stage.reshape(-1, stage.shape[-1]).T) for stage in stages]
    axes = np.linalg.eigh(np.mean(covariances, axis=0)).eigenvectors
    return np.asarray(axes[:, -round(_AXES_KEPT * len(axes)) :], np.float32)


def with_pooling(body: bytes, axes: Floats) -> bytes:
    """The body with one output, the embedding.

    That is each channel's mean and root mean square, with a last square root to even out their long
    tails, and then the correlation of each two `axes` of the first stage.
    """
    graph = Graph(body)
    # The converter does not keep the order of a model's outputs.
    stages = sorted(graph.outputs, key=graph.width)
    pooled = []
    for stage in stages:
        mean_square = graph.mean(graph.each(OPERATOR.SQUARE, stage))
        pooled += [graph.mean(stage), graph.each(OPERATOR.SQRT, mean_square)]
    strengths = graph.each(OPERATOR.SQRT, graph.join(pooled))
    correlations = _correlations(graph, graph.less(stages[0], pooled[0]), axes)
    return graph.finish({"embedding": graph.join([strengths, correlations])})


def _correlations(graph: Graph, centred: int, axes: Floats) -> int:
    """Which edges and colours come together, whatever their strength."""
    count = axes.shape[1]
    products = graph.gram(graph.dense(centred, Dense(axes, np.zeros(count, np.float32))))
    lengths = graph.each(OPERATOR.SQRT, graph.columns(products, np.arange(count) * (count + 1)))
    floor = np.eye(count, dtype=np.float32) + _LEAST_SPREAD / count
    lengths = graph.dense(lengths, Dense(floor, np.full(count, 1e-6, np.float32)))
    first, second = np.triu_indices(count, 1)
    return graph.over(
        graph.columns(products, first * count + second),
        graph.times(graph.columns(lengths, first), graph.columns(lengths, second)),
    )
