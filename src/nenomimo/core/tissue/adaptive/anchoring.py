"""What the atlas tells the adaptive model: the bias field, where classes start, and their names."""

import numpy as np

from nenomimo.core.anatomy.atlas_fit import Expected
from nenomimo.core.kernels.jit import Array
from nenomimo.core.tissue.adaptive.bias import Basis

_SURE = (0.75, 0.72, 0.8)  # the share of each tissue from which the atlas is sure of it
_VOXELS = 24_000  # on which a field is fitted
_FEWEST = 30  # voxels that say what a tissue looks like
_RIDGE = 1e-3
_DRIFT = 0.1  # by which the share of grey among grey and white may differ from the atlas's


def anchored_field(basis: Basis, values: Array, zero: float, expected: Expected) -> Array:
    """The field (terms,) under which grey matter, and white, each look the same everywhere.

    Intensities alone cannot tell a bright centre from deep white matter. The degree rises step by
    step, so that a tumour has been weighted out before the field can bend towards it.
    """
    sure = expected.tissues[1:] > np.reshape(_SURE[1:], (2, 1))
    used = np.flatnonzero(sure.any(axis=0))
    used = used[:: 1 + used.size // _VOXELS]
    sure, field = sure[:, used], np.zeros(basis.degrees.size)
    if sure.sum(axis=1).min() < 10 * _FEWEST:
        return field
    logs = np.log(np.maximum(values[used] - zero, 0.05)).astype(np.float32)
    design = np.vstack([sure, basis.at(used)], dtype=np.float32)
    errors = logs - np.array([np.median(logs[tissue]) for tissue in sure]) @ sure
    for degree in (1, 1, 2, 2, 3, 3, 3):
        spreads = np.array([1.4826 * np.median(np.abs(errors[tissue])) + 1e-4 for tissue in sure])
        spread = spreads @ sure
        weights = (spread * (1 + (errors / spread / 2) ** 2)) ** -2.0
        count = np.count_nonzero(basis.degrees <= degree)
        rows = design[: 2 + count]
        weighted = rows * weights.astype(np.float32)
        normal = weighted @ rows.T + _RIDGE * weights.sum() * np.diag(np.arange(2 + count) >= 2)
        solution = np.linalg.solve(normal, weighted @ logs)
        field[:count], errors = solution[2:], logs - solution @ rows
    return field


def tissue_means(points: Array, expected: Expected) -> Array | None:
    """The typical value (3, C) of each tissue, where the atlas is sure of it.

    Fluid in the sulci is seldom pure, so that of the ventricles stands for CSF.
    """
    sure = expected.tissues > np.reshape(_SURE, (3, 1))
    sure[0] &= expected.deep
    if sure.sum(axis=1).min() < _FEWEST:
        return None
    means = np.array([np.median(points[:, tissue], axis=1) for tissue in sure])
    fluid = points[:, sure[0]]
    purity = (means[0] - means[1]) @ fluid
    means[0] = np.median(fluid[:, purity >= np.median(purity)], axis=1)
    return means


def are_tissues(resp: Array, expected: Expected) -> bool:
    """Whether three classes (3, n) lie where TISSUES do, and have about their sizes."""
    shared = resp @ expected.tissues.T
    ours, theirs = shared.sum(axis=1), shared.sum(axis=0)
    lifts = shared / (np.outer(ours, theirs) + 1e-9)
    grey, usual = (sizes[1] / (sizes[1:].sum() + 1e-9) for sizes in (ours, theirs))
    return bool(np.all(lifts.argmax(axis=1) == np.arange(3)) and abs(grey - usual) < _DRIFT)
