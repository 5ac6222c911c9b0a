"""A fitted bias field, in the image's own terms."""

import numpy as np

from nenomimo.core.kernels.jit import Array
from nenomimo.core.tissue.adaptive.bias import BiasField
from nenomimo.core.tissue.histogram import Histogram


def corrected(
    values: Array, mask: Array, gain: BiasField, histogram: Histogram
) -> tuple[Array, Array]:
    """The field and the corrected image on a scan's window; 1 and the image outside the mask.

    In a magnitude image the correction is image / field. Where 0 does not mean "no signal", as
    after z-scoring, the field multiplies the distance from a level under the darkest tissue.
    """
    zero = histogram.mean + histogram.deviation * gain.zero
    logs = np.where(mask, gain.logarithms(mask.shape)(slice(None)), np.float32(0))
    height = histogram.mean - zero
    if histogram.lattice.low >= 0 and abs(zero) < height:
        # The same correction for typical tissue, now counted from the true zero.
        logs, zero = logs * np.float32(height / histogram.mean), 0.0
    field = np.exp(logs)
    return field, np.where(mask, (values - zero) / field + zero, values)
