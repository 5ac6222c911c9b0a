"""Find the scans, and give each a labels file of its own."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from itertools import count
from pathlib import Path

from nenomimo.batch.receipts import FOLDER, Receipt
from nenomimo.core.errors import InputError
from nenomimo.core.record import Record
from nenomimo.io.formats import DICOM, companions, format_of, stem


@dataclass(frozen=True)
class Recipe:
    """What is done to every scan."""

    record: Record
    roi: bool = False
    mask: Path | None = None
    mask_beside: str | None = None
    contrasts_beside: tuple[str, ...] = ()
    channel: int | None = None
    series: int | None = None
    suffix: str = ".nii.gz"
    overwrite: bool = False


@dataclass(frozen=True)
class Job:
    """One scan. Paths are absolute, so that they mean the same on every worker."""

    scan: Path
    name: str  # of the scan, as short as tells it from the others
    folder: Path
    labels: str  # within the folder


def absolute(path: Path) -> Path:
    """A full path in which links keep their names."""
    return Path(os.path.abspath(path.expanduser()))  # noqa: PTH100


def plan(inputs: Sequence[Path], pattern: str, folder: Path, recipe: Recipe) -> list[Job]:
    """Outputs mirror the scans' own folders. A scan keeps the output of an earlier run."""
    earlier = {receipt.labels: Path(receipt.scan) for receipt in Receipt.all_in(folder)}
    helpers = {recipe.mask_beside, *recipe.contrasts_beside}
    left_out = {recipe.mask, *(folder / labels for labels in earlier)}
    found: dict[Path, None] = {}
    for given in map(absolute, inputs):
        inside = _search(given, pattern, folder) if given.is_dir() else None
        found |= dict.fromkeys(
            [given]
            if inside is None
            else (p for p in inside if p not in left_out and p.name not in helpers)
        )
    if not found:
        raise InputError(f"No scans were found in {', '.join(map(str, inputs))}.")

    root = Path(os.path.commonpath([scan.parent for scan in found]))
    kept = {scan: labels for labels, scan in earlier.items() if labels.endswith(recipe.suffix)}
    # Compared without case, as Windows and macOS do. The outputs of a scan that has moved are free.
    taken = {
        str(folder / labels).casefold()
        for labels, scan in earlier.items()
        if scan.exists() or scan in found
    }
    taken |= {str(path).casefold() for path in [*found, recipe.mask]}
    jobs = []
    for scan in found:
        name = scan.relative_to(root).as_posix()
        choices = (
            f"{stem(name)}_{'roi' if recipe.roi else 'labels'}{f'_{n}' * (n > 1)}{recipe.suffix}"
            for n in count(1)
        )
        labels = kept.get(scan) or next(
            c for c in choices if str(folder / c).casefold() not in taken
        )
        taken.add(str(folder / labels).casefold())
        jobs.append(Job(scan, name, folder, labels))
    return jobs


def _search(top: Path, pattern: str, output: Path) -> Iterator[Path]:
    """Files of a known format, and folders of DICOM files, but no earlier results."""
    entries = sorted(path for path in top.iterdir() if not path.name.startswith("."))
    kinds = {path: format_of(path) for path in entries if not path.is_dir()}
    if any(kind is DICOM and path.name != "DICOMDIR" for path, kind in kinds.items()):
        yield from [top] if fnmatch(top.name, pattern) else []
        # Pictures beside DICOM files are a viewer's thumbnails.
        kinds = {path: kind for path, kind in kinds.items() if kind and kind.module != "picture"}
    halves = {other for path in kinds if ".hdr" in path.name.lower() for other in companions(path)}
    for path in entries:
        if path.is_dir():
            if (
                path != output
                and not (path / FOLDER).is_dir()
                and path.resolve() not in (top.resolve(), *top.resolve().parents)
            ):
                yield from _search(path, pattern, output)
        elif (
            kinds.get(path) not in (None, DICOM)
            and path not in halves
            and fnmatch(path.name, pattern)
        ):
            yield path
