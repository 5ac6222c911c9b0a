"""Random shapes on a cube from -1 to 1, as fields that are below 0 inside."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import fft
from scipy.spatial.transform import Rotation

from nenomimo.core.kernels.jit import Array

SIDE = 96  # cells of a scene
_BANK = 144  # cells of a stock of noise
_WAVELENGTHS = (2.5, 4, 6, 9, 14, 21, 32, 48, 72)  # cells


@cache
def _stock(wavelength: float) -> Array:
    """Smooth noise with a deviation of 1. Drawing it afresh would cost more than learning."""
    white = np.random.default_rng(round(10 * wavelength)).standard_normal((_BANK,) * 3, np.float32)
    axes = np.ix_(fft.fftfreq(_BANK), fft.fftfreq(_BANK), fft.rfftfreq(_BANK))
    band = np.exp(-2 * (np.sqrt(sum(f**2 for f in axes)) * wavelength - 0.8) ** 2 / 0.6)
    noise = fft.irfftn(fft.rfftn(white) * np.float32(band), white.shape)
    return (noise - noise.mean()) / noise.std()


class Draw:
    """Random numbers and noise."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng

    def chance(self, probability: float) -> bool:
        """True with some probability."""
        return self.rng.random() < probability

    def even(self, low: float, high: float, power: float = 1) -> float:
        """Between two ends. A power above 1 favours the low one."""
        return low + (high - low) * self.rng.random() ** power

    def scale(self, low: float, high: float) -> float:
        """Between two ends, evenly in the logarithm."""
        return float(np.exp(self.even(np.log(low), np.log(high))))

    def direction(self) -> Array:
        """A unit vector."""
        vector = self.rng.normal(size=3)
        return vector / np.linalg.norm(vector)

    def rotation(self) -> Array:
        """A matrix."""
        return Rotation.from_quat(self.rng.normal(size=4)).as_matrix()

    def noise(self, low: float, high: float, shape: tuple[int, ...] = (SIDE,) * 3) -> Array:
        """Smooth noise, with a wavelength in cells between two ends."""
        nearest = np.abs(np.log(np.divide(_WAVELENGTHS, self.scale(low, high)))).argmin()
        starts = self.rng.integers(_BANK + 1 - np.array(shape))
        stock = _stock(_WAVELENGTHS[nearest])[
            :: self.rng.choice((-1, 1)), :: self.rng.choice((-1, 1))
        ]
        stock = stock.swapaxes(0, 1) if self.chance(0.5) else stock
        return stock[tuple(map(slice, starts, starts + shape))]


class Stock[T]:
    """Scenes that are slowly renewed, as drawing one costs as much as learning from many looks."""

    def __init__(
        self,
        make: Callable[[np.random.Generator], T],
        rng: np.random.Generator,
        size: int,
        uses: int,
    ) -> None:
        self._make, self._rng, self._size, self._uses = make, rng, size, uses
        self._scenes: list[T] = []

    def any(self) -> T:
        """One of them, or a new one."""
        filling = 0.5 - 1.5 * len(self._scenes) / self._size
        if self._rng.random() < max(1 / self._uses, filling) or not self._scenes:
            self._scenes = [*self._scenes[-self._size :], self._make(self._rng)]
            return self._scenes[-1]
        return self._scenes[self._rng.integers(len(self._scenes))]


class Space:
    """The cube, bent smoothly, so that no shape in it is regular."""

    def __init__(self, draw: Draw, bend: float) -> None:
        self._draw = draw
        line = (np.arange(SIDE, dtype=np.float32) + 0.5) / SIDE * 2 - 1
        ripple = draw.even(0, 0.22, 2) * bend
        self.at = np.array(
            [
                along + bend * draw.noise(60, 80) + ripple * draw.noise(18, 32)
                for along in np.ix_(line, line, line)
            ]
        )

    def local(self, centre: Array, axes: Array) -> Array:
        """Coordinates (3, ...) along some axes (3, 3), from a centre."""
        turned = axes.astype(np.float32) @ self.at.reshape(3, -1)
        turned -= (axes @ centre).astype(np.float32)[:, np.newaxis]
        return turned.reshape(self.at.shape)

    def ellipsoid(self, centre: Array, radii: Array, turned: bool = True) -> Array:
        """About the distance to the surface. Some are a little boxy."""
        axes = self._draw.rotation() if turned else np.eye(3)
        squares = np.square(self.local(centre, axes / np.reshape(radii, (3, 1))))
        level = np.sqrt(squares.sum(axis=0))
        if turned and self._draw.chance(0.35):
            level = (level + np.sqrt(np.sqrt(np.square(squares).sum(axis=0)))) / 2
        return (level - 1) * float(np.prod(radii) ** (1 / 3))


def blend(first: Array, second: Array, width: float) -> Array:
    """The union of two shapes, rounded where they meet."""
    overlap = np.maximum(width - np.abs(first - second), 0)
    return np.minimum(first, second) - overlap * overlap / (4 * width)


def carve(shape: Array, tool: Array, width: float) -> Array:
    """A shape without another, rounded where they meet."""
    return -blend(-shape, tool, width)
