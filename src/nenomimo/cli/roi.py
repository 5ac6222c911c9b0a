"""`nenomimo roi`."""

from argparse import Namespace

from nenomimo.cli.paths import open_inputs
from nenomimo.core.outline.outliner import extract_roi
from nenomimo.core.record import Record
from nenomimo.io.files import write

_PASSED_ON = ("box", "inside", "outside", "candidate", "grow", "strip")


def run(arguments: Namespace) -> None:
    """Outline one region and write its mask."""
    volumes, mask = open_inputs(arguments, [arguments.output])
    roi = extract_roi(volumes, mask=mask, **{name: getattr(arguments, name) for name in _PASSED_ON})
    write(arguments.output, roi.mask, like=volumes[0].grid, record=Record(names={1: "ROI"}))
    print(roi.summary, *roi.notes, sep="\n")
    if roi.candidates > 1:
        print(f"{roi.candidates} regions stand out: choose among them with --candidate.")
    print(f"Wrote {arguments.output}")
