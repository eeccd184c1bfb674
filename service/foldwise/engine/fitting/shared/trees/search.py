"""Searches a node's features for its best split, drawing them as scikit-learn does."""

import numpy as np

from foldwise.engine.arrays import Array
from foldwise.engine.fitting.shared.trees.compiled import inlined
from foldwise.engine.fitting.shared.trees.ranks import distinct
from foldwise.engine.fitting.shared.trees.screening import can_screen, screen
from foldwise.engine.fitting.shared.trees.sorting import gather_ranks, order_tallies
from foldwise.engine.fitting.shared.trees.state import (
    ENTROPY,
    LOW_HALF,
    MAX_WEIGHT,
    SQUARED_ERROR,
    Buffers,
    NodeSplit,
    NodeTotals,
    RankedFold,
    TreeParams,
)
from foldwise.engine.fitting.shared.trees.thresholds import (
    improve_entropy_split,
    improve_split,
    score_threshold,
)

NO_FEATURE = -1
LARGEST_DRAW = (1 << 31) - 1


@inlined
def find_split(
    rows: Array, node: NodeTotals, n_inherited: int, fold: RankedFold, params: TreeParams, buffers: Buffers
) -> tuple[NodeSplit, int]:
    """Gives the best split, and how many features are now known to be constant.

    Features are drawn without replacement. A constant one uses up a draw, even if an ancestor found it out,
    but drawing goes on until one varies. The first of equally good splits wins, so the order matters even
    when all are drawn, and it carries over from node to node.
    """
    features = buffers.features
    best = NodeSplit(-np.inf, NO_FEATURE, 0, 0, np.nan)
    screened = can_screen(len(features), params)
    top = screen(rows, n_inherited, node, fold, params.criterion, buffers) if screened else -np.inf
    # The features in between are those neither searched nor known to be constant.
    n_constant, untried_end = n_inherited, len(features)
    inherited_left, draws_left = n_inherited, params.max_features
    while n_constant < untried_end and (draws_left > 0 or untried_end == len(features)):
        draws_left -= 1
        drawn = _draw_below(inherited_left + untried_end - n_constant, buffers.random) - inherited_left
        if drawn < 0:
            inherited_left -= 1
            continue
        at = n_constant + drawn
        feature = features[at]
        # Of the features whose best scores are known, only the first with the highest is searched.
        ceiling = buffers.ceilings[feature] if screened else np.inf
        varies = ceiling > -np.inf
        if ceiling >= top and ceiling > best.score:
            low, high = gather_ranks(fold.ranks[feature], rows, buffers.ranks)
            varies = distinct(fold, feature, low, high)
            if varies and params.random_thresholds:
                best = _try_random_threshold(best, fold, feature, low, high, node, params, buffers)
            elif varies and _can_be_beaten(best, node, params.criterion):
                best = _search_feature(best, fold, feature, low, high, node, params, buffers)
        if varies:
            untried_end -= 1
            features[at], features[untried_end] = features[untried_end], feature
        else:
            features[at], features[n_constant] = features[n_constant], feature
            n_constant += 1
    return best, n_constant


@inlined
def _can_be_beaten(best: NodeSplit, node: NodeTotals, criterion: int) -> bool:
    """Says whether to search on. Two rows part in only one way, and pure children cannot be beaten."""
    return best.score < 0 or (criterion == SQUARED_ERROR and node.size > 2)


@inlined
def _try_random_threshold(
    best: NodeSplit,
    fold: RankedFold,
    feature: int,
    low: int,
    high: int,
    node: NodeTotals,
    params: TreeParams,
    buffers: Buffers,
) -> NodeSplit:
    levels = fold.levels[feature]
    lowest, highest = np.float64(levels[low]), np.float64(levels[high])
    threshold = (highest - lowest) * _draw(buffers.random) / LARGEST_DRAW + lowest
    if not _can_be_beaten(best, node, params.criterion):
        return best
    threshold = lowest if threshold == highest else threshold
    score = score_threshold(threshold, levels, node, params, buffers)
    return NodeSplit(score, feature, low, high, threshold) if score > best.score else best


@inlined
def _search_feature(
    best: NodeSplit,
    fold: RankedFold,
    feature: int,
    low: int,
    high: int,
    node: NodeTotals,
    params: TreeParams,
    buffers: Buffers,
) -> NodeSplit:
    first, end = order_tallies(node.size, low, high, params, buffers)
    if params.min_weight_leaf > 0:
        first, end = _splits_with_enough_weight(first, end, node, params.min_weight_leaf, buffers)
    if first >= end:
        return best
    if params.criterion == ENTROPY:
        return improve_entropy_split(best, fold, feature, first, end, node, buffers)
    return improve_split(best, fold, feature, first, end, node, params.criterion, buffers)


@inlined
def _splits_with_enough_weight(
    first: int, end: int, node: NodeTotals, least: float, buffers: Buffers
) -> tuple[int, int]:
    weight = 0
    for at in range(end):
        weight += buffers.tallies[buffers.keys[at] & LOW_HALF] & MAX_WEIGHT
        if weight < least:
            first = max(first, at + 1)
        if node.weight - weight < least:
            return first, at
    return first, end


@inlined
def _draw_below(bound: int, state: Array) -> int:
    # Division in 32 bits is the quicker.
    return int(np.int64(np.uint32(_draw(state)) % np.uint32(bound)))


@inlined
def _draw(state: Array) -> int:
    """Gives the low 31 bits of Marsaglia's 32-bit xorshift."""
    bits = state[0]
    bits ^= bits << 13 & LOW_HALF
    bits ^= bits >> 17
    bits ^= bits << 5 & LOW_HALF
    state[0] = bits
    return int(bits & LARGEST_DRAW)
