"""The time of a first outline and of a correction, in code and from the mouse to the screen."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import napari
import numpy as np
from common import Row, added_memory, parser, table, timed
from prompts import Annotator, Case, body, box_for, deepest, lesions, tumours
from speed_viewer import measure

import nenomimo
from nenomimo.core.image.boxes import corners
from nenomimo.core.image.upright import Upright
from nenomimo.plugin.roi.canvas import Gesture

_CORRECTIONS = 7


def cases(data: Path) -> Iterator[tuple[str, Case]]:
    for name in ("liver", "myocardium"):
        yield name, next(case for case in body(data) if case.structure == name and case.held_out)
    yield "small lesion", next(case for case in lesions(data) if case.held_out)
    yield (
        "glioma, 3 contrasts",
        next(c for c in tumours(data, ["flair", "t1ce", "t2"]) if c.held_out),
    )
    made = nenomimo.phantom((362, 483, 396), contrast="flair", tumour=True)
    yield "phantom, 69 million voxels", Case("tumour", 0, [made.volume], made.tumour)


def in_code(case: Case) -> tuple[list[float], list[Any]]:
    """Seconds for a click, a box and a click, a lasso and a correction; and the marks that made."""
    annotator, box = Annotator(case), box_for(case, case.truth)
    outline, marks = annotator.outliner.outline, [(annotator.click, True)]
    lasso = (case.axis, case.largest_slice, case.truth.take(case.largest_slice, case.axis))
    firsts = {"marks": marks}, {"lassos": [lasso]}, {"box": box, "marks": marks}
    seconds, later = [timed(partial(outline, **prompts))[1] for prompts in firsts], []
    for index in range(_CORRECTIONS):
        mask = outline(box=box, marks=marks).mask
        errors = {False: mask & ~case.truth, True: case.truth & ~mask}
        inside = bool(index % 2) if errors[bool(index % 2)].any() else not index % 2
        if errors[inside].any() and annotator.outliner.usable(
            np.array([at := deepest(errors[inside], None)])
        ):
            marks.append((at, inside))
            later.append(timed(partial(outline, box=box, marks=marks))[1])
    return [*seconds, float(np.median(later))], marks


def in_the_dock(viewer: napari.Viewer, case: Case, marks: list[Any], folder: Path) -> list[float]:
    """Seconds for a click, a box and a correction."""
    viewer.layers.clear()
    for index, image in enumerate(case.images):
        nenomimo.write(folder / f"{index}.nii", image, labels=False)
    layers = viewer.open(
        [folder / f"{i}.nii" for i in range(len(case.images))], plugin="napari-nenomimo"
    )
    widget = viewer.window.add_plugin_dock_widget("napari-nenomimo", "Extract ROI")[1]
    widget.image.value, widget.contrasts.chosen = layers[0], layers[1:]
    grid = case.images[0].grid

    def gesture(tool: str, points: Any) -> float:
        measure(partial(widget.use, tool), widget.runner)
        path = Upright.of(grid).shown.indices_of(np.array(points), grid)
        viewer.dims.set_point(0, layers[0].data_to_world(path.mean(axis=0))[0])
        measure(lambda: None, widget.runner)  # until that slice has been drawn
        return measure(partial(widget.on_gesture, Gesture(path, None, False)), widget.runner)[0]

    seconds = [gesture("Inside", [marks[0][0]])]
    measure(widget.buttons["Clear"].native.click, widget.runner)
    seconds.append(gesture("Box", corners(box_for(case, case.truth))))
    later = [gesture("Inside" if inside else "Outside", [at]) for at, inside in marks]
    viewer.window.remove_dock_widget(widget)
    return [*seconds, float(np.median(later[1:]))]


def rows(data: Path) -> Iterator[Row]:
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    for index, (name, case) in enumerate(cases(data)):
        for _ in range(1 if index else 2):  # the first run warms up
            seconds, marks = in_code(case)
            with tempfile.TemporaryDirectory() as folder:
                seconds += in_the_dock(viewer, case, marks, Path(folder))
        outline = nenomimo.Outliner(case.images).outline
        memory = added_memory(partial(outline, box=box_for(case, case.truth), marks=marks))
        yield name, *(round(1000 * each) for each in seconds), round(memory)
    viewer.close()


def main() -> None:
    header = ["ms", "click", "lasso", "box and click", "correction"]
    header += ["dock: click", "dock: box", "dock: correction", "added MB"]
    table(header, rows(parser(__doc__).parse_args().data))


if __name__ == "__main__":
    main()
