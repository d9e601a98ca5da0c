"""Real frames through the daemon: train on gelsight_textures, and replay its 96 test frames.

What mosquitto_sub receives is compared with the labels, and with `palpa predict`. The gauge and
stage are simulated. Needs Mosquitto and PALPA_REFERENCE_DATA. Run: python benchmarks/replay.py
"""

import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tactile_trials import DATA, reference_dataset

from tests.support.broker import Mosquitto
from tests.support.daemon import Daemon
from tests.support.programs import find_program, palpa

TRAIN, TEST = "gelsight_textures/train.csv", "gelsight_textures/test.csv"


def replay(folder, model, presses):
    """The results that mosquitto_sub receives."""
    camera, received = {"driver": "replay", "dataset": (DATA / TEST).absolute()}, folder / "results"
    with Mosquitto(folder / "broker") as broker, received.open("w") as output:
        command = [find_program("mosquitto_sub"), "-L", f"{broker.url}/palpa/+/result", "-q", "1"]
        subscriber = subprocess.Popen([*command, "-C", str(presses)], stdout=output)
        try:
            with Daemon(folder, broker, model=model, camera=camera) as bench:
                for _ in range(presses):
                    bench.press()
                subscriber.wait(30)
        finally:
            subscriber.kill()
    return [json.loads(line) for line in received.read_text().splitlines()]


def most_probable(result):
    probabilities = result["probabilities"] or {}
    return max(probabilities, key=probabilities.get, default=None)


def main():
    labels = [sample.label for sample in reference_dataset(TEST)]
    with tempfile.TemporaryDirectory() as name:
        folder, started_s = Path(name), time.monotonic()
        run, model = folder / "run", folder / "model.tflite"
        palpa("train", DATA / TRAIN, "-o", run)
        print(f"Training: {time.monotonic() - started_s:.0f} s (target 300)")
        palpa("export", run, "-o", model)
        results = replay(folder, model, len(labels))
        lines = palpa("predict", model, DATA / TEST, "--json").stdout.splitlines()
    right = sum(most_probable(each) == label for each, label in zip(results, labels, strict=True))
    equal = sum(
        all(result[key] == predicted[key] for key in ("probabilities", "verdict"))
        for result, predicted in zip(results, map(json.loads, lines), strict=True)
    )
    print(f"{len(results)} results received, and the most probable class is right in {right}")
    print(f"Accuracy {right / len(labels):.1%} (target 95%)")
    print(f"Probabilities and verdict equal to palpa predict's: {equal} (target all)")
    print("Verdicts:", dict(Counter(result["verdict"] for result in results)))


if __name__ == "__main__":
    main()
