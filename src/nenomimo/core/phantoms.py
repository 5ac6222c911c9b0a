"""A synthetic head with known truth. Its axes run inferior, posterior, left."""

from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage

from nenomimo.core.errors import InputError
from nenomimo.core.image.grid import Grid
from nenomimo.core.image.volume import Volume
from nenomimo.core.kernels.jit import Array

CSF, GREY, WHITE, OEDEMA, ENHANCING, NECROSIS, BONE, FAT, SKIN = range(1, 10)

# The signal of air and then of each tissue above, with white matter at 1.
_SIGNALS = {
    "t1": (0, 0.27, 0.72, 1, 0.68, 0.62, 0.42, 0.08, 1.6, 0.65),
    "flair": (0, 0.2, 1.18, 1, 2.0, 1.8, 1.5, 0.08, 1.7, 0.8),
    "t1ce": (0, 0.27, 0.74, 1, 0.72, 1.75, 0.45, 0.08, 1.6, 0.75),
}
_WHITE_SIGNAL = 400.0
_FIELD_OF_VIEW = np.array([168.0, 224.0, 184.0])  # mm
_BRAIN = (58.0, 86.0, 67.0)  # semi-axes, mm
_CORTEX, _SULCUS_DEPTH, _GYRUS = 3.6, 18.0, 26.0  # mm: thickness, depth and period of the folds

Points = tuple[Array, Array, Array]


@dataclass(frozen=True)
class Phantom:
    """An image and its truth: 1 CSF, 2 grey, 3 white, 4 oedema, 5 enhancing tumour, 6 necrosis."""

    volume: Volume
    labels: Array = field(repr=False)  # 0 outside the brain

    @property
    def image(self) -> Array:
        """The intensities, as int16."""
        return self.volume.data

    @property
    def spacing(self) -> tuple[float, ...]:
        """Millimetres along each axis."""
        return self.volume.spacing

    @property
    def brain(self) -> Array:
        """Everything inside the skull."""
        return self.labels > 0

    @property
    def tumour(self) -> Array:
        """The whole tumour, oedema included."""
        return self.labels >= OEDEMA


def phantom(
    shape: tuple[int, ...] = (112, 150, 123),
    *,
    contrast: str = "t1",
    skull: bool = False,
    tumour: bool = False,
    noise: float = 0.04,
    bias: float = 0.0,
    seed: int = 0,
) -> Phantom:
    """Make a synthetic head with known truth.

    Parameters
    ----------
    shape : tuple of int
        Any 2D or 3D shape. The head fills it.
    contrast : {"t1", "flair", "t1ce"}
        The weighting.
    skull : bool
        Whether it has a skull and scalp, and noise around them.
    tumour : bool
        Whether it has a tumour.
    noise : float
        The deviation of Rician noise, as a share of white matter's signal.
    bias : float
        The span of a smooth gain over the brain: 0.2 is 0.9 to 1.1.
    seed : int
        One seed gives the same anatomy in every contrast.

    Returns
    -------
    Phantom
        The image and its labels.
    """
    if contrast not in _SIGNALS:
        raise InputError(f"contrast must be one of {', '.join(_SIGNALS)}, not {contrast!r}.")
    if len(shape) not in (2, 3) or min(shape) < 1 or noise < 0 or not 0 <= bias < 2:
        raise InputError("A phantom needs a 2D or 3D shape, noise from 0 and bias from 0 to 2.")
    full = (1, *shape)[-3:]
    steps = _FIELD_OF_VIEW / full
    axes = [np.float32((np.arange(n) - (n - 1) / 2) * s) for n, s in zip(full, steps, strict=True)]
    points = np.ix_(*axes)
    layers = _anatomy(points, np.random.default_rng(seed), skull, tumour)  # type: ignore[arg-type]

    signals = _SIGNALS[contrast]
    labels, signal = np.zeros(full, np.uint8), np.zeros(full, np.float32)
    for tissue, depth in layers:
        labels[depth > 0] = tissue
        share = np.clip(depth / np.float32(steps[1:].min()) + 0.5, 0, 1)  # partial volume
        signal += share * (signals[tissue] - signal)
    labels[labels >= BONE] = 0

    rng = np.random.default_rng([seed, list(_SIGNALS).index(contrast)])
    signal *= bias_field(labels > 0, bias, rng)
    image = np.rint(rician(signal, noise, rng) * _WHITE_SIGNAL).astype(np.int16)
    if not skull:
        image = np.where(labels > 0, np.maximum(image, 1), 0)
    affine = Grid.plain(full, tuple(steps)).affine * (-1, 1, 1, 1)
    affine[:3, 3] = -affine[:3, :3] @ (np.array(full) - 1) / 2
    grid = Grid(full, affine) if len(shape) == 3 else Grid.plain(shape, tuple(steps[1:]))
    return Phantom(Volume(image.reshape(shape), grid, f"phantom {contrast}"), labels.reshape(shape))


