"""Grows one tree, depth first. The rows to predict are carried down with it, so no tree is stored."""

from typing import Any

import numpy as np

from foldwise.engine.arrays import Array, Floats
from foldwise.engine.fitting.shared.trees.compiled import called, inlined
from foldwise.engine.fitting.shared.trees.impurity import impurity_decrease, remainder, summarise
from foldwise.engine.fitting.shared.trees.search import NO_FEATURE, find_cut
from foldwise.engine.fitting.shared.trees.state import (
    BINARY_GINI,
    SQUARED_ERROR,
    WEIGHT_BITS,
    Buffers,
    NodeSplit,
    Ranked,
    Summary,
    TreeParams,
    TreeRows,
)

EPSILON = float(np.finfo(np.float64).eps)


@called
def grow_tree(fold: Ranked, sample: TreeRows, growth: TreeParams, space: Buffers, totals: Floats) -> None:
    """Adds each query's leaf value to its row of `totals`."""
    n_rows, whole_weight = _start_tree(sample, growth.criterion, space)
    _set_node(space.pending[0], 0, n_rows, 0, len(totals), 0, 0)
    top, criterion = 0, growth.criterion
    # Subtrees without queries still move the random stream on, so only those after the last can be skipped.
    while top >= 0 and space.pending[top].query_start < len(totals):
        node = space.pending[top]
        rows = space.rows[node.start : node.end]
        summary = summarise(rows, sample, criterion, space.tallies, space.class_weights)
        # The left child comes next, and its tallies are at hand. Only right children wait.
        while _may_split(summary, node.depth, growth):
            cut, n_constant = find_cut(rows, summary, node.n_constant, fold, growth, space)
            if cut.feature == NO_FEATURE:
                break
            rows = rows[: _partition(rows, fold.ranks[cut.feature], cut.below, space.spare_rows)]
            left = summarise(rows, sample, criterion, space.tallies, space.left_weights)
            right = remainder(summary, left, criterion, space)
            if impurity_decrease(summary, left, right, whole_weight) + EPSILON < growth.min_impurity_decrease:
                break
            top += 1
            _branch(node, space.pending[top], left.size, _send_left(node, cut, fold, space), n_constant)
            node, summary = space.pending[top], left
            for label in range(len(space.class_weights)):
                space.class_weights[label] = space.left_weights[label]
        _add_leaf(node, summary, criterion, space, totals)
        top -= 1


@inlined
def _start_tree(sample: TreeRows, criterion: int, space: Buffers) -> tuple[int, int]:
    """Resets the working memory, and gives the number and the weight of the rows that have any weight."""
    for feature in range(len(space.features)):
        space.features[feature] = feature
    for query in range(len(space.queries)):
        space.queries[query] = query
    n_rows = weight = 0
    for row in range(len(sample.weight)):
        target = sample.y[row] * (sample.weight[row] if criterion <= BINARY_GINI else 1)
        sample.tallies[row] = (target << WEIGHT_BITS) + sample.weight[row]
        space.rows[np.uintp(n_rows)] = row
        n_rows += sample.weight[row] > 0
        weight += sample.weight[row]
    return n_rows, weight


@inlined
def _may_split(node: Summary, depth: int, growth: TreeParams) -> bool:
    return (
        node.impurity > EPSILON
        and depth < growth.max_depth
        and node.size >= growth.min_samples_split
        and node.weight >= 2 * growth.min_weight_leaf
    )


@inlined
def _partition(rows: Array, column: Array, limit: float, spare: Array) -> int:
    """Moves the rows at or below the limit to the front and counts them. Both sides keep their order."""
    n_left = n_right = 0
    for at in range(len(rows)):
        row = rows[at]
        rows[np.uintp(n_left)] = spare[np.uintp(n_right)] = row
        goes_left = column[row] <= limit
        n_left += goes_left
        n_right += 1 - goes_left
    for at in range(n_right):
        rows[np.uintp(n_left + at)] = spare[at]
    return n_left


@inlined
def _send_left(node: Any, cut: NodeSplit, fold: Ranked, space: Buffers) -> int:
    queries, levels = space.queries[node.query_start : node.query_end], fold.levels[cut.feature]
    threshold = np.float64(levels[cut.below]) / 2 + np.float64(levels[cut.above]) / 2
    return _partition(queries, fold.queries[cut.feature], threshold, space.spare_rows)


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
def _add_leaf(node: Any, leaf: Summary, criterion: int, space: Buffers, totals: Floats) -> None:
    queries = space.queries[node.query_start : node.query_end]
    for column in range(totals.shape[1]):
        amount = leaf.target if criterion == SQUARED_ERROR else space.class_weights[column]
        if amount:
            for at in range(len(queries)):
                totals[queries[at], column] += amount / leaf.weight
