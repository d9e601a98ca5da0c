"""From a frame to the crop that the network sees. Training and the Pi both run this code."""

import math
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from edge.errors import ModelError
from edge.images import Frame

Levels = NDArray[np.float32]
"""(height, width, 3) RGB in 8-bit levels, signed and unrounded."""

# Changing any of these changes what every exported model sees, and needs a new format version.
_NOISE_IN_BAND = (0.89, 0.053, 0.01)
"""The variance that white noise of σ = 1 leaves in each band of a Laplacian pyramid."""
_NOISE_MARGIN = 1.3
_NEIGHBOURHOOD = (7, 7)
_GAIN = 20.0
_SHADING_GRID, _SHADING_SIGMA = (56, 56), 4.0


class Preprocessing(BaseModel):
    """One window at a fixed scale: cropping each press to its contact would hide the pits' size."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    frame_width: int = Field(ge=16, le=16384)
    frame_height: int = Field(ge=16, le=16384)
    window: tuple[int, int, int, int]
    """Left, top, width and height, in pixels of the frame."""
    size: int = Field(ge=16, le=1024)
    subtracts_reference: bool
    removes_shading: bool = False
    """Stands in for a reference. Left in, the gel's glow would fill the range of int8."""

    @model_validator(mode="after")
    def _window_is_inside_frame(self) -> Self:
        left, top, width, height = self.window
        if not (
            min(width, height) >= 8
            and 0 <= left < left + width <= self.frame_width
            and 0 <= top < top + height <= self.frame_height
        ):
            raise ValueError("the window must lie inside the frame")
        return self

    def check(self, frame: Frame, reference: Frame | None) -> None:
        """Refuse input that the model was not trained for."""
        if self.subtracts_reference and reference is None:
            raise ModelError(
                "the model subtracts a reference (the gel before contact), and this frame has "
                "none. Give each frame its reference."
            )
        used = {"frame": frame, "reference": self.used(reference)}
        for name, image in used.items():
            if image is not None and image.shape != (self.frame_height, self.frame_width, 3):
                raise ModelError(
                    f"the {name} is {image.shape[1]} × {image.shape[0]}, but the model takes "
                    f"{self.frame_width} × {self.frame_height}. Capture at that size, or train "
                    "on frames of this one."
                )

    def used(self, reference: Frame | None) -> Frame | None:
        """The reference, if this model subtracts one."""
        return reference if self.subtracts_reference else None

    def crop(self, frame: Frame, reference: Frame | None) -> Frame:
        """The network's input: (size, size, 3) uint8 RGB, mid-grey where nothing changed."""
        self.check(frame, reference)
        change = self._window_of(frame)
        if (reference := self.used(reference)) is not None:
            change -= self._window_of(reference)
        change = _resize(_denoised(change, noise_level(change)), self.size, self.size)
        if self.removes_shading:
            change = without_shading(change)

        # The mean is the lights' drift. Dividing by the root of the spread lifts faint imprints
        # into the range of int8, yet keeps them fainter than deep ones.
        means, spreads = cv2.meanStdDev(change)
        gain = _GAIN / math.sqrt(math.sqrt(np.mean(spreads**2)) + 0.5)
        levels = cv2.transform(change, np.hstack([gain * np.eye(3), 128.5 - gain * means]))
        return np.clip(levels, 0, 255).astype(np.uint8)

    def _window_of(self, frame: Frame) -> Levels:
        left, top, width, height = self.window
        window = frame[top : top + height, left : left + width]
        return _halved(window, self.size, self.size).astype(np.float32)


def noise_level(image: Levels) -> float:
    """The σ of white noise, from the median of the finest diagonal wavelet (Donoho, 1994)."""
    image = image[: image.shape[0] // 4 * 4, : image.shape[1] // 4 * 4]
    diagonal = image[::4, ::4] - image[1::4, ::4] - image[::4, 1::4] + image[1::4, 1::4]
    return float(np.median(np.abs(diagonal))) / (2 * 0.6745)


def _denoised(image: Levels, noise: float, band: int = 0) -> Levels:
    """A local Wiener filter on each band: detail stays only where it stands above the noise."""
    if band == len(_NOISE_IN_BAND):
        return image
    size = (image.shape[1], image.shape[0])
    coarse = np.asarray(cv2.pyrDown(image), np.float32)
    detail = image - cv2.pyrUp(coarse, dstsize=size)
    energy = cv2.blur(cv2.transform(detail * detail, np.full((1, 3), 1 / 3)), _NEIGHBOURHOOD)
    floor = _NOISE_MARGIN * _NOISE_IN_BAND[band] * noise**2 + 1e-6
    kept = 1 - floor / np.maximum(energy, floor)
    detail *= cv2.merge([kept] * 3)
    detail += cv2.pyrUp(_denoised(coarse, noise, band + 1), dstsize=size)
    return np.asarray(detail, np.float32)


def without_shading(image: Levels) -> Levels:
    for _ in range(2):  # One pass leaves the curvature of the gel's glow.
        coarse = cv2.resize(image, _SHADING_GRID, interpolation=cv2.INTER_AREA)
        shading = np.asarray(cv2.GaussianBlur(coarse, (0, 0), _SHADING_SIGMA), np.float32)
        image = image - _resize(shading, image.shape[1], image.shape[0])
    return image


def halve(frame: Frame) -> Frame:
    """Average each 2 × 2 block, which OpenCV does many times faster than any other ratio."""
    height, width = frame.shape[0] // 2, frame.shape[1] // 2
    even = frame[: 2 * height, : 2 * width]
    return np.asarray(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA), np.uint8)


def shrink(frame: Frame, width: int, height: int) -> Levels:
    """Resize so that every pixel counts and noise falls."""
    return _resize(_halved(frame, width, height).astype(np.float32), width, height)


def _halved(frame: Frame, width: int, height: int) -> Frame:
    while frame.shape[1] >= 2 * width and frame.shape[0] >= 2 * height:
        frame = halve(frame)
    return frame


def _resize(image: Levels, width: int, height: int) -> Levels:
    # Below a ratio of 2, interpolation already reads every pixel.
    return np.asarray(cv2.resize(image, (width, height)), np.float32)
