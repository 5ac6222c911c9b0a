"""The Compare dock."""

from functools import partial
from typing import Any

import napari
from magicgui import widgets
from napari.layers import Image, Labels
from napari.utils.colormaps import DirectLabelColormap

from nenomimo.core.errors import InputError
from nenomimo.core.kernels.jit import Array
from nenomimo.core.measure.comparison import compare
from nenomimo.core.work import Progress, Steps
from nenomimo.io.text import write_table
from nenomimo.plugin.common.dock import Dock
from nenomimo.plugin.common.form import button, column, regions_box, row
from nenomimo.plugin.common.saving import ask_path
from nenomimo.plugin.common.source import Source
from nenomimo.plugin.common.tables import Table

_KINDS = {"index": [1, 2, 3], "name": ["only in the labels", "only in the truth", "different"]}
_COLOURS = {None: "transparent", 1: "#d55e00", 2: "#56b4e9", 3: "#ff40ff"}


class CompareWidget(Dock):
    """Score one Labels layer against another."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        self.scores: dict[str, Any] = {}
        self._differences: tuple[Source, Array] | None = None
        self.labels = self.layer_box("labels", "The labels to score.", Labels)
        self.truth = self.layer_box("truth", "The reference.", Labels)
        self.mask = self.layer_box(
            "mask", "Score only its non-zero voxels.", Labels | Image, "none"
        )
        if len(self.truth.choices) > 1:
            self.truth.value = self.truth.choices[1]
        tooltip = "First give the labels the truth's numbers, in the way that overlaps most."
        self.match = widgets.CheckBox(text="match label numbers", tooltip=tooltip)
        self.regions = regions_box("automatic")
        tooltip = "In mm: surfaces that lie this near agree, for the surface Dice."
        self.tolerance = widgets.FloatSpinBox(
            value=1, max=50, step=0.5, label="tolerance", tooltip=tooltip
        )
        self.run_button = button("Compare", "Score each label.", self.run)
        self.table = Table()
        self.layer_button = button("Show disagreements", "Add them as a layer.", self.add_layer)
        self.export_button = button("Export CSV...", "Save this table.", self.export)
        self._outputs = row(self.layer_button, self.export_button)
        self._outputs.enabled = False
        self.add(
            column(self.labels, self.truth, self.mask, self.regions, self.tolerance),
            self.match,
            self.run_button,
            *self.runner.widgets,
        )
        self.add(self.table, stretch=True)
        self.add(self._outputs)

    def run(self) -> None:
        """Start the comparison."""
        with self.explaining():
            labels, truth, mask = self.labels.value, self.truth.value, self.mask.value
            if labels is None or labels is truth:
                raise InputError("Choose two different Labels layers.")
            dims = self.viewer.dims
            options = {name: getattr(self, name).value for name in ("match", "tolerance")}
            options["regions"] = self.regions.value or None
            source = Source.of(labels, dims)
            parts = [
                source.labels(layer, labels, dims)
                for layer in (labels, truth, mask)
                if layer is not None
            ]

            def steps() -> Steps[tuple[dict[str, Any], str, Array]]:
                yield Progress("Comparing")
                first, second, *inside = (part.volume() for part in parts)
                found = compare(first, second, mask=next(iter(inside), None), **options)
                yield Progress("Measuring distances", 0.3)
                return (
                    found.table,
                    " ".join([found.summary, *found.notes]),
                    source.layer_data(found.disagreement),
                )

            self.runner.start(steps(), partial(self._show, source))

    def add_layer(self) -> None:
        """Show where the last two layers that were compared differ."""
        if self._differences:
            source, data = self._differences
            style = {"colormap": DirectLabelColormap(color_dict=_COLOURS), "features": _KINDS}
            name = f"{source.name} disagreements"
            self.viewer.add_labels(data.copy(), name=name, **style, **source.layer_arguments())

    def export(self) -> None:
        """Ask for a file, and write the table to it."""
        with self.explaining():
            if path := ask_path(self, "Export the scores", "csv"):
                write_table(path, self.scores)
                self.runner.say(f"Wrote {path}")

    def _show(self, source: Source, made: tuple[dict[str, Any], str, Array]) -> None:
        table, summary, data = made
        self._differences, self._outputs.enabled = (source, data), True
        self.scores, names = table, [name for name in table if name != "label"]
        # A dock is narrow and tall, so each label gets a column.
        by_label = {
            str(n): [table[name][i] for name in names] for i, n in enumerate(table["label"])
        }
        self.table.fill({"label": [name.replace("_", " ") for name in names]} | by_label)
        self.runner.say(summary)
