"""The window of `nenomimo demo`."""

import tempfile
from pathlib import Path

import napari

from nenomimo.annotate.worklist import Worklist
from nenomimo.core.phantoms import phantom
from nenomimo.io.files import write
from nenomimo.plugin.annotate import arrange


def show() -> None:
    """Open a worklist of two phantom patients, and divide the first one's tumour."""
    folder = Path(tempfile.mkdtemp(prefix="nenomimo-demo-"), "phantoms")
    for seed in (1, 2):
        (own := folder / f"phantom {seed}").mkdir(parents=True)
        for contrast in ("flair", "t1ce"):
            head = phantom(contrast=contrast, skull=True, tumour=True, seed=seed)
            write(own / f"{contrast}.nii", head.volume, labels=False)
    docks = arrange(napari.Viewer(title="Nenomimo demo"))
    roi = docks["Extract ROI"]

    def divide(_: object) -> None:
        roi.desk.target_chosen.disconnect(divide)
        roi.finding.divide()

    roi.desk.target_chosen.connect(divide)
    docks["Worklist"].take(Worklist(folder))
    napari.run()
