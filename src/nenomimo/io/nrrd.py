"""NRRD, with 3D Slicer's segmentations, through pynrrd."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from nenomimo.core.errors import InputError
from nenomimo.core.limits import check_size
from nenomimo.core.metrics import label_sizes
from nenomimo.core.record import Record
from nenomimo.core.volume import Grid, Volume, checked_spacing
from nenomimo.io.picture import without_colour
from nenomimo.io.units import MILLIMETRES

_LPS = np.array([-1.0, -1.0, 1.0])
_TO_RAS = {"ras": (1, 1, 1), "las": (-1, 1, 1)}  # ITK takes any other space for LPS
_RECORD, _LABELS, _LACKS, _AXES = (
    f"nenomimo_{key}" for key in ("record", "labels", "lacks", "axes")
)


def read(path: Path) -> Volume:
    """Read a file, or a detached header. As in NIfTI, the fastest axis comes first."""
    with path.open("rb") as file:
        header = nrrd.read_header(line.decode(errors="replace") for line in file)
        check_size(tuple(header["sizes"]), 4)
        data = nrrd.read_data(header, file, str(path))
    spatial = _spatial_axes(header)
    others = [axis for axis in range(data.ndim) if axis not in spatial]
    data = data.transpose(*spatial, *others)
    if any("RGB" in header.get("kinds", [""] * data.ndim)[axis] for axis in others):
        data = without_colour(data)
    if header.get(_AXES) == "2" and data.shape[2:3] == (1,):
        data = data[:, :, 0]
    shape = data.shape[: 2 if header.get(_AXES) == "2" else len(spatial)]
    grid = _grid(header, spatial, shape).lacking(header.get(_LACKS, ""))
    segments = _segment_names(header)
    record = Record.stored(header.get(_RECORD)) or (Record(names=segments) if segments else None)
    is_labels = (_LABELS in header or "Segment0_ID" in header) and data.dtype.kind in "iu"
    return replace(Volume.framed(data, grid), is_labels=is_labels, record=record)


def _spatial_axes(header: dict[str, Any]) -> list[int]:
    if "space directions" in header:
        axes = [
            i
            for i, row in enumerate(header["space directions"])
            if row is not None and np.isfinite(row).all()
        ]
    else:
        kinds = header.get("kinds", ["domain"] * header["dimension"])
        axes = [i for i, kind in enumerate(kinds) if kind in ("domain", "space", "???", "none")]
    if len(axes) < 2:
        raise InputError("it holds no 2D or 3D image.")
    return axes[:3]


def _grid(header: dict[str, Any], spatial: list[int], shape: tuple[int, ...]) -> Grid:
    units = header.get("space units") or [header.get("units", [""] * 9)[spatial[0]]]
    factor = MILLIMETRES.get(units[0].strip('"'), 1.0)
    affine, known = np.eye(4), True
    if "space directions" in header:
        steps = np.array([header["space directions"][axis][:3] for axis in spatial]).T
    else:
        spacings = np.take(header.get("spacings", np.full(header["dimension"], np.nan)), spatial)
        known = bool(np.isfinite(spacings).all())
        steps = np.diag(checked_spacing(spacings if known else None, len(spatial)))
    affine[: len(steps), : len(spatial)] = factor * steps
    if len(spatial) == 2:
        normal = np.cross(affine[:3, 0], affine[:3, 1])
        affine[:3, 2] = normal / (np.linalg.norm(normal) or 1)
    origin = np.nan_to_num(header.get("space origin", np.zeros(3)))[:3]
    affine[: len(origin), 3] = factor * origin
    words = header.get("space", "").lower().removesuffix("-time").split("-")
    space = words[0][:3] if len(words) == 1 else "".join(word[0] for word in words)
    affine[:3] *= np.reshape(_TO_RAS.get(space, _LPS), (3, 1))
    return Grid(shape, affine, calibrated=known)


def _segment_names(header: dict[str, Any]) -> dict[int, str]:
    """Slicer numbers the segments of each layer from 1, so only one layer's can be named."""
    segments = [key[:-4] for key in header if re.fullmatch(r"Segment\d+_Name", key)]
    if any(header.get(f"{segment}Layer", "0") != "0" for segment in segments):
        return {}
    return {
        int(header[f"{s}LabelValue"]): header[f"{s}Name"]
        for s in segments
        if f"{s}LabelValue" in header
    }


def write(path: Path, volume: Volume) -> None:
    """Write in LPS with gzip. A name that ends in .seg.nrrd gets Slicer's list of segments."""
    grid, data = volume.grid, volume.data
    affine = grid.affine[:3] * _LPS[:, np.newaxis]
    header: dict[str, Any] = {
        "space": "left-posterior-superior",
        "space directions": affine[:, :3].T,
        "space origin": affine[:, 3],
        "kinds": ["domain"] * 3,
    }
    shape = (*grid.shape, 1)[:3]  # ITK cannot read two axes in a space of three
    if volume.frame_axis is not None:
        data, shape = np.moveaxis(data, volume.frame_axis, 0), (volume.frames, *shape)
        header["space directions"] = np.vstack([np.full(3, np.nan), header["space directions"]])
        header["kinds"].insert(0, "list")
    own = {
        _RECORD: volume.record and volume.record.to_json(),
        _LABELS: volume.is_labels and "yes",
        _LACKS: grid.lacks,
        _AXES: len(grid.shape) == 2 and "2",
    }
    header |= {key: value for key, value in own.items() if value}
    if volume.is_labels and volume.frame_axis is None and path.name.lower().endswith(".seg.nrrd"):
        header |= _segments(volume)
    nrrd.write(str(path), data.reshape(shape), header, compression_level=1)


def _segments(volume: Volume) -> dict[str, Any]:
    names = volume.record.names if volume.record else {}
    fields: dict[str, Any] = {}
    for i, label in enumerate(sorted(label_sizes(volume.data))):
        name = re.sub("[^ -~]", "?", names.get(label, f"Segment_{label}"))  # pynrrd writes ASCII
        segment = {"ID": f"Segment_{label}", "Name": name, "LabelValue": label, "Layer": 0}
        fields |= {f"Segment{i}_{key}": value for key, value in segment.items()}
    return fields
