"""Give each scan and task a labels file of its own."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count, takewhile
from pathlib import Path, PurePath
from typing import Any

from nenomimo.batch.receipts import FOLDER, Receipt, contents_of, kept_file, refile
from nenomimo.batch.search import Found, absolute, find_scans, identity
from nenomimo.core.errors import InputError, SeriesKey
from nenomimo.core.record import Record
from nenomimo.io.formats import stem

_LONGEST_STEM = 220  # bytes, which leaves room for our ending in the 255 of a file's name


@dataclass(frozen=True)
class Recipe:
    """What is done to every scan."""

    record: Record
    roi: bool = False
    mask: Path | None = None
    mask_beside: str | None = None
    contrasts_beside: tuple[str, ...] = ()
    channel: int | None = None
    series: SeriesKey | None = None
    suffix: str = ".nii.gz"
    overwrite: bool = False
    parts: bool = False  # of the tumour that `roi` finds

    def contrasts_for(self, scan: Path) -> list[Path]:
        """A scan's other contrasts."""
        return [scan.parent / name for name in self.contrasts_beside]

    def mask_for(self, scan: Path) -> Path | None:
        """A scan's mask."""
        return scan.parent / self.mask_beside if self.mask_beside else self.mask


@dataclass(frozen=True)
class Job:
    """One scan. Paths are absolute, so that they mean the same on every worker."""

    scan: Path
    name: str  # of the scan, as short as tells it from the others
    folder: Path
    labels: str  # within the folder
    series: SeriesKey | None = None
    named: bool = True  # by the user, and not met in a folder

    def task(self, recipe: Recipe) -> list[Any]:
        """What, besides the scan's path, makes an output another one."""
        return ["parts" if recipe.parts else recipe.roi, recipe.channel, self.series]


def plan(inputs: Sequence[Path], pattern: str, folder: Path, recipe: Recipe) -> list[Job]:
    """Outputs mirror the scans' own folders. A scan keeps the output of an earlier run."""
    scans = _without_helpers(find_scans(inputs, pattern), recipe)
    outputs = {identity(folder / receipt.labels) for receipt in Receipt.all_in(folder)}
    scans = [scan for scan in scans if identity(scan.path) not in outputs]
    if not scans:
        raise InputError(f"No scans were found in {', '.join(map(str, inputs))}.")
    (folder / FOLDER).mkdir(parents=True, exist_ok=True)
    names = _Names(folder, recipe, [scan.path for scan in scans])
    jobs = []
    for scan, name in zip(scans, short_names([scan.path for scan in scans]), strict=True):
        series = recipe.series if scan.series is None else scan.series
        name += "" if scan.series is None else f" series {series}"
        job = Job(scan.path, name, folder, "", series, scan.named)
        jobs.append(replace(job, labels=names.of(job)))
    return jobs


def _without_helpers(scans: list[Found], recipe: Recipe) -> list[Found]:
    """A mask or a contrast that was met in a folder is no scan of its own."""
    names = {recipe.mask_beside, *recipe.contrasts_beside}
    leading = [scan.path for scan in scans if scan.path.name not in names]
    helpers = {
        identity(absolute(helper))
        for scan in leading
        for helper in filter(None, [recipe.mask_for(scan), *recipe.contrasts_for(scan)])
    }
    return [
        scan
        for scan in scans
        if scan.named or not (scan.path.name in names or identity(scan.path) in helpers)
    ]


def short_names(paths: Sequence[PurePath]) -> list[str]:
    """Each path without the folders that all share. On several drives, the drive leads."""
    levels = zip(*(path.parent.parts for path in paths), strict=False)
    shared = len([*takewhile(lambda level: len({*map(os.path.normcase, level)}) == 1, levels)])
    drives = [[] if shared else [re.sub(r"\W+", "_", path.anchor).strip("_")] for path in paths]
    return [
        "/".join([*drive, *path.parts[shared or 1 :]])
        for drive, path in zip(drives, paths, strict=True)
    ]


class _Names:
    """The names in an output folder, and whose they are."""

    def __init__(self, folder: Path, recipe: Recipe, scans: list[Path]) -> None:
        self._folder, self._recipe = folder, recipe
        refile(folder)
        # Compared without case, as Windows and macOS do.
        self._taken = {str(path).casefold() for path in [*scans, recipe.mask]}
        self._by_scan: dict[str, list[Receipt]] = {}
        self._orphans: list[Receipt] = []  # whose scans have moved, or are gone
        for receipt in Receipt.all_in(folder):
            gone = not os.path.exists(receipt.scan)  # noqa: PTH110
            if gone and receipt.digests and not (folder / receipt.labels).exists():
                kept_file(folder, receipt.labels, ".json").unlink(missing_ok=True)
                continue
            self._taken.add(str(folder / receipt.labels).casefold())
            if receipt.labels.endswith(recipe.suffix):
                self._by_scan.setdefault(os.path.realpath(receipt.scan), []).append(receipt)
                self._orphans += [receipt] * gone

    def of(self, job: Job) -> str:
        """The name that a job had, at this path or another, or else a new one that it claims."""
        task = job.task(self._recipe)
        for receipt in self._by_scan.get(os.path.realpath(job.scan), []):
            if receipt.task == task:
                return receipt.labels
        if moved := self._moved(job):
            self._orphans.remove(moved)
            replace(moved, scan=str(job.scan)).save(self._folder)
            return moved.labels
        for labels in self._choices(job):
            if (key := str(self._folder / labels).casefold()) not in self._taken:
                self._taken.add(key)
                if Receipt(str(job.scan), labels, task=task).claim(self._folder):
                    break
        return labels

    def _moved(self, job: Job) -> Receipt | None:
        if orphans := [each for each in self._orphans if each.task == job.task(self._recipe)]:
            with suppress(OSError):
                contents = contents_of(job.scan)
                return next((each for each in orphans if each.is_from(contents)), None)
        return None

    def _choices(self, job: Job) -> Iterator[str]:
        folders, slash, start = stem(job.name).rpartition("/")
        while len(os.fsencode(start)) > _LONGEST_STEM:
            start = start[:-1]
        kind = "parts" if self._recipe.parts else "roi" if self._recipe.roi else "labels"
        start = f"{folders}{slash}{start}_{kind}"
        return (f"{start}{f'_{n}' * (n > 1)}{self._recipe.suffix}" for n in count(1))
