"""Gaussian blur and noise on raw frames, and the paper's test groups A to D."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from edge.images import Frame

PAPER_WIDTH = 1280
MAX_TEST_BLUR = 32.0
MAX_TEST_NOISE = 30.0
TEST_GROUPS = {"A": "clean", "B": "blur", "C": "noise", "D": "blur and noise"}


@dataclass(frozen=True)
class Degradation:
    blur: float = 0.0
    """σ in pixels of a frame 1280 wide, scaled to the frame at hand."""
    noise: float = 0.0
    """σ in 8-bit levels."""
    seed: int = 0

    def apply(self, frame: Frame) -> Frame:
        """Blur, then add noise, as a lens and then a sensor would. References are left alone."""
        if self.blur:
            frame = _blur(frame, self.blur * frame.shape[1] / PAPER_WIDTH)
        if self.noise:
            # OpenCV draws four times as fast as NumPy, and each thread has its own generator.
            cv2.setRNGSeed(self.seed % 2**31)
            noise = np.empty(frame.shape, np.int16)
            cv2.randn(noise.reshape(len(noise), -1), np.zeros(1), np.full(1, self.noise))
            frame = np.asarray(cv2.add(frame, noise, dtype=cv2.CV_8U), np.uint8)
        return frame


Degradations = Sequence[Sequence[Degradation]]
"""For each sample, the same number of degradations."""


def draw_degradation(group: str, rng: np.random.Generator) -> Degradation:
    """A degradation of test group A, B, C or D, with each σ uniform from 1 to the paper's limit."""
    blur, noise = rng.uniform(1, MAX_TEST_BLUR), rng.uniform(1, MAX_TEST_NOISE)
    return Degradation(
        blur if group in "BD" else 0.0, noise if group in "CD" else 0.0, int(rng.integers(2**63))
    )


def groups_a_to_d(samples: int, seed: int = 0) -> Degradations:
    """For each of so many samples, its four degradations in the order of `TEST_GROUPS`."""
    rng = np.random.default_rng(seed)
    return [[draw_degradation(group, rng) for group in TEST_GROUPS] for _ in range(samples)]


def _blur(frame: Frame, sigma: float) -> Frame:
    step = int(sigma / 3)
    if step < 2:
        return np.asarray(cv2.GaussianBlur(frame, (0, 0), sigma), np.uint8)
    # A wide kernel is slow, and leaves nothing that a smaller picture cannot hold.
    height, width = frame.shape[:2]
    size = (max(1, width // step), max(1, height // step))
    small = cv2.resize(frame.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    # Averaging down and interpolating up blur too, by a variance of 1/12 + 1/6 small pixels.
    sigma_x, sigma_y = (
        math.sqrt(max((sigma * new / old) ** 2 - 0.25, 0.01))
        for new, old in zip(size, (width, height), strict=True)
    )
    small = cv2.GaussianBlur(small, (0, 0), sigma_x, sigmaY=sigma_y, borderType=cv2.BORDER_REFLECT)
    return np.asarray(cv2.convertScaleAbs(cv2.resize(small, (width, height))), np.uint8)
