"""Sort a folder into cases, by names alone wherever that is possible, so that it is quick."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path, PurePath

from nenomimo.batch.receipts import FOLDER, Receipt
from nenomimo.core.errors import InputError, SeriesKey
from nenomimo.io.formats import DICOM, FORMATS, is_dicom, stem
from nenomimo.io.naming import Case, case_at, contrast_of, names_labels, rank

MOST_FILES = 2_000_000
_SCANS = tuple(suffix for row in FORMATS if row is not DICOM for suffix in row.reads)
_PICTURES = next(row.reads for row in FORMATS if row.module == "picture")
_NOT_ANATOMY = {"func", "fmap", "sourcedata", "code", "__MACOSX"}  # folders, most of them BIDS's


@dataclass(frozen=True)
class Files:
    """Where one case is kept."""

    case: Case
    name: str  # within the worklist
    scans: tuple[Path, ...]  # files, or folders of DICOM images. The first gives the grid.
    labels: tuple[Path, ...] = ()  # made earlier, and never written to
    doubts: tuple[str, ...] = ()
    study: str = field(
        default="", repr=False
    )  # for DICOM, what tells it from others in its folders
    series: SeriesKey | None = None
    channel: int | None = None


def find_cases(folder: Path) -> list[Files]:
    """The cases under a folder, or those that `batch` wrote to it, with the doubtful first."""
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}.")
    receipts = [each for each in Receipt.all_in(folder) if each.digests]
    if receipts:
        return _from_batch(folder, receipts)
    files, dicom = _walk(folder)
    if not (cases := [*_from_files(folder, files), *_from_dicom(folder, dicom)]):
        raise InputError(f"No scans were found in {folder}.")
    return _unique(sorted(cases, key=lambda files: natural(files.name)))


def natural(name: str) -> list[str]:
    """A key that puts p2 before p10."""
    return [
        part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name.casefold())
    ]


def _unique(cases: list[Files]) -> list[Files]:
    seen: Counter[str] = Counter()
    made = []
    for files in cases:
        seen[key := files.name.casefold()] += 1
        made.append(replace(files, name=f"{files.name} ({seen[key]})") if seen[key] > 1 else files)
    return made


def _walk(top: Path) -> tuple[list[Path], list[list[Path]]]:
    """Files of the other formats, and each folder's DICOM files."""
    files, dicom, seen, count = list[Path](), list[list[Path]](), set[tuple[int, int]](), 0
    for at, below, names in os.walk(top, followlinks=True):
        folder, status = Path(at), os.stat(at)  # noqa: PTH116
        place, count = (status.st_dev, status.st_ino), count + len(names)
        if count > MOST_FILES:
            raise InputError(f"{top} holds over {MOST_FILES:,} files: choose a folder within it.")
        if (status.st_ino and place in seen) or (FOLDER in below and folder != top):
            below.clear()  # a loop of links, or our own output
            continue
        seen.add(place)
        below[:] = sorted(name for name in below if name[0] != "." and name not in _NOT_ANATOMY)
        names = sorted(name for name in names if name[0] != ".")
        known = [name for name in names if name.lower().endswith(_SCANS)]
        others = [folder / name for name in sorted({*names} - {*known}) if name != "DICOMDIR"]
        if any(_is_slice(others[at]) for at in {0, len(others) // 2, len(others) - 1} if others):
            dicom.append(others)
            known = [name for name in known if not name.lower().endswith(_PICTURES)]  # thumbnails
        files += [folder / name for name in known if not name.lower().endswith((".img", ".img.gz"))]
    volumes = any(not path.name.lower().endswith(_PICTURES) for path in files) or dicom
    return [
        path for path in files if not (volumes and path.name.lower().endswith(_PICTURES))
    ], dicom


def _is_slice(path: Path) -> bool:
    with suppress(OSError):
        return path.suffix not in (".json", ".tsv", ".csv", ".bval", ".bvec") and is_dicom(path)
    return False


def _from_files(top: Path, paths: list[Path]) -> Iterator[Files]:
    scans: dict[tuple[PurePath, str], list[Path]] = defaultdict(list)
    labels: dict[tuple[PurePath, str], list[Path]] = defaultdict(list)
    for path in paths:
        if names_labels(path):
            labels[case_at(path)].append(path)
        elif "derivatives" not in path.parts[len(top.parts) :]:
            scans[case_at(path)].append(path)
    for (folder, name), group in _joined(top, scans, labels).items():
        within = PurePath(*folder.parts[len(top.parts) :], name).as_posix()
        group.sort(key=lambda path: (rank(path.name), path))
        drawn = [path for path in labels[folder, name] if not _is_brain_mask(path.name)]
        yield Files(Case.at(folder, name), within, tuple(group), tuple(drawn))


def _is_brain_mask(name: str) -> bool:
    return "brain" in name.lower() and "mask" in name.lower()


def _joined(
    top: Path,
    scans: dict[tuple[PurePath, str], list[Path]],
    labels: dict[tuple[PurePath, str], list[Path]],
) -> dict[tuple[PurePath, str], list[Path]]:
    """In a folder for each patient, names that we do not know are contrasts too.

    That shows in a folder whose scans are all of different contrasts, or whose names are words
    that come again in other folders. In any doubt the cases stay apart.
    """
    names, inside = Counter(name for _, name in scans), defaultdict(list)
    for folder, name in [*scans]:
        inside[folder].append(name)
    for folder, own in inside.items():
        kinds = [contrast_of(path.name) for name in own for path in scans[folder, name]]
        distinct = None not in kinds and len({*kinds}) == len(kinds) > 1
        repeated = all(names[name] > 1 and not any(map(str.isdigit, name)) for name in own)
        whole = all(path.parent == folder for name in own for path in scans[folder, name])
        if len(folder.parts) > len(top.parts) and whole and (distinct or repeated):
            for groups in (scans, labels):
                moved = [path for name in own for path in groups.pop((folder, name), [])]
                groups[folder.parent, folder.name] += moved
    return scans


def _from_dicom(top: Path, folders: list[list[Path]]) -> Iterator[Files]:
    studies: dict[str, list[Path]] = defaultdict(list)
    for files in folders:
        from nenomimo.io.dicom.headers import study_in  # pydicom is slow to load

        found = {study_in(path) for path in {files[0], files[len(files) // 2], files[-1]}} - {None}
        for study in sorted(filter(None, {*map(study_in, files)} if len(found) != 1 else found)):
            studies[study].append(files[0].parent)
    for study, own in studies.items():
        shared = PurePath(os.path.commonpath(own))
        name = "/".join(shared.parts[len(top.parts) :]) or top.name
        yield Files(Case.of_study(study, name), name, tuple(own), study=study)


def _from_batch(folder: Path, receipts: list[Receipt]) -> list[Files]:
    from nenomimo.batch.jobs import short_names
    from nenomimo.batch.report import with_cohort_doubts

    receipts = with_cohort_doubts(receipts, roi=any(each.task[0] for each in receipts))
    cases, beside = [], cache(_scans_in)
    for receipt, name in zip(receipts, short_names([Path(r.scan) for r in receipts]), strict=True):
        scan, (_, channel, series) = Path(receipt.scan), receipt.task
        others = sorted(beside(scan.parent).get(case_at(scan), ()), key=lambda p: rank(p.name))
        scans = (scan, *(other for other in others if other != scan))
        labels, doubts = (folder / receipt.labels,), tuple(receipt.doubts)
        name = stem(name) + f" series {series}" * (series is not None)
        cases.append(
            Files(Case.at(*case_at(scan)), name, scans, labels, doubts, "", series, channel)
        )
    return _unique(sorted(cases, key=lambda files: (-len(files.doubts), natural(files.name))))


def _scans_in(folder: Path) -> dict[tuple[PurePath, str], list[Path]]:
    found = defaultdict(list)
    with suppress(OSError):
        for path in sorted(folder.iterdir()):
            if (
                path.name[0] != "."
                and path.name.lower().endswith(_SCANS)
                and not names_labels(path)
            ):
                found[case_at(path)].append(path)
    return found
