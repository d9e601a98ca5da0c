"""Time and peak memory of the Python functions that the docs offer, at three sizes.

    python benchmarks/functions.py

All inputs are synthetic, from a seed that nothing was tuned on. Times are process CPU time on one
thread, with imports done and kernels loaded. Memory is the peak that a call allocates through
Python, NumPy and Numba. Growth is the time at ten times the usual size over the usual one's, so
10 is linear. The study has two repeats of MGHM and eHM. The lesions' classes lie far apart, which
makes fitting quick; commands.py has harder ones.
"""

import os
import sys
import tempfile
import time
import timeit
import tracemalloc
from functools import partial
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")
sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np

from host_tools import calibration, texture
from host_tools.fusion.cohort import read_cohort
from host_tools.fusion.model import TextureModel, fit_model
from host_tools.fusion.study import run_study
from host_tools.texture.extract import extract
from host_tools.texture.lesions import read_lesions
from host_tools.texture.settings import Settings
from tests.support.cohorts import write_lesions

SEED = 7331
BRIEF_S = 0.1


def volumes(count, _):
    side = round(count ** (1 / 3))
    levels = np.random.default_rng(SEED).integers(1, 33, (side,) * 3, np.uint8)
    return {
        "glcm": partial(texture.glcm, levels),
        "glcm, distances 1 and 4": partial(texture.glcm, levels, distances=(1, 4)),
        "glcm, in 2D": partial(texture.glcm, levels.reshape(-1, side * 4)),
    }


def matrices(count, _):
    counts = np.random.default_rng(SEED).poisson(3, (count, 32, 32))
    return {
        "measures": partial(texture.measures, counts),
        "averaged": partial(texture.averaged, counts),
        "merged": partial(texture.merged, counts),
        "mean_and_range": partial(texture.mean_and_range, texture.measures(counts)),
    }


def distances(count, _):
    every = range(1, count + 1)
    steps = texture.directions(3, every)
    return {
        "directions": partial(texture.directions, 3, every),
        "direction_groups": partial(texture.direction_groups, steps),
        "column_names": partial(texture.column_names, steps),
    }


def lesions(count, folder):
    manifest, path = write_lesions(folder, count, seed=SEED), folder / "model.npz"
    cohort = read_cohort(manifest, Settings(), jobs=1)
    model = fit_model(cohort, "ehm", jobs=1)
    model.save(path)
    return {
        "read_lesions": partial(read_lesions, manifest, Settings(), jobs=1),
        "extract": partial(extract, manifest, folder / "features.csv", Settings(), jobs=1),
        "read_cohort": partial(read_cohort, manifest, Settings(), jobs=1),
        "run_study": lambda: run_study(cohort, ["mghm", "ehm"], repeats=2, jobs=1).metrics(),
        "fit_model": partial(fit_model, cohort, jobs=1),
        "TextureModel.save": partial(model.save, path),
        "TextureModel.load": partial(TextureModel.load, path),
    }


def rows(count, _):
    rng = np.random.default_rng(SEED)
    logits = rng.normal(0, 2, (count, 10))
    labels = np.argmax(logits + rng.gumbel(size=logits.shape), axis=1)
    probabilities = calibration.softmax(logits)
    build = partial(calibration.Predictions.from_probabilities, probabilities, labels)
    calls = {
        "softmax": partial(calibration.softmax, logits),
        "fit_temperature": partial(calibration.fit_temperature, 2 * logits, labels),
        "fit_set_threshold": partial(calibration.fit_set_threshold, probabilities, labels),
        "Predictions.from_probabilities": build,
    }
    for name in ("score", "reliability", "confusion", "ece_noise_floor", "assess"):
        calls[name] = partial(getattr(calibration, name), build())
    return calls


PARTS = (
    (volumes, "voxels", (16**3, 64**3, 136**3)),
    (matrices, "matrices", (4, 13, 130)),
    (distances, "distances", (1, 4, 40)),
    (lesions, "lesions", (20, 63, 630)),
    (rows, "rows of 10 classes", (1000, 10_000, 100_000)),
)


def seconds(call):
    """The best of three, or a single run where that is long enough to trust."""
    timer = timeit.Timer(call, timer=time.process_time)
    once = timer.timeit(1)
    if once > BRIEF_S:
        return once
    number = max(1, int(0.005 / max(once, 1e-6)))
    return min(timer.repeat(3, number)) / number


def peak_mb(call):
    tracemalloc.start()
    call()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6


def main():
    print("| Function | Sizes | Small, ms | Usual | Ten times | Growth | Peak MB at each |")
    print("| --- " * 7 + "|")
    for part, unit, counts in PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            by_size = [part(count, Path(scratch, str(count))) for count in counts]
            sizes = f"{', '.join(f'{count:,}' for count in counts)} {unit}"
            for name, smallest in by_size[0].items():
                smallest()
                times = [seconds(calls[name]) for calls in by_size]
                peaks = ", ".join(f"{peak_mb(calls[name]):.3g}" for calls in by_size)
                cells = " | ".join(f"{1e3 * each:.4g}" for each in times)
                growth = times[2] / times[1]
                print(f"| `{name}` | {sizes} | {cells} | {growth:.1f} | {peaks} |", flush=True)
                sizes = ""


if __name__ == "__main__":
    main()
