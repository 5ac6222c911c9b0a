"""What every model hands to the result."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from nenomimo.core.kernels.jit import Array
from nenomimo.core.tissue.adaptive.bias import BiasField
from nenomimo.core.tissue.histogram import Histogram
from nenomimo.core.work import Steps

Maps = Callable[[], Iterable[Array]]  # one array for each class, made on demand


@dataclass(frozen=True, eq=False)
class Fit:
    """One K. Arrays of voxels lie in the scan's window."""

    labels: Array
    numbers: Array  # (K,): the label of each class
    histogram: Histogram  # of the leading contrast, as the classes saw it
    densities: Array  # (K, levels): weighted, for standardised intensities
    parameters: dict[str, Array]  # in the image's units
    probabilities: Maps
    converged: bool
    likelihoods: list[float]  # mean of a voxel, by EM iteration, for standardised intensities
    traces: dict[str, Array] = field(default_factory=dict)  # (chains, sweeps, K)
    fractions: Maps | None = None
    fraction_voxels: Array | None = None  # (K,): the sum of each map of fractions
    gains: list[BiasField] = field(default_factory=list)  # for each contrast, if they were fitted
    noise: float | None = None  # in the image's units
    names: dict[int, str] = field(default_factory=dict)  # by label, if the classes are tissues


class ModelSelection(NamedTuple):
    """The score of each K, and the way to its fit."""

    scores: dict[int, float]
    fit: Callable[[int], Steps[Fit]]
