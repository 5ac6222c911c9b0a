"""The adaptive model: denoise, take out the bias field, and fit tissues with partial volume."""

from collections.abc import Callable
from functools import partial

import numpy as np

from nenomimo.core.anatomy.atlas_fit import AtlasFit
from nenomimo.core.image.scheme import TISSUES
from nenomimo.core.kernels.jit import Array
from nenomimo.core.kernels.neighbours import Rows, look_up
from nenomimo.core.settings import Settings
from nenomimo.core.tissue.adaptive.bias import Basis, BiasField, zero_of
from nenomimo.core.tissue.adaptive.denoising import OUTSIDE, denoised, noise_levels
from nenomimo.core.tissue.adaptive.fitting import (
    Sample,
    fit_brain,
    fit_fields,
    fit_tissues,
    silhouettes,
)
from nenomimo.core.tissue.adaptive.labelling import Prior, classify
from nenomimo.core.tissue.adaptive.partial_volume import PartialVolumeMixture
from nenomimo.core.tissue.fit import Fit, ModelSelection
from nenomimo.core.tissue.histogram import Histogram, Quantised
from nenomimo.core.tissue.lattice import over_pieces
from nenomimo.core.tissue.seeds import Seeds
from nenomimo.core.work import Progress, Steps, chunk_slices, parallel_map

_SAMPLE = 80_000  # voxels on which parameters are fitted
_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly, and fall in step with no row or plane
_FAINT = (1.5, 4.0)  # widths between grey and white, at which the atlas has all its say, and none
FIELD_CLASSES = 3  # at most: many narrow classes hide a field, or take a tumour for one


