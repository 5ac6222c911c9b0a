"""Which DICOM files hold an image, and the values in their headers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pydicom
from pydicom.dataelem import RawDataElement
from pydicom.multival import MultiValue

from nenomimo.core.errors import InputError
from nenomimo.io.formats import is_dicom

MAX_FILES = 20_000
_PIXELS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
_SEGMENTATIONS = "1.2.840.10008.5.1.4.1.1.66."  # the start of their SOP classes
_DEFERRED = 512  # bytes: longer values are read only if they are asked for


@dataclass(frozen=True, eq=False)
class Header:
    """A file that holds an image, or was meant to."""

    path: Path
    dataset: pydicom.Dataset
    damaged: bool = False

    @classmethod
    def of(cls, path: Path) -> Header | None:
        """None for a sound file with no pixels, such as a report, an index or raw data."""
        try:
            dataset = pydicom.dcmread(path, defer_size=_DEFERRED, force=True)
            if any(name in dataset for name in _PIXELS):
                return cls(path, dataset)
            kind = dataset.file_meta.get("MediaStorageSOPClassUID") or dataset.get("SOPClassUID")
            if (dataset and kind and "Image" not in kind.name) or _ends_cleanly(dataset, path):
                return None
            return cls(path, dataset, damaged=True)
        except Exception:  # pydicom has many ways to fail, and one file must not stop the others
            return cls(path, pydicom.Dataset(), damaged=True)

    def get(self, name: str, group: str = "", frame: int = 0) -> Any:
        """A value from a functional group of an enhanced file, or else from the header itself."""
        holders = [self.dataset]
        if group and "PerFrameFunctionalGroupsSequence" in self.dataset:
            own = self.dataset.PerFrameFunctionalGroupsSequence
            holders[:0] = own[frame].get(group, []) if frame < len(own) else []
        if group:
            shared = self.dataset.get("SharedFunctionalGroupsSequence", [])
            holders[-1:-1] = [item for each in shared for item in each.get(group, [])]
        values = (holder.get(name) for holder in holders)
        return next((value for value in values if value not in (None, "")), None)

    def text(self, name: str) -> str:
        """A value as it is stored, which cannot fail to parse."""
        element = self.dataset.get_item(name, keep_deferred=True)
        value = b"" if element is None or element.value is None else element.value
        if isinstance(value, MultiValue):
            return "\\".join(map(str, value))
        return (value.decode("latin-1") if isinstance(value, bytes) else str(value)).strip(" \0")

    @property
    def study(self) -> str:
        """What its study shares, and no other. It identifies the patient, so it is never shown."""
        return f"{self.text('PatientID')}|{self.text('StudyInstanceUID') or self.path.parent}"

    @property
    def is_segmentation(self) -> bool:
        """Whether the pixels are those of a DICOM SEG."""
        return self.text("SOPClassUID").startswith(_SEGMENTATIONS) or self.text("Modality") == "SEG"


def _ends_cleanly(dataset: pydicom.Dataset, path: Path) -> bool:
    """Whether a file stops where its last element does, which one that was cut seldom will."""
    if not dataset:
        return False
    last = dataset.get_item(max(dataset.keys()), keep_deferred=True)
    if isinstance(last, RawDataElement):
        return bool(last.value_tell + last.length == path.stat().st_size)
    return True


def files_in(folder: Path, *, below: bool) -> list[Path]:
    """The DICOM files in a folder and, if asked, in the folders below it."""
    entries = folder.rglob("*") if below else folder.iterdir()
    listed = (file for file in entries if file.name[0] != "." and file.is_file())
    files = sorted(file for file, _ in zip(listed, range(MAX_FILES + 1), strict=False))
    if len(files) > MAX_FILES:
        raise InputError(f"it holds over {MAX_FILES:,} files: choose the folder of one series.")
    return [file for file in files if is_dicom(file)]


def holds_scan(path: Path) -> bool:
    """Whether a DICOM file is, or was meant to be, part of a scan."""
    header = Header.of(path)
    return header is not None and not header.is_segmentation


def study_in(path: Path) -> str | None:
    """The study of a file that is part of a scan."""
    header = Header.of(path) if is_dicom(path) else None
    return header.study if header and not header.damaged and not header.is_segmentation else None
