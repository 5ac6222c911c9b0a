"""The optional image layers of a result."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from napari.utils.colormaps import Colormap

from nenomimo.core.colours import colours_of
from nenomimo.core.kernels.jit import Array
from nenomimo.core.tissue.result import Segmentation
from nenomimo.core.work import Progress, Steps
from nenomimo.plugin.segment.inputs import Job

Made = list[tuple[Array, dict[str, Any]]]


class Map(NamedTuple):
    """A kind of layer."""

    tooltip: str
    offered: Callable[[Segmentation], bool]
    make: Callable[[Segmentation, Job], Made]


def _per_class(result: Segmentation, maps: Array, name: str) -> Made:
    numbers = result.fit.numbers
    return [
        (
            values,
            {
                "name": f"{name} {number}",
                "colormap": Colormap([(0, 0, 0, 1), colour], name=f"label {number}"),
                "contrast_limits": (0, 1),
                "blending": "additive",
            },
        )
        for values, number, colour in zip(maps, numbers, colours_of(numbers), strict=True)
    ]


def _uncertainty(result: Segmentation, job: Job) -> Made:
    style = {"colormap": "inferno", "contrast_limits": (0, 0.5), "blending": "additive"}
    return [(result.uncertainty(), {"name": f"{job.source.name} uncertainty", **style})]


def _fields(result: Segmentation, job: Job) -> Made:
    fields = [result.bias_field(c) for c in range(len(job.images))]
    reach = max(float(np.abs(fields).max()) - 1, 1 - float(np.min(fields)), 0.05)
    style = {"colormap": "PiYG", "contrast_limits": (1 - reach, 1 + reach)}
    return [
        (f, {"name": f"{x.name} bias field", **style})
        for f, x in zip(fields, job.images, strict=True)
    ]


def _corrected(result: Segmentation, job: Job) -> Made:
    return [
        (result.corrected(c), {"name": f"{x.name} corrected"}) for c, x in enumerate(job.images)
    ]


MAPS = {
    "Probabilities": Map(
        "The probability of each class.",
        lambda _: True,
        lambda result, job: _per_class(
            result, result.probabilities(), f"{job.source.name} probability"
        ),
    ),
    "Uncertainty": Map("Where the labels are likeliest to be wrong.", lambda _: True, _uncertainty),
    "Tissue fractions": Map(
        "How much of each voxel each class fills. The adaptive model has these.",
        lambda result: result.fit.fractions is not None,
        lambda result, job: _per_class(result, result.fractions(), f"{job.source.name} fraction"),
    ),
    "Bias field": Map("The drift in brightness.", lambda result: bool(result.fit.gains), _fields),
    "Corrected image": Map(
        "The scan without it.", lambda result: bool(result.fit.gains), _corrected
    ),
}


def map_steps(name: str, result: Segmentation, job: Job) -> Steps[Made]:
    """The data and the arguments of one kind's layers."""
    yield Progress("Making layers")
    source = job.source
    return [
        (source.layer_data(data), source.layer_arguments() | style | {"rgb": False})
        for data, style in MAPS[name].make(result, job)
    ]
