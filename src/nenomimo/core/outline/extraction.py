"""An outline, or a list of lesions, in one call."""

from collections.abc import Sequence
from typing import Any

from nenomimo.core.image.volume import Image
from nenomimo.core.outline.lesions import Lesions
from nenomimo.core.outline.outliner import Outliner
from nenomimo.core.outline.roi import Roi


def extract_roi(
    image: Image | Sequence[Image],
    *,
    box: Sequence[slice] | None = None,
    inside: Any = None,
    outside: Any = None,
    marks: Any = None,
    lassos: Any = None,
    candidate: int | None = None,
    start: Image | None = None,
    grow: float = 0.0,
    mask: Image | None = None,
    spacing: Sequence[float] | None = None,
    strip: str = "auto",
) -> Roi:
    """Outline any structure from a few prompts, or find a tumour with none.

    With no prompt it finds what is bright in the first contrast, which should be FLAIR.

    Parameters
    ----------
    image : ndarray, Volume, or a list of them
        A 2D or 3D scan. A list is contrasts of one patient, which are aligned to the first.
    box : sequence of slice, optional
        Around the region. One that is a single slice thick is followed in depth.
    inside : array-like (n, axes), optional
        Voxels that belong to the region. They are always obeyed.
    outside : array-like (n, axes), optional
        Voxels that do not.
    marks : sequence of (points, bool), optional
        Clicks and scribbles in the order in which they were made, with True for inside. Each
        mends the outline that those before it left. They follow `inside` and then `outside`.
    lassos : sequence of (axis, index, 2D mask), optional
        All of the region on some slices. Those slices are kept as they are drawn.
    candidate : int, optional
        Which of the regions that stand out to take, counted from 0.
    start : ndarray or Volume, optional
        An outline to correct.
    grow : float
        Millimetres by which to move the surface outwards or, if negative, inwards.
    mask : ndarray or Volume, optional
        Only its non-zero voxels are used. A volume on another grid is placed by its header. By
        default, what is not finite and the padding around the scan are left out.
    spacing : sequence of float, optional
        Millimetres along each axis. By default the volume's own.
    strip : {"auto", "on", "off"}
        Whether to remove the skull first. auto does so for Find, on a whole head.

    Returns
    -------
    Roi
        The mask, its size, and any notes.
    """
    outliner = Outliner(image, mask=mask, spacing=spacing, strip=strip)
    return outliner.outline(
        box=box,
        inside=inside,
        outside=outside,
        marks=marks,
        lassos=lassos,
        candidate=candidate,
        start=start,
        grow=grow,
    )


def find_lesions(
    image: Image | Sequence[Image],
    *,
    mask: Image | None = None,
    spacing: Sequence[float] | None = None,
    strip: str = "auto",
) -> Lesions:
    """List every bright lesion of a brain, as on FLAIR or DWI. Expect false ones among them.

    Parameters
    ----------
    image : ndarray, Volume, or a list of them
        A 2D or 3D scan. Of a list, the first is searched.
    mask : ndarray or Volume, optional
        Only its non-zero voxels are used. By default the brain is found.
    spacing : sequence of float, optional
        Millimetres along each axis. By default the volume's own.
    strip : {"auto", "on", "off"}
        Whether to remove the skull first. auto does so on a whole head.

    Returns
    -------
    Lesions
        Their `labels`, numbered from the most striking, and their `count`.
    """
    return Outliner(image, mask=mask, spacing=spacing, strip=strip).lesions()