class Adaptive:
    """A denoised scan, on which any K can be fitted."""

    def __init__(
        self,
        images: list[Quantised],
        spacing: tuple[float, ...],
        seeds: Seeds | None,
        settings: Settings,
        atlas: Callable[[], AtlasFit | None],
    ) -> None:
        self._histograms = [image.histogram for image in images]
        self._seeds, self._settings = seeds, settings
        self._rows = rows = Rows.of(images[0].levels > 0, margin=2)
        values = rows.zeros(np.float32, len(images))
        for image, grid in zip(images, values, strict=True):
            table = np.append(OUTSIDE, image.histogram.positions).astype(np.float32)
            look_up(table, rows.flatten(image.levels), grid)
        inside = np.flatnonzero(values[0] < OUTSIDE)
        if inside.size > _SAMPLE:
            inside = inside[np.sort(np.arange(_SAMPLE) * _GOLDEN % 1 * inside.size).astype(int)]
        self._noise = noise_levels(values, rows, spacing, inside[:: 1 + inside.size // 15_000])
        if settings.smoothing:
            values = denoised(values, rows, spacing, settings.smoothing * self._noise)
        self._values, points = values, values[:, inside].astype(np.float64)
        zeros = np.array([zero_of(row) for row in points])
        places = rows.places(inside)
        self.atlas = atlas()  # last, as it may still be under way
        expected = self.atlas.expected(places) if self.atlas else None
        basis = Basis(places, rows.shape, dome=self.atlas is not None)
        self._sample = Sample(points, zeros, basis, expected)
        self._fields: dict[int, Array] = {}

    def gains(self, k: int) -> list[BiasField]:
        """The bias field of each contrast."""
        return [*map(self._sample.basis.gain, self._fields_for(k), self._sample.zeros)]

    def choice(self, ks: range) -> ModelSelection:
        """Score every K by a short fit to the corrected leading contrast."""
        lead = self._sample.corrected(self._fields_for(ks[0]))[:1]
        scores = silhouettes(lead, ks, self._settings)
        return ModelSelection(scores, self._fit)

    def _fields_for(self, k: int) -> Array:
        k = min(k, FIELD_CLASSES) if self._sample.expected is None else FIELD_CLASSES
        if k not in self._fields:
            self._fields[k] = fit_fields(self._sample, k, self._settings)
        return self._fields[k]

    def _fit(self, k: int) -> Steps[Fit]:
        yield Progress("Fitting the bias field")
        settings, rows, seeds = self._settings, self._rows, self._seeds
        gains, points = self.gains(k), self._sample.corrected(self._fields_for(k))
        values = self._corrected(gains)
        yield Progress("Fitting")
        seed_means = seeds.means(rows.view(values)) if seeds else None
        expected, atlas, brain = self._sample.expected, self.atlas, None
        if atlas and expected and k == len(TISSUES) and not seeds:
            brain = fit_brain(points, expected, atlas.healthy, settings)
        fitted = brain or fit_tissues(points, k, seed_means, settings)
        darkest_first = np.argsort(fitted.tissues.means[:, 0], kind="stable")
        numbers = np.argsort(darkest_first) + 1
        if seeds:
            numbers = seeds.numbers_for(darkest_first)
        names = dict(sorted(zip(numbers.tolist(), TISSUES, strict=True))) if brain else {}
        tissues, numbers = fitted.tissues.in_order(np.argsort(numbers)), np.sort(numbers)

        yield Progress("Labelling")
        prior = self._prior(tissues, names)
        run = partial(
            classify, tissues, values, rows, numbers=numbers, confine=settings.confine, prior=prior
        )
        labels, sizes, _ = run(tissues.sides)
        if seeds:
            labels[seeds.index] = seeds.labels

        lead = self._histograms[0]
        histogram = Histogram.of(over_pieces(lead.mean + lead.deviation * points[0]))
        return Fit(
            labels,
            numbers,
            histogram,
            self._densities(tissues, histogram),
            self._parameters(tissues),
            partial(_probabilities, run, tissues.sides, numbers, seeds),
            fitted.converged,
            [
                likelihood + np.log(histogram.deviation / lead.deviation)
                for likelihood in fitted.likelihoods
            ],
            fractions=partial(_probabilities, run, tissues.fractions.T, numbers, None),
            fraction_voxels=sizes @ tissues.fractions,
            gains=gains if settings.corrects_bias else [],
            noise=float(self._noise[0] * lead.deviation),
            names=names,
        )

    def _prior(self, tissues: PartialVolumeMixture, names: dict[int, str]) -> Prior | None:
        """The atlas has a say on grey and white as far as the image cannot tell them apart."""
        if not (names and self.atlas):
            return None
        signs = np.array([(0, -1, 1)[TISSUES.index(name)] for name in names.values()])
        gap, spread = signs @ tissues.means, tissues.covariances[signs != 0].mean(axis=0)
        say = np.interp(np.sqrt(gap @ np.linalg.solve(spread, gap)), _FAINT, (1, 0))
        odds = np.float32(say) * self.atlas.whiteness() if say else None
        return None if odds is None else Prior(self._rows.flatten(odds), signs)

    def _corrected(self, gains: list[BiasField]) -> Array:
        if not any(gain.coefficients.any() for gain in gains):
            return self._values
        rows = self._rows
        corrected = rows.zeros(np.float32, len(gains))
        corrected.fill(OUTSIDE)
        blocks = chunk_slices(rows.shape[0], max(1, (1 << 17) // (rows.shape[1] * rows.shape[2])))
        for gain, old, new in zip(
            gains, rows.view(self._values), rows.view(corrected), strict=True
        ):
            parallel_map(
                partial(_correct, old, gain.logarithms(rows.shape), float(gain.zero), new), blocks
            )
        return corrected

    def _densities(self, tissues: PartialVolumeMixture, histogram: Histogram) -> Array:
        lead, (means, covariances, weights) = self._histograms[0], tissues.states
        y, widths = (
            (histogram.intensities - lead.mean) / lead.deviation,
            covariances[:, 0, :1] ** 0.5,
        )
        densities = np.exp(-(((y - means[:, :1]) / widths) ** 2) / 2) / (
            widths * np.sqrt(2 * np.pi)
        )
        return tissues.sides * weights @ densities * histogram.deviation / lead.deviation

    def _parameters(self, tissues: PartialVolumeMixture) -> dict[str, Array]:
        columns = {}
        for c, histogram in enumerate(self._histograms):
            suffix = f"_{c + 1}" if c else ""
            columns[f"mode{suffix}"] = histogram.mean + histogram.deviation * tissues.means[:, c]
            columns[f"width{suffix}"] = histogram.deviation * tissues.covariances[:, c, c] ** 0.5
        return columns | {"weight": tissues.sides @ tissues.states[2]}


def _probabilities(
    run: Callable[..., tuple[Array, Array, Array]],
    votes: Array,
    numbers: Array,
    seeds: Seeds | None,
) -> Array:
    """What the states give to each class, as maps. Scribbled voxels are certain."""
    maps = run(votes, maps=True)[2]
    if seeds:
        for number, resp in zip(numbers, maps, strict=True):
            resp[seeds.index] = seeds.labels == number
    return maps


def _correct(
    values: Array, logs: Callable[[slice], Array], zero: float, out: Array, planes: slice
) -> None:
    given = values[planes]
    out[planes] = np.where(given < OUTSIDE, zero + (given - zero) * np.exp(-logs(planes)), given)
