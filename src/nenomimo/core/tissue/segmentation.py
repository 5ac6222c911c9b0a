"""Segment an image: the path from the user's arguments to a result."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from nenomimo.core.anatomy.atlas_fit import fit_atlas
from nenomimo.core.anatomy.stripping import Brain, brain_of
from nenomimo.core.errors import InputError
from nenomimo.core.image.scan import Scan, constant_error, prepare
from nenomimo.core.image.volume import Image
from nenomimo.core.kernels.neighbours import look_up
from nenomimo.core.limits import check_memory
from nenomimo.core.settings import Settings
from nenomimo.core.tissue.adaptive.bias import BiasField
from nenomimo.core.tissue.adaptive.bias_correction import corrected
from nenomimo.core.tissue.adaptive.model import FIELD_CLASSES, Adaptive
from nenomimo.core.tissue.fit import Fit, ModelSelection
from nenomimo.core.tissue.histogram import Histogram, Quantised
from nenomimo.core.tissue.mixture.fitting import best_k
from nenomimo.core.tissue.mixture.models import histogram_model, spatial_model
from nenomimo.core.tissue.result import Segmentation
from nenomimo.core.tissue.seeds import Seeds
from nenomimo.core.work import Progress, Steps, meanwhile, run_to_end, with_serial_blas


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
    return run_to_end(segment_steps(image, chosen, mask=mask, seeds=seeds, spacing=spacing))


def segment_steps(
    image: Image | Sequence[Image],
    settings: Settings,
    *,
    mask: Image | None = None,
    seeds: Image | None = None,
    spacing: Sequence[float] | None = None,
) -> Steps[Segmentation]:
    """`segment` as a generator that yields its progress. Close it to cancel.

    Parameters
    ----------
    image : ndarray, Volume, or a list of them
        A 2D or 3D scan. A list is contrasts of one patient, which are aligned to the first.
    settings : Settings
        The model and its settings.
    mask : ndarray or Volume, optional
        Only its non-zero voxels are used. A volume on another grid is placed by its header. By
        default, what is not finite and the padding around the scan are left out.
    seeds : ndarray or Volume, optional
        Scribbles, whose labels become the classes' own.
    spacing : sequence of float, optional
        Millimetres along each axis. By default the volume's own.

    Yields
    ------
    Progress
        The stage, and the share of it that is done.

    Returns
    -------
    Segmentation
        As the generator's return value.
    """
    return with_serial_blas(_steps(image, settings, mask, seeds, spacing))


def _steps(
    image: Image | Sequence[Image],
    settings: Settings,
    mask: Image | None,
    seeds: Image | None,
    spacing: Sequence[float] | None,
) -> Steps[Segmentation]:
    yield Progress("Reading intensities")
    scan = prepare(image, mask, spacing)
    if not settings.definition.adaptive and (len(scan.channels) > 1 or seeds is not None):
        extra = "no seeds" if seeds is not None else f"one contrast, not {len(scan.channels)}"
        raise InputError(f"{settings.model} takes {extra}: use the adaptive model.")
    _check_memory(scan, settings, settings.k[0])
    brain = brain_of(scan, settings.strip, masked=mask is not None)
    if brain.mask is not None:
        scan = scan.restricted(brain.mask)
    images = [Quantised.of(channel, scan.mask) for channel in scan.channels]
    if images[0].histogram.distinct < settings.k[0] and mask is None:
        # In a drawing with a few flat colours, the background is one of the classes.
        scan, brain = prepare(image, mask, spacing, keep_padding=True), Brain(None, [])
        images = [Quantised.of(channel, scan.mask) for channel in scan.channels]
    for quantised, name in zip(images, scan.names, strict=True):
        if quantised.histogram.distinct == 1:
            raise constant_error(name)
    if (
        settings.definition.prior is not None or settings.corrects_bias
    ):  # these sample, or sweep in order
        turn = images[0].canonical_orientation()
        scan, images = (
            scan.reoriented(turn),
            [q._replace(levels=turn.apply(q.levels)) for q in images],
        )
    lead: Any = image[0] if isinstance(image, list | tuple) else image
    seeded = None if seeds is None else Seeds.of(seeds, lead, scan)
    limits = (seeded.classes(*settings.k),) * 2 if seeded else settings.k
    histograms = [quantised.histogram for quantised in images]
    ks = possible_ks(*limits, histograms, scan.name)

    adaptive = None
    if settings.definition.adaptive or settings.corrects_bias:
        yield Progress("Removing noise, and fitting the atlas")
        fitting = meanwhile(partial(fit_atlas, scan))
        adaptive = Adaptive(images, scan.spacing, seeded, settings, fitting)
        yield Progress("Fitting the bias field")
    if adaptive and settings.definition.adaptive:
        choice = adaptive.choice(ks)
    else:
        choice = yield from _classic_choice(scan, images[0], adaptive, ks, settings)
    atlas = adaptive.atlas if adaptive else None
    usual = settings.definition.adaptive and settings.k == Settings.k and 3 in ks
    fit = yield from choice.fit(3 if usual and atlas and atlas.healthy else best_k(choice.scores))
    notes = [*scan.notes, *(seeded.notes if seeded else ()), *brain.notes]
    return Segmentation(settings, fit, scan.grid, notes, choice, scan, histograms, atlas)


def _classic_choice(
    scan: Scan, given: Quantised, adaptive: Adaptive | None, ks: range, settings: Settings
) -> Steps[ModelSelection]:
    """A range is scored under the field of its lowest K, and each K is fitted under its own."""
    image, gains = given, []
    if adaptive:
        gains = adaptive.gains(ks[0])
        _, flat = corrected(scan.channels[0], scan.mask, gains[0], given.histogram)
        image = Quantised.of(flat, scan.mask)
    if settings.definition.prior is None:
        labelled = partial(look_up, levels=image.levels)
        choice = yield from histogram_model(image.histogram, labelled, ks, settings)
    else:
        choice = spatial_model(image, ks, scan.spacing, settings)
    refit = None
    if adaptive and ks[0] < min(FIELD_CLASSES, ks[-1]):
        refit = partial(_classic_choice, scan, given, adaptive, settings=settings)
    return ModelSelection(
        choice.scores, partial(_classic_fit, scan, choice, gains, refit, settings)
    )


def _classic_fit(
    scan: Scan,
    choice: ModelSelection,
    gains: list[BiasField],
    refit: Callable[[range], Steps[ModelSelection]] | None,
    settings: Settings,
    k: int,
) -> Steps[Fit]:
    if settings.definition.prior is not None and k > settings.k[0]:
        _check_memory(scan, settings, k)
    if refit and k > min(choice.scores):
        return (yield from (yield from refit(range(k, k + 1))).fit(k))
    return replace((yield from choice.fit(k)), gains=gains)


def _check_memory(scan: Scan, settings: Settings, k: int) -> None:
    """The bytes for each voxel are the measured peaks, rounded up."""
    each_voxel, advice = 6.0 + scan.channels[0].itemsize, "crop it with a mask, or downsample it"
    if settings.definition.adaptive or settings.corrects_bias:
        each_voxel = (18 if settings.definition.adaptive else 32) * len(scan.channels)
    if settings.definition.prior is not None and not settings.definition.adaptive:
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
