"""Finds the best cut along one feature by Gini impurity or squared error, scoring several cuts at a time."""

from typing import Any

import numpy as np

from foldwise.engine.arrays import Array
from foldwise.engine.fitting.shared.trees.compiled import inlined
from foldwise.engine.fitting.shared.trees.impurity import binary_gini, gini, impurity_score, sum_of_squares
from foldwise.engine.fitting.shared.trees.ranks import distinct
from foldwise.engine.fitting.shared.trees.state import (
    BINARY_GINI,
    GINI,
    HALF,
    LOW_HALF,
    MAX_WEIGHT,
    WEIGHT_BITS,
    Buffers,
    NodeSplit,
    Ranked,
    Summary,
)
from foldwise.engine.fitting.shared.trees.vectors import (
    LANES,
    count_above,
    high_bits,
    highest,
    load,
    low_bits,
    store,
    where_above,
)


@inlined
def improve_cut(
    best: NodeSplit,
    fold: Ranked,
    feature: int,
    first: int,
    end: int,
    node: Summary,
    criterion: int,
    space: Buffers,
) -> NodeSplit:
    """The earliest of the cuts from `first` to `end` with the highest score, unless `best` is as good."""
    keys, scores = space.keys, space.scores
    if criterion == GINI:
        _accumulate_squares(keys[:end], space)
    else:
        _accumulate_sums(keys[:end], space.tallies, space.left_tallies)
    top = _score_cuts(first, end, node, criterion, space)
    if top <= best.score:
        return best
    at = _position_of(top, scores, first)
    if distinct(fold, feature, keys[at] >> HALF, keys[at + 1] >> HALF):
        return NodeSplit(top, feature, keys[at] >> HALF, keys[at + 1] >> HALF)
    # Ranks that differ seldom stand for values too close to part, so only now is each cut checked.
    for at in range(first, end):
        if scores[at] > best.score and distinct(fold, feature, keys[at] >> HALF, keys[at + 1] >> HALF):
            best = NodeSplit(scores[at], feature, keys[at] >> HALF, keys[at + 1] >> HALF)
    return best


@inlined
def _accumulate_sums(keys: Array, tallies: Array, left_tallies: Array) -> None:
    total = 0
    for at in range(len(keys)):
        total += tallies[keys[at] & LOW_HALF]
        left_tallies[at] = total


@inlined
def _accumulate_squares(keys: Array, space: Buffers) -> None:
    """Moving a tally changes one class's square on each side, so more classes cost no more."""
    for label in range(len(space.left_weights)):
        space.left_weights[label] = 0
    weight, left_squares, right_squares = 0, 0, sum_of_squares(space.class_weights)
    for at in range(len(keys)):
        tally = space.tallies[keys[at] & LOW_HALF]
        moved, own = tally & MAX_WEIGHT, np.uintp(tally >> WEIGHT_BITS)
        before = space.left_weights[own]
        space.left_weights[own] = before + moved
        weight += moved
        left_squares += moved * (2 * before + moved)
        right_squares -= moved * (2 * (space.class_weights[own] - before) - moved)
        space.left_tallies[at] = weight
        space.left_squares[at], space.right_squares[at] = left_squares, right_squares


@inlined
def _score_cuts(first: int, end: int, node: Summary, criterion: int, space: Buffers) -> float:
    """Fills in `space.scores` and gives the highest. A cut only counts where the rank rises."""
    store(space.keys, end + 1, 0)
    store(space.scores, first, -np.inf)
    top = load(space.scores, first)
    for start in range(first, end, LANES):
        below, above = high_bits(load(space.keys, start), HALF), high_bits(load(space.keys, start + 1), HALF)
        scores = where_above(above, below, _scores(start, node, criterion, space), -np.inf)
        store(space.scores, start, scores)
        top = where_above(scores, top, scores, top)
    return float(highest(top))


@inlined
def _scores(start: int, node: Summary, criterion: int, space: Buffers) -> Any:
    tallies = load(space.left_tallies, start)
    left = low_bits(tallies, WEIGHT_BITS)
    right = float(node.weight) - left
    if criterion == GINI:
        left_squares, right_squares = load(space.left_squares, start), load(space.right_squares, start)
        return impurity_score(gini(left_squares, left), left, gini(right_squares, right), right)
    left_sum = high_bits(tallies, WEIGHT_BITS)
    right_sum = float(node.target) - left_sum
    if criterion == BINARY_GINI:
        return impurity_score(binary_gini(left_sum, left), left, binary_gini(right_sum, right), right)
    return left_sum * left_sum / left + right_sum * right_sum / right


@inlined
def _position_of(top: float, scores: Array, start: int) -> int:
    while count_above(top, load(scores, start)) == LANES:
        start += LANES
    while scores[np.uintp(start)] < top:
        start += 1
    return start
