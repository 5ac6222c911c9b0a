"""`nenomimo roi`."""

from argparse import Namespace
from typing import Any

from nenomimo.cli.paths import open_inputs
from nenomimo.core.errors import InputError
from nenomimo.core.outline.extraction import extract_roi, find_lesions
from nenomimo.core.record import Record
from nenomimo.core.tumour.regions import tumour_regions
from nenomimo.io.files import read, write
from nenomimo.io.naming import tumour_contrasts

_PROMPTS = ("box", "inside", "outside", "candidate", "grow")


def run(arguments: Namespace) -> None:
    """Outline one region, a tumour's parts or every lesion, and write the labels."""
    prompts = {name: getattr(arguments, name) for name in _PROMPTS}
    unused = [name for name, x in prompts.items() if x and not (name == "box" and arguments.parts)]
    if unused and (arguments.parts or arguments.all):
        raise InputError(f"--{unused[0]} does not go with --{'all' if arguments.all else 'parts'}.")
    if arguments.whole and not arguments.parts:
        raise InputError("--whole is the outline for --parts to divide.")
    volumes, mask = open_inputs(arguments, [arguments.output], others=[arguments.whole])
    options: dict[str, Any] = {"mask": mask, "strip": arguments.strip}
    if arguments.all:
        lesions = find_lesions(volumes, **options)
        write(arguments.output, lesions.labels, like=volumes[0].grid)
        print(f"{lesions.count} candidates, the most striking first.", *lesions.notes, sep="\n")
    elif arguments.parts:
        options |= tumour_contrasts(volumes) | {"core": arguments.box}
        parts = tumour_regions(whole=arguments.whole and read(arguments.whole), **options)
        write(arguments.output, parts)
        print(parts.summary, *parts.notes, sep="\n")
        if parts.candidates > 1:
            print(f"{parts.candidates} regions stand out, and this is the first.")
    else:
        roi = extract_roi(volumes, **options, **prompts)
        write(arguments.output, roi.mask, like=volumes[0].grid, record=Record(names={1: "ROI"}))
        print(roi.summary, *roi.notes, sep="\n")
        if roi.candidates > 1:
            print(f"{roi.candidates} regions stand out: choose among them with --candidate.")
    print(f"Wrote {arguments.output}")
