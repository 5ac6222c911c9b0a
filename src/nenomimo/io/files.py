"""One `read` and one `write` over a table of formats."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nenomimo.core.errors import InputError, size_text
from nenomimo.core.jit import Array
from nenomimo.core.metrics import whole_numbers
from nenomimo.core.record import Record
from nenomimo.core.volume import Grid, Volume

PathLike = str | os.PathLike[str]


class Format(NamedTuple):
    """A module of this package with `read(path)` and, for some suffixes, `write(path, volume)`."""

    title: str
    module: str
    reads: tuple[str, ...]
    writes: tuple[str, ...] = ()
    placed: bool = True  # it holds a position in the scanner


FORMATS = (
    Format("NIfTI", "nifti", (".nii.gz", ".nii"), (".nii.gz", ".nii")),
    Format("TIFF", "tiff", (".tif", ".tiff"), (".tif", ".tiff"), placed=False),
    Format("a picture", "picture", (".png", ".jpg", ".jpeg"), placed=False),
)
READ_SUFFIXES = tuple(suffix for row in FORMATS for suffix in row.reads)
WRITE_SUFFIXES = tuple(suffix for row in FORMATS for suffix in row.writes)


def format_of(path: Path) -> Format | None:
    """The format that a path's name announces."""
    return next((row for row in FORMATS if path.name.lower().endswith(row.reads)), None)


def read(path: PathLike, *, channel: int | None = None) -> Volume:
    """Read a scan or labels, in the file's own array order.

    `channel` picks one channel or time frame of a file with several, counted from 0.
    """
    path = Path(path).expanduser()
    if not path.exists():
        raise InputError(f"There is no file {path}.")
    row = format_of(path)
    if row is None:
        raise InputError(f"{path.name} is not in a known format ({', '.join(READ_SUFFIXES)}).")
    if path.stat().st_size == 0:
        raise InputError(f"{path.name} is empty.")
    module = import_module(f"nenomimo.io.{row.module}")
    try:
        volume = replace(module.read(path), name=path.name)
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None
    except PermissionError:
        raise InputError(f"You do not have permission to read {path}.") from None
    except Exception as error:  # each library has its own ways to fail on a damaged file
        raise InputError(
            f"{path.name} cannot be read as {row.title}: it is cut short, damaged or misnamed."
        ) from error
    return volume if channel is None else volume.frame(channel)


def write(
    path: PathLike,
    data: Array,
    *,
    like: Volume | Grid | None = None,
    labels: bool | None = None,
    record: Record | None = None,
) -> None:
    """Write an array on the grid of `like`. An existing file is replaced only once all is well.

    Integer and boolean arrays are marked as labels, unless `labels` is False. An array with one
    more axis in front, such as class probabilities, is written as frames. A result's `record`
    is stored in the header.
    """
    path = Path(path).expanduser()
    module = writer_for(path)
    data = np.asarray(data)
    if labels is None:
        labels = data.dtype.kind in "biu"
    if labels:
        data = whole_numbers(data, "the array")
    if like is None:
        like = Grid.plain(data.shape[-3:])
    grid = like.grid if isinstance(like, Volume) else like
    if data.shape == grid.shape:
        frame_axis = None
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


def check_folder(path: Path) -> None:
    """Refuse a path that no file could be written to."""
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder.")
    if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise InputError(f"Cannot write {path}: it is read-only.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft beside `path`, which takes its place in one step when it is whole and on disk."""
    target = path.resolve()
    try:
        with tempfile.TemporaryDirectory(prefix=".saving-", dir=target.parent) as folder:
            draft = Path(folder, path.name)
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def stem(name: str) -> str:
    """A file's name without the suffix of its format."""
    suffix = next((s for s in READ_SUFFIXES if name.lower().endswith(s)), "")
    return name[: len(name) - len(suffix)]
