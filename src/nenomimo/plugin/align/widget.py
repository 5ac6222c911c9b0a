"""Lay one scan of a patient over another, and carry its labels along."""

from functools import partial
from typing import Any

import napari
from napari.layers import Image, Labels

from nenomimo.core.errors import InputError
from nenomimo.core.image.alignment import align
from nenomimo.core.kernels.jit import Array
from nenomimo.core.work import Progress, Steps
from nenomimo.plugin.common.dock import Dock
from nenomimo.plugin.common.form import button, column
from nenomimo.plugin.common.source import Source


class AlignWidget(Dock):
    """Rigid alignment, into new layers."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        self.moving = self.layer_box("move", "Another contrast, or another visit.", Image)
        self.fixed = self.layer_box("onto", "The scan that stays, and gives the grid.", Image)
        self.labels = self.layer_box("with labels", "Those of the moving scan.", Labels, "none")
        if len(self.fixed.choices) > 1:
            self.fixed.value = self.fixed.choices[1]
        self.run_button = button("Align", "Add the moved layers.", self.run)
        self.add(
            column(self.moving, self.fixed, self.labels), self.run_button, *self.runner.widgets
        )

    def run(self) -> None:
        """Start the alignment."""
        with self.explaining():
            moving, fixed, labels = self.moving.value, self.fixed.value, self.labels.value
            if moving is None or moving is fixed:
                raise InputError("Choose two different scans of one patient.")
            dims = self.viewer.dims
            source, target = Source.of(moving, dims), Source.of(fixed, dims)
            scans = source.part(moving, moving, dims), target.part(fixed, fixed, dims)
            drawn = None if labels is None else source.labels(labels, moving, dims)
            styles = [{"name": f"{moving.name} aligned", "rgb": False}]
            styles[0] |= {name: getattr(moving, name) for name in ("contrast_limits", "colormap")}
            if labels is not None:
                styles.append({name: getattr(labels, name) for name in ("colormap", "opacity")})
                styles[1] |= {"name": f"{labels.name} on {fixed.name}"}
                styles[1] |= {"features": labels.features.filter(["index", "name"])}

            def steps() -> Steps[tuple[list[Array], str]]:
                yield Progress("Aligning")
                found = align(scans[0].volume(), to=scans[1].volume())
                yield Progress("Resampling", 0.5)
                carried = [found.carry(drawn.volume(), labels=True).data] if drawn else []
                return [found.volume.data, *carried], found.note

            self.runner.start(steps(), partial(self._show, target, styles))

    def _show(
        self, target: Source, styles: list[dict[str, Any]], made: tuple[list[Array], str]
    ) -> None:
        adders = self.viewer.add_image, self.viewer.add_labels
        for add, data, style in zip(adders, made[0], styles, strict=False):
            add(data, **style, **target.layer_arguments())
        self.runner.say(made[1])
