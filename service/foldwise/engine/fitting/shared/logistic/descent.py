"""L-BFGS for many lanes in step, started from an inverse Hessian instead of the identity."""

from typing import NamedTuple

import numpy as np

from foldwise.engine.arrays import Floats, Ints, Mask
from foldwise.engine.fitting.shared.compiled import compiled
from foldwise.engine.fitting.shared.logistic.curvature import Curvature, hessian_price
from foldwise.engine.fitting.shared.logistic.objective import Objective

MEMORY = 12
MAX_ITERATIONS = 600
# A Hessian is out of date once the scores have moved by about this much.
STALE = 1.0
# Steps lengthen only gradually, since curvature vanishes where probabilities saturate.
FIRST_STEP, STEP_GROWTH = 4.0, 3.0
# The share of the iterations to come that a new Hessian is expected to save.
SAVING = 0.6


class Lanes(NamedTuple):
    """By lane first. Coefficients are flattened."""

    point: Floats
    gradient: Floats
    step: Floats
    steps: Floats
    changes: Floats
    """The last few steps taken, and how each changed the gradient."""
    n_pairs: Ints
    reach: Floats
    """By coefficient, the square of how far a unit of it can move a score."""
    size: Floats
    """How far the proposed step moves the scores."""
    travelled: Floats
    """How far they have moved since the lane's Hessian was worked out."""


def descend(
    objective: Objective, start: Floats, common: Floats | None, tolerance: float
) -> tuple[Floats, Mask]:
    """Each lane's optimum, and whether its scores are within about `tolerance` of the true ones."""
    shape, curvature = objective.shape, Curvature.of(objective, common)
    lanes, live = _new_lanes(objective, start), np.arange(len(objective))
    converged = np.zeros(len(live), dtype=bool)
    sizes: list[float] = []
    price = hessian_price(objective)
    for _ in range(MAX_ITERATIONS):
        trial = (lanes.point[live] + lanes.step[live]).reshape(-1, *shape[1:])
        gradient = objective.gradient(trial).reshape(len(live), -1)
        moved = _take_steps(lanes, live, gradient)
        if _worth_a_hessian(sizes, price, tolerance) and lanes.travelled[live].max() > STALE:
            curvature.refresh(objective, lanes.point[live].reshape(trial.shape))
            lanes.n_pairs[live] = lanes.travelled[live] = 0
            moved[:], sizes = True, []
        _propose(lanes, live, moved, curvature, trial.shape)
        # The slower the progress has been, the more a step understates the distance that is left.
        size = lanes.size[live]
        sizes.append(float(size.sum()) / len(size))
        arrived = moved & (size < tolerance / max(1, len(sizes) / 10) ** 2)
        going = ~arrived & (size < np.inf)
        if not going.all():
            converged[live[arrived]] = True
            kept = np.flatnonzero(going)
            if not len(kept):
                break
            live, objective = live[kept], objective.take(kept)
            curvature.keep(kept)
            price = hessian_price(objective)
    return (lanes.point + lanes.step).reshape(shape), converged


