import numpy as np

from edge.inference.quality import Quality, QualityLimits, measure_quality
from edge.inference.verdict import Thresholds, decide
from host_tools.tactile.held_out import HeldOut, fit_quality_limits
from tests.support.imprints import press


def test_a_rare_class_that_the_model_never_names_stays_in_the_sets():
    labels = (np.arange(100) < 4).astype(int)
    probabilities = np.tile([0.8, 0.2], (100, 1))
    held_out = HeldOut(
        np.log(probabilities), labels, np.arange(100), np.full(100, "A"), labels * 0, np.ones(100)
    )
    thresholds = held_out.fit_thresholds(1.0, 0.9, [Quality(100, 9, 1)])
    assert thresholds.prediction_sets(np.array([[0.75, 0.25]])).all()


def test_a_few_bad_training_frames_do_not_switch_the_limits_off():
    good = [Quality(100 + i, 5 + i / 2, 0.35 + i / 20) for i in range(20)]
    bad = [Quality(2, 9, 1), Quality(254, 9, 1), Quality(100, 0.8, 1), Quality(100, 9, 0.27)]
    limits = fit_quality_limits(good + bad)
    assert not any(map(limits.objection, good))
    assert all(map(limits.objection, bad))


def test_without_references_an_empty_gel_is_never_confident():
    rng = np.random.default_rng(0)
    frames, empty = zip(*(press("dots", rng) for _ in range(12)), strict=True)
    quality = fit_quality_limits([measure_quality(frame, None) for frame in frames])
    limits = Thresholds(
        coverage=0.9,
        min_probability=0.5,
        max_distance=2,
        quality=QualityLimits(min_contact=0, min_sharpness=0, min_relief=quality.min_relief),
    )
    for shots, verdict in (frames, "confident"), (empty, "unfamiliar"):
        for shot in shots:
            answer = decide(["a", "b"], np.array([1, 0]), measure_quality(shot, None), 1, limits)
            assert answer.verdict == verdict
