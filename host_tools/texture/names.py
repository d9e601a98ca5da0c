"""The directions, the measures, and the names of the columns that they make."""

from collections.abc import Sequence
from functools import cache
from itertools import product

Direction = tuple[int, ...]
"""The step from a voxel to its neighbour: (z, y, x), or (y, x) in a 2D image."""

MEASURES = (
    "angular_second_moment",
    "contrast",
    "correlation",
    "joint_variance",
    "inverse_difference_moment",
    "sum_average",
    "sum_variance",
    "sum_entropy",
    "joint_entropy",
    "difference_variance",
    "difference_entropy",
    "information_correlation_1",
    "information_correlation_2",
    "maximal_correlation_coefficient",
    "joint_maximum",
    "joint_average",
    "difference_average",
    "dissimilarity",
    "inverse_difference",
    "normalised_inverse_difference",
    "normalised_inverse_difference_moment",
    "inverse_variance",
    "autocorrelation",
    "cluster_tendency",
    "cluster_shade",
    "cluster_prominence",
    "sum_energy",
    "difference_energy",
)
N_HARALICK = 14
"""Haralick's own measures come first, in his order."""


def directions(ndim: int = 3, distances: Sequence[int] = (1,)) -> list[Direction]:
    """The 13 directions of a volume, or the 4 of an image, at each distance, shortest first.

    Of two opposite steps, the one whose first non-zero part is positive stands for both.
    """
    steps = _unit_steps(ndim)
    return [tuple(distance * part for part in step) for distance in distances for step in steps]


def direction_name(direction: Direction) -> str:
    """`z0y1x-1` for (0, 1, -1), and `y0x1` for (0, 1)."""
    axes = "zyx"[-len(direction) :]
    return "".join(f"{axis}{part}" for axis, part in zip(axes, direction, strict=True))


def direction_groups(steps: Sequence[Direction]) -> list[list[int]]:
    """The indices of the directions of each length, shortest first: 3, 6 and 4 in a volume."""
    groups: dict[int, list[int]] = {}
    for index, step in enumerate(steps):
        groups.setdefault(_squared_length(step), []).append(index)
    return [groups[length] for length in sorted(groups)]


def column_names(steps: Sequence[Direction]) -> list[str]:
    """The name of each value of `measures(counts).ravel()`."""
    return [f"{measure}_{name}" for name in map(direction_name, steps) for measure in MEASURES]


@cache
def _unit_steps(ndim: int) -> tuple[Direction, ...]:
    steps = (step for step in product((-1, 0, 1), repeat=ndim) if step > (0,) * ndim)
    return tuple(sorted(steps, key=_squared_length))


def _squared_length(step: Direction) -> int:
    return sum(part * part for part in step)
