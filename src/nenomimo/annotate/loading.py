"""Read a case's scans, all on the grid of the first."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from nenomimo.annotate.search import Files
from nenomimo.core.errors import InputError
from nenomimo.core.image.alignment import align
from nenomimo.core.image.resampling import resample
from nenomimo.core.image.volume import Volume
from nenomimo.io.files import explained, read
from nenomimo.io.formats import DICOM, stem
from nenomimo.io.naming import contrast_of, rank

MOST_SCANS = 8  # of one case


@dataclass(frozen=True, eq=False)
class Scans:
    """The contrasts of one case."""

    volumes: list[Volume]
    labels: list[Volume]  # that were among them, under names that did not say so
    notes: list[str]
    fingerprint: str  # of the first, which tells this patient from another of the same name


def load_scans(files: Files) -> Scans:
    """A further contrast that cannot be read, or does not match, is left out with a note."""
    notes: list[str] = []
    found = [*(_study(files, notes) if files.study else _files(files, notes))]
    labels = [each for each in found if each.is_labels or (not files.study and each.holds_labels)]
    if not (scans := [each for each in found if each not in labels]):
        raise InputError(" ".join(notes) or f"{files.name} holds labels, and no scan.")
    lead, volumes = scans[0], scans[:1]
    for other in scans[1:]:
        try:
            volumes.append(_over(other, lead, notes))
        except InputError as error:
            notes.append(f"Left out: {error}")
    voxels = np.ascontiguousarray(lead.data[(slice(None, None, 3),) * lead.data.ndim], np.float32)
    return Scans(volumes, labels, notes, hashlib.sha256(voxels.data).hexdigest()[:16])


def _over(other: Volume, lead: Volume, notes: list[str]) -> Volume:
    if other.frames == 1 and (data := lead.grid.take(other.data, other.grid)) is not None:
        return replace(other, data=data, grid=lead.grid)
    if lead.grid.orientation_from(other.grid):
        return resample(other, like=lead, labels=False)
    found = align(other, to=lead)
    notes.append(found.note)
    return found.volume


def _files(files: Files, notes: list[str]) -> Iterator[Volume]:
    for path in files.scans[:MOST_SCANS]:
        try:
            volume = read(path, channel=files.channel, series=files.series)
        except InputError as error:
            if path == files.scans[0]:  # no other may give the grid in its place
                raise
            notes.append(f"Left out: {error}")
        else:
            yield replace(volume, name=stem(volume.name))
    if len(files.scans) > MOST_SCANS:
        notes.append(f"Only the first {MOST_SCANS} of {len(files.scans)} scans are shown.")


def _study(files: Files, notes: list[str]) -> Iterator[Volume]:
    """The series of one study, but for localisers. Descriptions order them, and are not kept."""
    from nenomimo.io.dicom.headers import files_in
    from nenomimo.io.dicom.reader import volume_of
    from nenomimo.io.dicom.series import series_among

    with explained(files.name, DICOM.title):
        paths = [path for folder in files.scans for path in files_in(folder, below=False)]
        found = series_among(paths)
    own = {key: each for key, each in found.items() if each.headers[0].study == files.study}
    if others := {each.headers[0].study for each in found.values() if each.planes} - {files.study}:
        notes.append(f"Its folders also hold {len(others)} other studies, which are not shown.")
    most = max((len(each.planes) for each in own.values()), default=0)
    keys = [key for key, each in own.items() if len(each.planes) >= min(most, 5) or each.problem]
    keys.sort(key=lambda key: (rank(own[key].description), -len(own[key].planes)))
    for key in keys[:MOST_SCANS] + [key for key, each in own.items() if each.is_segmentation]:
        name = f"series {key} {contrast_of(own[key].description) or ''}".strip()
        try:
            with explained(name, DICOM.title):
                volume = volume_of(own[key])
        except InputError as error:
            notes.append(f"Left out: {error}")
        else:
            yield replace(volume, name=name, source=str(own[key].files[0].parent))
    if len(keys) > MOST_SCANS:
        notes.append(f"Only the first {MOST_SCANS} of {len(keys)} series are shown.")
