"""Cameras that show a rendered gel, or replay a dataset."""

import time
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from edge.config import Config
from edge.devices.protocols import Capture
from edge.images import Frame, read_image
from edge.kudo import kudo_patterns
from edge.manifest import read_manifest
from edge.mqtt.care import Step
from edge.simulation.contact import Contact
from edge.simulation.gel import DEFAULT_SIZE, Gel
from edge.simulation.phantom import LABELS, MODULUS_MPA, Phantom


@dataclass(frozen=True)
class Scene:
    """What a real camera would simply see."""

    sequence: int
    """That of the press under way, or of the next."""
    force_n: float = 0.0
    step: Step | None = None
    """What the plan asks the operator to mount."""


@dataclass(frozen=True)
class View(Capture):
    source: str | None = None
    """The phantom or image that it shows, if it was not taken by a real camera."""
    blank: bool = False
    """It stands in for a reference that the dataset lacks."""


class SimulatedCamera:
    def __init__(self, config: Config) -> None:
        self._seed = config.simulation.seed
        self._contact_n = config.press.contact_n
        # The real camera's default size would be slow to render, and is not the demo model's.
        sized = "size" in config.camera.model_fields_set
        self._gel = Gel(self._seed, config.camera.size if sized else DEFAULT_SIZE)
        self._rng = np.random.default_rng(self._seed)
        self._mounted = lru_cache(maxsize=1)(self._mount)

    def view(self, scene: Scene) -> View:
        exposed_s = time.monotonic()
        if scene.force_n < self._contact_n:
            return View(self._gel.render(None, 0, self._rng), exposed_s)
        asked = {"label": scene.step.label, **scene.step.details} if scene.step else {}
        contact = self._mounted(scene.sequence, tuple(asked.items()))
        frame = self._gel.render(contact, contact.depth_mm(scene.force_n), self._rng)
        phantom = contact.phantom
        name = kudo_patterns([phantom.pattern])[phantom.pattern].name
        source = f"{name}, geometry {phantom.group}, {phantom.material}, at {contact.angle_deg:g}°"
        return View(frame, exposed_s, source)

    def _mount(self, sequence: int, items: tuple[tuple[str, str], ...]) -> Contact:
        """The phantom that a plan asks for. What it leaves open is drawn as in the paper's plan."""
        asked, rng = dict(items), np.random.default_rng([self._seed, sequence])
        label = LABELS[(sequence - 1) % len(LABELS)]
        for pattern in kudo_patterns([asked.get("label", "")]).values():
            label = pattern.label
        geometry = _whole(asked.get("geometry"), int(rng.integers(1, 100)))
        angle_deg = _whole(asked.get("angle_deg"), int(rng.choice([0, 0, 45])))
        material = asked.get("material", "")
        if material not in MODULUS_MPA:
            material = str(rng.choice(list(MODULUS_MPA)))
        phantom = Phantom(label, geometry, material, self._seed)
        return Contact(phantom, angle_deg, int(rng.integers(1 << 32)))


class ReplayCamera:
    """Press 1 is the manifest's first row, and after the last row it starts again."""

    def __init__(self, config: Config) -> None:
        assert config.camera.dataset is not None
        self._contact_n = config.press.contact_n
        self._samples = read_manifest(config.camera.dataset, labelled=False)
        self._read = lru_cache(maxsize=2)(read_image)

    def view(self, scene: Scene) -> View:
        sample = self._samples[(scene.sequence - 1) % len(self._samples)]
        if scene.force_n >= self._contact_n:
            return View(self._read(sample.image), time.monotonic(), str(sample.image))
        if sample.reference:
            return View(self._read(sample.reference), time.monotonic())
        grey: Frame = np.full_like(self._read(sample.image), 128)
        return View(grey, time.monotonic(), blank=True)


def _whole(text: str | None, default: int) -> int:
    return int(text) if text and text.isdecimal() else default
