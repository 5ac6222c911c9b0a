"""Random anatomy: maps of tissues, with regions that someone might want to outline.

Each kind stands for a family of structures, and none is modelled on a patient.
"""

from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from nenomimo.core.image.morphology import main_parts
from nenomimo.core.kernels.jit import Array
from training.shapes import SIDE, Draw, Space, blend, carve

GROUND, OWN, FAT, FLUID, AIR = range(5)  # tissues that others take after
_ORIGIN = np.zeros(3)


class Tissue(NamedTuple):
    """How a tissue's intensity is drawn, each time that the scene is imaged."""

    like: int = GROUND
    alike: float = 0.0  # the chance that it looks much like that one; -1 if it never does
    texture: float = 1.0
    towards: int | None = None  # if given, it lies between that tissue and the one that it is like


class Target(NamedTuple):
    """A region to outline."""

    tissues: list[int]
    weight: float
    points: Array  # a sample (n, 3) of its cells
    small: bool = False


@dataclass
class Scene:
    """Tissues on a cube."""

    labels: Array = field(default_factory=lambda: np.zeros((SIDE,) * 3, np.uint8))
    tissues: list[Tissue] = field(default_factory=lambda: [Tissue()] * 5)
    targets: list[Target] = field(default_factory=list)
    base: float | None = None  # the cell along axis 0 past which the targets are not labelled
    diffuse: bool = False  # edges may fade

    def paint(self, where: Array, like: int = GROUND, alike: float = 0, texture: float = 1) -> int:
        """Add a tissue, and return its label."""
        self.tissues.append(Tissue(like, alike, texture))
        np.copyto(self.labels, len(self.tissues) - 1, "unsafe", where)
        return len(self.tissues) - 1

    def paint_between(self, where: Array, first: int, second: int) -> int:
        """Add a tissue that is a mix of two others."""
        label = self.paint(where, first, texture=1.5)
        self.tissues[label] = self.tissues[label]._replace(towards=second)
        return label

    def aim(self, tissues: list[int], weight: float) -> None:
        """Offer some tissues as a target, if enough is left of them."""
        wanted = np.isin(np.arange(256), tissues)
        points = 2 * np.argwhere(wanted[self.labels[::2, ::2, ::2]])
        if len(points) > 60:
            self.targets.append(Target([*tissues], weight, points[:: 1 + len(points) // 600]))


def draw_scene(rng: np.random.Generator) -> Scene:
    """One scene, of a kind chosen at random."""
    draw = Draw(rng)
    kinds = {_organ: 0.16, packed_organ: 0.18, chambers: 0.19, _band: 0.11, _tumour: 0.36}
    while True:
        scene, kind = Scene(), [*kinds][rng.choice(len(kinds), p=[*kinds.values()])]
        kind(scene, draw)
        if scene.targets:
            _lesions(scene, draw)
            return scene


def _body(scene: Scene, draw: Draw, space: Space) -> None:
    """Muscles, bowel and the planes of fat between them."""
    for low, high in ((6, 14), (12, 24), (20, 48), (40, 72)):
        if draw.chance(0.7):
            level = draw.noise(low, high) + draw.even(-0.1, 1.2)
            scene.paint(level < 0, OWN, 0.2)
            if draw.chance(0.5):
                scene.paint(np.abs(level) < draw.even(0.8, 7, 2) / high * 1.5, FAT, 0.6)
    for _ in range(draw.rng.integers(1, 5)):
        near = space.ellipsoid(
            draw.direction() * draw.even(0.5, 1), draw.rng.uniform(0.12, 0.55, 3)
        )
        if draw.chance(0.5):
            scene.paint(near < draw.even(0.015, 0.08), FAT, 0.6)
        scene.paint(near < 0, OWN, 0.3)
    if draw.chance(0.5):
        scene.paint(_vessels(draw), FLUID, 0.5)


def _brain(scene: Scene, draw: Draw, space: Space) -> None:
    """A folded cortex around white matter, with fluid in the folds and in a cavity."""
    size = draw.scale(14, 48)
    folds = np.abs(draw.noise(size, size)) * size / 5
    deep = draw.even(1, 5) * np.maximum(draw.noise(48, 72) + draw.even(-0.8, 0.6), 0)
    scene.paint(folds + deep < draw.even(0.06, 0.13) * size, OWN, 0.3)
    scene.paint(folds + deep < draw.even(-0.005, 0.03) * size, FLUID, 0.9)
    for like in (FLUID, OWN):
        if draw.chance(0.6):
            centre = draw.direction() * draw.even(0.45, 0.9)
            cavity = space.ellipsoid(centre, draw.rng.uniform(0.07, 0.25, 3) * (1, 1, 2.5))
            if draw.chance(0.4):
                scene.paint(cavity < draw.even(0.01, 0.04), OWN, 0.7)
            scene.paint(cavity < 0, like, 0.6)


def _vessels(draw: Draw) -> Array:
    size = draw.scale(14, 40)
    radius = draw.even(0.6, 2.2, 2) * 5 / size
    return np.square(draw.noise(size, size)) + np.square(draw.noise(size, size)) < radius**2


def _wall(scene: Scene, draw: Draw, space: Space, gap: float) -> Array:
    """The body's edge: layers of wall, and then air. Returns the field of what lies within."""
    radii = draw.rng.uniform(0.75, 1.4, 3)
    within = space.ellipsoid(draw.direction() * (radii.mean() - gap), radii)
    depth = 0.0
    for like in (FAT, OWN, FAT)[: draw.rng.integers(4)]:
        scene.paint(within > depth, like, 0.5)
        depth += draw.even(0.015, 0.12)
    if draw.chance(0.8) or not depth:
        scene.labels[within > depth] = AIR
    return within


def _fill(scene: Scene, draw: Draw, shape: Array, plain: bool = False) -> list[int]:
    """An organ, with what may lie in it and still counts as part of it."""
    if draw.chance(0.3 if plain else 0.5):  # a capsule, fat or a chemical shift, on some sides
        uneven = 1 + draw.even(0, 1.2) * draw.noise(24, 48)
        scene.paint(shape < draw.even(0.012, 0.11, 2) * uneven, FAT, 0.5)
    inside = shape < 0
    parts = [scene.paint(inside, OWN, 1)]
    if not plain and draw.chance(0.3):
        core = shape + draw.even(0.04, 0.22) * (1 + draw.even(0, 0.7) * draw.noise(9, 32))
        parts.append(scene.paint(inside & (core < 0), OWN, 0.65, 1.5))
    if draw.chance(0.1 if plain else 0.25):
        spots = draw.noise(6, 21) > draw.even(1, 2.2)
        parts.append(scene.paint(inside & spots, OWN, 0.3))
    if draw.chance(0.4):
        parts.append(scene.paint(_vessels(draw) & (shape < -0.02), FLUID, 0.5))
    return parts


def _blob(draw: Draw, space: Space, lobes: int) -> Array:
    radii = draw.rng.uniform(0.3, 0.52, 3) * ((1.25, 0.7, 0.6) if draw.chance(0.3) else 1)
    shape = space.ellipsoid(_ORIGIN, radii)
    for _ in range(lobes):
        lobe = space.ellipsoid(
            draw.direction() * draw.even(0.2, 0.42), draw.rng.uniform(0.1, 0.3, 3)
        )
        shape = blend(shape, lobe, 0.1)
    return shape


def _organ(scene: Scene, draw: Draw) -> None:
    """Rounded or lobed, and perhaps with a hilum: a kidney, a gland, a mass in a limb."""
    space = Space(draw, draw.even(0.01, 0.08))
    (_body if draw.chance(0.85) else _brain)(scene, draw, space)
    shape = _blob(draw, space, int(draw.rng.choice((0, 0, 1, 2))))
    if draw.chance(0.4):
        shape = carve(shape, -_wall(scene, draw, space, draw.even(0.3, 0.7)) - 0.01, 0.1)
    if draw.chance(0.35):
        way = draw.direction()
        hilum = space.ellipsoid(way * draw.even(0.15, 0.35), draw.rng.uniform(0.08, 0.26, 3))
        scene.paint(hilum < 0.05, FAT, 0.5, 2)
        scene.paint((hilum < 0.05) & (draw.noise(6, 14) > 0.3), OWN, 0.5, 2)
        shape = carve(shape, hilum, 0.06)
    if draw.chance(0.25):  # it lies in tissue that is nearly the same
        scene.paint((shape < draw.even(0.1, 0.4)) & (draw.noise(32, 72) < 0.6), OWN, 1)
    scene.aim(_fill(scene, draw, shape), 1)


def packed_organ(scene: Scene, draw: Draw) -> None:
    """Moulded by the body's wall and by its neighbours, into a wedge or a crescent."""
    space = Space(draw, draw.even(0.01, 0.07))
    _body(scene, draw, space)
    shape = space.ellipsoid(_ORIGIN, draw.rng.uniform(0.45, 0.8, 3))
    within = _wall(scene, draw, space, draw.even(0.15, 0.55))
    shape, way = carve(shape, -within - 0.01, 0.08), draw.direction()
    if draw.chance(0.6):  # a slanting face, so that it fills little of its box
        face = space.ellipsoid(way * draw.even(1.05, 1.35), draw.rng.uniform(1.1, 1.3, 3))
        shape = carve(shape, face, draw.even(0.04, 0.15))
    for _ in range(draw.rng.integers(2, 6)):
        side = way + 1.1 * draw.direction()
        radii = draw.rng.uniform(0.7, 1.3, 3) * draw.even(0.14, 0.45)
        centre = side / np.linalg.norm(side) * (radii.mean() + draw.even(0, 0.3))
        near, free = space.ellipsoid(centre, radii), within < 0
        gap = draw.even(0, 0.05, 3)
        scene.paint(free & (near < 0.05), FAT, 0.6)
        scene.paint(free & (near < -gap), OWN, 0.2)
        if draw.chance(0.4):
            scene.paint(free & (near < -gap - draw.even(0.03, 0.1)), FLUID, 0.4, 2)
        shape = carve(shape, near, draw.even(0.03, 0.12))
    scene.aim(_fill(scene, draw, _largest(shape), plain=True), 1)


def _largest(shape: Array) -> Array:
    """Without the islands that carving leaves."""
    part = ndimage.binary_dilation(main_parts(shape[::2, ::2, ::2] < 0))
    return np.where(part.repeat(2, 0).repeat(2, 1).repeat(2, 2), shape, np.maximum(shape, 0.1))


def chambers(scene: Scene, draw: Draw) -> None:
    """A walled cavity, often with a second wrapped around one side. Any part may be the target."""
    space = Space(draw, draw.even(0.005, 0.035))
    _body(scene, draw, space)
    if draw.chance(0.6):
        scene.labels[space.ellipsoid(draw.direction() * 0.8, draw.rng.uniform(0.4, 0.7, 3)) < 0] = (
            AIR
        )
    radius, length, top = draw.even(0.3, 0.42), draw.even(0.6, 0.95), draw.even(0.15, 0.3)
    centre, open_ended = np.array([top, 0, 0]), draw.chance(0.8)
    if not open_ended:
        centre, length = _ORIGIN, draw.even(0.35, 0.55)
    outer = space.ellipsoid(
        centre, np.array([length, radius, radius * draw.even(0.88, 1.1)]), False
    )
    side = np.array(
        [length * draw.even(0.75, 1), radius * draw.even(0.8, 1.3), radius * draw.even(0.95, 1.5)]
    )
    second = space.ellipsoid(
        np.add(centre, (0, radius * draw.even(0.5, 1.1), draw.even(-0.15, 0.15))), side, False
    )
    paired = draw.chance(0.8)
    both = np.minimum(outer, second - 0.02) if paired else outer
    if draw.chance(0.7):
        scene.paint(both < draw.even(0.01, 0.09) * (1 + draw.noise(24, 48)), FAT, 0.7)
    if paired:
        scene.paint(second < draw.even(0.01, 0.04), OWN, 0.9, 0.5)
    wall = scene.paint(outer < 0, OWN, 1, 0.5)
    inner = outer + draw.even(0.055, 0.19, 1.4) * (1 + 0.15 * draw.noise(32, 72))
    cavity = [scene.paint(inner < 0, wall, -1)]
    strands = draw.noise(6, 14) - draw.even(0.5, 1.7)
    # Fine strands line a cavity, most of all near its tip, and count as part of it.
    lining = draw.even(0, 0.06) * (draw.noise(14, 32) + 0.6 - 1.5 * space.at[0] * open_ended)
    cavity.append(scene.paint_between((inner < 0) & (inner > -lining), cavity[0], wall))
    cavity.append(scene.paint((inner < -0.015) & (strands + 7 * inner > 0), wall, 0.9))
    if paired:
        crescent = carve(second, outer, 0.04)
        other = [scene.paint(crescent < 0, cavity[0], 0.9)]
        other.append(scene.paint_between((crescent < 0) & (second > -1.5 * lining), other[0], wall))
        other.append(scene.paint((crescent < -0.01) & (strands + 10 * crescent > 0), wall, 0.9))
    scene.base = (top + draw.even(-0.05, 0.25) + 1) * SIDE / 2 if open_ended else None
    scene.aim([wall], 1.6)
    scene.aim(cavity, 0.7)
    if paired:
        scene.aim(other, 1)


def _band(scene: Scene, draw: Draw) -> None:
    """Long, bent and tapering, between layers, and running on into tissue like its own."""
    space = Space(draw, draw.even(0.015, 0.06))
    (_brain if draw.chance(0.75) else _body)(scene, draw, space)
    along, across, up = space.local(_ORIGIN, draw.rotation())
    length = draw.even(0.5, 0.72)
    across = across + draw.even(-0.7, 0.7) * (np.square(along) - 0.15)
    up = up + draw.even(-0.5, 0.5) * (np.square(along) - 0.15)
    width = draw.even(0.15, 0.28) * np.clip(1 + draw.even(0, 0.8) * along, 0.4, 1.6)
    level = np.square(np.square(along / length)) + np.square(across / width)
    shape = (np.sqrt(level + np.square(up / (width * draw.even(0.5, 0.9)))) - 1) * width
    for like, depth in ((OWN, draw.even(0.15, 0.35)), (GROUND, draw.even(0.04, 0.16))):
        if draw.chance(0.75):
            scene.paint((shape < depth) & (up < 0.08 * draw.noise(24, 48) + 0.05), like, 0.9)
    if draw.chance(0.8):
        scene.paint(shape < draw.even(0.02, 0.07) * (draw.noise(18, 40) + 0.3), FLUID, 0.8)
    for _ in range(draw.rng.integers(3)):
        near = space.ellipsoid(
            draw.direction() * draw.even(0.3, 0.65), draw.rng.uniform(0.12, 0.28, 3)
        )
        scene.paint((near < 0) & (shape > draw.even(-0.01, 0.03)), OWN, 0.85)
    parts = [scene.paint(shape < 0, OWN, 1)]
    if draw.chance(0.5):
        seam = np.abs(shape + 0.07 + 0.05 * draw.noise(14, 32)) < 0.012
        parts.append(scene.paint(seam & (shape < 0), OWN, 0.6))
    scene.aim(parts, 1)


def _tumour(scene: Scene, draw: Draw) -> None:
    """Ragged swelling with fingers, around a rim and a dead core."""
    space = Space(draw, draw.even(0.02, 0.09))
    _brain(scene, draw, space)
    shape = _blob(draw, space, int(draw.rng.integers(4))) + 0.03
    if draw.chance(0.45):  # it sprawls
        shape, centre = shape + draw.even(0.05, 0.14), _ORIGIN
        for _ in range(draw.rng.integers(1, 4)):
            centre = draw.direction() * draw.even(0.3, 0.5) + 0.3 * centre
            shape = blend(shape, space.ellipsoid(centre, draw.rng.uniform(0.12, 0.33, 3)), 0.12)
    shape += draw.even(0.01, 0.1) * draw.noise(18, 40) + draw.even(0, 0.035, 1.5) * draw.noise(
        6, 14
    )
    if draw.chance(0.6):  # it spares the cortex
        shape += draw.even(0.03, 0.14) * ndimage.uniform_filter(np.float32(scene.labels > 0), 3)
    if draw.chance(0.55):  # it runs on along tracts of white matter
        tracts = (np.abs(draw.noise(21, 48)) < draw.even(0.15, 0.5)) & (scene.labels == GROUND)
        shape += 0.04 - draw.even(0.1, 0.3) * ndimage.uniform_filter(np.float32(tracts), 3)
    if draw.chance(0.5):  # the brain around it differs a little, and does not count
        halo = shape < draw.even(0.02, 0.14) * (1 + draw.noise(32, 72))
        scene.paint(halo & (scene.labels == GROUND), GROUND, 1)
    if draw.chance(0.55):  # a stripped brain, of which it may fill much
        radii = draw.rng.uniform(0.6, 1.05, 3)
        within = space.ellipsoid(draw.direction() * (radii.mean() - draw.even(0.25, 0.55)), radii)
        scene.labels[within > 0] = AIR
        shape = carve(shape, -within - draw.even(0, 0.06, 2), 0.04)
    elif draw.chance(0.7):
        shape = carve(shape, -_wall(scene, draw, space, draw.even(0.25, 0.7)) - 0.02, 0.04)
    shape = _largest(shape) if draw.chance(0.7) else shape
    swelling = scene.paint(shape < 0, GROUND, -1, 1.3)
    parts = [swelling, scene.paint(shape < -draw.even(0.02, 0.1), swelling, 1, 1.5)]
    if draw.chance(0.45):  # it fades into the brain
        faint = shape > -draw.even(0.02, 0.2, 1.5) * (1 + draw.noise(24, 48))
        parts.append(scene.paint_between((shape < 0) & faint, swelling, GROUND))
    if draw.chance(0.75):
        radii = draw.even(0.16, 0.38) * draw.rng.uniform(0.8, 1.2, 3)
        mass = space.ellipsoid(draw.direction() * draw.even(0, 0.25), radii)
        mass = np.maximum(mass + draw.even(0, 0.04) * draw.noise(9, 24), shape + draw.even(0, 0.04))
        parts.append(scene.paint(mass < 0, swelling, 0.5, 2))
        dead = mass + draw.even(0.03, 0.12) * (1 + 0.6 * draw.noise(6, 18))
        parts.append(scene.paint((dead < 0) & (mass < -0.01), swelling, 0.3, 2))
        scene.aim(parts[-2:], 0.1)
        scene.aim(parts[-2:-1], 0.05)
    scene.diffuse = True
    scene.aim(parts, 1)


def _lesions(scene: Scene, draw: Draw) -> None:
    """A few small spots. One that lies in another target is part of that too."""
    taken, larger = np.arange(256) == AIR, [*scene.targets]
    offsets, first = np.indices((24,) * 3).reshape(3, -1) - 11.5, None
    for _ in range(9):
        start = draw.rng.integers(6, SIDE - 30, 3)
        part = scene.labels[tuple(map(slice, start, start + 24))]
        radii = draw.scale(1.6, 6) * np.exp(draw.rng.normal(0, 0.38, (3, 1)))
        level = np.linalg.norm(draw.rotation() @ offsets / radii, axis=0).reshape(part.shape)
        spot = level + draw.even(0, 0.3) * draw.noise(6, 14, part.shape) < 1
        if spot.sum() < 8 or taken[part[spot]].any():
            continue
        shares = [np.isin(part[spot], target.tissues).mean() for target in larger]
        if any(0 < share < 1 for share in shares) or (any(shares) and draw.chance(0.5)):
            continue
        host = int(np.bincount(part[spot]).argmax())
        same = first is not None and first[0] == host
        scene.tissues.append(Tissue(first[1], 1) if first and same else Tissue(host, -1))
        part[spot] = label = len(scene.tissues) - 1
        for target in compress(larger, shares):
            target.tissues.append(label)
        first, taken[label] = first or (host, label), True
        scene.targets.append(Target([label], 0.0, start + np.argwhere(spot), small=True))
