"""Find the scans among files and folders, each once."""

import os
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from nenomimo.batch.receipts import FOLDER, SUPERSEDED, Receipt
from nenomimo.core.errors import InputError, SeriesKey
from nenomimo.io.atomic import expanded
from nenomimo.io.formats import DICOM, Format, companions, format_of


class Found(NamedTuple):
    """A file, or a folder of DICOM files."""

    path: Path
    named: bool  # by the user, and not met in a folder
    series: SeriesKey | None = None  # if its slices were named, and the folder holds others


def absolute(path: Path) -> Path:
    """A full path in which links keep their names."""
    return Path(os.path.abspath(expanded(path)))  # noqa: PTH100


def identity(path: Path) -> Hashable:
    """The same for every link to a file, and for both halves of a header and its voxels."""
    path = min([path, *companions(path)], key=lambda half: "hdr" not in half.name.lower()[-6:])
    with suppress(OSError):
        if (status := path.stat()).st_ino:  # some network drives have none
            return status.st_dev, status.st_ino
    return os.path.realpath(path)


def find_scans(inputs: Sequence[Path], pattern: str) -> list[Found]:
    """The files that are named, and those in the folders that are. Real paths go before links."""
    paths = [absolute(path) for path in inputs]
    slices = [path for path in paths if not os.path.isdir(path) and _format(path) is DICOM]  # noqa: PTH112
    folders = [path for path in paths if os.path.isdir(path)]  # noqa: PTH112
    found = [Found(path, True) for path in paths if path not in {*slices, *folders}]
    found += [*_series_of(slices), *_search(folders, pattern)]
    first: dict[Hashable, Found] = {}
    for each in sorted(found, key=lambda each: os.path.islink(each.path)):  # noqa: PTH114
        first.setdefault((identity(each.path), each.series), each)
    order = {path: place for place, path in reversed([*enumerate(paths)])}

    def place(each: Found) -> tuple[int, Path]:
        above = (order.get(path, len(paths)) for path in (each.path, *each.path.parents))
        return min(above), each.path

    return sorted(first.values(), key=place)


def _format(path: Path) -> Format | None:
    with suppress(OSError):
        return format_of(path)
    return None


def _series_of(slices: list[Path]) -> Iterator[Found]:
    """Slices stand for their series, which takes the folder's name: theirs may be the patient's."""
    by_folder = defaultdict(set)
    for path in slices:
        by_folder[path.parent].add(path)
    for folder, named in by_folder.items():
        from nenomimo.io.dicom.headers import files_in
        from nenomimo.io.dicom.series import series_among

        yield from (Found(path, True) for path in named if not path.exists())
        try:
            found = series_among(
                sorted({*files_in(folder, below=False), *filter(Path.exists, named)})
            )
        except InputError, OSError:  # reading it will fail too, and say why
            yield Found(folder, True)
            continue
        for key, series in found.items():
            if named.isdisjoint(series.files):
                continue
            if series.is_one_file:
                yield Found(series.files[0], True)
            else:
                yield Found(folder, True, key if len(found) > 1 else None)


def _search(tops: list[Path], pattern: str) -> Iterator[Found]:
    """Files of a known format, and folders of DICOM images, but not the labels of earlier runs."""
    waiting, seen, outputs = deque(tops), set(), set()
    above = {identity(parent) for top in tops for parent in top.resolve().parents}
    while waiting:
        folder = waiting.popleft()
        if identity(folder) in seen or (folder not in tops and identity(folder) in above):
            continue
        seen.add(identity(folder))
        try:
            entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
            below = [path for path in entries if path.is_dir()]
        except OSError:  # it may hold scans, so it is listed as one that failed
            yield Found(folder, False)
            continue
        if (folder / FOLDER).is_dir():
            outputs |= {folder / SUPERSEDED, *(folder / r.labels for r in Receipt.all_in(folder))}
        for path in (path for path in below if path not in outputs):
            (waiting.append if path.is_symlink() else waiting.appendleft)(path)
        files = [path for path in entries if path not in outputs and not path.is_dir()]
        scans = (path for path in _scans_in(folder, files) if fnmatch(path.name, pattern))
        yield from (Found(path, False) for path in scans)


def _scans_in(folder: Path, files: list[Path]) -> list[Path]:
    kinds = {path: kind for path in files if (kind := _format(path))}
    others = [path for path, kind in kinds.items() if kind is not DICOM]
    if len(others) < len(kinds):
        from nenomimo.io.dicom.headers import holds_scan

        if any(holds_scan(path) for path, kind in kinds.items() if kind is DICOM):
            # Pictures beside DICOM files are a viewer's thumbnails.
            return [folder, *(path for path in others if kinds[path].module != "picture")]
    return others
