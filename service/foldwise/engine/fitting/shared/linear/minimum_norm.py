"""Normal equations, and their shortest solution when columns are exactly collinear, as one-hot ones are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.engine.arrays import Floats, Ints, Mask
from foldwise.engine.fitting.shared.linear.cholesky import SMALLEST_EIGENVALUE
from foldwise.engine.fitting.shared.moments.basis import Basis
from foldwise.engine.fitting.shared.moments.designs import Designs
from foldwise.engine.fitting.shared.moments.preprocessing import CANCELLATION
from foldwise.engine.fitting.shared.moments.sums import Sums

# Eigenvalues below this may be rounded zeros.
NULL_EIGENVALUE = 1e-12
# The reference path drops singular values below 1e-10 of the largest. One must be well below to be called 0.
NULL_RESIDUAL = 1e-11
N_PROBES = 2


@dataclass(frozen=True, eq=False)
class NormalEquations:
    """Each split's normal equations, about its weighted training means."""

    designs: Designs
    features: slice
    mean: Floats
    """The mean of every column of the design. The other arrays are for the features alone."""
    gram: Floats
    target: Floats
    magnitude: Floats
    scale: Floats
    precise: Mask

    @staticmethod
    def of(designs: Designs, products: Sums, target: int, features: slice) -> "NormalEquations":
        whole = designs.gram(products.values)
        magnitude = designs.collect(products.magnitude[:, None], power=2)[:, 0]
        mean = whole[:, 0] / whole[:, 0, :1]
        gram = mean[:, features, None] * whole[:, None, 0, features]
        np.subtract(whole[:, features, features], gram, out=gram)
        moments = whole[:, target] - mean[:, target, None] * whole[:, 0]
        precise = whole[:, 0, 0] > CANCELLATION * magnitude[:, 0]
        precise &= moments[:, target] > CANCELLATION * magnitude[:, target]
        # An empty column is given a 1 on the diagonal, which makes its coefficient 0.
        split, empty = np.nonzero(magnitude[:, features] == 0)
        gram[split, empty, empty] = magnitude[:, features][split, empty] = 1.0
        parts = moments[:, features], magnitude[:, features], designs.scale[:, features]
        return NormalEquations(designs, features, mean, gram, *parts, precise)

    @cached_property
    def disparity(self) -> Floats:
        """The ratio of the largest preprocessed column to the smallest."""
        sizes = np.sqrt(self.magnitude) / self.scale
        return np.asarray(sizes.max(axis=1) / sizes.min(axis=1))

    def with_intercept(self, slopes: Floats) -> Floats:
        """Coefficients for the whole design, whose products have a training mean of 0."""
        coefficients = np.zeros((*slopes.shape[:2], self.designs.width))
        coefficients[:, :, self.features] = slopes
        coefficients[:, :, 0] = -np.einsum("soj,sj->so", coefficients, self.mean)
        return coefficients


def solve_singular(
    equations: NormalEquations, splits: Ints, basis: Basis, weights: Floats
) -> tuple[Floats, Mask]:
    """The given splits' slopes that are shortest in preprocessed units, and whether they are verified."""
    slopes = np.zeros((len(splits), equations.gram.shape[1]))
    probes = np.zeros((len(equations.gram), N_PROBES, slopes.shape[1]))
    verified = np.zeros(len(splits), dtype=bool)
    mixtures = np.random.default_rng(0).normal(size=probes.shape[1:])
    for at, split in enumerate(splits.tolist()):
        slopes[at], null, verified[at] = _shortest(equations, split)
        probes[split] = mixtures[:, : null.shape[1]] @ null.T
    coefficients = equations.with_intercept(probes)[splits]
    return slopes, verified & _vanish(coefficients, equations.designs.take(splits), basis, weights)


def _shortest(equations: NormalEquations, split: int) -> tuple[Floats, Floats, bool]:
    """The solution, the directions that it takes to be null, and whether the others are far from null."""
    size, scale = np.sqrt(equations.magnitude[split]), equations.scale[split]
    values, vectors = np.linalg.eigh(equations.gram[split] / np.outer(size, size))
    vectors /= size[:, None]
    nullity = int(values.searchsorted(NULL_EIGENVALUE))
    null, kept = vectors[:, :nullity], vectors[:, nullity:]
    slopes = kept @ (equations.target[split] @ kept / values[nullity:])
    across = np.linalg.qr(null * scale[:, None])[0]
    slopes -= across @ ((slopes * scale) @ across) / scale
    # Errors in the null directions grow with the disparity between the columns' preprocessed sizes.
    least = SMALLEST_EIGENVALUE * max(1.0, equations.disparity[split] ** 2 / 100)
    return slopes, null, bool((values[nullity:] > least).all())


def _vanish(probes: Floats, designs: Designs, basis: Basis, weights: Floats) -> Mask:
    """Whether the directions are null on the rows themselves. Cross-products square the rounding."""
    expanded = designs.expand(probes).reshape(-1, basis.width)
    squares = np.zeros(probes.shape[:2])
    for block in basis.blocks():
        residuals = block.times(expanded).reshape(*squares.shape, -1)
        squares += np.einsum("spr,spr,sr->sp", residuals, residuals, weights[:, block.rows])
    # Preprocessing rounds a column in proportion to its offset, which can break the collinearity.
    rounding = np.finfo(float).eps * np.abs(probes * designs.centre[:, None]).sum(axis=2)
    residual = np.sqrt(squares / weights.sum(axis=1, keepdims=True)) + rounding
    deviation = np.sqrt((probes**2 * designs.variance[:, None]).sum(axis=2))
    return np.asarray((residual <= NULL_RESIDUAL * deviation).all(axis=1))