def rician(signal: Array, deviation: float, rng: np.random.Generator) -> Array:
    """The magnitude of a signal with noise in its real and imaginary parts."""
    real, imaginary = deviation * rng.standard_normal((2, *signal.shape), np.float32)
    return np.hypot(signal + real, imaginary)


def bias_field(mask: Array, span: float, rng: np.random.Generator) -> Array:
    """A smooth random gain that runs from 1 - span / 2 to 1 + span / 2 over a mask."""
    axes = np.ix_(*(np.linspace(0, 1, n, dtype=np.float32) for n in mask.shape))
    waves = np.zeros(mask.shape, np.float32)
    for _ in range(6):  # waves of about half a period across the image
        phase = sum(float(rng.normal(0, 2.5)) * axis for axis in axes)
        waves += np.cos(phase + float(rng.uniform(0, 2 * np.pi)))
    inside = waves[mask] if mask.any() else waves
    return np.maximum(1 + span * ((waves - inside.min()) / (np.ptp(inside) or 1) - 0.5), 0.01)


def _depth(points: Points, centre: tuple[float, ...], radii: tuple[float, ...]) -> Array:
    """About how far inside an ellipsoid each point lies, in mm; negative outside."""
    parts = [(p - c) / r for p, c, r in zip(points, centre, radii, strict=True)]
    level = np.sqrt(sum(part**2 for part in parts)) + 1e-6
    slope = np.sqrt(sum((part / r) ** 2 for part, r in zip(parts, radii, strict=True)))
    return (1 - level) * level / (slope + 1e-6 / min(radii))


def _ripples(points: Points, period: float, rng: np.random.Generator) -> Array:
    """Noise of one wavelength and unit deviation, whose zeros wind like the folds of a cortex."""
    size, step = 48, period / 8
    frequency = np.sqrt(sum(f**2 for f in np.ix_(*[np.fft.fftfreq(size, step)] * 3)))
    band = np.exp(-(((frequency * period - 1) / 0.15) ** 2))
    tile = np.fft.ifftn(np.fft.fftn(rng.standard_normal((size,) * 3)) * band).real
    places = [p / step for p in np.broadcast_arrays(*points)]
    return ndimage.map_coordinates(np.float32(tile / tile.std()), places, order=1, mode="grid-wrap")


def _anatomy(
    points: Points, rng: np.random.Generator, skull: bool, tumour: bool
) -> list[tuple[int, Array]]:
    """Tissues in the order of painting, each with the depth of every point inside it."""
    z, y, x = points
    x = x * (1 - y / 900)  # narrower at the forehead
    side = np.abs(x)
    inside = _depth((z, y, x), (0, 0, 0), _BRAIN)

    # Folds are looked up near the surface, so that sulci run inwards.
    outwards = 1 + 0.35 * inside / np.maximum(np.sqrt(z**2 + y**2 + x**2), 20)
    folds = _ripples((z * outwards, y * outwards, x * outwards), _GYRUS, rng)
    sulcus = np.hypot(np.abs(folds) * _GYRUS / 5.5, np.maximum(inside - _SULCUS_DEPTH, 0))
    callosum = _depth((z, y, x), (14, 0, 0), (30, 42, 400))
    fissure = np.hypot(side, np.maximum(callosum, 0))
    pial = np.minimum(sulcus - 0.7, fissure - 1.3)
    pial = -1.2 * np.logaddexp(-pial / 1.2, (1 - inside) / 1.2)  # a soft minimum rounds the gyri

    arch = (z + 4 - (y / 13) ** 2, y, side - (y / 17) ** 2)
    layers = [
        (CSF, inside),
        (GREY, pial),
        (WHITE, pial - _CORTEX),
        (GREY, _depth((z, y, side), (14, 8, 11), (10, 15, 9))),  # thalamus
        (GREY, _depth((z, y, side), (10, -10, 27), (12, 17, 5))),  # putamen
        (CSF, _depth(arch, (0, 0, 7), (9, 34, 6))),  # lateral ventricles
    ]
    if skull:
        layers = [(SKIN, inside + 15), (FAT, inside + 12), (BONE, inside + 7), *layers]
    if tumour:
        centre = tuple(rng.normal((-6, 22, -33), (2, 6, 2)).tolist())
        lesion = _depth((z, y, x), centre, (21, 26, 19)) + 1.6 * _ripples((z, y, x), 40, rng)
        lesion = np.minimum(lesion, inside - 3)
        layers += [(OEDEMA, lesion), (ENHANCING, lesion - 7), (NECROSIS, lesion - 12)]
    return layers
