"""Image a head as people bring it: any contrast, any part, with or without its skull."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from nenomimo.core.anatomy.cube import CELLS, FILL, FLAT_CELLS, Cube, network_input
from nenomimo.core.image.filters import blur, resized
from nenomimo.core.kernels.jit import Array
from training.heads import anatomy as tissues
from training.heads.anatomy import ORIGIN, STEP, Scene
from training.sampling import sample_scene
from training.shapes import Draw

# About the signal of each tissue around the brain, in the order of their labels; and then of CSF,
# grey and white matter, oedema, and a tumour's rim and core.
_WEIGHTINGS = {
    "t1": (0, .1, .9, .55, 1.9, .7, .25, .6, .45, .5, .25, .9,    .25, .7, 1, .65, .6, .35),
    "t1ce": (0, .1, .9, .7, 1.8, .9, .3, 1.5, 1.1, 1.8, .3, .9,   .3, .78, 1, .7, 1.7, .4),
    "t2": (0, .1, 1, .45, 2, .7, 3, 1.6, .5, .3, 3, 1,            3, 1.4, 1, 2.1, 1.7, 2.7),
    "flair": (0, .08, .6, .45, 1.3, .6, .2, 1, .5, .2, .15, 1,    .15, 1.25, 1, 2, 1.6, .7),
    "pd": (0, .1, .7, .7, 1.4, .8, 1.2, 1, .6, .3, 1.2, 1,        1.2, 1.2, 1, 1.4, 1.3, 1.3),
    "dwi": (0, .03, .1, .12, .15, .15, .2, .2, .1, .1, .3, .9,    .3, 1.2, 1, 1.3, 2, .5),
}  # fmt: skip
_SHARES = (0.28, 0.13, 0.22, 0.27, 0.05, 0.05)
_MIDDLE, _LENGTHS = np.array([0, -17, 6]), np.array([146, 184, 156])  # of the atlas's brain, in mm


class Example(NamedTuple):
    """One look of the network."""

    maps: Array
    truth: Array  # the brain's share of each cell
    surrounded: bool  # there is a brain, and something around it to leave out


def example(scene: Scene, draw: Draw, flat: bool) -> Example:
    """A look at a new scan of a scene. Its axis 0 runs across the slices."""
    across = draw.rng.choice(3, p=(0.2, 0.2, 0.6))
    order = np.array([across, *draw.rng.permutation(np.delete(range(3), across))])
    tilt = draw.even(0, 0.5, 1.5) if draw.chance(0.93) else draw.even(0, np.pi)
    turn = Rotation.from_rotvec(draw.direction() * tilt).as_matrix()
    axes = (
        turn
        @ np.eye(3)[:, order]
        * draw.rng.choice((-1, 1), 3)
        * np.exp(draw.rng.normal(0, 0.05, 3))
    )

    close = draw.chance(0.6)
    side = _LENGTHS[order[flat:]].max() / (
        draw.even(FILL - 0.1, FILL + 0.1) if close else draw.even(0.42, 0.95)
    )
    side *= draw.even(0.2, 0.7) if draw.chance(0.05) else 1  # a small part, seen from close
    centre = _MIDDLE + draw.rng.normal(0, 4 if close else 0.06 * side, 3)
    centre[2] -= 0 if close else draw.even(0, 0.45) * max(side - 200, 0)
    lengths = np.minimum(side, _LENGTHS[order] * draw.rng.uniform(0.95, 1.9, 3))
    if flat or draw.chance(0.3):  # a slab
        lengths[0] = 1 if flat else draw.even(12, 130, 1.3)
        centre += axes[:, 0] * draw.even(-0.45, 0.45) * (_LENGTHS[across] - lengths[0])
    cells = FLAT_CELLS if flat else CELLS
    step = side / cells[-1] / draw.even(1.35, 1.8)
    spacing = (max(step, draw.even(2, 7.5) * draw.chance(0.5)), step, step)
    shape = np.maximum(np.rint(lengths / spacing), (1 if flat else 3, 8, 8)).astype(int)
    middle = (shape - 1) / 2 * spacing

    matrix = np.column_stack([axes * spacing, centre - axes @ middle - ORIGIN + STEP / 2]) / STEP
    image, mask, truth, whole = _scan(scene, draw, matrix, tuple(shape), spacing)
    cube = Cube(middle * (not flat, 1, 1), side, cells)
    maps = network_input(image, mask, spacing, cube)
    truth = cube.sample((truth * mask)[cube.sparse(spacing)], spacing)
    seen = (maps[-1] + 1) / 2
    surrounded = whole and 0.02 < truth.sum() / max(seen.sum(), 1) < 0.88
    truth /= np.maximum(seen, 1e-3)
    turned = np.arange(3) if flat else draw.rng.permutation(3)
    return Example(maps.transpose(0, *(turned + 1)), truth.transpose(turned), surrounded)


def _scan(
    scene: Scene, draw: Draw, matrix: Array, shape: tuple[int, ...], spacing: tuple[float, ...]
) -> tuple[Array, Array, Array, bool]:
    """An image, what is not padding, the brain's share, and whether the brain was left as it is."""
    signals, labels = _signals(draw), scene.labels
    stripped = scene.depth is not None and draw.chance(0.2)
    if stripped and scene.depth is not None:
        labels = labels * (scene.depth >= -draw.even(-1, 5, 2))
    values = np.column_stack([signals, signals > 0, np.arange(signals.size) >= tissues.CSF])
    out, layers = (
        np.zeros((3, *shape), np.float32),
        4 if shape[0] == 1 else min(3, round(spacing[0] / spacing[1])),
    )
    jitter = draw.rng.uniform(-1, 1, (layers, 2)) * (shape[0] == 1)
    sample_scene(
        labels, values.astype(np.float32), matrix, np.zeros((shape[0], 2)), jitter, False, out
    )
    signal, solid, truth = out

    def noise(low: float, high: float) -> Array:
        return resized(draw.noise(low, high, tuple(min(n, 144) for n in shape)), shape)

    if scene.depth is None and draw.chance(0.25):  # a texture, which is no scan at all
        signal = np.abs(draw.even(0, 2) + noise(2.5, 48) + draw.even(0, 1) * noise(2.5, 9))
    signal = signal * np.exp(
        draw.even(0, 0.25, 1.5) * noise(72, 72) + draw.even(0, 0.09) * noise(2.5, 9)
    )
    if shape[0] == 1 or draw.chance(0.4):
        signal = blur(signal, spacing, draw.even(0.4, 0.9) * max(spacing[1], 1.2))
    white = draw.rng.standard_normal(shape, np.float32)
    image = np.hypot(
        signal + (level := draw.even(0.003, 0.14, 2.5)) * white, level * white[::-1, ::-1, ::-1]
    )
    if not stripped and draw.chance(0.1):  # a ratio of two images is noise where both are dark
        top = signals[tissues.WHITE] * draw.even(1.1, 1.6)
        void = signal < draw.even(0.08, 0.3) * signals[tissues.WHITE]
        image = np.where(void, top * draw.rng.random(shape, np.float32), np.minimum(image, top))
    padded = draw.chance(0.85 if stripped else 0.25)
    mask = solid > 0.3 if padded else np.ones(shape, bool)
    if padded and not stripped:
        mask = blur(solid, spacing, draw.even(2, 6)) > draw.even(0.05, 0.35)
    return image ** np.float32(draw.scale(0.7, 1.4)), mask, truth, not (stripped and padded)


def _signals(draw: Draw) -> Array:
    rng = draw.rng
    typical = np.array([*_WEIGHTINGS.values()][rng.choice(len(_SHARES), p=_SHARES)], float)
    typical[[tissues.FAT, tissues.MARROW]] *= draw.even(0.08, 0.5) if draw.chance(0.25) else 1
    typical[: tissues.FLUID] *= np.exp(rng.normal(0, 0.3, tissues.FLUID) + rng.normal(0, 0.2))
    typical[-3:] *= np.exp(rng.normal(0, (0.15, 0.35, 0.6)))
    if draw.chance(0.1):
        typical[2:] = rng.uniform(0.1, 1.8, typical.size - 2)
    fluid, grey, white = typical[-6:-3]
    fluid, grey = fluid * draw.scale(0.7, 1.4), white * (grey / white) ** draw.even(0.3, 1.5)
    typical[tissues.FLUID] = fluid
    brain = fluid, (fluid + grey) / 2, grey, (grey + white) / 2, white
    organs = rng.uniform(0.15, 1.8, len(tissues.ORGANS))
    return np.concatenate([typical[:-6], organs, brain, typical[-3:]])
