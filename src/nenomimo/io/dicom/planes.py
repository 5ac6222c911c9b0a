"""The 2D images in a DICOM file, and where each lies. Positions and directions are in LPS."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nenomimo.core.errors import InputError
from nenomimo.core.limits import check_size
from nenomimo.io.dicom.headers import Header
from nenomimo.io.dicom.tiles import tiles_of

MAGNITUDE = "magnitude"
_COMPONENTS = (MAGNITUDE, "phase", "real", "imaginary")  # in the order of GE's codes
_SPELLINGS = {
    **dict.fromkeys(("P", "PHASE", "PHASE MAP"), "phase"),
    **dict.fromkeys(("R", "REAL"), "real"),
    **dict.fromkeys(("I", "IMAGINARY"), "imaginary"),
}
_GE_COMPONENT = 0x0043102F
_IN_TIME = (
    ("EchoNumbers", ""),
    ("EffectiveEchoTime", "MREchoSequence"),
    ("TemporalPositionIdentifier", ""),
    ("TemporalPositionIndex", "FrameContentSequence"),
    ("AcquisitionNumber", ""),
    ("InstanceNumber", ""),
)
_MOST_FRAMES = 200_000


@dataclass(frozen=True, eq=False)
class Plane:
    """One 2D image: a file, a frame of one, or a tile of a mosaic."""

    header: Header
    frame: int
    corner: tuple[int, int]  # its first row and column in the frame
    shape: tuple[int, int]
    pixel_spacing: tuple[float, ...]  # mm between rows, and between columns; empty if unknown
    orientation: NDArray[Any] | None  # (2, 3): the directions of a row and of a column
    position: NDArray[Any] | None
    thickness: float | None
    component: str
    time: tuple[float, ...]  # sorts the planes that share a position

    def get(self, name: str, group: str = "") -> Any:
        """A value of this frame's."""
        return self.header.get(name, group, self.frame)

    @property
    def normal(self) -> NDArray[Any]:
        """The direction across the plane, which must have an orientation."""
        assert self.orientation is not None
        return np.cross(*self.orientation)

    def matches(self, other: Plane) -> bool:
        """Whether both can be slices of one volume."""
        ours, theirs = (
            np.append(p.pixel_spacing, [] if p.orientation is None else p.orientation)
            for p in (self, other)
        )
        alike = (self.shape, self.component, ours.size) == (
            other.shape,
            other.component,
            theirs.size,
        )
        return alike and bool(np.abs(ours - theirs).max(initial=0) < 2e-3)


def planes_of(header: Header) -> list[Plane]:
    """Every image in a file."""
    frames = int(header.get("NumberOfFrames") or 1)
    check_size((frames, header.dataset.Rows, header.dataset.Columns), 2)
    if frames > _MOST_FRAMES:
        raise InputError(f"one file has over {_MOST_FRAMES:,} frames.")
    planes = [_frame(header, frame) for frame in range(frames)]
    return [tile for plane in planes for tile in _untiled(plane)]


def _frame(header: Header, frame: int) -> Plane:
    def get(name: str, group: str) -> Any:
        return header.get(name, group, frame)

    cosines = get("ImageOrientationPatient", "PlaneOrientationSequence")
    position = get("ImagePositionPatient", "PlanePositionSequence")
    sizes = (get(n, "PixelMeasuresSequence") for n in ("SpacingBetweenSlices", "SliceThickness"))
    plane = Plane(
        header,
        frame,
        (0, 0),
        (header.dataset.Rows, header.dataset.Columns),
        tuple(map(float, get("PixelSpacing", "PixelMeasuresSequence") or ())),
        None if cosines is None else np.array(cosines, float).reshape(2, 3),
        None if position is None else np.array(position, float).reshape(3),
        next((float(size) for size in sizes if size), None),
        _component(header, frame),
        tuple(float(np.ravel(get(*names) or 0)[0]) for names in _IN_TIME),
    )
    enhanced = "PerFrameFunctionalGroupsSequence" in header.dataset
    if not frame or enhanced or plane.position is None or plane.orientation is None:
        return plane
    # An older multi-frame file gives the first frame's position alone.
    if offsets := header.get("GridFrameOffsetVector"):
        height = offsets[frame] - offsets[0]
    else:
        height = 0 if header.get("FrameTime") else frame * (plane.thickness or 0)
    return replace(plane, position=plane.position + height * plane.normal)


def _component(header: Header, frame: int) -> str:
    """Which part of the complex signal a frame shows."""
    if stated := header.get("ComplexImageComponent", "MRImageFrameTypeSequence", frame):
        return _SPELLINGS.get(str(stated), MAGNITUDE)
    words = header.text("ImageType").upper().split("\\")[2:]
    if named := [_SPELLINGS[word.strip()] for word in words if word.strip() in _SPELLINGS]:
        return named[0]
    if header.text("Manufacturer").upper().startswith("GE") and _GE_COMPONENT in header.dataset:
        code = header.dataset[_GE_COMPONENT].value
        code = int.from_bytes(code, "little") if isinstance(code, bytes) else code
        return _COMPONENTS[code] if code in range(len(_COMPONENTS)) else MAGNITUDE
    return MAGNITUDE


def _untiled(plane: Plane) -> list[Plane]:
    tiles = tiles_of(plane.header, plane.orientation, plane.position, plane.thickness)
    return [replace(plane, **tile._asdict()) for tile in tiles] or [plane]
