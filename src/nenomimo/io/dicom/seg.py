"""Read a DICOM SEG as labels, on the grid of its scan wherever that can be found."""

import re
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import highdicom
import numpy as np

from nenomimo.core.errors import InputError
from nenomimo.core.image.grid import Grid
from nenomimo.core.image.legend import Legend, Segment
from nenomimo.core.image.resampling import on_grid_around
from nenomimo.core.image.volume import Volume
from nenomimo.core.limits import check_size
from nenomimo.io.dicom.headers import Header, files_in
from nenomimo.io.dicom.planes import Plane, planes_of
from nenomimo.io.dicom.series import series_among
from nenomimo.io.dicom.stacking import SAME_PLACE, by_place, grid_of, grid_through
from nenomimo.io.formats import is_dicom

# Segments must be numbered 1, 2, 3..., and named in 64 characters, so this is kept beside them.
DESCRIPTION = "napari-nenomimo label {}: {}"
_DESCRIBED = re.compile(DESCRIPTION.format(r"(\d+)", "?(.*)"), re.DOTALL)
_MOST_FOLDERS = 100  # beside a SEG, in which its scan is sought
_CLASSES = ("1.2.840.10008.5.1.4.1.1.66.4", "1.2.840.10008.5.1.4.1.1.66.7")
_OFF_SLICE = 0.1  # of a step


def read_seg(header: Header) -> Volume:
    """Segments that overlap go into further layers, which are the volume's frames."""
    if header.text("SOPClassUID") not in _CLASSES:
        raise InputError("it holds surfaces or tracts, and no voxels.")
    seg = highdicom.seg.segread(header.path, lazy_frame_retrieval=True)
    planes = planes_of(header)
    grid, slices = _own_grid(planes)
    check_size(grid.shape, 2)
    described = [seg.get_segment_description(number) for number in seg.segment_numbers]
    segments = [*map(_segment, described)]
    if len({segment.label for segment in segments}) < len(segments):
        segments = [replace(s, label=n) for s, n in zip(segments, seg.segment_numbers, strict=True)]
    kind = np.min_scalar_type(max(segment.label for segment in segments))
    layers = [np.zeros(grid.shape[::-1], kind)]
    label_map = seg.SegmentationType == "LABELMAP"
    owners = [p.get("ReferencedSegmentNumber", "SegmentIdentificationSequence") for p in planes]
    least = max(int(seg.get("MaximumFractionalValue") or 1), 1) / 2
    for place, (number, segment) in enumerate(zip(seg.segment_numbers, segments, strict=True)):
        masks = [
            (at, (frame == number) if label_map else (frame >= least))
            for index, (at, owner) in enumerate(zip(slices, owners, strict=True))
            if label_map or owner == number
            for frame in [seg.get_stored_frame(index + 1)]
        ]
        free = (n for n, x in enumerate(layers) if not any(x[at][m].any() for at, m in masks))
        if (layer := next(free, len(layers))) == len(layers):
            check_size((layer + 1, *grid.shape), 2)
            layers.append(np.zeros_like(layers[0]))
        for at, mask in masks:
            layers[layer][at][mask] = segment.label
        segments[place] = replace(segment, layer=layer)
    volume = Volume.framed(np.array(layers).T, grid)
    volume = replace(volume, is_labels=True, legend=Legend(tuple(segments)))
    return next(filter(None, (on_grid_around(volume, x) for x in _scans_near(header))), volume)


def _segment(item: Any) -> Segment:
    label, name = int(item.SegmentNumber), str(item.get("SegmentLabel") or "")
    if ours := _DESCRIBED.fullmatch(str(item.get("SegmentDescription") or "")):
        label, name = int(ours[1]), ours[2] if name == short_name(ours[2], int(ours[1])) else name
    colour = None
    if given := item.get("RecommendedDisplayCIELabValue"):
        rgb = highdicom.color.CIELabColor.from_dicom_value(given).to_rgb(clip=True)
        colour = tuple(part / 255 for part in rgb)
    return Segment(label, 0, name, colour)


def short_name(name: str, label: int) -> str:
    """As a SegmentLabel may be."""
    plain = "".join(filter(str.isprintable, name)).replace("\\", "/")
    return plain.encode()[:64].decode(errors="ignore").strip() or f"Segment_{label}"


def _own_grid(planes: list[Plane]) -> tuple[Grid, list[int]]:
    """One that reaches from the first frame to the last, and the slice of each frame."""
    first = planes[0]
    if first.orientation is None or not first.pixel_spacing or first.position is None:
        raise InputError("its frames have no place in the scanner.")
    positions = np.array([plane.position for plane in planes])
    heights = positions @ first.normal
    start, span = positions[heights.argmin()], np.ptp(heights)
    gaps = np.diff(np.sort(heights))
    least = gaps[gaps > SAME_PLACE].min(initial=np.inf)
    stated = abs(first.thickness or 1)
    if span <= SAME_PLACE:
        return grid_through(first, start, first.normal * stated, 1), [0] * len(planes)
    for guess in (stated, least, least / 2, least / 3):  # the stated step may be a thickness
        count = max(round(span / guess), 1)
        at = (heights - heights.min()) * count / span
        if np.abs(at - at.round()).max() < _OFF_SLICE and abs(span / count / guess - 1) < 0.01:
            step = (positions[heights.argmax()] - start) / count
            return grid_through(first, start, step, count + 1), at.round().astype(int).tolist()
    raise InputError("its slices are unevenly spaced.")


def _scans_near(header: Header) -> list[Grid]:
    """The series that it refers to, if that lies in its own folder or in one next to it."""
    wanted = {str(x.get("SeriesInstanceUID")) for x in header.get("ReferencedSeriesSequence") or ()}

    def is_wanted(path: Path) -> bool:
        found = Header.of(path) if is_dicom(path) else None
        return found is not None and found.text("SeriesInstanceUID") in wanted

    own = header.path.absolute().parent
    for parent in (None, own, own.parent):
        with suppress(OSError):
            folders = (
                islice(filter(Path.is_dir, parent.iterdir()), _MOST_FOLDERS) if parent else [own]
            )
            for folder in folders:
                with suppress(OSError, InputError):
                    some = islice(filter(Path.is_file, folder.iterdir()), 3)
                    if parent is None or any(map(is_wanted, some)):
                        found = series_among(files_in(folder, below=False)).values()
                        ours = [
                            x for x in found if x.headers[0].text("SeriesInstanceUID") in wanted
                        ]
                        if grids := [grid_of(by_place(x.planes)) for x in ours if x.is_placed]:
                            return grids
    return []
