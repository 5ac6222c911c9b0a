"""Random heads around the atlas's brain, and random trunks and limbs, as maps of tissues.

A scene is a cube of 2 mm cells in MNI space, and all lengths are in mm.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from nenomimo.core.anatomy.atlas import atlas
from nenomimo.core.image.grid import Grid
from nenomimo.core.image.morphology import closed, fill_holes, main_parts
from nenomimo.core.image.resampling import sampled
from nenomimo.core.kernels.jit import Array
from training.outlines import scenes as outlines
from training.shapes import Draw

STEP, SHAPE, ORIGIN = 2.0, (128, 128, 128), np.array([-127.0, -141.0, -142.0])
AIR, BONE, MARROW, MUSCLE, FAT, SKIN, EYE, MUCOSA, DURA, VEIN, FLUID, CORD = range(12)
ORGANS = range(12, 18)
# These are the brain. The two edges lie half way between their neighbours.
CSF, PIA, GREY, JUNCTION, WHITE, OEDEMA, RIM, CORE = range(18, 26)

_LINES = [(start + STEP * np.arange(128)).astype(np.float32) for start in ORIGIN]
_X, _Y, _Z = np.meshgrid(*_LINES, indexing="ij", sparse=True)
_SIDE = np.abs(_X)


class Scene(NamedTuple):
    """Tissues on a cube."""

    labels: Array
    depth: Array | None  # int8: how far each cell lies within the brain, if there is one


@cache
def _template() -> tuple[Array, Array, Array, Array]:
    """Grey and white matter, and the distances from the brain and from its smoother hull."""
    affine = np.diag([STEP, STEP, STEP, 1])
    affine[:3, 3] = ORIGIN
    maps, grid = atlas(), Grid(SHAPE, affine)
    grey, white = (sampled(x, maps.grid, grid, nearest=False) for x in (maps.grey, maps.white))

    def distance(rounding: float) -> Array:
        brain = fill_holes(closed(main_parts(grey + white > 0.45), (STEP,) * 3, rounding))
        outside, inside = (ndimage.distance_transform_edt(x, STEP) for x in (~brain, brain))
        signed = np.where(brain, STEP / 2 - inside, outside - STEP / 2)
        return ndimage.gaussian_filter(np.float32(signed), 0.8) - 0.5

    return grey, white, distance(8), distance(60)


def draw_scene(rng: np.random.Generator) -> Scene:
    """One scene, of a kind chosen at random."""
    draw = Draw(rng)
    labels, distance = (_head, _body, _organs)[rng.choice(3, p=(0.73, 0.17, 0.1))](draw)
    moved = (
        np.rint(
            (at - start) / STEP + draw.even(0.3, 1.3) * _noise(draw, 144) + 0.3 * _noise(draw, 42)
        )
        for at, start in zip((_X, _Y, _Z), ORIGIN.tolist(), strict=True)
    )
    index = np.ravel_multi_index([at.astype(np.int32) for at in moved], SHAPE, mode="clip")
    depth = None if distance is None else np.clip(-distance, -99, 99).astype(np.int8).take(index)
    return Scene(labels.take(index), depth)


def _noise(draw: Draw, low: float, high: float | None = None) -> Array:
    return draw.noise(low / STEP, (high or low) / STEP, SHAPE)


def _ellipsoid(
    centre: Array | tuple[float, ...], radii: Array | tuple[float, ...], x: Array = _X
) -> Array:
    """About the distance from its surface. With `_SIDE` for x there is one on each side."""
    parts = zip((x, _Y, _Z), map(float, centre), map(float, radii), strict=True)
    level = np.sqrt(sum(np.square((at - middle) / radius) for at, middle, radius in parts))
    return (level - 1) * float(np.median(radii))


def _head(draw: Draw) -> tuple[Array, Array]:
    labels, ovoid = np.zeros(SHAPE, np.uint8), draw.chance(0.1)
    grey, white, distance, hull = _template()
    if ovoid:  # no one's brain, lest the network know only the atlas's
        distance = hull = _ellipsoid((0, -17, 8), (70, 90, 62) * draw.rng.uniform(0.9, 1.08, 3))
        white = np.clip(-distance / 10 - 0.1, 0, 1)
        grey = (1 - white) * (distance < -1)
        white = white * (_ellipsoid((8, -17, 15), (7, 35, 10), _SIDE) > 0)
    uneven = 1 + draw.even(0.1, 0.35) * _noise(draw, 60, 144)
    fluid = draw.even(0.3, 5, 2) * np.maximum(uneven + _Z / 150, 0.2)
    temples = np.exp(-np.square((_Z + 15) / 35) - np.square(_Y / 55))
    bone = fluid + np.maximum(draw.even(3, 10) * uneven * (1 - 0.5 * temples), 1.5)
    muscle = bone + draw.even(0, 2.5) + draw.even(2, 14) * temples * (not ovoid)
    fat, skin = draw.even(1.5, 8, 1.5), draw.even(1, 3.5)
    outer = hull - muscle - fat - skin
    if not ovoid:
        outer = np.minimum(outer, _face(draw))
    labels[outer < 0] = SKIN
    labels[outer < -skin] = FAT
    deep = outer < -skin - fat * (1 + np.maximum(-_Z / 110, 0))
    labels[deep] = MUSCLE
    if not ovoid:
        _skull_base(labels, deep, distance - fluid, draw)
    vault = distance + np.clip(_Z / 20 + 0.5, 0, 1) * (hull - distance)
    labels[vault < bone] = BONE
    tables = draw.even(0.8, 2.5) + draw.even(0, 1.2) * _noise(draw, 12, 64)
    labels[(vault < bone - tables) & (vault > fluid + np.maximum(tables, 0.8))] = MARROW
    labels[vault < fluid + draw.even(0, 1.2)] = DURA
    labels[vault < fluid] = FLUID
    if not ovoid:
        _stem_and_veins(labels, distance, draw)
    _brain(labels, grey, white, distance, draw)
    return labels, distance


def _face(draw: Draw) -> Array:
    sizes = draw.rng.uniform(0.88, 1.12, (3, 3))
    face = _ellipsoid((0, 25, -85), (70, 66, 80) * sizes[0])
    neck = _ellipsoid((0, -35, -130), (66, 66, 190) * sizes[1]) + np.maximum(_Z + 30, 0)
    nose = _ellipsoid((0, 88, -62), (13, 18, 26) * sizes[2])
    ears = _ellipsoid((88, -22, -45), (6, 15, 28), _SIDE)
    return np.minimum(np.minimum(face, neck), np.minimum(nose, ears))


def _skull_base(labels: Array, deep: Array, distance: Array, draw: Draw) -> None:
    """Muscles and glands, the air and bone of the face, and the eyes."""
    low = deep & (_Z + 12 * _noise(draw, 64) < -25)
    labels[low & (_noise(draw, 28, 64) > draw.even(0.6, 1.5))] = draw.rng.choice(ORGANS)
    labels[low & (np.abs(_noise(draw, 28, 90)) < draw.even(0.08, 0.35))] = FAT
    labels[low & (_noise(draw, 12, 28) > draw.even(1.1, 2))] = FAT
    base = deep & (_Z < -15) & (_Y > -55)
    base &= distance < draw.even(3, 12) * (1 + 0.7 * _noise(draw, 28, 64))
    labels[base] = BONE
    labels[base & (_noise(draw, 12, 28) > draw.even(0, 1.2))] = MARROW
    labels[_ellipsoid((0, -2, -55), (14, 10, 20)) < 0] = MARROW  # the clivus
    ragged = 3 * _noise(draw, 12, 28)
    for centre, radii in (
        ((0, 50, -58), (15, 38, 26)),
        ((27, 48, -72), (14, 17, 15)),
        ((0, 14, -42), (14, 13, 10)),
        ((55, -30, -48), (20, 13, 12)),
        ((10, 76, -12), (13, 6, 12)),
        ((0, 2, -115), (13, 8, 45)),
    ):
        sinus = _ellipsoid(centre, np.multiply(radii, draw.even(0.5, 1.2)), _SIDE) + ragged
        labels[deep & (sinus < 0)] = MUCOSA
        labels[deep & (sinus < -draw.even(0, 4, 2))] = AIR
    orbit = _ellipsoid((31, 48, -38), (18, 27, 16), _SIDE)
    labels[deep & (orbit < 2)] = BONE
    labels[deep & (orbit < 0)] = FAT
    labels[(orbit < 0) & (ragged > 3)] = MUSCLE
    eye = _ellipsoid((35, draw.even(58, 65), -38), (13, 13, 13), _SIDE)
    labels[eye < 1] = MUSCLE
    labels[eye < -0.5] = EYE


def _stem_and_veins(labels: Array, distance: Array, draw: Draw) -> None:
    canal = np.hypot(_X / 1.2, _Y + 46 - draw.even(-0.1, 0.15) * (_Z + 70)) + np.maximum(_Z + 66, 0)
    labels[(canal < 22) & (_Z < -80) & (np.sin(_Z / 3) > -0.4) & (_Y > -42)] = MARROW
    labels[canal < 13] = BONE
    labels[(canal < 10) | (_ellipsoid((0, -12, -38), (17, draw.even(7, 16), 28)) < 0)] = FLUID
    labels[canal < 5.5] = CORD
    course = np.minimum(_SIDE + np.maximum(-20 - _Z, 0), np.abs(_Z + 25) + np.maximum(_Y + 45, 0))
    labels[np.hypot(course, distance - 2) < draw.even(2, 6)] = VEIN


def _brain(labels: Array, grey: Array, white: Array, distance: Array, draw: Draw) -> None:
    """Sharper and more folded than an average is, with ventricles of any size, and lesions."""
    brain, tissue = distance < 0, grey + white
    ventricles = ndimage.uniform_filter(np.float32((tissue < 0.5) & (distance < -22)), 7)
    folds = np.abs(_noise(draw, 28, 42)) + np.maximum(-distance - draw.even(10, 24), 0) / 12
    tissue = tissue + 0.1 * _noise(draw, 8, 18) - draw.even(0, 6, 3) * ventricles
    tissue -= draw.even(0, 0.9) * np.maximum(1 - folds / draw.even(0.1, 0.3), 0)
    white = white + 0.15 * _noise(draw, 12, 28) - draw.even(0, 1.5) * np.maximum(1 - 2 * folds, 0)
    labels[brain] = CSF
    labels[brain & (tissue > 0.35)] = PIA
    brain_tissue = brain & (tissue > draw.even(0.45, 0.7))
    for label, where in ((GREY, True), (JUNCTION, white > 0.35), (WHITE, white > 0.6)):
        labels[brain_tissue & where] = label
    for _ in range(draw.rng.choice((0, 0, 1, 1, 2))):
        centre = np.add((0, -17, 12), draw.direction() * (62, 80, 60) * draw.even(0.3, 1, 0.6))
        mass = _ellipsoid(centre, draw.even(8, 36) * draw.rng.uniform(0.7, 1.3, 3))
        mass += draw.even(0, 4) * _noise(draw, 18, 64)
        labels[brain_tissue & (mass < draw.even(0, 18) * (0.3 + white))] = OEDEMA
        labels[brain & (mass < 0)] = RIM
        labels[brain & (mass < -draw.even(0, 7, 2))] = CORE if draw.chance(0.6) else CSF


def _body(draw: Draw) -> tuple[Array, None]:
    """A trunk, a limb, or two limbs: skin, fat and muscle around organs or bones."""
    labels, paired = np.zeros(SHAPE, np.uint8), draw.chance(0.2)
    width = draw.even(40, 58) if paired else draw.even(70, 115)
    across, middle = (_SIDE if paired else _X), (62 * paired, -14, -14)
    outer = _ellipsoid(middle, (width, width * draw.even(0.6, 1.05), draw.even(200, 900)), across)
    fat, wall = draw.even(2, 18), draw.even(3, 14)
    labels[outer < 0] = SKIN
    labels[outer < -1.5] = FAT
    under = outer + fat * (1 + 0.25 * _noise(draw, 144))
    labels[under < 0] = MUSCLE
    within = under < -wall
    labels[within & (np.abs(_noise(draw, 42, 144)) < draw.even(0.03, 0.4))] = FAT
    labels[(np.abs(under + wall) < 3) & (_noise(draw, 18, 42) > draw.even(0, 2))] = BONE
    for _ in range(draw.rng.integers(4)):
        labels[within & (_noise(draw, 14, 100) > draw.even(0.5, 1.6))] = draw.rng.choice(ORGANS)
    for _ in range(draw.rng.integers(1, 12)):
        radii = draw.scale(10, 70) * draw.rng.uniform(0.7, 1.4, 3)
        radii[2] *= draw.rng.choice((1, 1, 6))
        organ = _ellipsoid(middle + draw.rng.uniform(-0.7, 0.7, 3) * width, radii, across)
        labels[within & (organ < draw.even(0, 4))] = draw.rng.choice((FAT, FAT, BONE, FLUID))
        labels[within & (organ < 0)] = draw.rng.choice((*ORGANS, MUSCLE, AIR))
        if draw.chance(0.4):
            labels[within & (organ < -draw.even(2, 12))] = draw.rng.choice((*ORGANS, VEIN, MARROW))
    return labels, None


def _organs(draw: Draw) -> tuple[Array, None]:
    """A view that lies within a body, from the outliner's scenes."""
    scene = outlines.Scene()
    (outlines.chambers if draw.chance(0.6) else outlines.packed_organ)(scene, draw)
    ours = draw.rng.choice((*ORGANS, MUSCLE, MUSCLE, FAT, VEIN), len(scene.tissues))
    ours[[tissue.like == outlines.FAT for tissue in scene.tissues]], ours[outlines.AIR] = FAT, AIR
    return np.pad(ours.astype(np.uint8)[scene.labels], 16, "reflect"), None
