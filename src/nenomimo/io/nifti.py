"""NIfTI-1 and NIfTI-2, through nibabel."""

import gzip
import math
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import nibabel
import numpy as np
from nibabel.nifti1 import Nifti1Extension

from nenomimo.core.errors import InputError
from nenomimo.core.image.legend import Legend
from nenomimo.core.image.volume import Volume
from nenomimo.core.limits import check_size
from nenomimo.core.record import Record
from nenomimo.io.forms import forms_for, forms_of, grid_from_forms, nifti_can_hold
from nenomimo.io.picture import without_colour

_LACKS = "the source had "  # in the description
_SQUEEZE = 1100  # deflate cannot shrink data further
_COMMENT = 6  # the code of a header extension that holds text
_TEXTS = ("descrip", "aux_file", "intent_name")


def _open(path: Path, mode: str) -> IO[bytes]:
    if path.suffix.lower() == ".gz":
        return gzip.GzipFile(path, mode, compresslevel=1, mtime=0)  # type: ignore[return-value]
    return path.open(mode)


def read(path: Path) -> Volume:
    """Read a file, with its scaling applied and its geometry in millimetres."""
    with _open(path, "rb") as file:
        start = file.read(nibabel.Nifti2Header.sizeof_hdr)
        second = nibabel.Nifti2Header.may_contain_header(start)
        kind = nibabel.Nifti2Image if second else nibabel.Nifti1Image
        if not kind.header_class.may_contain_header(start):
            raise OSError("no NIfTI header")
        check_spacing(kind.header_class, start[: kind.header_class.sizeof_hdr])
        file.seek(0)
        image = kind.from_file_map(kind.make_file_map({"image": file}), mmap=False)
        check_claim(image.shape, image.get_data_dtype(), path, image.dataobj.slope != 1)
        volume = volume_of(image)
        file.read(1)  # gzip checks its checksum only on reaching the end
    return volume


def check_spacing(header_class: Any, block: bytes) -> None:
    """nibabel mends a zero or negative voxel size in silence, so look before it does."""
    raw = header_class(block, check=False)
    sizes = raw["pixdim"][1 : min(raw["dim"][0], 3) + 1]
    if "sform_code" not in raw.keys():  # noqa: SIM118 (a header has no `in`)
        sizes = np.abs(sizes)  # Analyze's writers mark a flip with a sign
    elif raw["sform_code"]:
        return
    if not np.all(sizes > 0):
        raise InputError("the header gives a voxel spacing of zero or less.")


def check_claim(shape: tuple[int, ...], dtype: Any, path: Path, scaled: bool = False) -> None:
    """Refuse, before allocating, an image that is too large or that its file cannot hold."""
    held = path.stat().st_size * (1 if path.suffix.lower() in (".nii", ".img") else _SQUEEZE)
    check_size(shape, 0)
    if math.prod(map(int, shape)) * dtype.itemsize > held:
        raise InputError("it is cut short, and its header claims more voxels than it holds.")
    check_size(shape, 2 * dtype.itemsize + 8 * scaled)


def volume_of(image: Any) -> Volume:
    """The voxels, geometry, record and legend of a NIfTI image."""
    header, data = image.header, np.asanyarray(image.dataobj)
    if data.ndim < 2:
        raise InputError("it holds no 2D or 3D image.")
    texts = {name: header[name].item().decode("latin-1") for name in _TEXTS}
    texts["descrip"], _, lacks = texts["descrip"].partition(_LACKS)
    grid = grid_from_forms(forms_of(header), data.shape[:3]).lacking(lacks)
    if data.dtype.names:  # RGB
        data = without_colour(np.stack([data[name] for name in data.dtype.names], axis=-1))

    record, legend, others = None, Legend(), []
    for extension in header.extensions:
        comment = extension.content.rstrip(b"\0") if extension.get_code() == _COMMENT else None
        if found := Record.stored(comment):
            record = found
        elif stored := Legend.stored(comment):
            legend = stored
        else:
            others.append((int(extension.get_code()), extension.content.decode("latin-1")))
    texts = {name: text for name, text in texts.items() if text}
    return replace(
        Volume.framed(data, grid),
        is_labels=header.get_intent()[0] in ("label", "neuroname") and data.dtype.kind in "iu",
        record=record,
        legend=replace(legend, nifti=texts, extensions=tuple(others)),
    )


def write(path: Path, volume: Volume) -> None:
    """Write the values as they are, with no scaling."""
    grid, data, legend = volume.grid, volume.data, volume.legend
    if volume.is_labels and not nifti_can_hold(grid):
        raise InputError(
            "The scan's grid is sheared, and ITK and Slicer would put NIfTI labels beside it: "
            "save them as .nrrd."
        )
    if volume.frame_axis is not None:
        data = np.moveaxis(data, volume.frame_axis, -1).reshape(*(*grid.shape, 1)[:3], -1)
    forms = dict(forms_for(grid))
    second = forms.pop("second") or max(data.shape) > np.iinfo(np.int16).max
    image = (nibabel.Nifti2Image if second else nibabel.Nifti1Image)(data, None, dtype=data.dtype)
    header = image.header
    if volume.is_labels:
        header.set_intent("label")
    texts = {name: legend.nifti.get(name, "") for name in _TEXTS}
    if grid.lacks:
        note = _LACKS + grid.lacks
        texts["descrip"] = texts["descrip"][: header["descrip"].itemsize - len(note)] + note
    for name, value in (forms | {k: text.encode("latin-1") for k, text in texts.items()}).items():
        header[name] = value
    rest = replace(legend, nifti={}, extensions=())
    comments = filter(None, [volume.record.to_json() if volume.record else "", rest.to_json()])
    for code, content in [*legend.extensions, *((_COMMENT, text) for text in comments)]:
        header.extensions.append(Nifti1Extension(code, content.encode("latin-1")))
    with _open(path, "wb") as file:
        image.to_stream(file)
