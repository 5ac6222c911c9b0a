"""What a segmentation returns, in the image's own units."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nenomimo.core.correction import corrected
from nenomimo.core.diagnostics import effective_size, r_hat
from nenomimo.core.errors import InputError
from nenomimo.core.fit import Choice, Fit
from nenomimo.core.histogram import Histogram
from nenomimo.core.jit import Array
from nenomimo.core.mixture import after_burn_in
from nenomimo.core.record import Record
from nenomimo.core.scan import Scan
from nenomimo.core.settings import Settings
from nenomimo.core.stripping import STRIPPED_NOTE
from nenomimo.core.work import Steps, drain

NEAR_TIE = 0.01  # in overall silhouette


@dataclass(frozen=True)
class Posterior:
    """One parameter of every class, as sampled."""

    trace: Array  # (chains, sweeps, K), burn-in included

    @property
    def mean(self) -> Array:
        """The posterior mean of each class."""
        return after_burn_in(self.trace).mean(axis=(0, 1))

    @property
    def interval(self) -> Array:
        """The central 95% credible interval (2, K)."""
        return np.quantile(after_burn_in(self.trace), [0.025, 0.975], axis=(0, 1))

    @property
    def r_hat(self) -> Array:
        """Split R-hat of each class."""
        return r_hat(self._standardised)

    @property
    def effective_size(self) -> Array:
        """The effective sample size of each class."""
        return effective_size(self._standardised)

    @property
    def _standardised(self) -> Array:
        kept = after_burn_in(self.trace)
        return kept / np.abs(kept).max()


class Run(NamedTuple):
    """What the results for every K of one range share."""

    scan: Scan
    histograms: list[Histogram]  # of each contrast, as it was given
    stripped: bool
    choice: Choice


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Labels, and everything known about the fit that made them."""

    settings: Settings
    fit: Fit = field(repr=False)
    _run: Run = field(repr=False)

    @cached_property
    def labels(self) -> Array:
        """uint8, in the image's shape: 0 outside the mask, then 1..K from dark to bright."""
        return self._run.scan.window.paste(self.fit.labels)

    @property
    def k(self) -> int:
        """The number of classes."""
        return len(self.fit.numbers)

    @property
    def scores(self) -> dict[int, float]:
        """The overall silhouette of each K; NaN where a class came out empty."""
        return self._run.choice.scores

    @property
    def converged(self) -> bool:
        """Whether EM met its tolerance, or the chains agree."""
        return self.fit.converged

    @property
    def stripped(self) -> bool:
        """Whether the skull and scalp were left out."""
        return self._run.stripped

    @property
    def likelihoods(self) -> Array:
        """What EM maximised, as a mean over voxels, after each iteration. Empty if sampled."""
        return np.array(self.fit.likelihoods) - np.log(self.fit.histogram.deviation)

    @property
    def parameters(self) -> dict[str, Array]:
        """Each class's mode, width, weight and, if the family has one, skew or exponent."""
        return self.fit.parameters

    @property
    def posterior(self) -> dict[str, Posterior]:
        """The samples of each parameter. Empty for a fit by EM."""
        return {name: Posterior(trace) for name, trace in self.fit.traces.items()}

    @property
    def noise(self) -> float | None:
        """The deviation of the leading contrast's noise, if the model measured it."""
        return self.fit.noise

    @cached_property
    def voxels(self) -> Array:
        """The number of voxels in each class."""
        return np.array([np.count_nonzero(self.fit.labels == int(n)) for n in self.fit.numbers])

    @property
    def volumes(self) -> Array | None:
        """Each class's volume in mL; None when the size of a voxel is unknown."""
        return self._in_ml(self.voxels)

    @property
    def fraction_volumes(self) -> Array | None:
        """Each class's volume in mL with mixed voxels shared out, if the model does that."""
        return self._in_ml(self.fit.fraction_voxels)

    @property
    def table(self) -> dict[str, Any]:
        """Columns with a row for each class."""
        sizes = {"voxels": self.voxels, "volume_ml": self.volumes}
        if self.volumes is None:
            sizes["fraction_voxels"] = self.fit.fraction_voxels
        sizes["fraction_ml"] = self.fraction_volumes
        known = {name: column for name, column in sizes.items() if column is not None}
        return {"label": self.fit.numbers} | known | self.parameters

    @property
    def near_ties(self) -> list[int]:
        """Other K that score about as well as this one."""
        own = self.scores[self.k]
        return [
            k for k, score in self.scores.items() if k != self.k and abs(score - own) <= NEAR_TIE
        ]

    @property
    def convergence(self) -> str:
        """In plain words, whether the fit settled."""
        if not self.posterior:
            steps = len(self.fit.likelihoods)
            if self.converged:
                return f"The fit converged in {steps} iterations."
            return f"The fit reached its iteration limit, {steps}, before it converged."
        worst = max(samples.r_hat.max() for samples in self.posterior.values())
        if not self.converged:
            return f"The chains disagree (R-hat {worst:.2f}): try more sweeps or a lower K."
        least = min(samples.effective_size.min() for samples in self.posterior.values())
        return f"The chains agree (R-hat {worst:.2f}), and are worth {least:.0f} draws or more."

    @property
    def record(self) -> Record:
        """What to save with the labels, so that they can be made again."""
        return Record(self.settings)

    @property
    def notes(self) -> list[str]:
        """Sentences on whatever the user should know before trusting the labels."""
        notes = [STRIPPED_NOTE] if self.stripped else []
        notes += [] if self.converged else [self.convergence]
        notes += [f"Class {n} is empty." for n in self.fit.numbers[self.voxels == 0]]
        if self.near_ties:
            notes.append(f"K = {', '.join(map(str, self.near_ties))} scored about as well.")
        if self.volumes is None:
            notes.append("The volume of a voxel is unknown, so sizes are voxel counts.")
        return notes

    def with_k(self, k: int) -> "Segmentation":
        """The result for another K of the range, reusing what has been fitted."""
        return drain(self.with_k_steps(k))

    def with_k_steps(self, k: int) -> Steps["Segmentation"]:
        """`with_k` as a generator that yields its progress."""
        if k not in self.scores:
            raise InputError(f"K = {k} was not tried: choose from {[*self.scores]}.")
        fit = yield from self._run.choice.fit(k)
        return Segmentation(replace(self.settings, k=(k, k)), fit, self._run)

    def probabilities(self) -> Array:
        """The probability (K, *shape) of each class, as float32; 0 outside the mask."""
        return self._stacked(self.fit.probabilities())

    def uncertainty(self) -> Array:
        """The probability that each voxel's label is not the right one, by the model's lights."""
        surest = np.zeros(self.fit.labels.shape, np.float32)
        for share in self.fit.probabilities():
            np.maximum(surest, share, out=surest)
        return self._run.scan.window.paste(np.maximum(1 - surest, 0) * (self.fit.labels > 0))

    def fractions(self) -> Array:
        """How much (K, *shape) of each voxel each class fills, as float32; 0 outside the mask."""
        if self.fit.fractions is None:
            raise InputError(f"{self.settings.model} has no fractions: use the adaptive model.")
        return self._stacked(self.fit.fractions())

    def bias_field(self, contrast: int = 0) -> Array:
        """The gain that was taken out of one contrast; 1 outside the mask."""
        return self._over(np.ones(self.labels.shape, np.float32), self._correction(contrast)[0])

    def corrected(self, contrast: int = 0) -> Array:
        """One contrast without its bias field, as float32. It is not denoised."""
        part = self._correction(contrast)[1]
        return self._over(self._run.scan.wholes[contrast].astype(np.float32), part)

    def _correction(self, contrast: int) -> tuple[Array, Array]:
        gains, scan = self.fit.gains, self._run.scan
        if not gains:
            raise InputError("No bias field was fitted: set bias to on.")
        if not 0 <= contrast < len(gains):
            raise InputError(f"contrast must be from 0 to {len(gains) - 1}, not {contrast}.")
        histogram = self._run.histograms[contrast]
        return corrected(scan.channels[contrast], scan.mask, gains[contrast], histogram)

    def _over(self, whole: Array, part: Array) -> Array:
        self._run.scan.window.view(whole)[...] = part
        return whole

    def _stacked(self, maps: Iterable[Array]) -> Array:
        out = np.zeros((self.k, *self.labels.shape), np.float32)
        for whole, part in zip(out, maps, strict=True):
            self._over(whole, part)
        return out

    def _in_ml(self, voxels: Array | None) -> Array | None:
        size = self._run.scan.voxel_ml
        return None if size is None or voxels is None else voxels * size
