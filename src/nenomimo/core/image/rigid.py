"""Rigid registration of any two contrasts, by mutual information. Transforms are 4 x 4, in mm.

Points are taken from a source, and looked up in a target. Each step is Fisher scoring: the product
of the points' own gradients stands in for the curvature.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from nenomimo.core.image.boxes import bounding_box, widened
from nenomimo.core.image.filters import CoarseGrid, blur, gaussian_weights
from nenomimo.core.image.grid import Grid
from nenomimo.core.image.interpolation import interpolate
from nenomimo.core.kernels.jit import Array

QUARTER_TURNS = Rotation.create_group("O").as_matrix().round()  # the 24 ways to lay a box down
_ACROSS = 96  # cells along the body, at the finest level
_POINTS = (1500, 6000, 30_000)  # at each level, from coarse to fine
_BINS = 32
_BODY = 0.08  # of the range of intensities: anything darker is air
_SMOOTHING = gaussian_weights(np.arange(_BINS), np.arange(_BINS), 0.9)


@dataclass(frozen=True, eq=False)
class Level:
    """An image with intensities from 0 to 1, around its body."""

    values: Array
    grid: Grid

    @classmethod
    def of(cls, data: Array, grid: Grid) -> Level:
        """From a 3D array that is not constant."""
        strides = np.maximum(np.array(data.shape) // 48, 1)
        few = data[tuple(slice(None, None, n) for n in strides)].astype(np.float64)
        finite = few[np.isfinite(few)] if np.isfinite(few).any() else np.zeros(1)
        low = np.percentile(finite, 1)
        span = np.percentile(finite[finite > low], 99) - low if finite.max() > low else 1.0
        found = bounding_box(body) if (body := few > low + _BODY * span).any() else None
        box = tuple(slice(0, n) for n in data.shape)
        if found is not None:
            near = widened(found, 3, (1, 1, 1), few.shape)
            box = tuple(
                slice(s.start * n, min(s.stop * n, length))
                for s, n, length in zip(near, strides.tolist(), data.shape, strict=True)
            )
        values = np.subtract(data[box], low, dtype=np.result_type(data.dtype, np.float32))
        values /= span
        return cls(np.fmin(np.fmax(values, 0, out=values), 1, out=values), grid.cropped(box))

    @property
    def length(self) -> float:
        """Of the longest side, in mm."""
        return float(np.multiply(self.grid.shape, self.grid.spacing).max())

    @cached_property
    def centre(self) -> Array:
        """Of the body, in mm."""
        body = self.values > _BODY
        return self.grid.places(np.argwhere(body | ~body.any()).mean(axis=0))

    def coarser(self, step: float) -> Level:
        """With voxels of about some size, and a little smoother."""
        coarse = CoarseGrid.of(self.grid.shape, self.grid.spacing, step)
        values = blur(coarse.down(self.values), coarse.spacing, 0.5 * step)
        return Level(values, coarse.placed(self.grid))

    def at(self, places: Array) -> tuple[Array, Array, Array]:
        """At places (3, n) in mm: the values, their slopes (3, n), and whether they are in view."""
        inverse = np.linalg.inv(self.grid.affine)[:3].astype(np.float32)
        indices = inverse[:, :3] @ places + inverse[:, 3:]
        half = np.reshape(self.grid.shape, (3, 1)).astype(np.float32) / 2
        values, slopes = interpolate(self.values[..., np.newaxis], indices)
        seen = np.asarray((np.abs(indices + 0.5 - half) <= half).all(axis=0))
        return values[0], inverse[:, :3].T @ slopes[0], seen


class Pose(NamedTuple):
    """A transform from the source to the target, and the information that they share under it."""

    information: float
    transform: Array


class Pair:
    """A source and a target at one resolution."""

    def __init__(self, source: Level, target: Level, count: int) -> None:
        self.source, self.target = source, target
        step, rng = min(source.grid.spacing), np.random.default_rng(0)
        near = blur(source.values > _BODY, source.grid.spacing, 1.5 * step) > 0.1
        cells = np.flatnonzero(near | ~near.any())
        cells = np.transpose(np.unravel_index(np.sort(rng.choice(cells, count)), near.shape))
        # Points off the lattice favour no pose, but between thick slices nothing is known.
        loose = np.less(source.grid.spacing, 1.4 * step) & np.greater(near.shape, 1)
        cells = cells + rng.uniform(-0.5, 0.5, cells.shape) * loose
        self._places = source.grid.places(cells).T.astype(np.float32)
        self._bins = np.rint(source.at(self._places)[0] * (_BINS - 1)).astype(np.intp) * _BINS
        self._step = step

    def refined(self, transform: Array, iterations: int) -> Pose:
        """The nearest peak of the information."""
        best, (information, move), stride = transform, self._scored(transform), 2.0
        for _ in range(iterations):
            tried = self._moved(best, stride * move)
            gained, further = self._scored(tried)
            if gained > information:
                stride = min(2 * stride, 32) if further @ move > 0 else stride / 2
                best, information, move = tried, gained, further
            else:
                stride /= 3
            if stride * np.linalg.norm(move) < 0.004 * self._step:
                break
        return Pose(information, best)

    def _scored(self, transform: Array) -> tuple[float, Array]:
        """The information, which points out of view add nothing to, and a step to raise it."""
        places = _applied(transform, self._places)
        values, slopes, seen = self.target.at(places)
        low, part = np.divmod(np.minimum(values, 0.9999) * (_BINS - 1), 1)
        codes = self._bins + low.astype(np.intp)
        counts = np.bincount(codes, seen * (1 - part), _BINS**2)
        counts += np.bincount(codes + 1, seen * part, _BINS**2)
        joint = _SMOOTHING @ counts.reshape(_BINS, _BINS) @ _SMOOTHING + 0.05
        logs = np.log(joint * joint.sum() / np.outer(joint.sum(axis=1), joint.sum(axis=0))).ravel()
        forces = slopes * (np.diff(logs).astype(np.float32)[codes] * seen * (_BINS - 1))
        arms = (places - _applied(transform, self.source.centre[:, None])) / self._radius
        scores = np.vstack([np.cross(arms, forces, axis=0), forces])
        curvature = np.float64(scores @ scores.T)
        curvature += (1e-3 * np.trace(curvature) + 1e-9) * np.eye(6)
        free = self._freedom
        move = free @ np.linalg.solve(free.T @ curvature @ free, free.T @ scores.sum(axis=1))
        return float(counts @ logs) / seen.size, move

    @cached_property
    def _freedom(self) -> Array:
        """The turns and shifts (6, k) that are allowed: within its plane, for a single slice."""
        if (normal := self.target.grid.normal) is None:
            return np.eye(6)
        within = np.linalg.svd(normal[np.newaxis])[2][1:]
        return np.block([[normal[:, np.newaxis], np.zeros((3, 2))], [np.zeros((3, 1)), within.T]])

    @cached_property
    def _radius(self) -> float:
        """Turns are counted by how far they move a point this far from the centre."""
        return self.source.length / 3

    def _moved(self, transform: Array, move: Array) -> Array:
        centre = transform[:3] @ (*self.source.centre, 1)
        turn = Rotation.from_rotvec(move[:3] / self._radius).as_matrix()
        return rigid(turn, centre, centre + move[3:]) @ transform

    def agreement(self, transform: Array) -> float:
        """How much better the inner edges run together than they do a little way off: 0 to 1.

        Any two heads share their outlines. Only scans of one patient share the folds within.
        """
        source = self.source
        within = blur(source.values > _BODY, source.grid.spacing, 3 * self._step)
        depth = Level(within, source.grid).at(self._places)[0]
        places = self._places[:, depth >= min(0.97, np.quantile(depth, 0.7))]
        ours = transform[:3, :3] @ _softened(source.at(places)[1])

        def alignment(offset: Array) -> float:
            _, slopes, seen = self.target.at(_applied(transform, places) + offset[:, np.newaxis])
            first, second = ours * seen, _softened(slopes) * seen
            sizes = np.square(first).sum(axis=0) @ np.square(second).sum(axis=0)
            return float(np.square((first * second).sum(axis=0)).sum() / (sizes + 1e-9))

        shifts = self._freedom[3:].T[self._freedom[3:].any(axis=0)]
        apart = [alignment(3 * self._step * sign * way) for way, sign in product(shifts, (-1, 1))]
        return (alignment(np.zeros(3)) - float(np.mean(apart))) / (1 - float(np.mean(apart)) + 1e-9)


def pyramid(source: Level, target: Level) -> list[Pair]:
    """Pairs from coarse to fine."""
    step, pairs = min(source.length, target.length) / _ACROSS, []
    for count in reversed(_POINTS):
        source, target = source.coarser(step), target.coarser(step)
        pairs.append(Pair(source, target, count))
        step *= 2
    return pairs[::-1]


def rigid(turn: Array, start: Array, end: Array) -> Array:
    """The transform that turns about one point, and takes it to another."""
    transform = np.eye(4)
    transform[:3, :3], transform[:3, 3] = turn, end - turn @ start
    return transform


def _applied(transform: Array, places: Array) -> Array:
    matrix = transform[:3].astype(np.float32)
    return matrix[:, :3] @ places.astype(np.float32, copy=False) + matrix[:, 3:]


def _softened(slopes: Array) -> Array:
    """Directions (3, n), which are shorter than 1 where an edge is weak."""
    squares = np.square(slopes).sum(axis=0)
    return slopes / np.sqrt(squares + np.median(squares) + 1e-12)
