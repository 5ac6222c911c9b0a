"""When the skull is removed, and `brain_mask`."""

from collections.abc import Sequence

from nenomimo.core.anatomy.head import find_brain, is_whole_head
from nenomimo.core.errors import InputError
from nenomimo.core.image.scan import Scan, prepare
from nenomimo.core.image.volume import Image
from nenomimo.core.kernels.jit import Array
from nenomimo.core.notes import Kind, Note
from nenomimo.core.settings import Settings

STRIPPED_NOTE = Note(Kind.STRIPPED, "The skull and scalp were left out.")


def brain_mask(
    image: Image | Sequence[Image], *, spacing: Sequence[float] | None = None, force: bool = False
) -> Array:
    """Find the brain in a whole-head T1 or FLAIR, a volume or a slice.

    Parameters
    ----------
    image : ndarray, Volume, or a list of them
        A 2D or 3D scan. A list is contrasts on one grid, of which the first leads.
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
    brain = brain_of(scan, "on" if force else "auto", masked=False)
    return scan.window.paste(scan.mask if brain is None else brain)


def brain_of(scan: Scan, strip: str, *, masked: bool) -> Array | None:
    """The brain in a scan's window, if the `strip` setting calls for it."""
    arguments = scan.channels[0], scan.mask, scan.head_spacing
    if Settings(strip=strip).strip == "off":
        return None
    if strip == "auto" and (masked or not is_whole_head(*arguments)):
        return None
    brain = find_brain(*arguments)
    if strip == "on" and not brain.any():
        raise InputError(f"No brain was found in {scan.name}: turn skull removal off.")
    return brain if brain.any() else None
