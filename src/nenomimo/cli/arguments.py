"""The commands and their flags. Each command is run by the module of its name."""

import argparse
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from nenomimo.core.record import Record
from nenomimo.core.settings import SPECS, Settings, Spec
from nenomimo.io.text import load_record

# The optional images of a segmentation, by the names of the methods that make them.
MAPS = {
    "probabilities": "the probability of each class, as frames",
    "uncertainty": "how likely each label is to be wrong",
    "fractions": "how much of each voxel each class fills, as frames",
    "bias_field": "the drift in brightness of the first contrast",
    "corrected": "the first contrast without that drift",
}
_LABELS = "labels: .nii.gz, .nii, .nrrd, .tif, or .dcm for a DICOM SEG"
_REGIONS = "labels to take together: tumour, for whole, core and enhancing; or as in deep=10+11"


def parser() -> argparse.ArgumentParser:
    """The whole command line."""
    top = argparse.ArgumentParser(
        "nenomimo", description="Segment MRI. Research software, not a medical device."
    )
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, text: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=text, description=text)

    demo = command("demo", "Annotate phantoms in napari or, with no display, segment one to files.")
    demo.add_argument(
        "-o", "--output", type=Path, metavar="FOLDER", help="write files here; open no window"
    )

    annotate = command("annotate", "Open napari on a folder of patients, as a list of work.")
    annotate.add_argument("folder", type=Path, metavar="FOLDER", help="scans, or batch's results")
    text = "where labels go; by default the last choice, or FOLDER-labels beside it"
    annotate.add_argument("-o", "--output", type=Path, metavar="FOLDER", help=text)
    text = "BraTS, tissues, or a file of ITK-SNAP's, Slicer's or BIDS's"
    annotate.add_argument("--scheme", metavar="NAME", help=text)

    segment = command("segment", "Divide a scan into tissue classes.")
    _add_files(segment)
    segment.add_argument("--seeds", type=Path, metavar="FILE", help="scribbles, a label a class")
    extras = segment.add_argument_group("further outputs")
    for name, text in (MAPS | {"table": "the classes, as CSV"}).items():
        extras.add_argument(f"--{name.replace('_', '-')}", type=Path, metavar="FILE", help=text)
    _add_settings(segment)

    roi = command("roi", "Outline a structure from a box or points, or a tumour from no prompt.")
    _add_files(roi)
    roi.add_argument("--box", type=_box, metavar="I:I,J:J,K:K", help="indices, as Python slices")
    for name in ("inside", "outside"):
        text = f"a voxel {name} the region; may be repeated"
        roi.add_argument(f"--{name}", type=_point, action="append", metavar="I,J,K", help=text)
    roi.add_argument("--candidate", type=int, metavar="N", help="another find, counted from 0")
    roi.add_argument("--grow", type=float, default=0.0, metavar="MM", help="negative shrinks")
    task = roi.add_mutually_exclusive_group()
    text = "divide a tumour into BraTS's labels. IN is FLAIR, T1 after contrast, and any T2 and T1"
    task.add_argument("--parts", action="store_true", help=f"{text}; a box is around the core")
    task.add_argument("--all", action="store_true", help="number every bright lesion")
    roi.add_argument("--whole", type=Path, metavar="FILE", help="the outline for --parts to divide")
    strip = SPECS["strip"]
    roi.add_argument("--strip", choices=strip.choices, default=strip.default, help=strip.help)

    batch = command(
        "batch", "Segment or outline many scans, with a table and a page to check them."
    )
    _add_files(batch, "scans, or folders to search for them", "a folder")
    batch.add_argument("--roi", action="store_true", help="find a tumour, in place of classes")
    text = "divide it too. The scans are FLAIR, with a T1 after contrast, and any T2 and T1, beside"
    batch.add_argument("--parts", action="store_true", help=text)
    batch.add_argument(
        "--pattern", default="*", metavar="GLOB", help="the names to take from folders"
    )
    batch.add_argument("--mask-beside", metavar="NAME", help="a mask in each scan's own folder")
    text = "another contrast in each scan's own folder; may be repeated"
    batch.add_argument("--contrast-beside", action="append", default=[], metavar="NAME", help=text)
    formats = ("nii.gz", "nii", "nrrd", "tif")
    batch.add_argument("--format", choices=formats, default=formats[0], help="of the labels")
    where = batch.add_mutually_exclusive_group()
    where.add_argument("--workers", type=int, metavar="N", help="default: one for each core")
    where.add_argument(
        "--scheduler", metavar="ADDRESS", help="run on this dask.distributed cluster"
    )
    _add_settings(batch)

    align = command("align", "Lay one scan of a patient over another, by a rigid motion.")
    align.add_argument("moving", type=Path, metavar="MOVING", help="the scan to move")
    align.add_argument("fixed", type=Path, metavar="FIXED", help="the scan that gives the grid")
    align.add_argument("-o", "--output", type=Path, required=True, metavar="OUT")
    text = "write these labels of MOVING, in place of the scan itself"
    align.add_argument("--labels", type=Path, metavar="FILE", help=text)
    text = "write the 4 x 4 matrix from FIXED's RAS+ mm to MOVING's, as text"
    align.add_argument("--transform", type=Path, metavar="FILE", help=text)
    align.add_argument("--overwrite", action="store_true", help="replace existing outputs")

    compare = command("compare", "Score labels against a reference.")
    compare.add_argument("labels", type=Path, metavar="LABELS")
    compare.add_argument("truth", type=Path, metavar="TRUTH")
    compare.add_argument("--mask", type=Path, metavar="FILE", help="score only its non-zero voxels")
    compare.add_argument("--match", action="store_true", help="match label numbers by overlap")
    compare.add_argument(
        "--disagreement", type=Path, metavar="FILE", help="write where they differ"
    )
    compare.add_argument("--regions", metavar="TEXT", help=_REGIONS)
    text = "for the surface Dice; by default 1"
    compare.add_argument("--tolerance", type=float, default=1.0, metavar="MM", help=text)
    compare.add_argument("--table", type=Path, metavar="FILE", help="write the scores as CSV")
    compare.add_argument("--overwrite", action="store_true", help="replace existing outputs")

    measure = command("measure", "Give the volume, diameters and intensities of labels or lesions.")
    measure.add_argument("labels", type=Path, metavar="LABELS")
    measure.add_argument("images", type=Path, nargs="*", metavar="IMAGE", help="its contrasts")
    measure.add_argument("-o", "--output", type=Path, metavar="TABLE", help="all columns, as CSV")
    measure.add_argument("--lesions", action="store_true", help="a row for each connected part")
    measure.add_argument("--regions", metavar="TEXT", help=_REGIONS)
    text = "an earlier visit's labels, and then its scan: match the lesions, and give their change"
    measure.add_argument("--since", type=Path, nargs="+", metavar="FILE", help=text)
    _add_choices(measure)

    convert = command("convert", "Write labels in another format, such as DICOM SEG.")
    convert.add_argument("labels", type=Path, metavar="LABELS")
    convert.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help=_LABELS)
    text = "put them on this scan's grid. A SEG needs the DICOM folder"
    convert.add_argument("--scan", type=Path, metavar="SCAN", help=text)
    _add_choices(convert, channel=False)
    return top


