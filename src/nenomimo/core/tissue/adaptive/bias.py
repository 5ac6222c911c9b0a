"""The bias field: a smooth gain that multiplies each intensity's distance from zero.

Its logarithm is a cubic polynomial, fitted to how far pure voxels stray from their class's mean.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.polynomial.legendre import legvander

from nenomimo.core.kernels.jit import Array
from nenomimo.core.tissue.adaptive.partial_volume import PartialVolumeMixture

_DEGREE = 3
_CELLS = 12  # along each axis. Voxels in one cell share their anatomy, and count as one witness.
_LEAST_SIGNAL_TO_DISAGREEMENT = (
    2.0  # a field must be this many times larger than the classes' disagreement about it
)
_LARGEST = 1.0  # of the log gain
_BELOW = 0.15  # of the range of intensities: how far under the darkest tissue zero is put


@dataclass(frozen=True)
class BiasField:
    """The field of one contrast. Intensities are standardised."""

    coefficients: Array  # (degrees, degrees, degrees), of Legendre polynomials
    zero: float

    def logarithms(self, shape: tuple[int, ...]) -> Callable[[slice], Array]:
        """A function from some planes of the scan's window to the log gain on them."""
        first, second, third = (_polynomials(n).astype(np.float32) for n in shape)
        lines = np.einsum(
            "za,yb,abc->zyc", first, second, np.float32(self.coefficients), optimize=True
        )
        return lambda planes: np.clip(lines[planes] @ third.T, -_LARGEST, _LARGEST)


def zero_of(values: Array) -> float:
    """About where no signal would lie. Taken from the data, it survives z-scoring."""
    low, high = np.percentile(values, (0.5, 99.5))
    return float(low - _BELOW * max(high - low, 1.0))


def _polynomials(n: int) -> Array:
    return legvander(np.linspace(-1, 1, n), _DEGREE)


