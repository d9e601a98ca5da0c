"""Whether a frame is worth classifying. This needs no model, so collection can use it too."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from edge.images import Frame
from edge.inference.preprocessing import Levels, noise_level, shrink, without_shading

_WIDTH = 160
_CONTACT_QUANTILE = 0.97
_CONTACT_PER_NOISE_LEVEL = 0.22
"""What white noise of σ = 1 alone scores as contact."""
_RELIEF_QUANTILE, _RIM = 0.99, 0.15


@dataclass(frozen=True)
class Quality:
    brightness: float
    """The frame's mean level, 0 to 255."""
    contact: float
    """The depth of the imprint, in levels, beyond what the frame's noise explains."""
    sharpness: float
    """Fine detail over detail twice as coarse. Blur takes it towards 0.25, whatever the scene."""
    relief: float = 0.0
    """Only without a reference, where `contact` counts the gel's glow and rim too: the depth of
    what is left without them."""


class QualityLimits(BaseModel):
    """The defaults suit any sensor. A model's card holds limits fitted to its own data."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    min_brightness: float = Field(default=8.0, ge=0)
    max_brightness: float = Field(default=245.0, ge=0)
    min_contact: float = Field(default=1.4, ge=0)
    min_sharpness: float = Field(default=0.4, ge=0)
    min_relief: float = Field(default=0.0, ge=0)
    """Blur can take a true imprint below this, so such a frame is unfamiliar and no retake."""

    def objection(self, quality: Quality) -> str | None:
        """Why the press must be taken again, or None if the frame is usable."""
        if quality.brightness < self.min_brightness:
            return "The frame is too dark. Check the lights."
        if quality.brightness > self.max_brightness:
            return "The frame is overexposed. Check the lights and the exposure."
        if quality.contact < self.min_contact:
            return "No contact shows in the frame. Check that the surface touches the gel."
        if quality.sharpness < self.min_sharpness:
            return "The frame is blurred. Check the focus, and hold still while it is taken."
        return None


def measure_quality(frame: Frame, reference: Frame | None) -> Quality:
    change = thumbnail(frame)
    brightness, sharpness = float(change.mean()), _sharpness(change)
    relief = _relief(change) if reference is None else 0.0
    if reference is not None:
        change -= thumbnail(reference)
    depth = float(np.quantile(imprint(change), _CONTACT_QUANTILE))
    noise = _CONTACT_PER_NOISE_LEVEL * noise_level(change)
    return Quality(brightness, math.sqrt(max(0, depth**2 - noise**2)), sharpness, relief)


def check_frame(frame: Frame, reference: Frame | None) -> str | None:
    """Why the press must be taken again, or None if the frame is usable."""
    return QualityLimits().objection(measure_quality(frame, reference))


def thumbnail(frame: Frame) -> Levels:
    """The frame at the one width at which quality is judged, whatever the camera."""
    height = np.clip(round(_WIDTH * frame.shape[0] / frame.shape[1]), 8, 4 * _WIDTH)
    return shrink(frame, _WIDTH, int(height))


def imprint(change: Levels) -> NDArray[np.float32]:
    """How deep a thumbnail's change is at each point, at half its size.

    Noise is finer than this band, and the lights' drift is coarser.
    """
    half = _half(change)
    band = cv2.GaussianBlur(half, (0, 0), 1) - cv2.GaussianBlur(half, (0, 0), 4)
    return np.asarray(np.sqrt(np.einsum("ijk,ijk->ij", band, band) / 3), np.float32)


def _relief(image: Levels) -> float:
    depths = imprint(without_shading(image))
    rim = int(_RIM * min(depths.shape))
    inner = depths[rim : depths.shape[0] - rim, rim : depths.shape[1] - rim]
    return float(np.quantile(inner, _RELIEF_QUANTILE))


def _sharpness(image: Levels) -> float:
    fine, middle, coarse = (cv2.GaussianBlur(_half(image), (0, 0), s) for s in (0.7, 1.4, 2.8))
    return float(cv2.norm(fine, middle) / (cv2.norm(middle, coarse) + 1e-3))


def _half(image: Levels) -> Levels:
    size = (image.shape[1] // 2, image.shape[0] // 2)
    return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA), np.float32)