def _worth_a_hessian(sizes: list[float], price: float, tolerance: float) -> bool:
    """Judged from how fast the steps have shrunk since the last one."""
    if len(sizes) < max(price / 2, 2):
        return False
    recent = max(len(sizes) // 2, 1)
    rate = np.log(sizes[-1 - recent] / np.float64(sizes[-1])) / recent
    if not rate > 0:
        return len(sizes) >= price
    return bool(SAVING * np.log(sizes[-1] / tolerance) > price * rate)


def _new_lanes(objective: Objective, start: Floats) -> Lanes:
    n_lanes, n_outputs, width = objective.shape
    point = start.reshape(n_lanes, -1).copy()
    steps, changes = np.empty((2, n_lanes, MEMORY, n_outputs * width))
    return Lanes(
        point,
        np.zeros_like(point),
        np.zeros_like(point),
        steps,
        changes,
        np.zeros(n_lanes, dtype=np.intp),
        np.tile(objective.reach, n_outputs) / n_outputs,
        np.zeros(n_lanes),
        np.full(n_lanes, np.inf),
    )


def _take_steps(lanes: Lanes, live: Ints, gradient: Floats) -> Mask:
    moved = np.empty(len(live), dtype=bool)
    _accept_or_shorten(*lanes[:6], lanes.size, lanes.travelled, live, gradient, moved)
    return moved


def _propose(lanes: Lanes, live: Ints, moved: Mask, curvature: Curvature, shape: tuple[int, ...]) -> None:
    vectors, shares = np.zeros((2, len(live), lanes.point.shape[1])), np.empty((len(live), 2, MEMORY))
    history = lanes.steps, lanes.changes, lanes.n_pairs, live, moved, shares
    _unwind(*history, lanes.gradient, vectors)
    solved = curvature.solve(vectors.reshape(2, *shape)).reshape(vectors.shape)
    _rewind(*history, solved, lanes.reach, lanes.step, lanes.size)


@compiled
def _accept_or_shorten(
    point: Floats,
    gradient: Floats,
    step: Floats,
    steps: Floats,
    changes: Floats,
    n_pairs: Ints,
    size: Floats,
    travelled: Floats,
    live: Ints,
    trial: Floats,
    moved: Mask,
) -> None:
    """The loss is convex, so its slopes at the two ends of a step tell whether the step overshot."""
    for at, lane in enumerate(live):
        before, after = _dot(gradient[lane], step[lane]), _dot(trial[at], step[lane])
        moved[at] = size[lane] == 0 or after <= -before * 0.9 / (1 + size[lane] / 50)
        if not moved[at]:
            share = min(max(before / (before - after), 0.1), 0.7)
            _add(step[lane], share - 1, step[lane])
            size[lane] *= share
            continue
        slot = n_pairs[lane] % MEMORY
        for j in range(point.shape[1]):
            if after > before:
                steps[lane, slot, j], changes[lane, slot, j] = step[lane, j], trial[at, j] - gradient[lane, j]
            point[lane, j] += step[lane, j]
            gradient[lane, j] = trial[at, j]
        n_pairs[lane] += after > before
        travelled[lane] += size[lane]


@compiled
def _unwind(
    steps: Floats,
    changes: Floats,
    n_pairs: Ints,
    live: Ints,
    moved: Mask,
    shares: Floats,
    gradient: Floats,
    vectors: Floats,
) -> None:
    """The first loop of the recursion. The second vector is the last change, which sets the scale."""
    for at, lane in enumerate(live):
        if not moved[at]:
            continue
        rest = vectors[0, at]
        _add(rest, -1.0, gradient[lane])
        for back in range(min(n_pairs[lane], MEMORY)):
            slot = (n_pairs[lane] - 1 - back) % MEMORY
            shares[at, 0, back] = _dot(steps[lane, slot], changes[lane, slot])
            shares[at, 1, back] = _dot(steps[lane, slot], rest) / shares[at, 0, back]
            _add(rest, -shares[at, 1, back], changes[lane, slot])
            if back == 0:
                _add(vectors[1, at], 1.0, changes[lane, slot])


@compiled
def _rewind(
    steps: Floats,
    changes: Floats,
    n_pairs: Ints,
    live: Ints,
    moved: Mask,
    shares: Floats,
    solved: Floats,
    reach: Floats,
    step: Floats,
    size: Floats,
) -> None:
    for at, lane in enumerate(live):
        if not moved[at]:
            continue
        direction, scale = step[lane], 1.0
        if n_pairs[lane]:
            scale = shares[at, 0, 0] / _dot(changes[lane, (n_pairs[lane] - 1) % MEMORY], solved[1, at])
        for j in range(len(direction)):
            direction[j] = scale * solved[0, at, j]
        for back in range(min(n_pairs[lane], MEMORY) - 1, -1, -1):
            slot = (n_pairs[lane] - 1 - back) % MEMORY
            share = _dot(changes[lane, slot], direction) / shares[at, 0, back]
            _add(direction, shares[at, 1, back] - share, steps[lane, slot])
        squares, longest = 0.0, max(FIRST_STEP, STEP_GROWTH * size[lane])
        for j in range(len(direction)):
            squares += reach[lane, j] * direction[j] ** 2
        size[lane] = np.sqrt(squares)
        if longest < size[lane] < np.inf:
            _add(direction, longest / size[lane] - 1, direction)
            size[lane] = longest


@compiled
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for j in range(len(first)):
        total += first[j] * second[j]
    return total


@compiled
def _add(vector: Floats, share: float, other: Floats) -> None:
    for j in range(len(vector)):
        vector[j] += share * other[j]
