"""Sort DICOM files into series, and choose one."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from nenomimo.core.errors import InputError, SeriesKey, SeveralSeries, size_text
from nenomimo.io.dicom.headers import Header
from nenomimo.io.dicom.planes import MAGNITUDE, Plane, planes_of

_DAMAGED = "one of its files is cut short, damaged or not DICOM."


@dataclass(eq=False)
class Series:
    """Planes that make one volume. A localiser's three directions are three of these."""

    number: int  # SeriesNumber; 0 if there is none
    headers: list[Header] = field(default_factory=list)
    planes: list[Plane] = field(default_factory=list)
    problem: str = ""  # why it cannot be read

    @property
    def files(self) -> list[Path]:
        """Those that hold its planes."""
        return [*dict.fromkeys(header.path for header in self.headers)]

    @property
    def is_segmentation(self) -> bool:
        """Whether it is one DICOM SEG. Those have no `planes`."""
        return self.headers[0].is_segmentation and not self.problem

    @property
    def is_placed(self) -> bool:
        """Whether it is a sound scan with a place in the scanner."""
        if self.problem or not self.planes:
            return False
        first = min(self.planes, key=lambda plane: plane.time)
        return not (first.orientation is None or first.position is None or not first.pixel_spacing)

    @property
    def is_one_file(self) -> bool:
        """Whether it is a whole volume in one file, and so known by that file's name."""
        return len(self.files) == 1 and len(self.planes) != 1

    @property
    def summary(self) -> str:
        """What tells it from the others, in numbers alone."""
        if not self.planes:
            return "a SEG" if self.is_segmentation else "unreadable"
        first = self.planes[0]
        words = [size_text((len(self.planes), *first.shape))]
        steps = (*([abs(first.thickness)] if first.thickness else []), *first.pixel_spacing)
        if first.pixel_spacing:
            words.append(" x ".join(f"{step:.3g}" for step in steps) + " mm")
        if first.orientation is not None:
            words.append(("sagittal", "coronal", "axial")[np.abs(first.normal).argmax()])
        words += [first.component] * (first.component != MAGNITUDE)
        return ", ".join(words + ["unreadable"] * bool(self.problem))

    @property
    def description(self) -> str:
        """The scanner's own words. They may name the patient, and are for the screen alone."""
        with suppress(Exception):
            text = str(self.headers[0].get("SeriesDescription") or "")
            return "".join(filter(str.isprintable, text))
        return ""


def series_among(files: Sequence[Path]) -> dict[SeriesKey, Series]:
    """The series by their numbers. Those that share the number 4 are "4.1", "4.2" and so on."""
    groups: dict[tuple[int, str], list[Header]] = defaultdict(list)
    strays = []
    for header in filter(None, map(Header.of, files)):
        if header.damaged and not header.text("SeriesInstanceUID"):
            strays.append(header)
        else:
            groups[_number(header), header.text("SeriesInstanceUID")].append(header)
    for stray in strays:  # it is taken for a slice of the only series in its folder
        beside = [g for g in groups.values() if any(h.path.parent == stray.path.parent for h in g)]
        if len(beside) == 1 or not groups:
            (beside[0] if beside else groups[0, ""]).append(stray)

    by_number: dict[int, list[Series]] = defaultdict(list)
    for (number, _), headers in sorted(groups.items()):
        by_number[number] += _stacks(number, headers)
    return {
        number if len(parts) == 1 else f"{number}.{place}": part
        for number, parts in by_number.items()
        for place, part in enumerate(parts, 1)
    }


def _number(header: Header) -> int:
    with suppress(ValueError, OverflowError):
        return int(float(header.text("SeriesNumber")))
    return 0


def _stacks(number: int, headers: list[Header]) -> list[Series]:
    """The volumes among the files of one series. A fault in any file is a fault of them all."""
    if all(header.is_segmentation and not header.damaged for header in headers):
        unique = {header.text("SOPInstanceUID"): header for header in headers}
        return [Series(number, [unique[key]]) for key in sorted(unique)]
    stacks: list[Series] = []
    problem, unread = "", []
    for header in headers:
        try:
            if header.is_segmentation or header.damaged:
                raise InputError(_DAMAGED)
            planes = planes_of(header)
        except Exception as error:
            problem, planes = str(error) if isinstance(error, InputError) else _DAMAGED, []
            unread.append(header)
        for plane in planes:
            stack = next((each for each in stacks if plane.matches(each.planes[0])), None)
            if stack is None:
                stacks.append(stack := Series(number))
            stack.planes.append(plane)
            stack.headers.append(header)
    # By content, so that "4.2" means the same whatever the files are called.
    stacks.sort(key=lambda s: (s.planes[0].component != MAGNITUDE, min(p.time for p in s.planes)))
    stacks = stacks or [Series(number)]
    for stack in stacks:
        stack.problem = problem
        stack.headers += unread
    return stacks


def choose(found: dict[SeriesKey, Series], wanted: SeriesKey | None) -> Series:
    """The series that is wanted, or else the only scan. A magnitude image goes before its phase."""
    if not found:
        raise InputError("there is no DICOM image in it.")
    fitting = [
        series
        for key, series in found.items()
        if wanted is None or str(wanted) in (str(key), str(series.number))
    ]
    fitting = [series for series in fitting if not series.is_segmentation] or fitting
    if len({(s.number, s.headers[0].text("SeriesInstanceUID")) for s in fitting}) == 1:
        fitting = [s for s in fitting if s.planes and s.planes[0].component == MAGNITUDE] or fitting
    if len(fitting) != 1:
        raise SeveralSeries(
            {key: series.summary for key, series in found.items()},
            {key: series.description for key, series in found.items()},
        )
    return fitting[0]
