"""Finds the best cut along one feature by entropy.

A score costs two logarithms for each class. So each cut first gets an estimate from a table of x log x,
which changes in one class at a time, and is scored only if that comes within rounding of the best.
"""

import numpy as np

from foldwise.engine.fitting.shared.trees.compiled import inlined
from foldwise.engine.fitting.shared.trees.impurity import entropy, impurity_score, weigh_right
from foldwise.engine.fitting.shared.trees.ranks import distinct
from foldwise.engine.fitting.shared.trees.state import (
    HALF,
    LOW_HALF,
    MAX_WEIGHT,
    WEIGHT_BITS,
    Buffers,
    NodeSplit,
    Ranked,
    Summary,
)

# Relative to the node's weight, a bound on the roundings that the running sum gathers from its rows.
SLACK = 1e-6


@inlined
def improve_entropy_cut(
    best: NodeSplit, fold: Ranked, feature: int, first: int, end: int, node: Summary, space: Buffers
) -> NodeSplit:
    """The earliest of the cuts from `first` to `end` with the highest score, unless `best` is as good."""
    keys, table = space.keys, space.x_log_x
    weight, class_terms = 0, SLACK * node.weight
    for label in range(len(space.class_weights)):
        space.left_weights[label] = 0
        class_terms += table[space.class_weights[label]]
    for at in range(end):
        tally = space.tallies[keys[at] & LOW_HALF]
        class_terms += _move_left(tally >> WEIGHT_BITS, tally & MAX_WEIGHT, space)
        weight += tally & MAX_WEIGHT
        ceiling = class_terms - table[np.uintp(weight)] - table[np.uintp(node.weight - weight)]
        below, above = keys[at] >> HALF, keys[at + 1] >> HALF
        if ceiling >= best.score and at >= first and distinct(fold, feature, below, above):
            score = _score(float(weight), float(node.weight - weight), space)
            if score > best.score:
                best = NodeSplit(score, feature, below, above)
    return best


@inlined
def _move_left(label: int, weight: int, space: Buffers) -> float:
    """Moves some of a class across the cut, and gives the change in its terms."""
    table, left = space.x_log_x, space.left_weights[np.uintp(label)]
    right = space.class_weights[np.uintp(label)] - left
    space.left_weights[np.uintp(label)] = left + weight
    after = table[np.uintp(left + weight)] + table[np.uintp(right - weight)]
    return float(after - table[np.uintp(left)] - table[np.uintp(right)])


@inlined
def _score(left: float, right: float, space: Buffers) -> float:
    weigh_right(space)
    return impurity_score(entropy(space.left_weights, left), left, entropy(space.right_weights, right), right)
