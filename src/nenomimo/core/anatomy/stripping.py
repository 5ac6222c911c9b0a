"""When the skull is removed, and `brain_mask`."""

from collections.abc import Sequence
from typing import NamedTuple

from nenomimo.core.anatomy.head import Head
from nenomimo.core.errors import InputError
from nenomimo.core.image.scan import Scan, prepare
from nenomimo.core.image.volume import Image
from nenomimo.core.kernels.jit import Array
from nenomimo.core.notes import Kind, Note
from nenomimo.core.settings import Settings

_STRIPPED = Note(Kind.STRIPPED, "The skull and scalp were left out.")
_UNCLEAR = Note(Kind.UNSURE_BRAIN, "The brain was hard to tell from the skull: check its outline.")
_KEPT = Note(
    Kind.UNSURE_BRAIN, "This may be a head, but no skull was left out: if so, turn its removal on."
)
_MAYBE, _LIKELY, _SURE = 0.45, 0.7, 0.82  # that there is something around a brain
_CLEAR = 0.9  # the Dice that the network expects of its mask


class Brain(NamedTuple):
    """The brain in a scan's window, or None if nothing is left out, and what to say of that."""

    mask: Array | None
    notes: list[Note]


def brain_mask(
    image: Image | Sequence[Image], *, spacing: Sequence[float] | None = None, force: bool = False
) -> Array:
    """Find the brain in a head of any usual contrast: a volume, a slab or a slice.

    Parameters
    ----------
    image : ndarray, Volume, or a list of them
        A 2D or 3D scan. A list is contrasts of one patient, which are aligned to the first.
    spacing : sequence of float, optional
        Millimetres along each axis. By default the volume's own.
    force : bool
        Remove a skull even if none is recognised.

    Returns
    -------
    ndarray of bool
        In the image's shape. A stripped scan, or an image that is no head, keeps all but its
        padding.
    """
    scan = prepare(image, None, spacing)
    brain = brain_of(scan, "on" if force else "auto", masked=False).mask
    return scan.window.paste(scan.mask if brain is None else brain)


def brain_of(scan: Scan, strip: str, *, masked: bool) -> Brain:
    """Find the brain, if the `strip` setting calls for it."""
    if Settings(strip=strip).strip == "off" or (strip == "auto" and masked):
        return Brain(None, [])
    head = Head(scan.channels[0], scan.mask, scan.head_spacing)
    if strip == "auto" and head.surrounded < _LIKELY:
        return Brain(None, [_KEPT] * (head.surrounded > _MAYBE))
    if not (brain := head.brain()).any():
        if strip == "on":
            raise InputError(f"No brain was found in {scan.name}: turn skull removal off.")
        return Brain(None, [_KEPT])
    unsure = head.close.clarity < _CLEAR or (strip == "auto" and head.surrounded < _SURE)
    return Brain(brain, [_STRIPPED, *[_UNCLEAR] * unsure])
