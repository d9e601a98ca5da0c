"""`retake` on real frames without contact, and verdicts on real classes left out of training.

python benchmarks/tactile_verdicts.py
"""

from dataclasses import replace

import numpy as np
from tactile_trials import five_folds, reference_dataset, trained

from host_tools.datasets.degradation import Degradation
from host_tools.datasets.loading import classes_of
from host_tools.tactile.settings import Settings


def verdicts(run, samples, degradations=None):
    encoded = run.encoder.encode(samples, degradations or [[Degradation()]] * len(samples))
    return np.array([answer.verdict for answer in run.predictions(encoded)])


samples = reference_dataset("gelsight_textures/manifest.csv")
released = reference_dataset("gelsight_textures/no_contact.csv")
folds = list(five_folds(samples))

empty, touching = [], []
for training, test, degradations in folds:
    run, groups = trained(training, Settings()), {sample.group for sample in test}
    empty += list(verdicts(run, [each for each in released if each.group in groups]) == "retake")
    touching += list(verdicts(run, test, degradations) == "retake")
print(f"retake: {sum(empty)} of {len(empty)} frames without contact (target 98%)")
print(f"retake: {np.mean(touching):.2%} of contact frames, groups A to D (target 1%)", flush=True)

training, test, _ = folds[0]
run = trained([replace(each, reference=None) for each in training], Settings())
sure = verdicts(run, [replace(each, reference=None) for each in released]) == "confident"
print(f"With no references at all: {sure.sum()} of {len(sure)} without contact are confident")

for seed in (0, 1):
    caught, trusted = [], []
    # Each triple is left out beside another fold, so known classes are tested on other presses.
    for triple, (training, test, _) in zip(
        np.split(np.array(classes_of(samples)), 4), five_folds(samples, seed), strict=False
    ):
        run = trained([each for each in training if each.label not in triple], Settings(seed=seed))
        strangers = [each for each in samples if each.label in triple]
        known = [each for each in test if each.label not in triple]
        caught.append(np.mean(verdicts(run, strangers) != "confident"))
        trusted.append(np.mean(verdicts(run, known) == "confident"))
        print(
            f"without {', '.join(triple)}: {caught[-1]:.1%} of their frames not confident, "
            f"{trusted[-1]:.1%} of known frames confident",
            flush=True,
        )
    print(f"Seed {seed}: {np.mean(caught):.1%} (target 90%), {np.mean(trusted):.1%} (target 85%)")
