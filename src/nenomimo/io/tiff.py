"""TIFF, ImageJ TIFF and OME-TIFF, through tifffile."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from nenomimo.core.errors import InputError
from nenomimo.core.image.grid import Grid
from nenomimo.core.image.legend import Legend
from nenomimo.core.image.volume import Volume
from nenomimo.core.kernels.jit import Array
from nenomimo.core.limits import check_size
from nenomimo.core.record import Record
from nenomimo.io.picture import without_colour
from nenomimo.io.units import MILLIMETRES

# From the range that TIFF leaves for private use.
_RECORD_TAG, _GRID_TAG, _LEGEND_TAG = _TAGS = 65100, 65101, 65102
_LABELS = "napari-nenomimo labels"  # in the Software tag


def read(path: Path) -> Volume:
    """Read the first image of a file, with its spacing if it has one."""
    with tifffile.TiffFile(path) as file:
        data, axes = _pixels(file)
        expected = (file.imagej_metadata or {}).get("images", 1)
        file.filehandle.seek(file.pages.next_page_offset)  # it holds 0 after the last page
        if data.size < expected * file.pages[0].size or any(file.filehandle.read(4)):
            raise OSError("fewer pages than the file promises")
        spacing = _ome_spacing(file) if file.is_ome else _imagej_spacing(file)
        is_labels = file.pages[0].software == _LABELS
        record, placed, legend = map(file.pages[0].tags.valueof, _TAGS)
    colours = 3 if axes.endswith("S") else 1
    if axes.endswith("S"):
        data = without_colour(data)
    # Planar samples are how tifffile itself stores a stack of 3 or 4 slices.
    axes = axes.replace("SYX", "ZYX") if axes == "SYX" else axes[: data.ndim]
    kept = [i for i, axis in enumerate(axes) if data.shape[i] > 1 or axis in "YX"]
    data, axes = data.reshape([data.shape[i] for i in kept]), "".join(axes[i] for i in kept)
    depth = axes.find("Z") if "Z" in axes else max(axes.rfind("Q"), axes.rfind("I"))
    frames = [i for i, axis in enumerate(axes) if axis not in "YX" and i != depth]
    if len(frames) > 1:
        raise InputError("it has both channels and time frames: save one of them alone.")
    shape = tuple(n for i, n in enumerate(data.shape) if i not in frames)
    steps = spacing[-len(shape) :]
    grid = Grid.plain(shape, None if None in steps else steps)
    stored: Any = json.loads(placed) if placed else {"shape": ()}
    if [n for n in stored["shape"] if n > 1] == [n for n in shape if n > 1] and frames in ([], [0]):
        grid = Grid(tuple(stored["shape"]), np.array(stored["affine"]))
        grid = replace(grid, header=stored.get("forms")).lacking(stored["lacks"])
        data = data.reshape(data.shape[: len(frames)] + grid.shape)
    volume = Volume(data, grid, "", frames[0] if frames else None, is_labels, colours)
    return replace(volume, record=Record.stored(record), legend=Legend.stored(legend) or Legend())


def _pixels(file: tifffile.TiffFile) -> tuple[Array, str]:
    """The image and its axes. Slices that were appended one by one are each a series."""
    first = file.series[0]
    alike = [series for series in file.series if series.shape == first.shape]
    check_size((len(alike),) * (len(alike) > 1) + first.shape, 2 * first.dtype.itemsize)
    if len(alike) == 1:
        return first.asarray(), first.axes
    if first.axes not in ("YX", "YXS"):
        raise InputError(f"it holds {len(alike)} separate images: save one of them alone.")
    return np.array([series.asarray() for series in alike]), "Z" + first.axes


def _in_millimetres(size: Any, unit: str | None) -> Any:
    return float(size) * MILLIMETRES[unit] if size is not None and unit in MILLIMETRES else None


def _ome_spacing(file: tifffile.TiffFile) -> tuple[Any, ...]:
    image = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]
    pixels = (image[0] if isinstance(image, list) else image)["Pixels"]
    names = [f"PhysicalSize{axis}" for axis in "ZYX"]
    return tuple(_in_millimetres(pixels.get(n), pixels.get(f"{n}Unit", "µm")) for n in names)


def _imagej_spacing(file: tifffile.TiffFile) -> tuple[Any, ...]:
    page, notes = file.pages[0], file.imagej_metadata or {}
    # Dots per inch are a printer's default, not a measurement.
    metric = {3: "cm", 4: "mm", 5: "um"}.get(page.resolutionunit)
    unit = notes.get("unit", metric)
    x, y = (1 / dots if dots else 0 for dots in page.resolution)
    z = notes.get("spacing", 1 if "unit" in notes else None)  # ImageJ leaves out a spacing of 1
    sizes = (z, notes.get("zunit", unit)), (y, notes.get("yunit", unit)), (x, unit)
    return tuple(_in_millimetres(*size) for size in sizes)


def write(path: Path, volume: Volume) -> None:
    """Write OME-TIFF if the name asks for it or ImageJ cannot hold the type, else ImageJ's."""
    grid, data = volume.grid, volume.data
    spacing = grid.spacing
    if len(grid.shape) == 3 and grid.shape[2] == 1:  # it would be taken for a pixel's samples
        data, spacing = data.squeeze(2 + (volume.frame_axis == 0)), spacing[:2]
    axes = "ZYX"[-len(spacing) :]
    if volume.frame_axis is not None:
        data, axes = np.moveaxis(data, min(volume.frame_axis, data.ndim - 1), 0), "T" + axes
    ome = path.stem.lower().endswith(".ome") or data.dtype.char not in "BHhf"
    metadata: dict[str, Any] = {"axes": axes}
    options: dict[str, Any] = {"software": _LABELS} if volume.is_labels else {}
    if grid.calibrated and ome:
        for axis, step in zip("XYZ", spacing[::-1], strict=False):
            metadata |= {f"PhysicalSize{axis}": step, f"PhysicalSize{axis}Unit": "mm"}
    elif grid.calibrated:
        metadata |= {"unit": "mm", "spacing": spacing[0] if "Z" in axes else 1}
        options["resolution"] = (1 / spacing[-1], 1 / spacing[-2])
    options |= {"ome": ome, "imagej": not ome, "photometric": "minisblack", "compression": "zlib"}
    placed = {"shape": grid.shape, "affine": grid.affine.tolist(), "lacks": grid.lacks}
    texts = {
        _RECORD_TAG: volume.record and volume.record.to_json(),
        _GRID_TAG: json.dumps(placed | {"forms": grid.header}),
        _LEGEND_TAG: volume.legend.to_json(),
    }
    tags = [(code, "s", 0, text, True) for code, text in texts.items() if text]
    tifffile.imwrite(path, data, metadata=metadata, extratags=tags, **options)
