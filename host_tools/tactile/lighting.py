"""How a sensor turns slope into colour, which lets a crop be turned while its lights stay put.

Coloured lights from several sides make each colour a near-linear function of the gel's slope.
Slopes come from one surface, so the change of the x slope along y equals that of the y slope along
x. The two mixtures of channels that best obey this are the slopes. Finding them needs no labels.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag, eigh

from edge.images import Frame
from edge.inference.preprocessing import Levels

Matrix = NDArray[np.float64]

_LEAST_CORRELATION = 0.3
"""Of the two mixed derivatives. A GelSight gives about 0.6, and a grey picture about 0."""
_NOISE_SIGMA, _SHADING_SIGMA = 1.5, 8.0


@dataclass(frozen=True)
class Lighting:
    to_slope: Matrix
    """(2, 3): from RGB to the slopes along x and y."""
    to_colour: Matrix
    """(3, 2)"""

    def colour_change(self, turn: Matrix) -> Matrix:
        """The (3, 3) change of colour in an imprint that is turned or mirrored by `turn`."""
        return np.eye(3) + self.to_colour @ (turn - np.eye(2)) @ self.to_slope


def fit_lighting(crops: Iterable[Frame]) -> Lighting | None:
    """From clean crops, or None if their colours do not tell the slope."""
    colours, derivatives = np.zeros((3, 3)), np.zeros((6, 6))
    for crop in crops:
        band = _blur(crop, _NOISE_SIGMA) - _blur(crop, _SHADING_SIGMA)
        colours += _moments(band)
        derivatives += _moments(np.dstack(np.gradient(band, axis=(0, 1))))
    # Canonical correlation, between the channels' derivatives along y and those along x.
    within = block_diag(derivatives[:3, :3], derivatives[3:, 3:])
    ridge = (1e-3 * np.trace(within) / 6 + 1e-9) * np.eye(6)
    correlations, mixtures = eigh(derivatives - within, within + ridge)
    to_slope = mixtures[:, -1].reshape(2, 3)
    slopes = to_slope @ colours @ to_slope.T
    # Grey stripes that all run diagonally correlate too, but give one slope and not two.
    if correlations[-1] < _LEAST_CORRELATION or np.linalg.cond(slopes) > 20:
        return None
    return Lighting(to_slope, colours @ to_slope.T @ np.linalg.inv(slopes))


def _blur(image: Frame, sigma: float) -> Levels:
    return np.asarray(cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma), np.float32)


def _moments(image: Levels) -> Matrix:
    pixels = image.reshape(-1, image.shape[-1]).astype(np.float64)
    return pixels.T @ pixels
