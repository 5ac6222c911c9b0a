"""When the skull is removed, and `brain_mask`."""

from collections.abc import Sequence

from nenomimo.core.errors import InputError
from nenomimo.core.head import find_brain, is_whole_head
from nenomimo.core.jit import Array
from nenomimo.core.scan import Scan, prepare
from nenomimo.core.settings import Settings
from nenomimo.core.volume import Image

STRIPPED_NOTE = "The skull and scalp were left out."


def brain_mask(
    image: Image | Sequence[Image], *, spacing: Sequence[float] | None = None, force: bool = False
) -> Array:
    """The brain in a whole-head T1 or FLAIR, a volume or a slice, as a boolean array.

    A stripped scan, or an image that is no head, keeps all but its padding, unless `force` is set.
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
