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
from nenomimo.core.limits import check_size
from nenomimo.core.record import Record
from nenomimo.core.volume import Grid, Volume
from nenomimo.io.picture import without_colour

_LACKS = "the source had "  # in the description
_SQUEEZE = 1100  # deflate cannot shrink data further
_COMMENT = 6  # the code of a header extension that holds text
_MILLIMETRES = {1: 1000.0, 3: 0.001}  # by unit code; millimetres and "unknown" need no factor

# Copied from a scan to its labels, so that every program places both alike. The free-text
# fields are left behind: they may name the patient.
_GEOMETRY = (
    *("pixdim", "xyzt_units", "qform_code", "sform_code", "srow_x", "srow_y", "srow_z"),
    *("quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
)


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
        check_claim(image, path)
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


def check_claim(image: Any, path: Path) -> None:
    """Refuse, before allocating, an image that is too large or that its file cannot hold."""
    size, scaled = image.get_data_dtype().itemsize, getattr(image.dataobj, "slope", 1) != 1
    held = path.stat().st_size * (1 if path.suffix.lower() in (".nii", ".img") else _SQUEEZE)
    check_size(image.shape, 0)
    if math.prod(map(int, image.shape)) * size > held:
        raise InputError("it is cut short, and its header claims more voxels than it holds.")
    check_size(image.shape, 2 * size + 8 * scaled)


def volume_of(image: Any) -> Volume:
    """The voxels, geometry and record of a NIfTI image."""
    header, data, affine = image.header, np.asanyarray(image.dataobj), image.affine.copy()
    if data.ndim < 2:
        raise InputError("it holds no 2D or 3D image.")
    affine[:3] *= _MILLIMETRES.get(int(header["xyzt_units"]) % 8, 1.0)
    geometry = {name: header[name].copy() for name in _GEOMETRY}
    grid = Grid(data.shape[:3], affine, header=geometry | {"second": header.sizeof_hdr > 348})
    grid = grid.lacking(header["descrip"].item().decode(errors="replace").partition(_LACKS)[2])
    if data.dtype.names:  # RGB
        data = without_colour(np.stack([data[name] for name in data.dtype.names], axis=-1))
    comments = [x.content.rstrip(b"\0") for x in header.extensions if x.get_code() == _COMMENT]
    return replace(
        Volume.framed(data, grid),
        is_labels=header.get_intent()[0] == "label" and data.dtype.kind in "iu",
        record=next(filter(None, map(Record.stored, comments)), None),
    )


def write(path: Path, volume: Volume) -> None:
    """Write the values as they are, with no scaling."""
    grid, data = volume.grid, volume.data
    if volume.frame_axis is not None:
        data = np.moveaxis(data, volume.frame_axis, -1).reshape(*(*grid.shape, 1)[:3], -1)
    geometry: dict[str, Any] = dict(grid.header or {})
    second = geometry.pop("second", False) or max(data.shape) > np.iinfo(np.int16).max
    kind = nibabel.Nifti2Image if second else nibabel.Nifti1Image
    image = kind(data, None, dtype=data.dtype)
    header = image.header
    if not geometry:
        header.set_qform(grid.affine, "scanner")
        header.set_sform(grid.affine, "scanner")
        header.set_xyzt_units("mm" if grid.calibrated else "unknown")
    for name, value in geometry.items():
        header[name] = value
    if grid.lacks:
        header["descrip"] = _LACKS + grid.lacks
    if volume.is_labels:
        header.set_intent("label")
    if volume.record:
        header.extensions.append(Nifti1Extension(_COMMENT, volume.record.to_json().encode()))
    with _open(path, "wb") as file:
        image.to_stream(file)
