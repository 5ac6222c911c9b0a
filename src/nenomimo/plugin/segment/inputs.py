"""The layers that a segmentation takes, and the work that they make."""

from dataclasses import dataclass, replace

from napari.layers import Image, Labels

from nenomimo.core.errors import InputError
from nenomimo.core.kernels.jit import Array
from nenomimo.core.record import FRAMES, Record
from nenomimo.core.settings import Settings
from nenomimo.core.tissue.result import Segmentation
from nenomimo.core.tissue.stacks import Stack, steps_for
from nenomimo.core.work import Progress, Steps
from nenomimo.plugin.common.dock import Dock
from nenomimo.plugin.common.source import Part, Source, axis_across
from nenomimo.plugin.layers.geometry import placement
from nenomimo.plugin.layers.labels import names_of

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
    each: int | str | None  # an axis on screen, or FRAMES

    @property
    def record(self) -> Record:
        """What makes the same labels from the file."""
        each = self.source.file_axes[self.each] if isinstance(self.each, int) else self.each
        return Record(self.settings, each=each)

    def steps(self) -> Steps[tuple[Segmentation | Stack, Array]]:
        """The result, and its labels as a layer's data."""
        yield Progress("Loading")
        source, record = self.source, Record(self.settings, each=self.each)
        images = [part.volume() for part in self.images]
        mask, seeds = (part.volume() if part else None for part in (self.mask, self.seeds))
        result = yield from steps_for(images, record, mask=mask, seeds=seeds)
        if isinstance(result, Stack):
            result = replace(result, record=self.record)
        return result, source.layer_data(result.labels)


class Inputs:
    """The fields that choose the layers."""

    def __init__(self, dock: Dock) -> None:
        self._viewer = dock.viewer
        self.image = dock.scan_box("The scan to segment.")
        self.contrasts = dock.layer_list("contrasts", "Other scans of this patient.", Image)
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
            each = axis_across(image, dims)
        elif extent == EACH_FRAME:
            if image.ndim != 4:
                raise InputError(f"'{image.name}' is not a 4D layer, so it has no frames.")
            source = replace(source, placement=placement(image, 4))

        frames = extent == EACH_FRAME
        images = [
            source.contrast(x, image, dims, all_frames=frames) for x in self.contrasts.after(image)
        ]
        mask, seeds = (
            None if x.value is None else source.labels(x.value, image, dims, all_frames=frames)
            for x in (self.mask, self.seeds)
        )
        names = names_of(self.seeds.value)
        return Job(
            source, images, mask, seeds, names, settings, FRAMES if extent == EACH_FRAME else each
        )
