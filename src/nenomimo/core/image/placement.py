"""Lay a second input over the scan: a contrast, a mask, a truth, seeds or an outline."""

from typing import NamedTuple

import numpy as np

from nenomimo.core.errors import InputError, size_text
from nenomimo.core.image.alignment import align
from nenomimo.core.image.boxes import holds, whole_box
from nenomimo.core.image.inputs import checked, describe, describe_both, loaded
from nenomimo.core.image.labels import marked_in
from nenomimo.core.image.resampling import apart_error, comparable, sampled
from nenomimo.core.image.volume import Image, Volume
from nenomimo.core.kernels.jit import Array
from nenomimo.core.limits import check_size
from nenomimo.core.notes import Kind, Note

_UNCOVERED = 0.1  # of a body: less may be missing from a contrast without a word
_SAMPLE = 200_000  # voxels that say how much of a mask lies outside the scan


class Placed(NamedTuple):
    """Voxels in the shape of the scan, and a note if they came from another grid."""

    data: Array
    notes: list[Note]


def matched(other: Image, lead: Image, role: str, lead_role: str = "image") -> Array | None:
    """`other` in the axis order of `lead`, still lazy if it was. None if their grids differ."""
    data, shape = checked(other, role), checked(lead, lead_role).shape
    data = data if hasattr(data, "reshape") else loaded(data)  # zarr's arrays have no views
    if isinstance(other, Volume) and isinstance(lead, Volume):
        return lead.grid.take(data, other.grid)
    if [n for n in data.shape if n > 1] == [n for n in shape if n > 1]:
        return data.reshape(shape)
    raise _mismatch(other, lead, role, lead_role)


def aligned(other: Image, lead: Image) -> Placed:
    """A contrast on the scan's grid. One on another is aligned, and is NaN beyond its own view."""
    if (data := matched(other, lead, "contrast")) is not None:
        return Placed(loaded(data), [])
    assert isinstance(other, Volume)
    assert isinstance(lead, Volume)
    if not (other.grid.calibrated and lead.grid.calibrated):
        raise _mismatch(other, lead, "contrast", "image")
    found = align(other, to=lead)
    data = sampled(
        loaded(other.data), found.moved(other.grid), lead.grid, nearest=False, fill=np.nan
    )
    sparse = tuple(slice(None, None, 1 + n // 64) for n in data.shape)
    few, notes = np.nan_to_num(np.asarray(lead.data[sparse], float)), [found.note]
    if (missed := np.isnan(data[sparse])[few >= few.mean()].mean()) > _UNCOVERED:
        sentence = (
            f"It does not cover {missed:.0%} of {describe(lead, 'image')}, which is left out."
        )
        notes.append(Note(Kind.UNCOVERED, sentence))
    return Placed(data, notes)


def placed(other: Image, lead: Image, role: str, lead_role: str = "image") -> Placed:
    """Labels or a mask on the scan's grid. Those on another are placed by their header."""
    if (data := matched(other, lead, role, lead_role)) is not None:
        return Placed(loaded(data), [])
    assert isinstance(other, Volume)
    assert isinstance(lead, Volume)
    if not (other.grid.oriented and lead.grid.oriented):
        raise _mismatch(other, lead, role, lead_role)
    source, given = comparable(other, lead, role, lead_role), loaded(other.data)
    check_size(lead.grid.shape, given.itemsize)
    marked = np.flatnonzero(marked_in(given))
    points = np.transpose(
        np.unravel_index(marked[:: 1 + marked.size // _SAMPLE], source.in_3d().shape)
    )
    target = lead.grid.in_3d()
    beyond = ~holds(whole_box(target.shape), target.indices_of(points, source.in_3d()))
    if beyond.size and beyond.all():
        raise apart_error(describe_both(other, role, lead, lead_role))
    sentence = f"T{describe(other, role)[1:]} lay on another grid, and was placed by its header."
    if beyond.any():
        sentence += f" {max(beyond.mean(), 0.01):.0%} of it lies outside the {lead_role}."
    return Placed(sampled(given, source, lead.grid, nearest=True), [Note(Kind.PLACED, sentence)])


def _mismatch(other: Image, lead: Image, role: str, lead_role: str) -> InputError:
    names = describe_both(other, role, lead, lead_role)
    theirs, ours = checked(other, role).shape, checked(lead, lead_role).shape
    if theirs == ours:
        return InputError(
            f"The sizes match, but {names} lie on different grids in the scanner: "
            "resample one onto the other first."
        )
    return InputError(
        f"The shapes differ, {size_text(theirs)} against {size_text(ours)}: "
        f"{names} must be on the same grid."
    )
