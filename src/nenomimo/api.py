"""`segment`, which sends chunked arrays one way and all others to the core."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from nenomimo.core.result import Segmentation
from nenomimo.core.segmentation import segment as segment_in_memory
from nenomimo.core.settings import Settings
from nenomimo.core.volume import Image, Volume

if TYPE_CHECKING:
    from nenomimo.chunked.segmentation import LazySegmentation


def segment(
    image: Image | Sequence[Image],
    *,
    mask: Image | None = None,
    seeds: Image | None = None,
    spacing: Sequence[float] | None = None,
    **settings: Any,
) -> "Segmentation | LazySegmentation":
    """Divide a 2D or 3D image into classes, labelled 1..K from dark to bright.

    A list of images is co-registered contrasts, of which the first leads. Without a mask,
    non-finite voxels and the constant padding around the scan are left out. `seeds` holds
    scribbles, whose labels become the classes' own. `spacing` is in mm for each axis, and
    defaults to the volume's. The other keywords are the fields of `Settings`, such as
    `model="wscfmm"`, `k=3` or `k=(3, 9)`.

    Given a dask or zarr array, the histogram models work chunk by chunk and return lazy labels.
    """
    chosen = Settings.of(**settings)
    chunked = hasattr(image.data if isinstance(image, Volume) else image, "chunks")
    if chunked and seeds is None and chosen.row.prior is None and not chosen.corrects_bias:
        from nenomimo.chunked.segmentation import segment_chunks

        if (result := segment_chunks(image, mask, spacing, chosen)) is not None:
            return result
    return segment_in_memory(image, mask=mask, seeds=seeds, spacing=spacing, **settings)