class Basis:
    """Polynomials that are orthonormal over a sample of voxels, and have no constant term."""

    def __init__(self, places: Array, shape: tuple[int, ...], *, dome: bool) -> None:
        """`places` is (3, n). Without a `dome`, no field makes the middle brighter than the rim.

        Anatomy changes from the rim inwards too, and only an atlas can tell that from gain.
        """
        degree = _DEGREE if min(shape) > 1 else 1  # one slice is too little to show more
        orders = product(*(range(min(_DEGREE + 1, -(-n // 4))) for n in shape))
        self._orders = np.array(sorted((o for o in orders if sum(o) <= degree), key=sum))
        self.degrees = self._orders.sum(axis=1)[1:]
        raw = np.ones((len(self._orders), places.shape[1]), np.float32)
        for n, at, order in zip(shape, places, self._orders.T, strict=True):
            raw *= _polynomials(n).T.astype(np.float32)[order].take(at, axis=1)
        grid = np.ravel_multi_index(places * _CELLS // np.reshape(shape, (3, 1)), (_CELLS,) * 3)
        sizes = np.bincount(grid)
        self.cells, sizes = (np.cumsum(sizes > 0) - 1)[grid], sizes[sizes > 0]
        means = self.sums(raw) / sizes
        gram = means * (sizes / sizes.sum()) @ means.T + 1e-6 * np.eye(len(raw))
        self._mixing = np.linalg.inv(np.linalg.cholesky(gram))[1:]
        if not dome and np.any(self.degrees == 2):
            linear = np.einsum("tr,rn->tn", self._mixing[self.degrees == 1].astype(np.float32), raw)
            bowl = self._mixing @ np.einsum("rn,n", raw, np.square(linear).sum(axis=0))
            bowl = bowl * (self.degrees == 2) / (np.linalg.norm(bowl[self.degrees == 2]) + 1e-9)
            self._mixing -= np.outer(bowl, bowl @ self._mixing)
        self._raw, self.at_cells = raw, self._mixing @ means

    def at(self, voxels: Array) -> Array:
        """Each polynomial (terms, n) at some of the sample."""
        return self._mixing.astype(np.float32) @ self._raw[:, voxels]

    def sums(self, values: Array) -> Array:
        """The sum over each cell of each row of values (rows, n)."""
        return np.array([np.bincount(self.cells, row) for row in values])

    def corrected(self, points: Array, zeros: Array, fields: Array) -> Array:
        """The sample (C, n) without some fields (C, terms)."""
        logs = np.einsum("ct,tn", np.float32(fields @ self._mixing), self._raw)
        zeros = zeros[:, np.newaxis]
        return zeros + (points - zeros) * np.exp(-np.clip(logs, -_LARGEST, _LARGEST))

    def gain(self, field: Array, zero: float) -> BiasField:
        """A field (terms,) in a form that needs no sample."""
        coefficients = np.zeros((_DEGREE + 1,) * 3)
        coefficients[*self._orders.T] = field @ self._mixing
        return BiasField(coefficients, zero)


class ResidualField:
    """The gain that is left in one contrast, as each class sees it in each cell."""

    def __init__(
        self,
        basis: Basis,
        tissues: PartialVolumeMixture,
        pure: Array,
        values: Array,
        channel: int,
        zero: float,
    ) -> None:
        """`pure` (K, n) is the probability that each of the `values` is purely one class."""
        self._basis = basis
        levels = np.maximum(tissues.means[:, [channel]] - zero, 0.05)
        variances = tissues.covariances[:, [channel], channel] / levels**2
        sizes = basis.sums(pure) + 1e-9
        totals = sizes.sum(axis=1, keepdims=True)
        means = basis.sums(pure * values) / sizes
        self._gains = (means - (sizes * means).sum(axis=1, keepdims=True) / totals) / levels
        # Cells vary by more than their noise explains, and no number of voxels averages that out.
        excess = (sizes * self._gains**2 - variances * (sizes > 0.5)).sum(axis=1, keepdims=True)
        self._weights = sizes / (variances + sizes * np.maximum(excess / totals, 0))
        self._weights /= (1 + self._weights * self._gains**2 / 2) ** 2  # a lesion's cells drop out
        self._reach = np.minimum(sizes, 0.03 * sizes.sum(axis=0).mean()).sum(axis=1)

    def _fitted(self, weights: Array, weighted_gains: Array, ridge: float) -> Array:
        at = self._basis.at_cells
        at = at - (at @ weights / weights.sum())[:, np.newaxis]  # the classes' means take that
        normal = at * weights @ at.T + (ridge * weights.sum() + 1e-9) * np.eye(len(at))
        return np.linalg.solve(normal, at @ weighted_gains)

    def step(self) -> Array:
        """The field (terms,) that explains it best."""
        weighted = (self._weights * self._gains).sum(axis=0)
        return self._fitted(self._weights.sum(axis=0), weighted, 1e-3)

    def _witnessed(self, taken: Array | float) -> list[Array]:
        """The field as two classes see it, with the log gain already `taken` out put back.

        They are the surest of the widespread classes, which a tumour is not.
        """
        widespread = self._reach > self._reach.max() / 3
        two = np.lexsort((self._reach, self._weights.sum(axis=1) * widespread))[-2:]
        return [
            self._fitted(weights, weights * (gains + taken), 0.01)
            for weights, gains in zip(self._weights[two], self._gains[two], strict=True)
        ]

    def points_to(self, field: Array) -> bool:
        """Whether both witnesses see some of a field."""
        return all(seen @ field > 0 for seen in self._witnessed(0))

    def supported(self, field: Array) -> Array:
        """A field, shrunk degree by degree to what the classes agree on.

        The scanner's gain is the same for all tissues, while each has an anatomy of its own.
        """
        first, second = self._witnessed(field @ self._basis.at_cells)
        degrees = self._basis.degrees
        power, doubt = (np.bincount(degrees, terms**2) for terms in (field, first - second))
        return (
            field
            * np.maximum(1 - _LEAST_SIGNAL_TO_DISAGREEMENT**2 * doubt / (power + 1e-12), 0)[degrees]
        )
