"""Recipes: how training varies each frame. `clean`, `blur` and `noise` are the paper's I to III."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from edge.images import Frame
from edge.inference.preprocessing import Preprocessing
from host_tools.datasets.degradation import TEST_GROUPS, Degradation, draw_degradation
from host_tools.tactile.lighting import Lighting, Matrix

_MAX_BLUR, _MAX_NOISE = 256.0, 50.0
_MAX_TURN_DEG = 45.0
_SMALLEST_CUT = 0.8
_MAX_RELIT_ZOOM, _MAX_RELIT_SHIFT = 0.12, 0.05
_MAX_MARKS_STRENGTH, _TINT_SPREAD = 1.5, 0.05


@dataclass(frozen=True)
class Warp:
    """A geometric augmentation of a crop: cut, mirrored and turned."""

    side: float = 1.0
    """The side of the cut, as a share of the crop's."""
    shift: tuple[float, float] = (0.0, 0.0)
    mirror: tuple[int, int] = (1, 1)
    turn_deg: float = 0.0
    lighting: Lighting | None = None
    """Keeps the lights where they are. Without it, as in the paper, they turn with the crop."""

    def apply(self, crop: Frame) -> Frame:
        size = len(crop)
        middle = np.full(2, (size - 1) / 2)
        linear = cv2.getRotationMatrix2D((0, 0), self.turn_deg, 1 / self.side)[:, :2] * self.mirror
        offset = middle - linear @ (middle + np.multiply(self.shift, size))
        matrix = np.column_stack([linear, offset])
        if self.lighting is None:
            warped = cv2.warpAffine(crop, matrix, (size, size), borderValue=(128, 128, 128))
            return np.asarray(warped, np.uint8)
        relit = _mixed(crop, self.lighting.colour_change(linear * self.side))
        warped = cv2.warpAffine(relit, matrix, (size, size), borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(warped, np.uint8)


@dataclass(frozen=True)
class OtherGel:
    """Stands in for a gel with other colours and other dust and scratches.

    Those marks cancel against the reference, except in a blurred frame. A head that has seen only
    one gel's marks there is too sure of itself on the next gel.
    """

    tint: Matrix
    marks_strength: float
    marks_shift: tuple[float, float]
    """As shares of the frame's height and width."""

    def reference(self, reference: Frame, blur: float) -> Frame:
        soft = Degradation(blur).apply(reference)
        shift = np.multiply(self.marks_shift, reference.shape[:2]).astype(int)
        marks = np.roll(cv2.subtract(reference, soft, dtype=cv2.CV_16S), shift, (0, 1))
        moved = cv2.addWeighted(soft, 1, marks, self.marks_strength, 0, dtype=cv2.CV_8U)
        return np.asarray(moved, np.uint8)

    def tinted(self, crop: Frame) -> Frame:
        return _mixed(crop, self.tint)


@dataclass(frozen=True)
class View:
    """One way to see a sample."""

    degradation: Degradation
    warp: Warp | None = None
    gel: OtherGel | None = None

    def crop(self, preprocessing: Preprocessing, frame: Frame, reference: Frame | None) -> Frame:
        if self.gel and self.degradation.blur and reference is not None:
            reference = self.gel.reference(reference, self.degradation.blur)
        crop = preprocessing.crop(self.degradation.apply(frame), reference)
        crop = self.warp.apply(crop) if self.warp else crop
        return self.gel.tinted(crop) if self.gel else crop


def draw_warp(rng: np.random.Generator) -> Warp:
    """The paper's. Each of the four changes is made half of the time."""
    cut, across, down, turn = rng.random(4) < 0.5
    side = rng.uniform(_SMALLEST_CUT, 1) if cut else 1.0
    x, y = rng.uniform(-0.5, 0.5, 2) * (1 - side)
    turn_deg = rng.uniform(-_MAX_TURN_DEG, _MAX_TURN_DEG) if turn else 0.0
    return Warp(side, (x, y), (-1 if across else 1, -1 if down else 1), turn_deg)


def draw_relit_warp(rng: np.random.Generator, lighting: Lighting) -> Warp:
    """Another press that could have been made: of the mirror image too, and at any angle."""
    side = math.exp(rng.uniform(-_MAX_RELIT_ZOOM, _MAX_RELIT_ZOOM))
    x, y = rng.uniform(-_MAX_RELIT_SHIFT, _MAX_RELIT_SHIFT, 2)
    return Warp(side, (x, y), (int(rng.choice([-1, 1])), 1), rng.uniform(0, 360), lighting)


def draw_gel(rng: np.random.Generator) -> OtherGel:
    tint = np.eye(3) + rng.normal(0, _TINT_SPREAD, (3, 3))
    return OtherGel(tint, rng.uniform(0, _MAX_MARKS_STRENGTH), (rng.random(), rng.random()))


def draw_view(recipe: str, rng: np.random.Generator, lighting: Lighting | None = None) -> View:
    """Only `robust` uses the `lighting`."""
    degraded = rng.random() < 0.5
    if recipe == "robust":
        degradation = draw_degradation(str(rng.choice(list(TEST_GROUPS))), rng)
        if lighting:
            return View(degradation, draw_relit_warp(rng, lighting), draw_gel(rng))
    elif recipe == "blur" and degraded:
        # The paper does not give the distribution. Its sweep of blur is logarithmic.
        degradation = Degradation(blur=math.exp(rng.uniform(0, math.log(_MAX_BLUR))))
    elif recipe == "noise" and degraded:
        degradation = Degradation(noise=rng.uniform(1, _MAX_NOISE), seed=int(rng.integers(2**63)))
    else:
        degradation = Degradation()
    return View(degradation, draw_warp(rng))


def _mixed(crop: Frame, colours: Matrix) -> Frame:
    """The crop with its channels mixed about mid-grey."""
    mixed = cv2.transform(crop, np.column_stack([colours, 128 * (1 - colours.sum(axis=1))]))
    return np.asarray(mixed, np.uint8)
