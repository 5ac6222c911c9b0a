"""One `read` and one `write` over a table of formats."""

import os
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from nenomimo.core.errors import OUT_OF_MEMORY, InputError, SeveralSeries, size_text
from nenomimo.core.metrics import whole_numbers
from nenomimo.core.record import Record
from nenomimo.core.volume import Grid, Volume
from nenomimo.io.atomic import PathLike, check_folder, replacing
from nenomimo.io.formats import DICOM, FORMATS, READ_SUFFIXES, WRITE_SUFFIXES, format_of


def read(path: PathLike, *, channel: int | None = None, series: int | None = None) -> Volume:
    """Read a scan or labels, in the file's own array order.

    `channel` picks one channel or time frame of a file with several, counted from 0. `series`
    picks one from a DICOM folder with several; without it, the error lists them.
    """
    path = Path(path).expanduser()
    name, row = path.name or path.resolve().name, None
    if not os.path.exists(path):  # noqa: PTH110 (pathlib raises where it may not look)
        raise InputError(f"There is no file {path}.")
    if path.is_file() and path.stat().st_size == 0:
        raise InputError(f"{name} is empty.")
    try:
        if (row := format_of(path)) is None:
            raise InputError(f"it is not in a known format ({', '.join(READ_SUFFIXES)}).")
        module = import_module(f"nenomimo.io.{row.module}")
        volume = replace(
            module.read(path, series) if row is DICOM else module.read(path), name=name
        )
    except SeveralSeries as error:
        raise SeveralSeries(error.choices, name) from None
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except PermissionError:
        raise InputError(f"You do not have permission to read {path}.") from None
    except MemoryError:
        raise InputError(f"{name}: {OUT_OF_MEMORY}") from None
    except Exception as error:  # each library has its own ways to fail on a damaged file
        kind = row.title if row else "an image"
        raise InputError(
            f"{name} cannot be read as {kind}: it is cut short, damaged or misnamed."
        ) from error
    return volume if channel is None else volume.frame(channel)


def write(
    path: PathLike,
    data: Any,
    *,
    like: Volume | Grid | None = None,
    labels: bool | None = None,
    record: Record | None = None,
) -> None:
    """Write an array or a result on the grid of `like`. An old file stays until all is well.

    Unless `labels` says, booleans and integers from 0 up are marked as labels, but for the scan's
    own data. An array with one more axis in front, such as class probabilities, is written as
    frames. A segmentation brings its record, which is stored in the header; or pass any `record`.
    """
    path = Path(path).expanduser()
    module = writer_for(path)
    if hasattr(data, "record") and hasattr(data, "labels"):
        data, record = data.labels, record or data.record
    data = np.asarray(data)
    if data.ndim < 2 or data.size == 0 or data.dtype.kind not in "biuf":
        raise InputError(f"Cannot write {path.name}: that is not an image of real numbers.")
    if labels is None:
        the_scan = isinstance(like, Volume) and data is like.data and not like.is_labels
        labels = bool(data.dtype.kind in "biu" and not the_scan and data.min() >= 0)
    if labels:
        data = whole_numbers(data, "the array")
    elif data.dtype.kind == "b" or data.dtype == np.float16:
        data = data.astype(np.float32)
    if like is None:
        like = Grid.plain(data.shape[-3:])
    grid = like.grid if isinstance(like, Volume) else like
    if data.shape in (grid.shape, (*grid.shape, 1)):
        data, frame_axis = data.reshape(grid.shape), None
    elif isinstance(like, Volume) and data.shape == like.data.shape:
        frame_axis = like.frame_axis
    elif data.shape[1:] == grid.shape:
        frame_axis = 0
    else:
        raise InputError(
            f"The array is {size_text(data.shape)}, but the scan is {size_text(grid.shape)}."
        )
    with replacing(path) as draft:
        module.write(draft, Volume(data, grid, path.name, frame_axis, labels, record=record))


def writer_for(path: Path) -> Any:
    """The module that writes a path. Call it early, to learn of a bad path before a long fit."""
    row = next((row for row in FORMATS if path.name.lower().endswith(row.writes)), None)
    if row is None:
        raise InputError(f"Cannot write {path.name}: end its name in {', '.join(WRITE_SUFFIXES)}.")
    check_folder(path)
    return import_module(f"nenomimo.io.{row.module}")
