from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from edge.inference.preprocessing import Preprocessing
from edge.simulation.contact import Contact
from edge.simulation.gel import Gel
from edge.simulation.phantom import LABELS, Phantom
from host_tools.datasets.degradation import Degradation
from host_tools.tactile.lighting import fit_lighting
from host_tools.tactile.recipes import OtherGel, Warp


def crop_of(gel, dent_mm):
    pressed = SimpleNamespace(dent_mm=lambda *_: dent_mm)
    rng = np.random.default_rng(0)
    window = Preprocessing(
        frame_width=480,
        frame_height=360,
        window=(128, 68, 224, 224),
        size=224,
        subtracts_reference=True,
    )
    return window.crop(gel.render(pressed, 1, rng), gel.render(None, 0, rng))


def test_a_relit_warp_looks_like_a_press_of_the_turned_phantom():
    gel = Gel(3)
    contacts = [Contact(Phantom(label, 1, "A-40")) for label in LABELS]
    dents = [contact.dent_mm(contact.depth_mm(2), gel.size) for contact in contacts]
    crops = [crop_of(gel, dent) for dent in dents]
    lighting = fit_lighting(crops)
    for mirror, turn_deg in [((-1, 1), 0), ((1, 1), 70), ((-1, 1), 200)]:
        turn = cv2.getRotationMatrix2D((239.5, 179.5), turn_deg, 1)
        turned = cv2.warpAffine(np.ascontiguousarray(dents[0][:, :: mirror[0]]), turn, gel.size)
        truth = crop_of(gel, turned).ravel()
        relit, plain = (Warp(1, (0, 0), mirror, turn_deg, each) for each in (lighting, None))
        assert np.corrcoef(relit.apply(crops[0]).ravel(), truth)[0, 1] > 0.85
        assert np.corrcoef(plain.apply(crops[0]).ravel(), truth)[0, 1] < 0.6


@pytest.mark.parametrize("kind", ["flat", "grey stripes", "coloured noise"])
def test_colours_that_do_not_tell_the_slope_give_no_lighting(kind):
    crop = {
        "flat": np.full((64, 64, 3), 128),
        "grey stripes": 128 + 50 * np.sin(np.indices((64, 64, 3))[:2].sum(axis=0) / 3),
        "coloured noise": np.random.default_rng(0).integers(256, size=(64, 64, 3)),
    }[kind]
    assert fit_lighting([crop.astype(np.uint8)]) is None


def test_another_gel_moves_the_marks_that_a_blurred_frame_leaves():
    reference = np.full((120, 160, 3), 150, np.uint8)
    reference[29:32, 39:42] = 90
    other = OtherGel(np.eye(3), 0.5, (0.5, 0.25)).reference(reference, blur=32)
    left = Degradation(32).apply(reference).astype(int) - other
    assert left[30, 40, 0] == 0
    assert left[90, 80, 0] == pytest.approx(28, abs=2)
