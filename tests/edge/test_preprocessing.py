import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.errors import ModelError
from edge.inference.preprocessing import Preprocessing, noise_level
from edge.inference.quality import check_frame, measure_quality
from edge.simulation.contact import Contact
from edge.simulation.gel import Gel
from edge.simulation.phantom import Phantom

STEPS = Preprocessing(
    frame_width=480,
    frame_height=360,
    window=(110, 50, 260, 260),
    size=224,
    subtracts_reference=True,
)


@pytest.fixture(scope="module")
def shots():
    gel, rng = Gel(3), np.random.default_rng(0)
    contact = Contact(Phantom("G", 1, "A-40"))
    frame = gel.render(contact, contact.depth_mm(2.0), rng, 0)
    return frame, gel.render(None, 0, rng, 0), gel.render(None, 0, rng, 5)


def noisy(frame, sigma):
    noise = np.random.default_rng(1).normal(0, sigma, frame.shape)
    return np.clip(frame + noise, 0, 255).astype(np.uint8)


def test_a_red_mark_stays_red_and_in_its_place():
    reference = np.full((360, 480, 3), 100, np.uint8)
    frame = reference.copy()
    frame[50:115, 305:370, 0] += 40
    crop = STEPS.crop(frame, reference)
    assert crop[28, 196, 0] > 200
    assert crop[196, 28, 0] < 128
    assert (crop[..., 1:] == 128).all()


def test_the_gel_and_the_lights_drift_leave_no_trace(shots):
    _, reference, _ = shots
    assert (STEPS.crop(cv2.add(reference, (6, 3, 1, 0)), reference) == 128).mean() > 0.99


def test_noise_is_measured_and_mostly_removed(shots):
    frame, reference, _ = shots
    assert noise_level(noisy(frame, 15).astype(np.float32)) == pytest.approx(15, rel=0.1)
    clean, rough = (STEPS.crop(each, reference).astype(float) for each in (frame, noisy(frame, 25)))
    assert np.corrcoef(clean.ravel(), rough.ravel())[0, 1] > 0.93


@given(st.integers(16, 700), st.integers(16, 700), st.integers(0, 255))
def test_any_frame_size_gives_a_crop_and_a_quality(width, height, top):
    frame = np.random.default_rng(top).integers(top + 1, size=(height, width, 3), dtype=np.uint8)
    steps = Preprocessing(
        frame_width=width,
        frame_height=height,
        window=(1, 1, width - 1, height - 1),
        size=64,
        subtracts_reference=False,
    )
    assert steps.crop(frame, None).shape == (64, 64, 3)
    assert np.isfinite(list(vars(measure_quality(frame, None)).values())).all()


def test_input_that_the_card_rules_out_is_refused_by_name(shots):
    frame, reference, _ = shots
    with pytest.raises(ModelError, match="subtracts a reference"):
        STEPS.crop(frame, None)
    with pytest.raises(ModelError, match=r"frame is 480 × 300.*480 × 360"):
        STEPS.crop(frame[:300], reference)
    with pytest.raises(ModelError, match="reference is 400 × 360"):
        STEPS.crop(frame, reference[:, :400])


def test_each_kind_of_unusable_frame_is_named(shots):
    frame, reference, untouched = shots
    assert check_frame(frame, reference) is None
    assert check_frame(noisy(frame, 25), reference) is None
    assert check_frame(frame, None) is None
    assert "No contact" in check_frame(untouched, reference)
    assert "No contact" in check_frame(noisy(untouched, 15), reference)
    assert "blurred" in check_frame(cv2.GaussianBlur(frame, (0, 0), 20), reference)
    assert "dark" in check_frame(frame // 40, reference)
    assert "overexposed" in check_frame(frame | 0xF8, reference)


def test_without_a_reference_the_glow_is_removed_and_the_imprint_is_kept(shots):
    frame, reference, _ = shots
    alone = STEPS.model_copy(update={"subtracts_reference": False, "removes_shading": True})
    crop = alone.crop(frame, None)
    assert np.corrcoef(crop.ravel(), STEPS.crop(frame, reference).ravel())[0, 1] > 0.6
    assert alone.crop(reference, None).std() < crop.std() / 2
