"""The models of the two papers, from a quantised image to a fit."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from nenomimo.core.image.filters import blur
from nenomimo.core.kernels.jit import Array
from nenomimo.core.kernels.neighbours import look_up
from nenomimo.core.settings import Settings
from nenomimo.core.tissue.fit import Fit, Maps, ModelSelection
from nenomimo.core.tissue.histogram import Histogram, Quantised
from nenomimo.core.tissue.mixture.families import FAMILIES
from nenomimo.core.tissue.mixture.fitting import Mixture, fit_range, with_all_chains
from nenomimo.core.tissue.mixture.posterior import WEIGHT
from nenomimo.core.tissue.mixture.spatial import fit_spatial, k_means_mixture
from nenomimo.core.work import Steps


def histogram_model(
    histogram: Histogram, at_voxels: Callable[[Array], Array], ks: range, settings: Settings
) -> Steps[ModelSelection]:
    """Fit every K to a histogram. `at_voxels` turns a table by level into an image."""
    mixtures = yield from fit_range(histogram, ks, settings)
    scores = {k: mixture.score for k, mixture in mixtures.items()}
    return ModelSelection(scores, partial(_histogram_fit, mixtures, at_voxels, settings))


def _histogram_fit(
    mixtures: dict[int, Mixture], at_voxels: Callable[[Array], Array], settings: Settings, k: int
) -> Steps[Fit]:
    mixture = mixtures[k] = yield from with_all_chains(mixtures[k], settings)
    probabilities = partial(map, at_voxels, mixture.probability_tables)
    return _as_fit(mixture, at_voxels(mixture.label_table), probabilities, settings)


def spatial_model(
    image: Quantised, ks: range, spacing: tuple[float, ...], settings: Settings
) -> ModelSelection:
    """Score every K on the histogram, and leave the spatial fit until one is chosen."""
    starts = {k: k_means_mixture(image.histogram, k, settings) for k in ks}
    scores = {k: start.score for k, start in starts.items()}
    return ModelSelection(scores, partial(_spatial_fit, starts, image.levels, spacing, settings))


def _spatial_fit(
    starts: dict[int, Mixture],
    levels: Array,
    spacing: tuple[float, ...],
    settings: Settings,
    k: int,
) -> Steps[Fit]:
    found = yield from fit_spatial(starts[k], levels, spacing, settings)
    probabilities = partial(_hedged, found.mixture, levels, found.labels)
    return _as_fit(found.mixture, found.labels, probabilities, settings)


def _as_fit(mixture: Mixture, labels: Array, probabilities: Maps, settings: Settings) -> Fit:
    histogram, parameters = mixture.histogram, mixture.parameters
    shape_name = FAMILIES[settings.definition.family].shape_name

    def in_image_units(values: Array) -> dict[str, Array]:
        mode, width, shape, weight = np.moveaxis(values, -1, 0)
        return {
            "mode": histogram.mean + histogram.deviation * mode,
            "width": histogram.deviation * width,
            **({shape_name: shape} if shape_name else {}),
            "weight": weight,
        }

    densities = np.exp(mixture.space.log_densities(histogram.positions, parameters))
    return Fit(
        labels,
        np.arange(1, len(parameters) + 1),
        histogram,
        densities * parameters[:, WEIGHT, np.newaxis],
        in_image_units(parameters),
        probabilities,
        mixture.converged,
        mixture.likelihoods,
        {} if mixture.draws is None else in_image_units(mixture.draws),
    )


def _hedged(mixture: Mixture, levels: Array, labels: Array) -> Iterator[Array]:
    """Probabilities for a spatial model, whose own z is 0 or 1 even where it is wrong.

    Half of the belief goes to the label, and half to what the voxel's intensity and the labels
    around it say.
    """
    opinions = [
        (share + np.float32(1e-6)) * (blur(labels == j + 1, (1, 1, 1), 1.0) + np.float32(0.05))
        for j, share in enumerate(look_up(table, levels) for table in mixture.probability_tables)
    ]
    scale = (labels > 0) / (2 * sum(opinions))
    for j, opinion in enumerate(opinions):
        yield opinion * scale + np.float32(0.5) * (labels == j + 1)
