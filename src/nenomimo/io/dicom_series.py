"""Find the images among DICOM files, and sort them into series."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom

from nenomimo.core.errors import InputError, SeveralSeries
from nenomimo.core.limits import check_size
from nenomimo.io.formats import is_dicom

MAX_FILES = 20_000


@dataclass(frozen=True, eq=False)
class Plane:
    """One 2D image: a file, or a frame of one."""

    path: Path
    header: pydicom.Dataset
    index: int

    def get(self, name: str, group: str = "", default: Any = None) -> Any:
        """A value from a functional group of an enhanced file, or else from the header itself."""
        own = self.header.get("PerFrameFunctionalGroupsSequence", [])[self.index : self.index + 1]
        groups = [*own, *self.header.get("SharedFunctionalGroupsSequence", [])] if group else []
        for holder in [*(item for each in groups for item in each.get(group, [])), self.header]:
            if holder.get(name) not in (None, ""):
                return holder.get(name)
        return default

    @property
    def orientation(self) -> Any:
        """The directions (2, 3) in LPS of a row and of a column, or None."""
        cosines = self.get("ImageOrientationPatient", "PlaneOrientationSequence")
        return None if cosines is None else np.array(cosines, float).reshape(2, 3)

    @property
    def pixel_spacing(self) -> tuple[float, ...]:
        """Millimetres between rows, and between columns. Empty if unknown."""
        return tuple(map(float, self.get("PixelSpacing", "PixelMeasuresSequence", ())))

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return self.header.Rows, self.header.Columns

    def matches(self, other: "Plane") -> bool:
        """Whether both can be slices of one volume."""
        ours, theirs = (
            np.append(p.pixel_spacing, [] if p.orientation is None else p.orientation)
            for p in (self, other)
        )
        return (
            self.shape == other.shape
            and ours.size == theirs.size
            and np.allclose(ours, theirs, atol=2e-3)
        )


def find_series(path: Path, wanted: int | None) -> list[Plane]:
    """The planes of the only series in a file or under a folder, or of the one that is wanted."""
    by_uid: dict[str, list[list[Plane]]] = defaultdict(list)
    for plane in _planes(path):
        stacks = by_uid[plane.get("SeriesInstanceUID", default="")]
        stack = next((stack for stack in stacks if plane.matches(stack[0])), None)
        stacks.append([plane]) if stack is None else stack.append(plane)
    found = sorted((s for stacks in by_uid.values() for s in stacks), key=lambda s: _number(s[0]))
    if not found:
        raise InputError("there is no DICOM image in it.")
    numbers = [_number(stack[0]) for stack in found]
    series = dict(
        zip(
            numbers if len({*numbers}) == len(found) else range(1, len(found) + 1),
            found,
            strict=True,
        )
    )
    if wanted is None and len(found) == 1:
        return found[0]
    if wanted not in series:
        raise SeveralSeries({number: _describe(stack) for number, stack in series.items()})
    return series[wanted]


def _planes(path: Path) -> Iterator[Plane]:
    files = [path]
    if path.is_dir():
        listed = (file for file in path.rglob("*") if file.is_file() and file.name[0] != ".")
        files = sorted(file for file, _ in zip(listed, range(MAX_FILES + 1), strict=False))
        if len(files) > MAX_FILES:
            raise InputError(f"it holds over {MAX_FILES:,} files: choose the folder of one series.")
        files = [file for file in files if is_dicom(file)]
    for file in files:
        header = pydicom.dcmread(file, stop_before_pixels=True, force=True)
        if "Rows" in header and "Columns" in header:
            if "MOSAIC" in header.get("ImageType", ()):
                raise InputError("it is a Siemens mosaic: convert it to NIfTI with dcm2niix first.")
            frames = int(header.get("NumberOfFrames") or 1)
            check_size((frames, header.Rows, header.Columns), 2)
            yield from (Plane(file, header, index) for index in range(frames))
            continue
        kind = header.file_meta.get("MediaStorageSOPClassUID") or header.get("SOPClassUID")
        if not kind or "Image" in kind.name:  # and not a report, a plan or an index
            raise InputError(f"{file.name} is cut short, damaged or not DICOM.")


def _number(plane: Plane) -> int:
    return int(plane.get("SeriesNumber", default=0))


def _describe(stack: list[Plane]) -> str:
    """What tells a series from the others. A description that names the patient is left out."""
    first = stack[0]
    title = str(first.get("SeriesDescription", default=""))
    private = re.findall(r"[^\W_]{2,}", f"{first.get('PatientName', default='')}")
    private += filter(None, [str(first.get("PatientID", default=""))])
    if any(word.lower() in title.lower() for word in private):
        title = ""
    size = f"{len(stack)} x {first.shape[0]} x {first.shape[1]}"
    return " ".join(filter(None, [first.get("Modality"), title, f"({size})"]))
