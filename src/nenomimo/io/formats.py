"""The table of formats, and which one a path has."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Format(NamedTuple):
    """A module of this package with `read(path)` and, for some suffixes, `write(path, volume)`."""

    title: str
    module: str
    reads: tuple[str, ...]
    writes: tuple[str, ...] = ()


DICOM = Format("DICOM", "dicom.reader", (".dcm", ".ima", ".dicom"), (".dcm",))
IDENTIFIES = "A DICOM SEG carries the patient's identifiers. Share it only as you would the scan."
NO_DICOM_SOURCE = (
    "A DICOM SEG refers to the DICOM series that it was drawn on, and these labels have none: "
    "open the scan from its DICOM files, or save as NIfTI or NRRD."
)
_TIFF = (".ome.tif", ".ome.tiff", ".tif", ".tiff")
FORMATS = (
    Format("NIfTI", "nifti", (".nii.gz", ".nii"), (".nii.gz", ".nii")),
    Format("NRRD", "nrrd", (".seg.nrrd", ".nrrd", ".nhdr"), (".seg.nrrd", ".nrrd")),
    Format("TIFF", "tiff", _TIFF, _TIFF),
    Format("Analyze", "neuro", (".hdr", ".img", ".hdr.gz", ".img.gz")),
    Format("MGH", "mgh", (".mgz", ".mgh")),
    Format("MINC", "neuro", (".mnc", ".mnc.gz")),
    DICOM,
    Format("a picture", "picture", (".png", ".jpg", ".jpeg")),
)
READ_SUFFIXES = tuple(suffix for row in FORMATS for suffix in row.reads)
WRITE_SUFFIXES = tuple(suffix for row in FORMATS for suffix in row.writes)


def format_of(path: Path) -> Format | None:
    """The format that a name announces. A folder, or a DICOM file of any other name, is DICOM."""
    if path.is_dir():
        return DICOM
    named = next((row for row in FORMATS if path.name.lower().endswith(row.reads)), None)
    return named or (DICOM if path.is_file() and is_dicom(path) else None)


def is_dicom(path: Path) -> bool:
    """Whether a file has DICOM's name or its mark. Old files start with their first tag."""
    with path.open("rb") as file:
        start = file.read(132)
    bare = start[:4] in (b"\x08\0\0\0", b"\x08\0\x05\0", b"\x08\0\x08\0", b"\x08\0\x16\0")
    return start[128:] == b"DICM" or bare or path.suffix.lower() in DICOM.reads


def stem(name: str) -> str:
    """A file's name without the suffix of its format."""
    suffix = next((s for s in READ_SUFFIXES if name.lower().endswith(s)), "")
    return name[: len(name) - len(suffix)]


def companions(path: Path) -> list[Path]:
    """The other files of a scan that is kept as a header and its voxels."""
    if not path.name.lower().endswith((".hdr", ".img", ".hdr.gz", ".img.gz", ".nhdr")):
        return []
    others = [path.with_name(stem(path.name) + end) for end in (".hdr", ".img", ".mat", ".raw")]
    if path.suffix.lower() == ".nhdr":
        with suppress(OSError), path.open("rb") as file:
            named = re.findall(rb"^data ?file: *(.*?)\s*$", file.read(1 << 16), re.MULTILINE)
            others += [path.parent / os.fsdecode(name) for name in named]
    both = [file for other in others for file in (other, Path(f"{other}.gz"))]
    return [file for file in dict.fromkeys(both) if file != path and os.path.isfile(file)]  # noqa: PTH113
