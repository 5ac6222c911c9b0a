"""What a segmentation returns, in the image's own units."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from nenomimo.core.diagnostics import effective_size, r_hat
from nenomimo.core.families import FAMILIES
from nenomimo.core.jit import Array
from nenomimo.core.mixture import Mixture, after_burn_in
from nenomimo.core.scan import Window
from nenomimo.core.settings import Settings
from nenomimo.core.stripping import STRIPPED_NOTE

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


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Labels, and everything known about the fit that made them."""

    labels: Array = field(repr=False)  # uint8; 0 outside the mask, then 1..K from dark to bright
    scores: dict[int, float]  # overall silhouette of each K; NaN where a class came out empty
    settings: Settings
    mixture: Mixture = field(repr=False)
    voxel_ml: float | None
    stripped: bool  # the skull and scalp were left out
    _window: Window = field(repr=False)
    _shares: Callable[[], Iterable[Array]] = field(repr=False)  # each class's, in the window

    @property
    def k(self) -> int:
        """The number of classes."""
        return len(self.mixture.parameters)

    @property
    def converged(self) -> bool:
        """Whether EM met its tolerance, or the chains agree."""
        return self.mixture.converged

    @property
    def likelihoods(self) -> Array:
        """What EM maximised, as a mean over voxels, after each iteration. Empty if sampled."""
        return np.array(self.mixture.likelihoods) - np.log(self.mixture.histogram.deviation)

    @property
    def parameters(self) -> dict[str, Array]:
        """Each class's mode, width, weight and, if the family has one, skew or exponent."""
        return self._in_image_units(self.mixture.parameters)

    @property
    def posterior(self) -> dict[str, Posterior]:
        """The samples of each parameter. Empty for a fit by EM."""
        draws = self.mixture.draws
        traces = {} if draws is None else self._in_image_units(draws)
        return {name: Posterior(trace) for name, trace in traces.items()}

    @cached_property
    def voxels(self) -> Array:
        """The number of voxels in each class."""
        return np.array([np.count_nonzero(self.labels == j + 1) for j in range(self.k)])

    @property
    def volumes(self) -> Array | None:
        """Each class's volume in mL; None when the size of a voxel is unknown."""
        return None if self.voxel_ml is None else self.voxels * self.voxel_ml

    @property
    def table(self) -> dict[str, Any]:
        """Columns with a row for each class."""
        sizes = {} if self.volumes is None else {"volume_ml": self.volumes}
        return {"label": np.arange(1, self.k + 1), "voxels": self.voxels} | sizes | self.parameters

    @property
    def near_ties(self) -> list[int]:
        """Other K that score about as well as this one."""
        least = self.scores[self.k] - NEAR_TIE
        return [k for k, score in self.scores.items() if k != self.k and score >= least]

    @property
    def notes(self) -> list[str]:
        """Sentences on whatever the user should know before trusting the labels."""
        notes = [STRIPPED_NOTE] if self.stripped else []
        if not self.converged and self.mixture.draws is None:
            notes.append("The fit reached its iteration limit before it converged.")
        elif not self.converged:
            worst = max(samples.r_hat.max() for samples in self.posterior.values())
            notes.append(f"The chains disagree (R-hat {worst:.2f}): try more sweeps or a lower K.")
        notes += [f"Class {j + 1} is empty." for j in np.flatnonzero(self.voxels == 0)]
        if self.near_ties:
            notes.append(f"K = {', '.join(map(str, self.near_ties))} scored about as well.")
        if self.voxel_ml is None:
            notes.append("The volume of a voxel is unknown, so sizes are voxel counts.")
        return notes

    def probabilities(self) -> Array:
        """The probability (K, *shape) of each class, as float32; 0 outside the mask."""
        out = np.zeros((self.k, *self.labels.shape), np.float32)
        for whole, share in zip(out, self._shares(), strict=True):
            self._window.view(whole)[...] = share
        return out

    def _in_image_units(self, parameters: Array) -> dict[str, Array]:
        histogram = self.mixture.histogram
        mode, width, shape, weight = np.moveaxis(parameters, -1, 0)
        shape_name = FAMILIES[self.settings.row.family].shape_name
        return {
            "mode": histogram.mean + histogram.deviation * mode,
            "width": histogram.deviation * width,
            **({shape_name: shape} if shape_name else {}),
            "weight": weight,
        }
