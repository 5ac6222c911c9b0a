"""One `read` and one `write` over a table of formats."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from nenomimo.core.errors import OUT_OF_MEMORY, InputError, SeriesKey, SeveralSeries, size_text
from nenomimo.core.image.grid import Grid
from nenomimo.core.image.labels import whole_numbers
from nenomimo.core.image.legend import Legend
from nenomimo.core.image.resampling import on_grid_around, resample
from nenomimo.core.image.volume import Volume
from nenomimo.core.kernels.jit import Array
from nenomimo.core.record import Record
from nenomimo.io.atomic import PathLike, check_folder, expanded, replacing
from nenomimo.io.formats import DICOM, FORMATS, READ_SUFFIXES, WRITE_SUFFIXES, format_of


def read(path: PathLike, *, channel: int | None = None, series: SeriesKey | None = None) -> Volume:
    """Read a scan or labels.

    Parameters
    ----------
    path : str or path-like
        A file, or a folder of DICOM files.
    channel : int, optional
        One channel or time frame, counted from 0.
    series : int or str, optional
        One of a DICOM folder's series, by its number, or as ``"4.2"`` where several share one.
        Without it, the error lists them.

    Returns
    -------
    Volume
        The voxels in the file's own array order, and their grid.
    """
    path = expanded(path)
    name = path.name or path.resolve().name
    if not os.path.exists(path):  # noqa: PTH110 (pathlib raises where it may not look)
        raise InputError(f"There is no file {path}.")
    if path.is_file() and path.stat().st_size == 0:
        raise InputError(f"{name} is empty.")
    with explained(name):
        if (row := format_of(path)) is None:
            raise InputError(f"it is not in a known format ({', '.join(READ_SUFFIXES)}).")
    with explained(name, row.title):
        module = import_module(f"nenomimo.io.{row.module}")
        volume = module.read(path, series) if row is DICOM else module.read(path)
    volume = replace(volume, name=name, source=str(path.absolute()))
    return volume if channel is None else volume.frame(channel)


@contextmanager
def explained(name: str, kind: str = "an image") -> Iterator[None]:
    """Put any failure to read a file or a folder in our own words, and under its name."""
    try:
        yield
    except SeveralSeries as error:
        raise SeveralSeries(error.choices, error.descriptions, name) from None
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except PermissionError:
        raise InputError(f"You do not have permission to read {name}.") from None
    except MemoryError:
        raise InputError(f"{name}: {OUT_OF_MEMORY}") from None
    except Exception as error:  # each library has its own ways to fail on a damaged file
        raise InputError(
            f"{name} cannot be read as {kind}: it is cut short, damaged or misnamed."
        ) from (None if kind == DICOM.title else error)  # pydicom quotes the header


def write(
    path: PathLike,
    data: Any,
    *,
    like: Volume | Grid | None = None,
    labels: bool | None = None,
    record: Record | None = None,
) -> None:
    """Write an array, a volume or a result. An old file stays until the new one is whole.

    Parameters
    ----------
    path : str or path-like
        The file. Its ending chooses the format: .dcm is a DICOM SEG, which needs `like` to be a
        scan that was read from DICOM, and carries its patient's identifiers.
    data : ndarray, Volume, Segmentation, Stack or Roi
        An array with one more axis in front, such as class probabilities, is written as frames.
    like : Volume or Grid, optional
        The grid to write on. By default that of a volume or a result. Labels that are written like
        other labels keep their names, colours and other details.
    labels : bool, optional
        Whether to mark the file as labels. By default booleans and integers from 0 up are, but for
        a scan's own data.
    record : Record, optional
        Settings and names for the header. A segmentation brings its own.
    """
    path = expanded(path)
    module, legend = writer_for(path), Legend()
    if isinstance(data, Volume):
        if like is not None and path.suffix.lower() in DICOM.writes:
            data, labels = _on_scan(data, like), True
        elif like is not None:
            raise InputError("A volume has a grid of its own: leave out like=, or pass its .data.")
        data, like = data.data, data
    if like is None and hasattr(data, "grid"):  # a result
        frame_axis = getattr(data, "frame_axis", None)
        like = data.grid if frame_axis is None else Volume(data.labels, data.grid, "", frame_axis)
    if hasattr(data, "grid") and hasattr(data, "mask"):
        data, edited = data.mask, False
    elif hasattr(data, "labels"):
        data, record, edited = data.labels, record or getattr(data, "record", None), False
    else:
        edited = isinstance(like, Volume) and labels is not False and _passes_on(like, data)
    data = np.asarray(data)
    if data.ndim < 2 or data.size == 0 or data.dtype.kind not in "biuf":
        raise InputError(f"Cannot write {path.name}: that is not an image of real numbers.")
    unchanged = isinstance(like, Volume) and data is like.data
    if labels is None:
        labels = edited if unchanged else bool(data.dtype.kind in "biu" and data.min() >= 0)
    if isinstance(like, Volume) and edited and labels and data.shape == like.data.shape:
        legend = like.legend
        if record is None and like.record:  # its settings would not make the edited labels
            record = like.record if unchanged else Record(names=like.record.names)
    if record and legend.segments and not legend.layered:
        legend = legend.updated(0, record.names, {})
    if labels:
        data = whole_numbers(data, "the array")
    elif data.dtype.kind == "b" or data.dtype == np.float16:
        data = data.astype(np.float32)
    volume = _placed(data, like or Grid.plain(data.shape[-3:]))
    with replacing(path) as draft:
        module.write(draft, replace(volume, is_labels=labels, record=record, legend=legend))


def _on_scan(labels: Volume, scan: Volume | Grid) -> Volume:
    """For a SEG, which cannot keep a grid of its own."""
    grid = scan.grid if isinstance(scan, Volume) else scan
    if (placed := on_grid_around(labels, grid)) is None and not grid.orientation_from(labels.grid):
        raise InputError("The labels' voxels are not the scan's: resample them onto it first.")
    return placed or resample(labels, like=grid, labels=True)


def _passes_on(like: Volume, data: Any) -> bool:
    """Whether a volume is labels, if anything hangs on that: looking at its voxels takes time."""
    return bool(data is like.data or like.record or like.legend != Legend()) and like.holds_labels


def _placed(data: Array, like: Volume | Grid) -> Volume:
    grid = like.grid if isinstance(like, Volume) else like
    if data.shape in (grid.shape, (*grid.shape, 1)):
        return Volume(data.reshape(grid.shape), grid)
    if isinstance(like, Volume) and data.shape == like.data.shape:
        return Volume(data, grid, frame_axis=like.frame_axis)
    if data.shape[1:] == grid.shape:
        return Volume(data, grid, frame_axis=0)
    raise InputError(
        f"The array is {size_text(data.shape)}, but the scan is {size_text(grid.shape)}."
    )


def writer_for(path: Path) -> Any:
    """The module that writes a path. Call it early, to learn of a bad path before a long fit."""
    row = next((row for row in FORMATS if path.name.lower().endswith(row.writes)), None)
    if row is None:
        raise InputError(f"Cannot write {path.name}: end its name in {', '.join(WRITE_SUFFIXES)}.")
    check_folder(path)
    if row is DICOM and path.exists():
        from nenomimo.io.dicom.headers import holds_scan  # pydicom is slow to load

        if path.stat().st_size and holds_scan(path):
            raise InputError(f"{path.name} is part of a scan, and is never replaced.")
    return import_module(f"nenomimo.io.{'dicom.seg_writer' if row is DICOM else row.module}")
