"""Segment an image: the path from the user's arguments to a result."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from nenomimo.core.adaptive import FIELD_CLASSES, Adaptive
from nenomimo.core.bias import Gain
from nenomimo.core.classic import histogram_model, spatial_model
from nenomimo.core.correction import corrected
from nenomimo.core.errors import InputError
from nenomimo.core.fit import Choice, Fit
from nenomimo.core.histogram import Histogram, Quantised
from nenomimo.core.limits import check_memory
from nenomimo.core.mixture import best_k
from nenomimo.core.neighbours import look_up
from nenomimo.core.result import Segmentation
from nenomimo.core.scan import Scan, Turn, constant_error, prepare
from nenomimo.core.scribbles import Scribbles
from nenomimo.core.settings import Settings
from nenomimo.core.stripping import brain_of
from nenomimo.core.volume import Image
from nenomimo.core.work import Progress, Steps, drain


def segment(
    image: Image | Sequence[Image],
    *,
    mask: Image | None = None,
    seeds: Image | None = None,
    spacing: Sequence[float] | None = None,
    **settings: Any,
) -> Segmentation:
    """`nenomimo.segment`, for images that fit in memory."""
    chosen = Settings.of(**settings)
    return drain(segment_steps(image, chosen, mask=mask, seeds=seeds, spacing=spacing))


def segment_steps(
    image: Image | Sequence[Image],
    settings: Settings,
    *,
    mask: Image | None = None,
    seeds: Image | None = None,
    spacing: Sequence[float] | None = None,
) -> Steps[Segmentation]:
    """`segment` as a generator that yields its progress. Close it to cancel."""
    yield Progress("Reading intensities")
    scan = prepare(image, mask, spacing)
    if not settings.row.adaptive and (len(scan.channels) > 1 or seeds is not None):
        extra = "no seeds" if seeds is not None else f"one contrast, not {len(scan.channels)}"
        raise InputError(f"{settings.model} takes {extra}: use the adaptive model.")
    _check_memory(scan, settings, settings.k[0])
    if (brain := brain_of(scan, settings.strip, masked=mask is not None)) is not None:
        scan = scan.restricted(brain)
    images = [Quantised.of(channel, scan.mask) for channel in scan.channels]
    if images[0].histogram.distinct < settings.k[0] and mask is None:
        # In a drawing with a few flat colours, the background is one of the classes.
        scan, brain = prepare(image, mask, spacing, keep_padding=True), None
        images = [Quantised.of(channel, scan.mask) for channel in scan.channels]
    for quantised, name in zip(images, scan.names, strict=True):
        if quantised.histogram.distinct == 1:
            raise constant_error(name)
    if settings.row.prior is not None or settings.corrects_bias:  # these sample, or sweep in order
        turn = Turn.canonical(images[0].levels)
        scan, images = scan.turned(turn), [q._replace(levels=turn.apply(q.levels)) for q in images]
    lead: Any = image[0] if isinstance(image, list | tuple) else image
    scribbles = None if seeds is None else Scribbles.of(seeds, lead, scan)
    limits = (scribbles.classes(*settings.k),) * 2 if scribbles else settings.k
    histograms = [quantised.histogram for quantised in images]
    ks = possible_ks(*limits, histograms, scan.name)

    choice = yield from _choice(scan, images, scribbles, ks, settings)
    fit = yield from choice.fit(best_k(choice.scores))
    return Segmentation(settings, fit, scan.voxel_ml, brain is not None, choice, scan, histograms)


def _choice(
    scan: Scan, images: list[Quantised], scribbles: Scribbles | None, ks: range, settings: Settings
) -> Steps[Choice]:
    adaptive = None
    if settings.row.adaptive or settings.corrects_bias:
        yield Progress("Removing noise")
        adaptive = Adaptive(images, scan.spacing, scribbles, settings)
        yield Progress("Fitting the bias field")
        if settings.row.adaptive:
            return adaptive.choice(ks)
    return (yield from _classic_choice(scan, images[0], adaptive, ks, settings))


def _classic_choice(
    scan: Scan, given: Quantised, adaptive: Adaptive | None, ks: range, settings: Settings
) -> Steps[Choice]:
    """A range is scored under the field of its lowest K, and each K is fitted under its own."""
    image, gains = given, []
    if adaptive:
        gains = adaptive.gains(ks[0])
        _, flat = corrected(scan.channels[0], scan.mask, gains[0], given.histogram)
        image = Quantised.of(flat, scan.mask)
    if settings.row.prior is None:
        labelled = partial(look_up, levels=image.levels)
        choice = yield from histogram_model(image.histogram, labelled, ks, settings)
    else:
        choice = spatial_model(image, ks, scan.spacing, settings)
    refit = None
    if adaptive and ks[0] < min(FIELD_CLASSES, ks[-1]):
        refit = partial(_classic_choice, scan, given, adaptive, settings=settings)
    return Choice(choice.scores, partial(_classic_fit, scan, choice, gains, refit, settings))


def _classic_fit(
    scan: Scan,
    choice: Choice,
    gains: list[Gain],
    refit: Callable[[range], Steps[Choice]] | None,
    settings: Settings,
    k: int,
) -> Steps[Fit]:
    if settings.row.prior is not None and k > settings.k[0]:
        _check_memory(scan, settings, k)
    if refit and k > min(choice.scores):
        return (yield from (yield from refit(range(k, k + 1))).fit(k))
    return replace((yield from choice.fit(k)), gains=gains)


def _check_memory(scan: Scan, settings: Settings, k: int) -> None:
    """The bytes for each voxel are the measured peaks, rounded up."""
    each_voxel, advice = 6.0 + scan.channels[0].itemsize, "crop it with a mask, or downsample it"
    if settings.row.adaptive or settings.corrects_bias:
        each_voxel = (18 if settings.row.adaptive else 32) * len(scan.channels)
    if settings.row.prior is not None and not settings.row.adaptive:
        each_voxel = max(each_voxel, 8 + 4.5 * k)
    if each_voxel > 6 + scan.channels[0].itemsize:
        advice = f"use gmm or msnburr without bias correction, which need less, or {advice}"
    need = scan.mask.size * each_voxel + scan.wholes[0].size
    check_memory(need, f"Fitting {settings.model} to {scan.name}", advice)


def possible_ks(low: int, high: int, histograms: list[Histogram], name: str) -> range:
    """The part of a range of K that there are enough distinct values for."""
    distinct = max(histogram.distinct for histogram in histograms)
    if distinct == 1:
        raise constant_error(name)
    if distinct < low:
        raise InputError(
            f"There are only {distinct} distinct values in {name}, too few for {low} classes."
        )
    return range(low, min(high, distinct) + 1)
