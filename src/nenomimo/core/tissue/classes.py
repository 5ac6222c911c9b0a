"""What a segmentation says about its classes, in the image's own units."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from nenomimo.core.errors import InputError
from nenomimo.core.image.grid import Grid
from nenomimo.core.kernels.jit import Array
from nenomimo.core.notes import Kind, Note
from nenomimo.core.record import Record
from nenomimo.core.settings import Settings
from nenomimo.core.tissue.fit import Fit, ModelSelection
from nenomimo.core.tissue.mixture.diagnostics import effective_size, r_hat
from nenomimo.core.tissue.mixture.fitting import after_burn_in
from nenomimo.core.work import Steps, run_to_end, with_serial_blas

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
class Classes(ABC):
    """The part of a result that is the same whether its voxels are in memory or not."""

    settings: Settings
    fit: Fit = field(repr=False)
    grid: Grid = field(repr=False)  # of the labels
    _input_notes: list[Note] = field(repr=False)
    _choice: ModelSelection = field(repr=False)

    @property
    def k(self) -> int:
        """The number of classes."""
        return len(self.fit.numbers)

    @property
    def voxel_ml(self) -> float | None:
        """The volume of one voxel, if it is known."""
        return self.grid.voxel_ml

    @property
    def stripped(self) -> bool:
        """Whether the skull and scalp were left out."""
        return any(note.kind is Kind.STRIPPED for note in self._input_notes)

    @property
    def scores(self) -> dict[int, float]:
        """The overall silhouette of each K; NaN where a class came out empty."""
        return self._choice.scores

    @property
    def converged(self) -> bool:
        """Whether EM met its tolerance, or the chains agree."""
        return self.fit.converged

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

    @property
    @abstractmethod
    def voxels(self) -> Array:
        """The number of voxels in each class."""

    @property
    def volumes(self) -> Array | None:
        """Each class's volume in mL; None when the size of a voxel is unknown."""
        return self._in_ml(self.voxels)

    @property
    def fraction_volumes(self) -> Array | None:
        """Each class's volume in mL with mixed voxels shared out, if the model does that."""
        return self._in_ml(self.fit.fraction_voxels)

    @property
    def hemisphere_volumes(self) -> dict[str, Array] | None:
        """Each class's mL on the "left" and the "right", where those are known."""
        return None

    @property
    def names(self) -> dict[int, str]:
        """The tissue of each label, where the classes are CSF, grey and white matter."""
        return self.fit.names

    @property
    def table(self) -> dict[str, Any]:
        """Columns with a row for each class."""
        sizes = {"voxels": self.voxels, "volume_ml": self.volumes}
        if self.volumes is None:
            sizes["fraction_voxels"] = self.fit.fraction_voxels
        sizes["fraction_ml"] = self.fraction_volumes
        sizes |= {f"{side}_ml": ml for side, ml in (self.hemisphere_volumes or {}).items()}
        names = {"name": [*self.names.values()]} if self.names else {}
        known = {name: column for name, column in sizes.items() if column is not None}
        return {"label": self.fit.numbers} | names | known | self.parameters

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
        return Record(self.settings, self.names)

    @property
    def notes(self) -> list[Note]:
        """Sentences on whatever the user should know before trusting the labels."""
        notes = [*self._input_notes]
        notes += [] if self.converged else [Note(Kind.NOT_CONVERGED, self.convergence)]
        empty = self.fit.numbers[self.voxels == 0]
        notes += [Note(Kind.EMPTY_CLASS, f"Class {n} is empty.") for n in empty]
        if self.near_ties and not self.fit.names:  # named tissues need no silhouette to say so
            others = ", ".join(map(str, self.near_ties))
            notes.append(Note(Kind.NEAR_TIE, f"K = {others} scored about as well."))
        if self.volumes is None:
            sentence = "The volume of a voxel is unknown, so sizes are voxel counts."
            notes.append(Note(Kind.UNCALIBRATED, sentence))
        return notes

    def with_k(self, k: int) -> Self:
        """The result for another K of the range, reusing what has been fitted.

        Parameters
        ----------
        k : int
            One of the K that were scored.

        Returns
        -------
        Segmentation
            Its record makes the same labels again.
        """
        return run_to_end(self.with_k_steps(k))

    def with_k_steps(self, k: int) -> Steps[Self]:
        """`with_k` as a generator that yields its progress.

        Parameters
        ----------
        k : int
            One of the K that were scored.

        Yields
        ------
        Progress
            The stage, and the share of it that is done.

        Returns
        -------
        Segmentation
            As the generator's return value.
        """
        if k not in self.scores:
            raise InputError(f"K = {k} was not tried: choose from {[*self.scores]}.")
        fit = yield from with_serial_blas(self._choice.fit(k))
        return replace(self, settings=replace(self.settings, k=(k, k)), fit=fit)

    def _in_ml(self, voxels: Array | None) -> Array | None:
        return None if self.voxel_ml is None or voxels is None else voxels * self.voxel_ml
