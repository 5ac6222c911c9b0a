"""The layers that a segmentation takes, and the work that they make."""

from dataclasses import dataclass, replace
from typing import Any

from napari.layers import Image, Labels

from nenomimo.core.errors import InputError
from nenomimo.core.jit import Array
from nenomimo.core.record import FRAMES, Record
from nenomimo.core.result import Segmentation
from nenomimo.core.settings import Settings
from nenomimo.core.stacks import Stack, steps_for
from nenomimo.core.work import Progress, Steps
from nenomimo.plugin.dock import Dock
from nenomimo.plugin.geometry import placement
from nenomimo.plugin.labels import names_of
from nenomimo.plugin.source import Part, Source, axis_across

VOLUME, SLICE, EACH_SLICE, EACH_FRAME = EXTENTS = (
    "the volume",
    "the slice in view",
    "each slice by itself",
    "each frame by itself",
)


@dataclass(frozen=True)
class Job:
    """A run, as it stood when it was asked for. Nothing that happens to the layers changes it."""

    source: Source
    images: list[Part]
    mask: Part | None
    seeds: Part | None
    names: dict[int, str]
    settings: Settings
    each: int | str | None

    def steps(self) -> Steps[tuple[Segmentation | Stack, Array]]:
        """The result, and its labels as a layer's data."""
        yield Progress("Loading")
        source, record = self.source, Record(self.settings, each=self.each)
        images = [source.volume(part) for part in self.images]
        mask, seeds = (source.volume(part) if part else None for part in (self.mask, self.seeds))
        result = yield from steps_for(images, record, mask=mask, seeds=seeds)
        return result, source.layer_data(result.labels)


class Inputs:
    """The fields that choose the layers."""

    def __init__(self, dock: Dock) -> None:
        self._viewer = dock.viewer
        self.image = dock.layer_box("image", "The scan to segment.", Image)
        self.contrasts = dock.layer_list("contrasts", "Other scans on the same grid.", Image)
        tooltip = "Only its non-zero voxels are used. Without one, padding is left out."
        self.mask = dock.layer_box("mask", tooltip, Labels | Image, "automatic")
        tooltip = "Scribbles, a label for each class. The classes take their numbers and names."
        self.seeds = dock.layer_box("seeds", tooltip, Labels, "none")

    def job(self, settings: Settings, extent: str) -> Job:
        """What the fields and the view now say."""
        image, dims = self.image.value, self._viewer.dims
        if image is None:
            raise InputError("Open a scan first.")
        source, each = Source.of(image, dims, slice_only=extent == SLICE), None
        if extent == EACH_SLICE:
            each = source.view.order[axis_across(image, dims)]
        elif extent == EACH_FRAME:
            if image.ndim != 4:
                raise InputError(f"'{image.name}' is not a 4D layer, so it has no frames.")
            source = replace(source, placement=placement(image, 4))

        def part(layer: Any) -> Part:
            return source.part(layer, image, dims, all_frames=extent == EACH_FRAME)

        images = [part(x) for x in self.contrasts.after(image)]
        mask, seeds = (None if x.value is None else part(x.value) for x in (self.mask, self.seeds))
        names = names_of(self.seeds.value)
        return Job(
            source, images, mask, seeds, names, settings, FRAMES if extent == EACH_FRAME else each
        )
