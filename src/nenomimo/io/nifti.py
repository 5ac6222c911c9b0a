"""NIfTI-1 and NIfTI-2, through nibabel."""

import gzip
from pathlib import Path
from typing import IO, Any

import nibabel
import numpy as np
from nibabel.nifti1 import Nifti1Extension

from nenomimo.core.errors import InputError
from nenomimo.core.record import Record
from nenomimo.core.volume import Grid, Volume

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
        # nibabel mends a zero or negative voxel size in silence, so look before it does.
        raw = kind.header_class(start[: kind.header_class.sizeof_hdr], check=False)
        if not raw["sform_code"] and not np.all(raw["pixdim"][1 : min(raw["dim"][0], 3) + 1] > 0):
            raise InputError("the header gives a voxel spacing of zero or less.")
        file.seek(0)
        image = kind.from_file_map(kind.make_file_map({"image": file}), mmap=False)
        data = np.asanyarray(image.dataobj)
        file.read(1)  # gzip checks its checksum only on reaching the end
    header = image.header
    affine = image.affine.copy()
    affine[:3] *= _MILLIMETRES.get(int(header["xyzt_units"]) % 8, 1.0)
    geometry = {name: header[name].copy() for name in _GEOMETRY} | {"second": second}
    grid = Grid(data.shape[:3], affine, header=geometry)
    if data.dtype.names:  # RGB
        data = np.stack([data[name] for name in data.dtype.names[:3]], axis=-1)
    if data.ndim > 3:
        data = data.reshape(*grid.shape, -1, order="F")
        data = data[..., 0] if data.shape[3] == 1 else data
    is_labels = header.get_intent()[0] == "label" and data.dtype.kind in "iu"
    notes = [
        Record.stored(x.content.rstrip(b"\0"))
        for x in header.extensions
        if x.get_code() == _COMMENT
    ]
    record = next(filter(None, notes), None)
    return Volume(data, grid, "", 3 if data.ndim > 3 else None, is_labels, record=record)


def write(path: Path, volume: Volume) -> None:
    """Write the values as they are, with no scaling."""
    grid, data = volume.grid, volume.data
    if volume.frame_axis is not None:
        data = np.moveaxis(data, volume.frame_axis, -1).reshape(*(*grid.shape, 1)[:3], -1)
    if data.dtype == np.float16:
        data = data.astype(np.float32)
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
    if volume.is_labels:
        header.set_intent("label")
    if volume.record:
        header.extensions.append(Nifti1Extension(_COMMENT, volume.record.to_json().encode()))
    with _open(path, "wb") as file:
        image.to_stream(file)
