"""Image a scene as a scanner might: any contrasts, thick slices, blur, gain and noise."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from nenomimo.core.image.filters import blur
from nenomimo.core.kernels.jit import Array
from training.outlines.scenes import AIR, FAT, FLUID, GROUND, OWN, Scene, Target
from training.sampling import sample_scene
from training.shapes import Draw


class Case(NamedTuple):
    """A scan and its truth. Any thick slices lie along axis 0."""

    contrasts: Array  # (C, z, y, x)
    truth: Array
    spacing: tuple[float, ...]


def image_scene(scene: Scene, target: Target, draw: Draw, view: float, flat: bool) -> Case:
    """A scan that is about `view` times as wide as the target."""
    upright = scene.base is not None and not target.small
    tilt = Rotation.from_rotvec(draw.direction() * 0.12 * draw.rng.random()).as_matrix()
    spin = Rotation.from_rotvec((draw.even(0, 2 * np.pi), 0, 0)).as_matrix()
    axes = (spin @ tilt if upright else draw.rotation()) * draw.rng.choice((-1, 1), 3)
    axes = axes * np.exp(draw.rng.normal(0, 0.08 if upright else 0.13, 3))  # from scan to scene
    points = target.points[target.points[:, 0] < scene.base] if upright else target.points
    points = (points if len(points) else target.points) @ np.linalg.inv(axes).T
    extent, centre = np.ptp(points, axis=0) + 2, (points.max(axis=0) + points.min(axis=0)) / 2

    if target.small:
        step, lengths = draw.even(0.45, 1.2) / (1 + flat), np.full(3, 2.0 * view * extent.max())
    else:
        step = extent[1:].max() / (
            draw.even(24, 75) if flat else draw.even(24, 44) * min(1, 2.1 / view)
        )
        lengths = view * (0.6 * extent + 0.4 * extent.max())
    thick = draw.chance(0.85 if upright else 0.25 if target.small else 0.5)
    thickness = max(
        step, min(step * draw.even(1.5, 6) * thick, extent[0] / (2 if target.small else 7))
    )
    steps = np.array([thickness, step, step])
    if upright and draw.chance(0.7):  # the stack ends with the organ
        lengths[0] = extent[0] + thickness * draw.even(0, 3)
    shape = np.clip(np.rint(lengths / steps), 5, 140 if flat else 68).astype(int)
    centre += draw.rng.normal(0, 0.05, 3) * shape * steps
    if flat:
        middle = np.sort(points[draw.rng.integers(len(points), size=3), 0])[1]
        shape[0], centre[0] = 1, middle
    matrix = np.column_stack([axes * steps, axes @ (centre - steps * (shape - 1) / 2) + 0.5])

    count = 1 if draw.chance(0.45 if scene.diffuse else 0.85) else int(draw.rng.integers(2, 4))
    values = np.zeros((256, count + 2), np.float32)
    for contrast in range(count):
        values[: len(scene.tissues), contrast] = _signals(scene, draw, contrast)
    values[: len(scene.tissues), count] = [t.texture * draw.even(0.2, 1.3) for t in scene.tissues]
    values[AIR, count], values[target.tissues, -1] = 0, 1
    shifts = draw.rng.normal(0, draw.even(0, 0.7, 3) * (thickness > 2 * step), (shape[0], 2))
    out = np.zeros((count + 2, *shape), np.float32)
    layers = min(4, max(2, round(thickness / step)))
    jitter = draw.rng.uniform(-0.5, 0.5, (layers, 2))
    sample_scene(scene.labels, values, matrix, shifts, jitter, True, out)

    spacing = (thickness / step, 1.0, 1.0)
    # People draw a small spot with all of its blurred rim.
    share = draw.even(0.08, 0.36) if target.small else draw.even(0.33, 0.52)
    truth = blur(out[-1], (9, 1, 1) if thick else spacing, 0.6) > share
    depths = matrix[0, 0] * np.arange(shape[0]) + matrix[0, 1:] @ (*(shape[1:] / 2), 1)
    if upright:
        truth[depths > scene.base] = False
    elif not (flat or target.small) and draw.chance(0.08):  # it ends where nothing shows
        truth[: round(shape[0] / 2 - draw.even(0.2, 0.4) * extent[0] / thickness)] = False
    images = [_acquired(signal, out[count], spacing, scene.diffuse, draw) for signal in out[:count]]
    return Case(np.array(images), truth, spacing)


def _signals(scene: Scene, draw: Draw, contrast: int) -> Array:
    signals = draw.rng.random(len(scene.tissues)) ** 1.3
    for label in (FAT, FLUID):
        signals[label] = draw.even(0, 0.2) if draw.chance(0.5) else draw.even(0.6, 1.3)
    signals[[OWN, AIR]] = draw.even(0.1, 1, 1.4), 0
    if scene.diffuse or draw.chance(0.3):
        signals[GROUND] = draw.even(0.25, 0.7)
    if scene.diffuse and draw.chance(0.85):  # cortex is not far from white matter
        signals[OWN] = signals[GROUND] * (1 + draw.rng.normal(0.03, 0.14))
    for label, tissue in enumerate(scene.tissues[AIR + 1 :], AIR + 1):
        like = signals[tissue.like]
        if tissue.towards is not None:
            signals[label] = like + draw.even(0.15, 0.6) * (signals[tissue.towards] - like)
        elif tissue.alike < 0:  # a later contrast may not show it
            gap = draw.even(0.0 if contrast else 0.13, 0.7, 1.3)
            signals[label] = (
                like - gap
                if like > gap and draw.chance(0.15 if scene.diffuse and not contrast else 0.3)
                else like + gap
            )
        elif draw.chance(tissue.alike):
            signals[label] = abs(like + draw.rng.normal(0, 0.07) * (0.3 + like))
        elif scene.diffuse and draw.chance(0.75):  # a brain's tissues differ less than a body's
            signals[label] = abs(signals[GROUND] + draw.rng.normal(0, 0.12))
    return signals


def _acquired(
    signal: Array, texture: Array, spacing: tuple[float, ...], diffuse: bool, draw: Draw
) -> Array:
    shape = signal.shape
    stride = min(round(spacing[0]), 140 // shape[0])

    def noise(low: float, high: float) -> Array:
        return draw.noise(low, high, (shape[0] * stride, *shape[1:]))[::stride]

    if draw.chance(0.6 if diffuse else 0.15):
        soft = np.clip(noise(21, 48) + draw.even(-0.3, 1), 0, 1) * (signal > 0)
        signal = signal + soft * (blur(signal, spacing, draw.even(0.8, 2.2)) - signal)
    grain = draw.even(0, 0.1, 2) * noise(2.5, 6) + draw.even(0, 0.11, 2) * noise(8, 32)
    signal = np.abs(signal + texture * (0.25 + signal) * grain)
    signal *= np.exp(draw.even(0, 0.1 if diffuse else 0.28, 1.3) * noise(60, 80))
    if spacing[0] > 2:
        signal *= np.float32(1 + draw.rng.normal(0, draw.even(0, 0.1, 2), (shape[0], 1, 1)))
    signal = blur(signal, (spacing[0] ** 2, 1, 1), draw.even(0.3, 0.95, 1.5))
    noisy = signal + draw.even(0.002, 0.08, 3) * draw.rng.standard_normal(shape, np.float32)
    return np.abs(noisy) ** np.float32(draw.scale(0.75, 1.3 if diffuse else 1.8))
