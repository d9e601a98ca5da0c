"""`format_1` holds models as version 0.1.0 wrote them, with its answers for four new lesions.

All lesions are synthetic, from `write_lesions`. Between them the models have the three rules of
binning, and an SVM, a forest and a linear classifier.
"""

import json
from pathlib import Path

import pytest

from tests.support.programs import palpa

FORMAT_1 = Path(__file__).with_name("format_1")


@pytest.mark.parametrize("name", ["auto", "klt", "lasso"])
def test_a_model_of_format_1_gives_its_recorded_answers(name):
    printed = palpa("texture", "predict", f"{name}.npz", "lesions.csv", "--json", cwd=FORMAT_1)
    recorded = (FORMAT_1 / f"{name}.jsonl").read_text().splitlines()
    assert len(recorded) == 4
    for line, expected in zip(printed.stdout.splitlines(), map(json.loads, recorded), strict=True):
        for key in ("confidence", "probabilities"):
            expected[key] = pytest.approx(expected[key], abs=1e-4)
        assert json.loads(line) == expected
