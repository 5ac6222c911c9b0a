"""`segment`, which sends chunked arrays one way and all others to the core."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from nenomimo.core.image.volume import Image, Volume
from nenomimo.core.settings import Settings
from nenomimo.core.tissue.result import Segmentation
from nenomimo.core.tissue.segmentation import segment as segment_in_memory

if TYPE_CHECKING:
    from nenomimo.chunked.segmentation import LazySegmentation


def segment(
    image: Image | Sequence[Image],
    *,
    mask: Image | None = None,
    seeds: Image | None = None,
    spacing: Sequence[float] | None = None,
    **settings: Any,
) -> "Segmentation | LazySegmentation":  # noqa: UP037 (unquoted, `inspect.signature` would fail)
    """Divide a 2D or 3D image into classes, labelled 1..K from dark to bright.

    Parameters
    ----------
    image : ndarray, Volume, or a list of them
        A 2D or 3D scan. A list is contrasts of one patient, which are aligned to the first.
    mask : ndarray or Volume, optional
        Only its non-zero voxels are used. A volume on another grid is placed by its header. By
        default, what is not finite and the padding around the scan are left out.
    seeds : ndarray or Volume, optional
        Scribbles, whose labels become the classes' own.
    spacing : sequence of float, optional
        Millimetres along each axis. By default the volume's own.
    **settings
        The fields of `Settings`, such as ``model="wscfmm"``, ``k=3`` or ``k=(3, 9)``.

    Returns
    -------
    Segmentation
        The labels and the fit. Given a dask or zarr array, the histogram models work chunk by
        chunk, and the labels are lazy.

    Examples
    --------
    >>> import nenomimo
    >>> nenomimo.segment(nenomimo.phantom((40, 52, 44)).volume, k=3).k
    3
    """
    chosen = Settings.of(**settings)
    chunked = hasattr(image.data if isinstance(image, Volume) else image, "chunks")
    if chunked and seeds is None and chosen.definition.prior is None and not chosen.corrects_bias:
        from nenomimo.chunked.segmentation import segment_chunks

        if (result := segment_chunks(image, mask, spacing, chosen)) is not None:
            return result
    return segment_in_memory(image, mask=mask, seeds=seeds, spacing=spacing, **settings)
