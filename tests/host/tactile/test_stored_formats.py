"""`format_1` holds a run and its model as version 0.1.0 wrote them, from simulated presses."""

import json
from pathlib import Path

import pytest

from edge.images import read_image
from edge.inference.classifier import Classifier
from host_tools.tactile.export import build_model, write_model
from host_tools.tactile.run import load_run

FORMAT_1 = Path(__file__).with_name("format_1")


def assert_gives_recorded_answer(path):
    frames = (read_image(FORMAT_1 / name) for name in ("frame.png", "reference.png"))
    answer = Classifier.load(path).classify(*frames).prediction
    recorded = json.loads((FORMAT_1 / "answer.json").read_text())
    assert answer.verdict == recorded["verdict"]
    assert answer.prediction_set == recorded["prediction_set"]
    # Processors round int8 arithmetic differently.
    assert answer.probabilities == pytest.approx(recorded["probabilities"], abs=0.02)


def test_a_model_of_format_1_gives_its_recorded_answer():
    assert_gives_recorded_answer(FORMAT_1 / "model.tflite")


def test_a_run_of_format_1_exports_a_model_with_that_answer(tmp_path):
    write_model(build_model(load_run(FORMAT_1 / "run")), tmp_path / "model.tflite")
    assert_gives_recorded_answer(tmp_path / "model.tflite")
