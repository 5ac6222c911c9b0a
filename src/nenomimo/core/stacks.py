"""Fit each slice of a stack, or each frame of a series, by itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nenomimo.core.errors import InputError
from nenomimo.core.jit import Array
from nenomimo.core.record import FRAMES, Record
from nenomimo.core.result import Segmentation
from nenomimo.core.scan import prepare
from nenomimo.core.segmentation import segment_steps
from nenomimo.core.settings import Settings
from nenomimo.core.stripping import STRIPPED_NOTE, brain_of
from nenomimo.core.volume import Grid, Image, Volume, aligned
from nenomimo.core.work import Progress, Steps, drain


@dataclass(frozen=True, eq=False)
class Stack:
    """The labels of many separate fits."""

    labels: Array = field(repr=False)
    table: dict[str, list[Any]] = field(repr=False)  # a row for each class of each fit
    notes: list[str]
    record: Record


def segment_slices(
    image: Image | Sequence[Image],
    axis: int,
    *,
    mask: Image | None = None,
    spacing: Sequence[float] | None = None,
    **settings: Any,
) -> Stack:
    """Segment each slice along an axis of a 3D image by itself, as the Nenomimo paper does."""
    return drain(_slices(image, axis, Settings.of(**settings), mask=mask, spacing=spacing))


def segment_frames(series: Volume | Array, *, mask: Image | None = None, **settings: Any) -> Stack:
    """Segment each frame of a volume that has several. An array has its frames in front."""
    if not isinstance(series, Volume):
        series = Volume(series, Grid.plain(np.shape(series)[1:]), frame_axis=0)
    return drain(_frames([series], Settings.of(**settings), mask=mask))


def steps_for(
    contrasts: Sequence[Volume], record: Record, *, mask: Image | None, seeds: Image | None = None
) -> Steps[Segmentation | Stack]:
    """The work that a record describes: one fit, or one for each slice or frame."""
    settings = record.settings or Settings()
    if record.each is None:
        return (yield from segment_steps(contrasts, settings, mask=mask, seeds=seeds))
    if seeds is not None:
        raise InputError("Seeds serve one fit, and not one for each slice or frame.")
    if isinstance(record.each, int):
        return (yield from _slices(contrasts, record.each, settings, mask=mask))
    return (yield from _frames(contrasts, settings, mask=mask))


def _slices(
    image: Image | Sequence[Image],
    axis: int,
    settings: Settings,
    *,
    mask: Image | None = None,
    spacing: Sequence[float] | None = None,
) -> Steps[Stack]:
    """Padding and skull are found once, in the whole volume."""
    yield Progress("Reading intensities")
    scan = prepare(image, mask, spacing)
    if len(scan.window.shape) != 3 or axis not in (0, 1, 2):
        raise InputError("Fitting slice by slice needs a 3D image, and an axis of 0, 1 or 2.")
    brain = brain_of(scan, settings.strip, masked=mask is not None)
    inside = scan.window.paste(scan.mask if brain is None else brain)
    steps = np.take(scan.spacing, np.argsort(scan.window.axes)) if scan.calibrated else None
    within = replace(settings, strip="off")

    def fit(index: int) -> Steps[Segmentation] | None:
        at = (slice(None),) * axis + (slice(index, index + 1),)
        if not inside[at].any():
            return None
        images = [whole[at] for whole in scan.wholes]
        return segment_steps(images, within, mask=inside[at], spacing=steps)  # type: ignore[arg-type]

    labels = np.zeros(inside.shape, np.uint8)
    stack = Stack(labels, {}, [] if brain is None else [STRIPPED_NOTE], Record(settings, each=axis))
    return (yield from _fill(stack, np.moveaxis(labels, axis, 0), "slice", fit))


def _frames(
    contrasts: Sequence[Volume], settings: Settings, *, mask: Image | None = None
) -> Steps[Stack]:
    """Contrasts and a mask may have frames, or serve for all."""
    lead, labels = contrasts[0], np.zeros(contrasts[0].data.shape, np.uint8)
    if lead.frame_axis is None:
        raise InputError(f"{lead.name or 'The image'} has only one frame.")

    def frame(image: Any, index: int) -> Any:
        return image.frame(index) if isinstance(image, Volume) and image.frames > 1 else image

    if mask is not None:
        aligned(frame(mask, 0), lead.frame(0), "mask")

    def fit(index: int) -> Steps[Segmentation]:
        images = [frame(contrast, index) for contrast in contrasts]
        return segment_steps(images, settings, mask=frame(mask, index))

    stack = Stack(labels, {}, [], Record(settings, each=FRAMES))
    return (yield from _fill(stack, np.moveaxis(labels, lead.frame_axis, 0), FRAMES, fit))


def _fill(
    stack: Stack, parts: Array, noun: str, fit: Callable[[int], Steps[Segmentation] | None]
) -> Steps[Stack]:
    """Fit every part. One that cannot be fitted, such as a brain's last slice, is left at 0."""
    failures, doubtful, ks = {}, [], set()
    for index, part in enumerate(parts):
        if (steps := fit(index)) is None:
            continue
        try:
            result = yield from _reported(
                steps, Progress(f"Fitting {noun} {index}", index / len(parts))
            )
        except InputError as error:
            failures[index] = error
            continue
        part[...] = result.labels.reshape(part.shape)
        for name, column in ({noun: [index] * result.k} | result.table).items():
            stack.table.setdefault(name, []).extend(column)
        ks.add(result.k)
        doubtful += [] if result.converged and result.voxels.all() else [index]
    if not ks:
        raise next(iter(failures.values()))
    if failures:
        stack.notes.append(f"No labels on {noun} {_listed(failures)}: {failures[min(failures)]}")
    if doubtful:
        stack.notes.append(
            f"The fit stopped short, or a class is empty, on {noun} {_listed(doubtful)}."
        )
    if len(ks) > 1:
        stack.notes.append(
            f"K ran from {min(ks)} to {max(ks)}, so labels differ from {noun} to {noun}."
        )
    return stack


def _reported(steps: Steps[Segmentation], progress: Progress) -> Steps[Segmentation]:
    try:
        while True:
            next(steps)
            yield progress
    except StopIteration as done:
        return done.value
    finally:
        steps.close()


def _listed(indices: Any) -> str:
    numbers = [str(index) for index in indices]
    return ", ".join(numbers[:8]) + (f" and {len(numbers) - 8} more" if len(numbers) > 8 else "")
