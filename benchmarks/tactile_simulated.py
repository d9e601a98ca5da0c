"""Calibration and coverage on 2,016 simulated presses, trained on only the paper's 240.

The test presses have other geometries and another gel.

python benchmarks/tactile_simulated.py [FIRST_OF_THREE_TRAINING_SEEDS TEST_SEED]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from tactile_trials import Tally, trained

from host_tools.datasets.degradation import TEST_GROUPS, groups_a_to_d
from host_tools.datasets.loading import load_dataset
from host_tools.tactile.settings import Settings
from host_tools.tactile.simulated_dataset import simulate


def presses(folder, seed, geometries):
    simulate(Path(folder, str(seed)), seed, geometries, None)
    return load_dataset(Path(folder, str(seed)))


first_seed, test_seed = map(int, sys.argv[1:] or (0, 2000))
with tempfile.TemporaryDirectory() as folder:
    test = presses(folder, test_seed, 84)
    labels = np.repeat([sample.label for sample in test], len(TEST_GROUPS))
    coverages = []
    for seed in range(first_seed, first_seed + 3):
        run = trained(presses(folder, seed, 10), Settings(seed=seed))
        answers = run.predictions(run.encoder.encode(test, groups_a_to_d(len(test), seed)))
        sets = [answer.prediction_set or [] for answer in answers]
        coverages.append(np.mean([label in kept for label, kept in zip(labels, sets, strict=True)]))
        size = np.mean([len(kept) for kept in sets if kept])
        tally = Tally(run.classes, test, answers)
        print(
            f"seed {seed}: {tally}; coverage {coverages[-1]:.1%}, set size {size:.2f}", flush=True
        )
print(f"Mean coverage {np.mean(coverages):.1%}. Targets: ECE 0.03, mean coverage 87%.")
