"""The float layers that turn an embedding into logits."""

from dataclasses import dataclass

import numpy as np

from edge.inference.neighbours import Floats


@dataclass(frozen=True)
class Dense:
    weights: Floats
    """(inputs, outputs)"""
    bias: Floats

    def __call__(self, inputs: Floats) -> Floats:
        return inputs @ self.weights + self.bias

    def centred(self) -> "Dense":
        """The layer whose outputs are these less their mean."""
        weights = self.weights - self.weights.mean(axis=1, keepdims=True)
        return Dense(weights, self.bias - self.bias.mean())


@dataclass(frozen=True)
class Stretch:
    """Makes strong logits stronger and weak ones weaker, and never changes their order.

    A head can be too sure of blurred frames and too unsure of sharp ones, which no single
    temperature mends.
    """

    power: float = 0.0
    usual_variance: float = 1.0
    """Logits with this variance across the classes stay as they are."""

    def __call__(self, logits: Floats) -> Floats:
        centred = logits - logits.mean(axis=-1, keepdims=True)
        strength = np.mean(centred**2, axis=-1, keepdims=True) / self.usual_variance
        return np.asarray(centred * strength**self.power, np.float32)


@dataclass(frozen=True)
class Head:
    hidden: Dense
    output: Dense
    """Reads the embedding, followed by the hidden layer's units."""
    stretch: Stretch = Stretch()

    @property
    def features(self) -> int:
        """How many of the embedding's leading features it reads."""
        return len(self.hidden.weights)

    def logits(self, embeddings: Floats) -> Floats:
        """Before the temperature, along the last axis."""
        embeddings = embeddings[..., : self.features]
        hidden = np.maximum(self.hidden(embeddings), 0)
        return self.stretch(self.output(np.concatenate([embeddings, hidden], axis=-1)))
