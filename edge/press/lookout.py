"""How far the camera lets the motor go while the gauge feels nothing.

A gauge stuck at zero looks like free air. So each picture that shows no imprint allows one stride
from where it was taken, and a camera that is slow or has stalled only makes the stage wait.
"""

import math
from collections import deque

from edge.config import Config

_UNFELT_MM = 0.3
"""How far past a contact that the camera saw the gauge must read `contact_n`."""
_LONG_STRIDE_MM = 0.5
# A camera cannot be expected to see a dent of less than half this, so finer strides gain nothing.
_LEAST_SAFE_MM = 0.1
_REMEMBERED_PRESSES = 20
_REMEMBERED_S = 300.0


class RecentContacts:
    """Where the gauge has lately shown that it works. Long strides end at the furthest of them."""

    def __init__(self) -> None:
        self._contacts_mm: deque[float] = deque(maxlen=_REMEMBERED_PRESSES)
        self._latest_s = -math.inf

    def add(self, contact_mm: float, now_s: float) -> None:
        self._expire(now_s)
        self._contacts_mm.append(contact_mm)
        self._latest_s = now_s

    def forget(self) -> None:
        self._contacts_mm.clear()

    def furthest_mm(self, now_s: float) -> float:
        self._expire(now_s)
        return max(self._contacts_mm, default=-math.inf)

    def _expire(self, now_s: float) -> None:
        # A bench that has stood idle may have been rebuilt.
        if now_s > self._latest_s + _REMEMBERED_S:
            self.forget()


class Lookout:
    """What the pictures of one approach have shown. The reference is the first of them."""

    def __init__(self, config: Config, start_mm: float, recent_contact_mm: float) -> None:
        # Of the depth that the stiffest surface takes, a quarter goes to the stride and half to
        # the gauge's chance to answer. The rest is for the dent that is too shallow to see.
        safe_mm = max(config.press.abort_n / config.press.max_stiffness_n_mm, _LEAST_SAFE_MM)
        self._stride_mm = max(safe_mm / 4, 1 / config.stage.steps_per_mm)
        self._chance_mm = min(safe_mm / 2, _UNFELT_MM)
        self._recent_contact_mm = recent_contact_mm
        self._clear_mm = start_mm if config.camera.real else math.inf
        self._seen_mm = math.inf

    def saw_nothing(self, position_mm: float) -> None:
        self._clear_mm = max(self._clear_mm, position_mm)

    def saw_contact(self, position_mm: float) -> None:
        self._seen_mm = min(self._seen_mm, position_mm)

    @property
    def wait_at_mm(self) -> float:
        """Where the stage must wait for another picture."""
        if self._seen_mm < math.inf:
            return math.inf
        long_mm = min(self._clear_mm + _LONG_STRIDE_MM, self._recent_contact_mm + self._stride_mm)
        return max(self._clear_mm + self._stride_mm, long_mm)

    @property
    def respond_by_mm(self) -> float:
        """Where the gauge must show some force, however faint."""
        return self._seen_mm + self._chance_mm

    @property
    def feel_by_mm(self) -> float:
        """Where the gauge must have read `contact_n`."""
        return self._seen_mm + _UNFELT_MM
