"""Permuting and flipping axes. Nothing else in the package does either."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from nenomimo.core.kernels.jit import Array


@dataclass(frozen=True)
class Orientation:
    """A permutation of an array's last axes, and then flips of some."""

    order: tuple[int, ...]  # the old axis behind each new one
    flipped: tuple[bool, ...]  # of each new axis

    @classmethod
    def of(cls, order: Sequence[int] | Array, flipped: Sequence[bool] | Array = ()) -> Self:
        """From any kind of sequence. By default nothing is flipped."""
        return cls(tuple(map(int, order)), tuple(map(bool, flipped)) or (False,) * len(order))

    @property
    def inverse(self) -> Self:
        """The way back."""
        back = np.argsort(self.order)
        return self.of(back, np.take(self.flipped, back))

    def then(self, second: Orientation) -> Self:
        """This, followed by another."""
        flipped = np.not_equal(second.permuted(self.flipped), second.flipped)
        return self.of(second.permuted(self.order), flipped)

    def permuted[T](self, values: Sequence[T]) -> tuple[T, ...]:
        """One value for each old axis, in the new order."""
        return tuple(values[axis] for axis in self.order)

    def apply(self, array: Array) -> Array:
        """A view of an array. Any axes in front, such as frames, pass through."""
        front = array.ndim - len(self.order)
        permuted = array.transpose(*range(front), *(front + axis for axis in self.order))
        steps = (1,) * front + tuple(-1 if flip else 1 for flip in self.flipped)
        return permuted[tuple(slice(None, None, step) for step in steps)]

    def matrix(self, shape: tuple[int, ...]) -> Array:
        """The 4 x 4 matrix from new indices to those of an old array of some shape."""
        matrix, ndim = np.eye(4), len(self.order)
        matrix[:ndim, :ndim] = 0
        for new, (old, flip) in enumerate(zip(self.order, self.flipped, strict=True)):
            matrix[old, new], matrix[old, 3] = (-1, shape[old] - 1) if flip else (1, 0)
        return matrix
