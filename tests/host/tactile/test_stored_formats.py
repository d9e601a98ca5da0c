"""Each folder holds a run of simulated presses, its model and an answer, as a release wrote them.

`format_N` is from version 0.N.0, and N is the run's format. The model in `format_3` has format 2.
"""

import json
from pathlib import Path

import pytest

from edge.images import read_image
from edge.inference.classifier import Classifier
from host_tools.tactile.export import build_model, write_model
from host_tools.tactile.run import FORMAT_VERSION, load_run


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request):
    return Path(__file__).with_name(f"format_{request.param}")


def assert_gives_recorded_answer(path, stored):
    frames = (read_image(stored / name) for name in ("frame.png", "reference.png"))
    answer = Classifier.load(path).classify(*frames).prediction
    recorded = json.loads((stored / "answer.json").read_text())
    assert answer.verdict == recorded["verdict"]
    assert answer.prediction_set == recorded["prediction_set"]
    # Processors round int8 arithmetic differently.
    assert answer.probabilities == pytest.approx(recorded["probabilities"], abs=0.02)


def test_a_stored_model_gives_its_recorded_answer(stored):
    assert_gives_recorded_answer(stored / "model.tflite", stored)


def test_a_stored_run_exports_a_model_with_that_answer(stored, tmp_path):
    write_model(build_model(load_run(stored / "run")), tmp_path / "model.tflite")
    assert_gives_recorded_answer(tmp_path / "model.tflite", stored)
