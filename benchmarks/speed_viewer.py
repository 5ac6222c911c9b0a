"""The widgets' part of speed.py: seconds to the result on screen, and the longest stall."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import napari
import numpy as np
from common import Row, table
from qtpy.QtCore import QEventLoop, QTimer

import nenomimo
from nenomimo.plugin.roi.canvas import Gesture


def measure(start: Callable[[], object], runner: Any) -> tuple[float, float]:
    """A timer that should fire every 4 ms shows how long the event loop was held up."""
    loop, timer, ticks, ended = QEventLoop(), QTimer(interval=4), [time.perf_counter()], []

    def tick() -> None:
        ticks.append(time.perf_counter())
        if len(ticks) == 2:
            start()
        elif not runner.busy:
            ended.append(ticks[-1])
            if ticks[-1] > ended[0] + 0.3:  # figures and tables follow the labels
                loop.quit()

    timer.timeout.connect(tick)
    timer.start()
    loop.exec()
    timer.stop()
    return ended[min(1, len(ended) - 1)] - ticks[1], float(np.diff(ticks).max())


def features(viewer: napari.Viewer, t1: Path, flair: Path) -> Iterator[tuple[str, float, float]]:
    def dock(name: str) -> Any:
        made = viewer.window.add_plugin_dock_widget("napari-nenomimo", name)[1]
        measure(lambda: None, made.runner)
        return made

    viewer.layers.clear()
    viewer.open(t1, plugin="napari-nenomimo")
    widget = dock("Segment")
    for model in ("wscfmm", "msnburr", "adaptive"):
        widget.form.settings = nenomimo.Settings(model=model, k=3)
        widget.preview.switch.value = True
        measure(lambda: None, widget.preview)
        drags = [
            measure(partial(setattr, widget.preview.sliders["k"], "value", stop), widget.preview)
            for stop in (2, 3, 1)
        ]
        yield f"preview, `{model}`", *np.median(drags, axis=0)
        widget.preview.switch.value, widget.form.settings = False, nenomimo.Settings(model=model)
        yield f"Run, `{model}`", *measure(widget.run, widget.runner)
        if model != "wscfmm":
            yield f"another K, `{model}`", *measure(partial(widget.show_k, 4), widget.runner)
    viewer.window.remove_dock_widget(widget)
    widget = dock("Compare")
    yield "Compare", *measure(widget.run, widget.runner)
    viewer.window.remove_dock_widget(widget)

    viewer.layers.clear()
    viewer.open(flair, plugin="napari-nenomimo")
    widget = dock("Extract ROI")
    yield "Find", *measure(widget.finding.find, widget.runner)
    measure(partial(widget.use, "Outside"), widget.runner)
    points = np.random.default_rng(0).choice(np.argwhere(widget.roi.mask), 5)
    clicks = [
        measure(partial(widget.on_gesture, Gesture(point[np.newaxis], None, False)), widget.runner)
        for point in points
    ]
    yield "a click", *np.median(clicks, axis=0)
    yield "Accept", *measure(widget.buttons["Accept"].native.click, widget.runner)
    measure(widget.undo, widget.runner)
    measure(widget.buttons["Clear"].native.click, widget.runner)
    viewer.open(str(flair).replace("flair.", "t1ce."), plugin="napari-nenomimo")
    yield "Tumour parts", *measure(widget.finding.divide, widget.runner)
    yield "Find all", *measure(widget.finding.find_all, widget.runner)
    measure(widget.buttons["Clear"].native.click, widget.runner)
    widget.desk.ledger.discard(widget.target.layer.value)
    viewer.window.remove_dock_widget(widget)
    for name in ("Measure", "Align"):
        widget = dock(name)
        yield name, *measure(widget.run, widget.runner)
        viewer.window.remove_dock_widget(widget)


def in_the_viewer(folder: Path, sizes: list[str], data: Path) -> None:
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    cases = {"real": (data / "brainweb/t1_noisy.nii.gz", max(data.glob("tumour3d/*/flair.nii.gz")))}
    cases |= {
        size: (folder / f"{size} int.nii.gz", folder / f"{size} flair.nii.gz") for size in sizes
    }
    list(features(viewer, *cases[sizes[0]]))  # warm up
    columns = [list(features(viewer, *paths)) for paths in cases.values()]
    rows: Iterator[Row] = (
        (row[0][0], *(f"{s:.2f} ({1000 * stall:.0f})" for _, s, stall in row))
        for row in zip(*columns, strict=True)
    )
    table(["seconds (stall in ms)", *cases], rows)
    viewer.close()
