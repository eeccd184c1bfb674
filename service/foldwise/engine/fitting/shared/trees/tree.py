"""Grows one tree, depth first. The rows to predict are carried down with it, so no tree is stored."""

from typing import Any

import numpy as np

from foldwise.engine.arrays import Floats
from foldwise.engine.fitting.shared.trees.compiled import called, inlined
from foldwise.engine.fitting.shared.trees.impurity import impurity_decrease, remainder, summarise
from foldwise.engine.fitting.shared.trees.search import NO_FEATURE, find_split
from foldwise.engine.fitting.shared.trees.sorting import partition
from foldwise.engine.fitting.shared.trees.state import (
    BINARY_GINI,
    SQUARED_ERROR,
    WEIGHT_BITS,
    Buffers,
    NodeSplit,
    NodeTotals,
    RankedFold,
    TreeParams,
    TreeRows,
)

EPSILON = float(np.finfo(np.float64).eps)


@called
def grow_tree(
    fold: RankedFold, training: TreeRows, params: TreeParams, buffers: Buffers, totals: Floats
) -> None:
    """Adds each query's leaf value to its row of `totals`."""
    n_rows, whole_weight = _start_tree(training, params.criterion, buffers)
    _set_node(buffers.pending[0], 0, n_rows, 0, len(totals), 0, 0)
    top, criterion = 0, params.criterion
    # Subtrees without queries still move the random stream on, so only those after the last can be skipped.
    while top >= 0 and buffers.pending[top].query_start < len(totals):
        node = buffers.pending[top]
        rows = buffers.rows[node.start : node.end]
        summary = summarise(rows, training, criterion, buffers.tallies, buffers.class_weights)
        # The left child comes next, and its tallies are at hand. Only right children wait.
        while _may_split(summary, node.depth, params):
            split, n_constant = find_split(rows, summary, node.n_constant, fold, params, buffers)
            if split.feature == NO_FEATURE:
                break
            rows = rows[: partition(rows, fold.ranks[split.feature], 0, split.below, buffers.spare_rows)]
            left = summarise(rows, training, criterion, buffers.tallies, buffers.left_weights)
            right = remainder(summary, left, criterion, buffers)
            if impurity_decrease(summary, left, right, whole_weight) + EPSILON < params.min_impurity_decrease:
                break
            top += 1
            _branch(node, buffers.pending[top], left.size, _send_left(node, split, fold, buffers), n_constant)
            node, summary = buffers.pending[top], left
            for label in range(len(buffers.class_weights)):
                buffers.class_weights[label] = buffers.left_weights[label]
        _add_leaf(node, summary, criterion, buffers, totals)
        top -= 1


@inlined
def _start_tree(training: TreeRows, criterion: int, buffers: Buffers) -> tuple[int, int]:
    """Resets the working memory, and gives the number and the weight of the rows that have any weight."""
    for feature in range(len(buffers.features)):
        buffers.features[feature] = feature
    for query in range(len(buffers.queries)):
        buffers.queries[query] = query
    n_rows = weight = 0
    for row in range(len(training.weight)):
        target = training.y[row] * (training.weight[row] if criterion <= BINARY_GINI else 1)
        training.tallies[row] = (target << WEIGHT_BITS) + training.weight[row]
        buffers.rows[np.uintp(n_rows)] = row
        n_rows += training.weight[row] > 0
        weight += training.weight[row]
    return n_rows, weight


@inlined
def _may_split(node: NodeTotals, depth: int, params: TreeParams) -> bool:
    return (
        node.impurity > EPSILON
        and depth < params.max_depth
        and node.size >= params.min_samples_split
        and node.weight >= 2 * params.min_weight_leaf
    )


@inlined
def _send_left(node: Any, split: NodeSplit, fold: RankedFold, buffers: Buffers) -> int:
    queries, levels = buffers.queries[node.query_start : node.query_end], fold.levels[split.feature]
    threshold = np.float64(levels[split.below]) / 2 + np.float64(levels[split.above]) / 2
    return partition(queries, fold.queries[split.feature], -np.inf, threshold, buffers.spare_rows)


@inlined
def _branch(node: Any, left: Any, n_rows: int, n_queries: int, n_constant: int) -> None:
    """Turns `node` into its right child, which waits beneath the left one."""
    middle, query_middle, depth = node.start + n_rows, node.query_start + n_queries, node.depth + 1
    _set_node(left, node.start, middle, node.query_start, query_middle, depth, n_constant)
    _set_node(node, middle, node.end, query_middle, node.query_end, depth, n_constant)


@inlined
def _set_node(
    node: Any, start: int, end: int, query_start: int, query_end: int, depth: int, n_constant: int
) -> None:
    node.start, node.end, node.query_start, node.query_end = start, end, query_start, query_end
    node.depth, node.n_constant = depth, n_constant


@inlined
def _add_leaf(node: Any, leaf: NodeTotals, criterion: int, buffers: Buffers, totals: Floats) -> None:
    queries = buffers.queries[node.query_start : node.query_end]
    for column in range(totals.shape[1]):
        amount = leaf.target if criterion == SQUARED_ERROR else buffers.class_weights[column]
        if amount:
            for at in range(len(queries)):
                totals[queries[at], column] += amount / leaf.weight
