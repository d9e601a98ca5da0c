"""SHAP values of a lesion's co-occurrence matrices, group by group (the paper's Figure 2).

The players are the cells of each group's matrices, a cell and its mirror image as one, and the
lesion's volume. An absent player takes its value from a training lesion. So any model can be
explained, whether it reads the matrices or their measures.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from host_tools.fusion.arrays import Flags, Floats, Integers, Singles
from host_tools.fusion.catalogue import ON_MATRICES
from host_tools.fusion.inputs import Inputs
from host_tools.fusion.measuring import Measured, from_matrices
from host_tools.fusion.model import TextureModel
from host_tools.fusion.prediction import measure_for
from host_tools.parallel import parallel_map
from host_tools.texture import direction_groups, measures
from host_tools.texture.kernels import kernel
from host_tools.texture.sources import Source
from host_tools.texture.workers import Failure

# Matrices are mixed and measured in batches that stay in the processor's cache.
_CELLS_AT_ONCE = 2**17
_INPUT_VALUES_AT_ONCE = 2**22


@dataclass(frozen=True)
class Explanation:
    """`maps`, `by_volume` and `baseline` add up to `probabilities`."""

    matrices: Floats
    """(groups, levels, levels): the mean of each group's matrices."""
    maps: Floats
    """(classes, groups, levels, levels)."""
    by_volume: Floats
    baseline: Floats
    """The mean probabilities of the training examples."""
    probabilities: Floats
    unfamiliar: bool


