"""The compiled kernels of the random forest. Call them through `forest`, which checks the indices.

It grows trees as scikit-learn's RandomForestClassifier does by default: a bootstrap sample for
each, √d variables drawn at each node, the best Gini split among them, and no limit of depth.
Variables are ranked once for the whole forest, so a node is sorted by setting one bit for each of
its rows and reading the bits back in order.
"""

from typing import Any

import numpy as np
from numba import boolean
from numba.extending import intrinsic
from numpy.typing import NDArray

from host_tools.fusion.arrays import Floats, Integers
from host_tools.texture.kernels import kernel

Ranks = NDArray[np.uint16]
"""Narrow, so that those of all variables stay in the processor's cache."""
MAX_ROWS = 2**16

# An unsigned index spares Numba the test for a negative one.
_index = np.uint64
_ROWS_AT_ONCE = 64  # They stay in the processor's cache while every tree passes over them.


@kernel
def grow(
    ordered: Floats,
    row_at: Ranks,
    rank_of: Ranks,
    labels: Integers,
    n_trees: int,
    seed: int,
    importances: Floats,
    variable: Integers,
    threshold: Floats,
    left_child: Integers,
    counts: Floats,
) -> None:
    """Grow trees, and add each one's share of the fall in Gini impurity to `importances`.

    `ordered` (d, n) holds each variable's sorted values, `row_at` the row at each rank and
    `rank_of` the reverse. The last four are (trees kept, 2n, ...) and describe the nodes; trees
    beyond their length are written over the earlier ones. A leaf's `left_child` is 0.
    """
    d, n = ordered.shape
    n_classes = counts.shape[2]
    tries = max(1, int(np.sqrt(d)))
    work = np.empty((7, max(2 * n, d, n_classes)), np.int64)
    weight, rows, pool, bits = work[0], work[1], work[2], work[3]
    starts, stops, left = work[4], work[5], work[6]
    falls = np.empty(d)
    for v in range(d):
        pool[v] = v
    for word in range(n):
        bits[word] = 0
    state = seed

    for tree in range(n_trees):
        slot = tree % len(variable)
        for row in range(n):
            weight[row] = 0
        for _ in range(n):
            state, row = _draw(state, n)
            weight[row] += 1
        size = 0
        for row in range(n):
            rows[size] = row
            size += weight[row] > 0
        for v in range(d):
            falls[v] = 0.0
        starts[0], stops[0] = 0, size
        node, n_nodes, whole_fall = -1, 1, 0.0

        while node + 1 < n_nodes:
            node += 1
            start, stop = starts[node], stops[node]
            left_child[slot, node] = 0
            for c in range(n_classes):
                counts[slot, node, c] = 0.0
            for k in range(start, stop):
                counts[slot, node, labels[rows[k]]] += weight[rows[k]]
            total, squares = 0.0, 0.0
            for c in range(n_classes):
                total += counts[slot, node, c]
                squares += counts[slot, node, c] * counts[slot, node, c]
            if squares == total * total:
                continue

            # Gini impurity is least where Σ(class weight)² / weight, over both sides, is greatest.
            best, best_variable, best_below, best_above = -1.0, -1, 0.0, 0.0
            for drawn in range(d):
                if drawn >= tries and best_variable >= 0:
                    break
                state, k = _draw(state, d - drawn)
                v = pool[drawn + k]
                pool[drawn + k], pool[drawn] = pool[drawn], v
                u = _index(v)
                for k in range(start, stop):
                    rank = np.int64(rank_of[u, _index(rows[_index(k)])])
                    bits[_index(rank >> 6)] |= 1 << (rank & 63)
                for c in range(n_classes):
                    left[c] = 0
                on_left, left_squares, right_squares = 0.0, 0.0, squares
                previous = _index(0)
                for word in range((n + 63) >> 6):
                    rest, bits[word] = bits[word], 0
                    while rest:
                        at = _index((word << 6) + _trailing_zeros(rest))  # type: ignore[call-arg]
                        rest &= rest - 1
                        on_right = total - on_left
                        scaled = left_squares * on_right + right_squares * on_left
                        if scaled > best * on_left * on_right:
                            below, above = ordered[u, previous], ordered[u, at]
                            if above > below:
                                best, best_variable = scaled / (on_left * on_right), v
                                best_below, best_above = below, above
                        who = _index(row_at[u, at])
                        own, w = _index(labels[who]), weight[who]
                        left_squares += w * (2 * left[own] + w)
                        right_squares -= w * (2 * (counts[slot, node, own] - left[own]) - w)
                        left[own] += w
                        on_left += w
                        previous = at
            if best_variable < 0:
                continue

            middle = start
            for k in range(start, stop):
                row = rows[k]
                rows[k], rows[middle] = rows[middle], row
                middle += ordered[best_variable, rank_of[best_variable, row]] <= best_below
            variable[slot, node] = best_variable
            threshold[slot, node] = (best_below + best_above) / 2
            left_child[slot, node] = n_nodes
            starts[n_nodes], stops[n_nodes] = start, middle
            starts[n_nodes + 1], stops[n_nodes + 1] = middle, stop
            n_nodes += 2
            falls[best_variable] += best - squares / total
            whole_fall += best - squares / total

        if whole_fall > 0:
            share = 1.0 / whole_fall
            for v in range(d):
                importances[v] += falls[v] * share


@kernel
def vote(
    values: Floats,
    roots: Integers,
    variable: Integers,
    threshold: Floats,
    left_child: Integers,
    shares: Floats,
    sums: Floats,
) -> None:
    """Add to `sums` (n, classes) the shares of the leaf that each row reaches in each tree."""
    for first in range(0, len(values), _ROWS_AT_ONCE):
        for root in roots:
            for row in range(_index(first), _index(min(first + _ROWS_AT_ONCE, len(values)))):
                node = _index(root)
                while left_child[node]:
                    if values[row, _index(variable[node])] > threshold[node]:
                        node = _index(left_child[node] + 1)
                    else:
                        node = _index(left_child[node])
                for own in range(_index(sums.shape[1])):
                    sums[row, own] += shares[node, own]


@intrinsic
def _trailing_zeros(_: Any, bits: Any) -> Any:
    """One instruction, for which neither Python nor NumPy has a name that Numba compiles."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(boolean, True))

    return bits(bits), build


@kernel
def _draw(state: int, below: int) -> tuple[int, int]:
    """The next state of Knuth's 64-bit congruential generator, and an integer under `below`.

    A call to NumPy's generator would cost as much as scanning a small node.
    """
    state = state * 6364136223846793005 + 1442695040888963407
    return state, (((state >> 33) & 0x7FFFFFFF) * below) >> 31
