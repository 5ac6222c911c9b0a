"""NRRD, with 3D Slicer's segmentations, through pynrrd."""

import json
import re
from dataclasses import replace
from io import BytesIO
from itertools import takewhile
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from nenomimo.core.errors import InputError
from nenomimo.core.image.grid import Grid, checked_spacing
from nenomimo.core.image.legend import Legend
from nenomimo.core.image.volume import Volume
from nenomimo.core.limits import check_size
from nenomimo.core.record import Record
from nenomimo.io.forms import grid_from_forms, itk_affine
from nenomimo.io.picture import without_colour
from nenomimo.io.slicer import legend_in, segment_pairs, with_recorded_names
from nenomimo.io.units import MILLIMETRES

_LPS = np.array([-1.0, -1.0, 1.0])
_TO_RAS = {"ras": (1, 1, 1), "las": (-1, 1, 1)}  # ITK takes any other space for LPS
_RECORD, _LABELS, _LACKS, _AXES, _LEGEND, _FORMS = _OURS = [
    f"nenomimo_{key}" for key in ("record", "labels", "lacks", "axes", "legend", "forms")
]
_PAIR = re.compile(r"((?:(?!: )[^#])+?):=(.*)")  # a key and its value, unlike a "field: value"
_SAME = 1e-3  # mm


def read(path: Path) -> Volume:
    """Read a file, or a detached header. As in NIfTI, the fastest axis comes first."""
    with path.open("rb") as file:
        lines = [
            line.decode(errors="surrogateescape").rstrip("\r\n")
            for line in takewhile(bytes.strip, file)
        ]
        # pynrrd would cut a key at its first colon.
        pairs = {found[1]: found[2] for found in map(_PAIR.fullmatch, lines) if found}
        header = nrrd.read_header(line for line in lines if not _PAIR.fullmatch(line))
        check_size(tuple(header["sizes"]), 4)
        data = nrrd.read_data(header, file, str(path))
    own = {key: pairs.pop(key) for key in _OURS if key in pairs}
    spatial = _spatial_axes(header)
    others = [axis for axis in range(data.ndim) if axis not in spatial]
    data = data.transpose(*spatial, *others)
    if any("RGB" in header.get("kinds", [""] * data.ndim)[axis] for axis in others):
        data = without_colour(data)
    if own.get(_AXES) == "2" and data.shape[2:3] == (1,):
        data = data[:, :, 0]
    grid = _grid(header, spatial, data.shape[: 2 if own.get(_AXES) == "2" else len(spatial)])
    if _FORMS in own:  # unless another program has moved the labels since
        scans = grid_from_forms(json.loads(own[_FORMS]), grid.shape)
        grid = scans if np.allclose(itk_affine(scans), grid.affine, atol=_SAME) else grid

    record, legend = Record.stored(own.get(_RECORD)), legend_in(pairs, layered=bool(others))
    if record:
        legend = with_recorded_names(legend, record.names)
    if legend.segments and not legend.layered:
        record = replace(record or Record(), names=legend.names())
    is_labels = bool(_LABELS in own or legend.segments) and data.dtype.kind in "iu"
    rest = Legend.stored(own.get(_LEGEND)) or Legend()
    legend = replace(rest, segments=legend.segments or rest.segments, nrrd=legend.nrrd)
    volume = Volume.framed(data, grid.lacking(own.get(_LACKS, "")))
    return replace(volume, is_labels=is_labels, record=record, legend=legend)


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
    return Grid(shape, affine, calibrated=known, to_itk=np.eye(4))


def write(path: Path, volume: Volume) -> None:
    """Write in LPS with gzip. A name that ends in .seg.nrrd gets Slicer's list of segments.

    A NRRD has one geometry, so it takes ITK's view of the scan, and notes nibabel's if it differs.
    """
    grid, legend, placed = volume.grid, volume.legend, itk_affine(volume.grid)
    differs = not np.allclose(placed, grid.affine, atol=_SAME)
    affine = (placed if differs else grid.affine)[:3] * _LPS[:, np.newaxis]
    header: dict[str, Any] = {
        "space": "left-posterior-superior",
        "space directions": affine[:, :3].T,
        "space origin": affine[:, 3],
        "kinds": ["domain"] * 3,
    }
    frames = (
        volume.data if volume.frame_axis is None else np.moveaxis(volume.data, volume.frame_axis, 0)
    )
    frames = frames.reshape(
        -1, *(*grid.shape, 1)[:3]
    )  # ITK cannot read two axes in a space of three
    if volume.frame_axis is not None:
        header["space directions"] = np.vstack([np.full(3, np.nan), header["space directions"]])
        header["kinds"].insert(0, "list")

    pairs = dict(legend.nrrd)
    wanted = path.name.lower().endswith(".seg.nrrd") and (volume.frames == 1 or legend.layered)
    if volume.is_labels and (wanted or any(segment.slicer for segment in legend.segments)):
        if volume.record and not legend.layered:
            legend = legend.updated(0, volume.record.names, {})
        pairs |= segment_pairs(legend, frames)
        legend = replace(legend, segments=())
    own = {
        _RECORD: volume.record and volume.record.to_json(),
        _LABELS: volume.is_labels and "yes",
        _LACKS: grid.lacks,
        _AXES: len(grid.shape) == 2 and "2",
        _LEGEND: replace(legend, nrrd={}).to_json(),
        _FORMS: differs and json.dumps(grid.header),
    }
    pairs |= {key: str(value) for key, value in own.items() if value}

    plain = BytesIO()
    nrrd.write(
        plain, frames[0] if volume.frame_axis is None else frames, header, compression_level=1
    )
    fields, voxels = plain.getvalue().split(b"\n\n", 1)
    fields = re.sub(b"\n#.*", b"", fields)  # with the time in them, no two files would be equal
    text = "".join(f"\n{key}:={value}" for key, value in pairs.items())  # pynrrd writes ASCII alone
    path.write_bytes(b"".join([fields, text.encode(errors="surrogateescape"), b"\n\n", voxels]))
