"""Figures, for the widgets and the reports alike."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from nenomimo.core.colours import colours_of
from nenomimo.core.tissue.classes import NEAR_TIE
from nenomimo.core.tissue.result import Segmentation

_BINS = 128
_ACCENT = "#e69f00"


def _dress(axes: Axes, ink: str, x: str, y: str) -> None:
    axes.set_facecolor("none")
    axes.set_xlabel(x, color=ink, fontsize=8)
    axes.set_ylabel(y, color=ink, fontsize=8)
    axes.tick_params(colors=ink, labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(ink)
    axes.locator_params(nbins=5)


def draw_histogram(axes: Axes, result: Segmentation, ink: str) -> None:
    """The intensities, each fitted class in its label's colour, and their sum."""
    histogram, fit = result.fit.histogram, result.fit
    levels = histogram.counts.size
    cuts = np.arange(0, levels, -(-levels // _BINS))
    widths = np.diff(cuts, append=levels)
    edges = histogram.lattice.low + (np.append(cuts, levels) - 0.5) * histogram.lattice.step
    counts = np.add.reduceat(histogram.counts, cuts) / widths
    axes.stairs(counts, edges, fill=True, color=ink, alpha=0.25)
    curves = fit.densities * histogram.counts.sum() * histogram.lattice.step / histogram.deviation
    for curve, colour in zip(curves, colours_of(fit.numbers), strict=True):
        axes.plot(histogram.intensities, curve, color=colour, linewidth=1.8)
    axes.plot(histogram.intensities, curves.sum(axis=0), "--", color=ink, linewidth=1)
    _dress(axes, ink, "intensity" + ", as corrected" * bool(fit.gains), "voxels")
    axes.set(ylim=(0, 1.15 * counts.max()), xlim=edges[[0, -1]], yticks=[])


def draw_silhouettes(axes: Axes, result: Segmentation, ink: str) -> None:
    """The score of each K. Those in the band are near ties, and a cross has an empty class."""
    ks, scores = np.array([*result.scores.items()]).T
    scored = np.isfinite(scores)
    if scored.any():
        best = scores[scored].max()
        axes.axhspan(best - NEAR_TIE, best, color=_ACCENT, alpha=0.25, linewidth=0)
    axes.plot(ks, scores, "o-", color=ink, markersize=5, linewidth=1)
    axes.plot(
        ks[~scored],
        np.full(np.sum(~scored), 0.04),
        "x",
        color=ink,
        transform=axes.get_xaxis_transform(),
    )
    axes.plot(result.k, result.scores[result.k], "o", color=_ACCENT, markersize=11)
    _dress(axes, ink, "classes (K)", "silhouette")
    axes.set(xticks=ks[:: 1 + len(ks) // 14], xlim=(ks[0] - 0.5, ks[-1] + 0.5))


def draw_convergence(axes: Axes, result: Segmentation, ink: str, parameter: str = "mode") -> None:
    """For a sampler, one parameter's chains and 95% intervals. For EM, the likelihood."""
    if not result.posterior:
        axes.plot(np.arange(len(result.likelihoods)) + 1, result.likelihoods, color=_ACCENT)
        _dress(axes, ink, "iteration", "log-likelihood of a voxel")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        return
    samples = result.posterior[parameter]
    sweeps, (low, high) = samples.trace.shape[1], samples.interval
    # Posteriors are far narrower than the gaps between classes, so each gets a lane of its own.
    lanes = (samples.trace - (low + high) / 2) / (2.5 * np.maximum(high - low, 1e-300))
    shown: Any = np.arange(0, sweeps, 1 + sweeps // 250)
    for j, colour in enumerate(colours_of(result.fit.numbers)):
        axes.plot(
            shown, j + lanes[:, shown, j].T.clip(-0.5, 0.5), color=colour, linewidth=0.5, alpha=0.7
        )
        axes.fill_between(
            [sweeps // 2, sweeps], j - 0.2, j + 0.2, color=ink, alpha=0.2, linewidth=0
        )
        digits = int(np.clip(2 + np.log10(abs(high[j]) / max(high[j] - low[j], 1e-300) + 1), 2, 7))
        words = f"{low[j]:.{digits}g} to {high[j]:.{digits}g}"
        axes.text(sweeps, j + 0.28, words, color=ink, fontsize=7, horizontalalignment="right")
    _dress(
        axes, ink, "sweep (shaded: the 95% interval of those kept)", f"{parameter} of each class"
    )
    axes.set_yticks(range(result.k), [str(n) for n in result.fit.numbers])
    axes.set_ylim(-0.5, result.k - 0.3)
