"""Searches a node's features for its best cut, drawing them as scikit-learn does."""

import numpy as np

from foldwise.engine.arrays import Array
from foldwise.engine.fitting.shared.trees.compiled import inlined
from foldwise.engine.fitting.shared.trees.cuts import improve_cut
from foldwise.engine.fitting.shared.trees.entropy_cuts import improve_entropy_cut
from foldwise.engine.fitting.shared.trees.ordering import gather_ranks, order_tallies
from foldwise.engine.fitting.shared.trees.ranks import distinct
from foldwise.engine.fitting.shared.trees.state import (
    ENTROPY,
    LOW_HALF,
    MAX_WEIGHT,
    SQUARED_ERROR,
    Buffers,
    NodeSplit,
    Ranked,
    Summary,
    TreeParams,
)

NO_FEATURE = -1


@inlined
def find_cut(
    rows: Array, node: Summary, n_inherited: int, fold: Ranked, growth: TreeParams, space: Buffers
) -> tuple[NodeSplit, int]:
    """The best cut, and how many features are now known to be constant.

    Features are drawn without replacement. A constant one uses up a draw, even if an ancestor found it out,
    but drawing goes on until one varies. The first of equally good cuts wins, so the order matters even
    when all are drawn, and it carries over from node to node.
    """
    features = space.features
    best = NodeSplit(-np.inf, NO_FEATURE, 0, 0)
    # The features in between are those neither searched nor known to be constant.
    n_constant, untried_end = n_inherited, len(features)
    inherited_left, draws_left = n_inherited, growth.max_features
    while n_constant < untried_end and (draws_left > 0 or untried_end == len(features)):
        draws_left -= 1
        drawn = _draw_below(inherited_left + untried_end - n_constant, space.random) - inherited_left
        if drawn < 0:
            inherited_left -= 1
            continue
        at = n_constant + drawn
        feature = features[at]
        low, high = gather_ranks(fold.ranks[feature], rows, space.ranks)
        if not distinct(fold, feature, low, high):
            features[at], features[n_constant] = features[n_constant], feature
            n_constant += 1
            continue
        untried_end -= 1
        features[at], features[untried_end] = features[untried_end], feature
        if _can_be_beaten(best, node, growth.criterion):
            best = _search_feature(best, fold, feature, low, high, node, growth, space)
    return best, n_constant


@inlined
def _can_be_beaten(best: NodeSplit, node: Summary, criterion: int) -> bool:
    """Two rows part in only one way, and no classes part better than into pure children."""
    return best.score < 0 or (criterion == SQUARED_ERROR and node.size > 2)


@inlined
def _search_feature(
    best: NodeSplit,
    fold: Ranked,
    feature: int,
    low: int,
    high: int,
    node: Summary,
    growth: TreeParams,
    space: Buffers,
) -> NodeSplit:
    first, end = order_tallies(node.size, low, high, growth, space)
    if growth.min_weight_leaf > 0:
        first, end = _cuts_with_enough_weight(first, end, node, growth.min_weight_leaf, space)
    if first >= end:
        return best
    if growth.criterion == ENTROPY:
        return improve_entropy_cut(best, fold, feature, first, end, node, space)
    return improve_cut(best, fold, feature, first, end, node, growth.criterion, space)


@inlined
def _cuts_with_enough_weight(
    first: int, end: int, node: Summary, least: float, space: Buffers
) -> tuple[int, int]:
    weight = 0
    for at in range(end):
        weight += space.tallies[space.keys[at] & LOW_HALF] & MAX_WEIGHT
        if weight < least:
            first = max(first, at + 1)
        if node.weight - weight < least:
            return first, at
    return first, end


@inlined
def _draw_below(bound: int, state: Array) -> int:
    """Marsaglia's 32-bit xorshift, of which the low 31 bits are used."""
    bits = state[0]
    bits ^= bits << 13 & LOW_HALF
    bits ^= bits >> 17
    bits ^= bits << 5 & LOW_HALF
    state[0] = bits
    # Division in 32 bits is the quicker.
    return int(np.int64(np.uint32(bits & (LOW_HALF >> 1)) % np.uint32(bound)))
