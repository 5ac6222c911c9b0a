"""Replace a file in one step, or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nenomimo.core.errors import InputError

PathLike = str | os.PathLike[str]
DRAFT = ".saving-"  # the start of the name of a draft's folder


def expanded(path: PathLike) -> Path:
    """A path with ~ as the home folder. pathlib would raise on a file whose name starts with ~."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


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
    # Not by tempfile: on Windows a file from its private folders stays shut to other users.
    folder = target.parent / (DRAFT + secrets.token_hex(6))
    draft = folder / path.name
    try:
        folder.mkdir()
        if target.exists():  # it may be private, and then so is its draft
            draft.touch(target.stat().st_mode | 0o600)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)