def explain_all(
    model: TextureModel, sources: Sequence[Source], jobs: int | None = None
) -> tuple[list[tuple[Source, Explanation]], list[Failure]]:
    """Each lesion that can be measured with its explanation, and those that cannot."""
    outcomes = measure_for(model, sources, ON_MATRICES, jobs)
    usable = [each for each in outcomes if isinstance(each, Measured)]
    examples = range(len(model.examples.volumes))
    tasks = [(each.inputs, example) for each in usable for example in examples]
    found = parallel_map(partial(_against, model), tasks, "Explaining", jobs=jobs, threads=True)
    explained, estimates = [], []
    with threadpool_limits(1):  # The examples already share the cores.
        for index, estimate in enumerate(found):
            estimates.append(estimate)
            if len(estimates) == len(examples):
                lesion = usable[index // len(examples)]
                explained.append((lesion.source, _explanation(model, lesion.inputs, estimates)))
                estimates = []
    return explained, [each for each in outcomes if isinstance(each, Failure)]


def shapley_values(
    play: Callable[[Flags], Floats], n_players: int, rng: np.random.Generator
) -> Floats:
    """An unbiased estimate (players, outputs), from one order of the players and its reverse.

    `play` takes teams as rows of flags. This is the `shap` package's permutation explainer, which
    takes longer to compile itself in each process than this takes to explain a lesion.
    """
    turns = rng.permutation(n_players)
    joined = turns < np.arange(n_players + 1)[:, None]
    gains = np.diff(play(joined), axis=0) - np.diff(play(~joined), axis=0)
    return np.asarray(gains[turns] / 2)


def _players(n_groups: int, n_levels: int) -> Integers:
    """The player of each cell, (groups, levels, levels). Large matrices play in blocks."""
    block = math.ceil(n_levels / 32) ** 2
    place = np.arange(n_levels) // block
    cells = np.maximum.outer(place, place) * (place[-1] + 1) + np.minimum.outer(place, place)
    return np.asarray(cells + (cells.max() + 1) * np.arange(n_groups)[:, None, None])


def _explanation(model: TextureModel, lesion: Inputs, estimates: Sequence[Floats]) -> Explanation:
    matrices, examples = np.asarray(lesion.matrices), model.examples
    groups = direction_groups(model.directions)
    players, values = _players(len(groups), matrices.shape[-1]), np.mean(estimates, axis=0)
    by_cell = values[players] / np.bincount(players.ravel())[players][..., None]
    return Explanation(
        matrices=np.array([matrices[0, group].mean(axis=0) for group in groups]),
        maps=np.moveaxis(by_cell, -1, 0),
        by_volume=values[-1],
        baseline=model.probabilities(from_matrices(examples.matrices, examples.volumes)).mean(0),
        probabilities=model.probabilities(from_matrices(matrices, lesion.volumes))[0],
        unfamiliar=bool(model.is_unfamiliar(lesion)[0]),
    )


def _against(model: TextureModel, task: tuple[Inputs, int]) -> Floats:
    """SHAP values (players, classes) against one training example. The volume's come last."""
    lesion, example = task
    own, other = np.asarray(lesion.matrices)[0], model.examples.matrices[example]
    groups = direction_groups(model.directions)
    players = np.empty(own.shape, np.int64)
    for group, cells in zip(groups, _players(len(groups), own.shape[-1]), strict=True):
        players[group] = cells
    # A cell that is equal in both, as the empty ones are, has a value of exactly 0.
    active = np.append(np.unique(players[own != other]), players.max() + 1)
    places = np.searchsorted(active, players)
    reads_matrices = bool(set(model.methods) & set(ON_MATRICES))

    def play_some(teams: Flags) -> Floats:
        values = np.empty((len(teams), *lesion.measures.shape[1:]))
        matrices = np.empty((len(teams), *own.shape), np.float32) if reads_matrices else None
        for direction, cells in enumerate(places):
            for rows, runs, mixed in _mixes(teams, cells, own[direction], other[direction]):
                values[rows, direction] = measures(mixed)[runs]
                if matrices is not None:
                    matrices[rows, direction] = (mixed / mixed.sum((1, 2), keepdims=True))[runs]
        volumes = np.where(teams[:, -1], lesion.volumes[0], model.examples.volumes[example])
        return model.probabilities(Inputs(values, volumes, matrices))

    def play(teams: Flags) -> Floats:
        step = max(1, _INPUT_VALUES_AT_ONCE // (own if reads_matrices else lesion.measures).size)
        return np.concatenate([play_some(teams[k : k + step]) for k in range(0, len(teams), step)])

    values = np.zeros((active[-1] + 1, len(model.classes)))
    values[active] = shapley_values(play, len(active), np.random.default_rng(example))
    return values


def _mixes(
    teams: Flags, players: Integers, own: Singles, other: Singles
) -> Iterator[tuple[slice, Integers, Floats]]:
    """One direction's matrix for each team: `own`'s cells where their players are present.

    From one team to the next it seldom changes, so each run of teams shares one. Yields some rows
    of `teams`, the run of each, and the runs' matrices.
    """
    present = teams[:, np.unique(players[own != other])]
    starts = np.flatnonzero(np.append(True, (present[1:] != present[:-1]).any(axis=1)))
    edges, step = np.append(starts, len(teams)), max(1, _CELLS_AT_ONCE // own.size)
    for first in range(0, len(starts), step):
        some = edges[first : first + step + 1]
        mixed = np.empty((len(some) - 1, *own.shape))
        _mix(
            teams[some[:-1]],
            players.ravel(),
            own.ravel(),
            other.ravel(),
            mixed.reshape(-1, own.size),
        )
        yield slice(some[0], some[-1]), np.repeat(np.arange(len(mixed)), np.diff(some)), mixed


@kernel
def _mix(teams: Flags, players: Integers, own: Singles, other: Singles, mixed: Floats) -> None:
    """Fill a flattened matrix for each team. One that would have no pair is `other`."""
    for row in range(len(teams)):
        has_pairs = False
        for cell in range(len(players)):
            ours, theirs = own[cell], other[cell]
            share = ours if teams[row, np.uint64(players[cell])] else theirs
            mixed[row, cell] = share
            has_pairs |= share > 0
        if not has_pairs:
            for cell in range(len(players)):
                mixed[row, cell] = other[cell]
