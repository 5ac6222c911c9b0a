"""Segment an image: the path from the user's arguments to a result."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from nenomimo.core.errors import InputError
from nenomimo.core.histogram import Histogram
from nenomimo.core.jit import Array
from nenomimo.core.lattice import over_pieces
from nenomimo.core.mixture import best_k, fit_range
from nenomimo.core.neighbours import look_up
from nenomimo.core.result import Segmentation
from nenomimo.core.scan import Scan, constant_error, prepare
from nenomimo.core.settings import Settings
from nenomimo.core.spatial import fit_spatial, k_means_mixture
from nenomimo.core.stripping import brain_of
from nenomimo.core.volume import Image
from nenomimo.core.work import Progress, Steps, drain


def segment(
    image: Image | Sequence[Image],
    *,
    mask: Image | None = None,
    spacing: Sequence[float] | None = None,
    **settings: Any,
) -> Segmentation:
    """Divide a 2D or 3D image into classes, labelled 1..K from dark to bright.

    Without a mask, non-finite voxels and the constant padding around the scan are left out.
    `spacing` is in mm for each axis, and defaults to the volume's. The other keywords are the
    fields of `Settings`, such as `model="wscfmm"`, `k=3` or `k=(3, 9)`.
    """
    return drain(segment_steps(image, Settings.of(**settings), mask=mask, spacing=spacing))


def segment_steps(
    image: Image | Sequence[Image],
    settings: Settings,
    *,
    mask: Image | None = None,
    spacing: Sequence[float] | None = None,
) -> Steps[Segmentation]:
    """`segment` as a generator that yields its progress. Close it to cancel."""
    yield Progress("Reading intensities")
    scan = prepare(image, mask, spacing)
    if len(scan.channels) > 1:
        raise InputError(f"{settings.model} takes one contrast, not {len(scan.channels)}.")
    if (brain := brain_of(scan, settings.strip, masked=mask is not None)) is not None:
        scan = scan.restricted(brain)
    histogram, levels = _quantised(scan)
    if histogram.distinct < settings.k[0] and mask is None:
        # In a drawing with a few flat colours, the background is one of the classes.
        scan = prepare(image, mask, spacing, keep_padding=True)
        histogram, levels = _quantised(scan)
    ks = _possible_ks(settings, histogram, scan)

    if settings.row.prior is None:
        fits = yield from fit_range(histogram, ks, settings)
    else:
        fits = {k: k_means_mixture(histogram, k, settings) for k in ks}
    scores = {k: fit.score for k, fit in fits.items()}
    mixture = fits[best_k(scores)]

    shares: Callable[[], Iterable[Array]]
    if settings.row.prior is None:
        labels = look_up(np.append(0, mixture.classes + 1).astype(np.uint8), levels)
        tables = np.pad(mixture.shares, ((0, 0), (1, 0))).astype(np.float32)
        shares = lambda: (look_up(table, levels) for table in tables)  # noqa: E731
    else:
        fit = yield from fit_spatial(mixture, levels, scan.spacing, settings)
        mixture, labels, shares = fit.mixture, fit.labels, lambda: fit.posterior
    window = scan.window
    return Segmentation(
        window.paste(labels),
        scores,
        settings,
        mixture,
        scan.voxel_ml,
        brain is not None,
        window,
        shares,
    )


def _quantised(scan: Scan) -> tuple[Histogram, Array]:
    """The histogram inside the mask, and each voxel's level in it."""
    over = over_pieces(scan.channels[0][scan.mask])
    histogram = Histogram.of(over)
    levels = np.zeros(scan.mask.shape, np.uint16)
    levels[scan.mask] = np.concatenate(over(histogram.lattice.levels))
    return histogram, levels


def _possible_ks(settings: Settings, histogram: Histogram, scan: Scan) -> range:
    low, high = settings.k
    if histogram.distinct == 1:
        raise constant_error(scan.name)
    if histogram.distinct < low:
        raise InputError(
            f"There are only {histogram.distinct} distinct values in {scan.name}, "
            f"too few for {low} classes."
        )
    return range(low, min(high, histogram.coarse[0].size) + 1)
