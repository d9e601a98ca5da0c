"""How far a frame's embedding is from the training frames of the class that it is taken for."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float32]

STEPS_PER_SPREAD = 4
_LOGITS_WEIGHT = 0.5


def neighbour_type(features: int) -> np.dtype[np.void]:
    """One training frame. `spacing` is the usual squared distance among others of its kind."""
    return np.dtype([("label", "<u4"), ("spacing", "<f4"), ("position", "i1", (features,))])


class Neighbours:
    """Positions are int8, counted from `centre` in steps of `spread` / `STEPS_PER_SPREAD`.

    `usual_logits` has a row for each class: the mean logits of its clean training frames, before
    the temperature. Format 1 has none.
    """

    def __init__(
        self,
        centre: Floats,
        spread: Floats,
        rows: NDArray[np.void],
        usual_logits: ArrayLike | None,
    ) -> None:
        scales = np.concatenate([spread, rows["spacing"]])
        if not (len(rows) and np.isfinite([*centre, *scales]).all() and (scales > 0).all()):
            raise ValueError("the neighbours' scales must be positive numbers")
        self.classes = int(rows["label"].max()) + 1
        self.usual_logits = None if usual_logits is None else np.asarray(usual_logits, np.float32)
        if self.usual_logits is not None and not (
            self.usual_logits.shape == (self.classes, self.classes)
            and np.isfinite(self.usual_logits).all()
        ):
            raise ValueError("the usual logits must be numbers, in a row for each class")
        self.features = len(centre)
        self._centre, self._spread, self._rows = centre, spread, rows
        self._positions = rows["position"].astype(np.float32)

    def distances(self, embeddings: Floats, logits: Floats) -> Floats:
        """For each row, 1 if it lies as far from its class as that class's groups lie apart.

        Classes differ much in how tight they are, and one limit for all would let strangers in
        beside the tight ones. A stranger that lies near often has odd logits, so their distance
        from the class's usual ones is added. `logits` are from before the temperature.
        Only an embedding's leading `features` count.
        """
        embeddings = embeddings[:, : self.features]
        positions = (embeddings - self._centre) / self._spread * STEPS_PER_SPREAD
        predicted = logits.argmax(axis=1)
        distances = np.full(len(embeddings), np.inf, np.float32)
        for label in np.unique(predicted):
            asked, known = predicted == label, self._rows["label"] == label
            squares = squared_distances(positions[asked], self._positions[known])
            distances[asked] = (squares / self._rows["spacing"][known]).min(axis=1, initial=np.inf)
        distances = np.sqrt(distances)
        if self.usual_logits is not None:
            usual = self.usual_logits[predicted]
            distances += _LOGITS_WEIGHT * (logits - usual).std(axis=1) / (usual.std(axis=1) + 1e-6)
        return distances

    def to_bytes(self) -> bytes:
        return np.array([self._centre, self._spread], "<f4").tobytes() + self._rows.tobytes()

    @classmethod
    def from_bytes(cls, data: bytes, features: int, usual_logits: ArrayLike | None) -> Self:
        centre, spread = np.frombuffer(data, "<f4", 2 * features).reshape(2, features)
        rows = np.frombuffer(data, neighbour_type(features), -1, 8 * features)
        return cls(centre, spread, rows, usual_logits)


def squared_distances(rows: Floats, others: Floats) -> Floats:
    """From each of `rows` to each of `others`."""
    lengths = np.einsum("ij,ij->i", rows, rows)[:, None] + np.einsum("ij,ij->i", others, others)
    return np.asarray(np.maximum(lengths - 2 * rows @ others.T, 0), np.float32)
