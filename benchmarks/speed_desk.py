"""A day's work on 50 of 2,000 cases, and each dock's first result after installing."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import napari
import numpy as np
import psutil
from common import Row, parser, table, timed
from qtpy.QtWidgets import QApplication
from speed_viewer import measure

from nenomimo.annotate.worklist import Worklist
from nenomimo.plugin.annotate import arrange

_CONTRASTS = ("flair", "t1ce", "t2")
_FIRSTS = {
    "Segment": "widget.run()",
    "Extract ROI: Find": "widget.finding.find()",
    "Extract ROI: Tumour parts": "widget.finding.divide()",
    "Align": "widget.run()",
    "Measure": "widget.run()",
    "Compare": "widget.run()",
}
_FIRST = """
import napari, pathlib, sys
from speed_viewer import measure
viewer, folder = napari.Viewer(), pathlib.Path(sys.argv[1])
for name in ("t1ce", "flair", "seg", "seg"):
    viewer.open(folder / f"{name}.nii.gz", plugin="napari-nenomimo")
widget = viewer.window.add_plugin_dock_widget("napari-nenomimo", sys.argv[2].split(":")[0])[1]
print(measure(lambda: exec(sys.argv[3]), widget.runner)[0])
"""


def day(data: Path, folder: Path) -> Iterator[Row]:
    patients = sorted(data.resolve().glob("tumour3d/*/"))
    for number in range(2000):
        (own := folder / f"scans/p{number}").mkdir(parents=True)
        for name in (f"{contrast}.nii.gz" for contrast in _CONTRASTS):
            (own / name).symlink_to(patients[number % len(patients)] / name)
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    docks = arrange(viewer)
    roi, cases = docks["Extract ROI"], docks["Worklist"]
    measure(lambda: None, cases.runner)
    yield "list 2,000 cases", f"{timed(partial(Worklist, folder / 'scans'))[1]:.2f} s"
    seconds = measure(partial(cases.open, folder / "scans"), cases.runner)[0]
    yield "that, and show the first", f"{seconds:.2f} s"
    steps, memory = [], []
    for _ in range(50):
        keys = ((roi, "Tumour parts"), (cases, "Done, next"))
        steps.append([measure(x.buttons[name].native.click, x.runner)[0] for x, name in keys])
        memory.append(psutil.Process().memory_info().rss / 1e6)
    for name, seconds in zip(
        ("Tumour parts", "save, and show the next"), np.transpose(steps[1:]), strict=True
    ):
        yield name, f"{np.median(seconds):.2f} s, at worst {seconds.max():.2f}"
    yield (
        "memory, cases 11 to 20 and 41 to 50",
        f"{np.mean(memory[10:20]):.0f} and {np.mean(memory[40:]):.0f} MB",
    )

    def scroll() -> None:
        viewer.dims.set_current_step(0, viewer.dims.current_step[0] + 1)
        QApplication.processEvents()

    yield "scroll a slice, in three planes", f"{1000 * timed(scroll, 40)[1]:.0f} ms"
    viewer.close()


def firsts(data: Path, folder: Path) -> Iterator[Row]:
    for name, code in _FIRSTS.items():
        environment = os.environ | {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=folder)}
        line = [sys.executable, "-c", _FIRST, max(data.resolve().glob("tumour3d/*/")), name, code]
        said = subprocess.check_output(line, cwd=Path(__file__).parent, env=environment)
        yield name, f"{float(said.split()[-1]):.1f}"


def main() -> None:
    data = parser(__doc__).parse_args().data
    with tempfile.TemporaryDirectory() as name:
        os.environ["XDG_STATE_HOME"] = name
        table(["first result, with compiling", "seconds"], firsts(data, Path(name)))
        table(["at the desk", "measured"], day(data, Path(name)))


if __name__ == "__main__":
    main()
