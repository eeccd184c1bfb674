"""Grows one tree, depth first. The rows to predict are carried down with it, so no tree is stored."""

from typing import Any

import numpy as np

from foldwise.engine.arrays import Floats
from foldwise.engine.fitting.shared.trees.compiled import called, inlined
from foldwise.engine.fitting.shared.trees.impurity import EPSILON, impurity_decrease, summarise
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


@called
def grow_tree(
    fold: RankedFold, training: TreeRows, params: TreeParams, buffers: Buffers, totals: Floats
) -> None:
    """Adds each query's leaf value to its row of `totals`."""
    n_rows, whole_weight = _start_tree(training, params.criterion, buffers)
    _set_node(buffers.pending[0], 0, n_rows, 0, len(totals), 0, 0)
    top = 0
    # Subtrees without queries still move the random stream on, so only those after the last can be skipped.
    while top >= 0 and buffers.pending[top].query_start < len(totals):
        node = buffers.pending[top]
        rows = buffers.rows[node.start : node.end]
        summary = summarise(rows, training, params, buffers.tallies, buffers.class_weights)
        # The left child comes next, and its tallies are at hand. Only right children wait.
        while _may_split(summary, node.depth, params):
            split, n_constant = find_split(rows, summary, node.n_constant, fold, params, buffers)
            if split.feature == NO_FEATURE:
                break
            last_rank, threshold = _boundary(split, fold, params)
            rows = rows[: partition(rows, fold.ranks[split.feature], 0, last_rank, buffers.spare_rows)]
            left = summarise(rows, training, params, buffers.tallies, buffers.left_weights)
            decrease = impurity_decrease(summary, left, params, whole_weight, buffers)
            if decrease + EPSILON < params.min_impurity_decrease:
                break
            top += 1
            queries = buffers.queries[node.query_start : node.query_end]
            n_queries = partition(
                queries, fold.queries[split.feature], -np.inf, threshold, buffers.spare_rows
            )
            _branch(node, buffers.pending[top], left.size, n_queries, n_constant)
            node, summary = buffers.pending[top], left
            for label in range(len(buffers.class_weights)):
                buffers.class_weights[label] = buffers.left_weights[label]
        _add_leaf(node, summary, params, buffers, totals)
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
def _boundary(split: NodeSplit, fold: RankedFold, params: TreeParams) -> tuple[int, float]:
    """Gives the highest rank and the highest value that go left."""
    levels, below, above = fold.levels[split.feature], split.below, split.above
    if not params.random_thresholds:
        return below, np.float64(levels[below]) / 2 + np.float64(levels[above]) / 2
    while above - below > 1:
        middle = (below + above) // 2
        below, above = (middle, above) if levels[middle] <= split.threshold else (below, middle)
    return below, split.threshold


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
def _add_leaf(node: Any, leaf: NodeTotals, params: TreeParams, buffers: Buffers, totals: Floats) -> None:
    queries = buffers.queries[node.query_start : node.query_end]
    for column in range(totals.shape[1]):
        amount = leaf.target if params.criterion == SQUARED_ERROR else buffers.class_weights[column]
        if amount or params.rounded:
            for at in range(len(queries)):
                totals[queries[at], column] += leaf.mean if params.rounded else amount / leaf.weight
