"""Images in which a volume's slices lie side by side: Siemens' mosaics and UIH's grids."""

import math
import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydicom.values import convert_SQ

from nenomimo.core.errors import InputError
from nenomimo.io.dicom.headers import Header

_SIEMENS_COUNT, _UIH_COUNT, _UIH_SLICES = 0x0019100A, 0x00651050, 0x00651051
_UNKNOWN = "its slices are tiled in one image, and the header does not say how."


class Tile(NamedTuple):
    """One slice."""

    corner: tuple[int, int]  # its first row and column
    shape: tuple[int, int]
    position: NDArray[Any]  # of that pixel, in LPS


def tiles_of(
    header: Header,
    orientation: NDArray[Any] | None,
    position: NDArray[Any] | None,
    step: float | None,
) -> list[Tile]:
    """The slices of a tiled image, from the geometry of the whole. None for any other image."""
    words = header.text("ImageType").upper().split("\\")
    siemens = "MOSAIC" in words
    if not siemens and not ("VFRAME" in words or _UIH_COUNT in header.dataset):
        return []
    count, normal = _siemens_layout(header) if siemens else (_uih_count(header), None)
    if count < 2 and not siemens:
        return []
    if count < 1 or orientation is None:
        raise InputError(_UNKNOWN)
    across = math.ceil(math.sqrt(count))
    down = across if siemens else math.ceil(count / across)  # UIH leaves out an empty row
    whole = header.dataset.Rows, header.dataset.Columns
    if whole[0] % down or whole[1] % across:
        raise InputError(_UNKNOWN)
    shape = whole[0] // down, whole[1] // across

    positions = [] if siemens else _uih_positions(header)
    if len(positions) != count:
        if not step:
            raise InputError(_UNKNOWN)
        first = np.zeros(3) if position is None else position
        if siemens:  # the position is that of an image as large as the mosaic, with one centre
            margins = np.subtract(whole, shape) / 2 * np.array(header.get("PixelSpacing"), float)
            first = first + margins[::-1] @ orientation
        if normal is None:  # slices are counted towards the left, the back or the head
            normal = np.cross(*orientation)
            normal *= np.sign(normal[np.abs(normal).argmax()])
        positions = [first + i * abs(step) * normal for i in range(count)]
    return [
        Tile((i // across * shape[0], i % across * shape[1]), shape, at)
        for i, at in enumerate(positions)
    ]


def _siemens_layout(header: Header) -> tuple[int, NDArray[Any] | None]:
    """The number of slices and, unless anonymising took the private header, their direction."""
    with warnings.catch_warnings(action="ignore"):  # nibabel calls all of nicom experimental
        from nibabel.nicom import csareader

    csa = csareader.get_csa_header(header.dataset)
    if csa and (count := csareader.get_n_mosaic(csa)):
        return count, csareader.get_slice_normal(csa)
    count = header.dataset[_SIEMENS_COUNT].value if _SIEMENS_COUNT in header.dataset else 0
    return int.from_bytes(count, "little") if isinstance(count, bytes) else int(count), None


def _uih_count(header: Header) -> int:
    if _UIH_COUNT in header.dataset and "UIH" in header.text("Manufacturer").upper():
        return int(float(header.dataset[_UIH_COUNT].value))
    if "VFRAME" in header.text("ImageType").upper():
        raise InputError(_UNKNOWN)
    return 0


def _uih_positions(header: Header) -> list[NDArray[Any]]:
    slices = header.dataset[_UIH_SLICES].value if _UIH_SLICES in header.dataset else []
    if isinstance(slices, bytes):  # with implicit types, a private sequence is left unparsed
        slices = convert_SQ(slices, True, True)
    placed = (item for item in slices if item.get("ImagePositionPatient"))
    return [np.array(item.ImagePositionPatient, float) for item in placed]