def _add_files(
    command: argparse.ArgumentParser,
    inputs: str = "the scan, then any other contrasts, which are aligned to it",
    output: str = _LABELS,
) -> None:
    command.add_argument("inputs", type=Path, nargs="+", metavar="IN", help=inputs)
    command.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help=output)
    command.add_argument("--mask", type=Path, metavar="FILE", help="use only its non-zero voxels")
    _add_choices(command)


def _add_choices(command: argparse.ArgumentParser, *, channel: bool = True) -> None:
    if channel:
        command.add_argument("--channel", type=int, metavar="N", help="a channel or frame, from 0")
    text = "the number of one of a DICOM folder's series"
    command.add_argument("--series", type=_number_or_text, metavar="N", help=text)
    command.add_argument("--overwrite", action="store_true", help="replace an existing output")


def _number_or_text(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def _point(text: str) -> tuple[int, ...]:
    return tuple(int(index) for index in text.split(","))


def _box(text: str) -> tuple[slice, ...]:
    sides = [side.split(":") for side in text.split(",")]
    return tuple(slice(*(int(end) if end else None for end in (a, b))) for a, b in sides)


def _add_settings(command: argparse.ArgumentParser) -> None:
    groups = [command.add_argument_group(title) for title in ("settings", "rarely needed")]
    text = "a settings file, or labels that were saved with theirs; flags override it"
    groups[0].add_argument("--settings", type=Path, metavar="FILE", help=text)
    text = "fit each slice along this axis, or each frame, by itself"
    groups[1].add_argument("--each", type=_number_or_text, choices=(0, 1, 2, "frame"), help=text)
    for name, spec in SPECS.items():
        pair = isinstance(spec.default, tuple)
        shown = "-".join(f"{end:g}" for end in spec.default) if pair else spec.default
        groups[spec.rare].add_argument(
            f"--{name.replace('_', '-')}",
            default=argparse.SUPPRESS,
            help=f"{spec.help} Default: {shown}.",
            **_kind(spec),
        )


def _kind(spec: Spec) -> dict[str, Any]:
    if spec.choices:
        return {"choices": spec.choices}
    if isinstance(spec.default, bool):
        return {"action": argparse.BooleanOptionalAction}
    if isinstance(spec.default, tuple):
        return {"type": _range_of(type(spec.default[0])), "metavar": "N[-N]"}
    return {"type": type(spec.default), "metavar": "N"}


def _range_of(kind: type) -> Callable[[str], tuple[Any, Any]]:
    def number_or_range(text: str) -> tuple[Any, Any]:
        low, dash, high = text.partition("-")
        return kind(low), kind(high if dash else low)

    return number_or_range


def record_of(arguments: argparse.Namespace) -> Record:
    """The settings file or the defaults, changed by the flags that were given."""
    record = load_record(arguments.settings) if arguments.settings else Record()
    flags = {name: value for name, value in vars(arguments).items() if name in SPECS}
    each = record.each if arguments.each is None else arguments.each
    return Record(replace(record.settings or Settings(), **flags), record.names, each)
