"""The networks' time for one crop on LiteRT with one thread, measured in turns.

Weights do not change the time, so they are random. `compact` and `paper` carry their pooling and
head; ResNet-18 is timed without either.

python benchmarks/tactile_speed.py
"""

import time

import numpy as np

from edge.inference.runtime import Network
from host_tools.tactile.conversion import convert
from host_tools.tactile.encoder import to_input
from host_tools.tactile.graph import with_head
from host_tools.tactile.head import Dense, Head
from host_tools.tactile.networks import build_body
from host_tools.tactile.pooling import fit_axes, with_pooling
from host_tools.tactile.settings import ARCHITECTURES, CROP_SIZE, Architecture, Stage

RESNET_18 = Architecture(CROP_SIZE, (Stage(64), Stage(128, 2), Stage(256, 2), Stage(512, 2)))
HIDDEN, CLASSES = 256, 4

rng = np.random.default_rng(0)
crops = rng.integers(256, size=(4, CROP_SIZE, CROP_SIZE, 3), dtype=np.uint8)


def dense(inputs, outputs):
    return Dense(rng.random((inputs, outputs), np.float32), np.zeros(outputs, np.float32))


def whole(arch, ranges):
    body = build_body(ARCHITECTURES[arch])
    pooled = with_pooling(convert(body, ranges), fit_axes(convert(body), to_input(crops)))
    features = len(Network(pooled).run(to_input(crops[0]) if ranges is None else crops[0])[0])
    head = Head(dense(features, HIDDEN), dense(features + HIDDEN, CLASSES))
    return with_head(pooled, head, 1.0, ARCHITECTURES[arch].strengths)


resnet = build_body(RESNET_18)
cases = {
    "compact int8": (Network(whole("compact", crops)), crops[0]),
    "paper int8": (Network(whole("paper", crops)), crops[0]),
    "paper float32": (Network(whole("paper", None)), to_input(crops[0])),
    "ResNet-18 int8": (
        Network(convert(type(resnet)(resnet.inputs, resnet.outputs[-1]), crops)),
        crops[0],
    ),
}
times = {name: [] for name in cases}
for _ in range(10):
    for name, (network, crop) in cases.items():
        for _ in range(10):
            started = time.perf_counter()
            network.run(crop)
            times[name].append(time.perf_counter() - started)
for name, each in times.items():
    ratio = np.median(each) / np.median(times["compact int8"])
    print(f"{name}: {np.median(each) * 1000:.2f} ms, {ratio:.2f} × compact's")
print("Targets: ResNet-18 int8 2 ×, paper float32 8 ×.")
