"""The head and the temperature, added to a pooled body as float layers.

Quantized, a softmax would give steps of 1/256 that do not sum to 1. Adding the layers afterwards
also leaves the body's bytes alone when the head or T changes.
"""

import numpy as np

from host_tools.tactile.flatbuffer import OPERATOR, Graph
from host_tools.tactile.head import Dense, Head


def with_head(body: bytes, head: Head, temperature: float, strengths: int) -> bytes:
    """The whole network, from a body `with_pooling`. Of the embedding, it gives the `strengths`."""
    graph = Graph(body)
    (pooled,) = graph.outputs
    read, embedding = (graph.columns(pooled, np.arange(n)) for n in (head.features, strengths))
    hidden = graph.dense(read, head.hidden, relu=True)
    logits = graph.dense(graph.join([read, hidden]), head.output.centred())
    if head.stretch.power:
        classes = graph.width(logits)
        mean = np.full((classes, 1), 1 / (classes * head.stretch.usual_variance), np.float32)
        squares = graph.each(OPERATOR.SQUARE, logits)
        strength = graph.dense(squares, Dense(mean, np.zeros(1, np.float32)))
        power = graph.constant(np.array([head.stretch.power], np.float32))
        logits = graph.times(logits, graph.add(OPERATOR.POW, [strength, power], (1, 1)))
        logits = graph.times(logits, graph.constant(np.ones(1, np.float32)))
    graph.divide_layer(logits, temperature)
    probabilities = graph.softmax(logits)
    return graph.finish({"probabilities": probabilities, "logits": logits, "embedding": embedding})


def with_logits_divided(network: bytes, divisor: float) -> bytes:
    """A network `with_head`, whose temperature is multiplied by `divisor`."""
    graph = Graph(network)
    graph.divide_layer(graph.outputs[1], divisor)
    return graph.to_bytes()
