"""Fit each slice of a stack, or each frame of a series, by itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nenomimo.core.anatomy.stripping import brain_of
from nenomimo.core.errors import InputError
from nenomimo.core.image.boxes import on_slice, whole_box
from nenomimo.core.image.grid import Grid
from nenomimo.core.image.placement import placed
from nenomimo.core.image.scan import prepare
from nenomimo.core.image.volume import Image, Volume
from nenomimo.core.kernels.jit import Array
from nenomimo.core.notes import Kind, Note
from nenomimo.core.record import FRAMES, Record
from nenomimo.core.settings import Settings
from nenomimo.core.tissue.result import Segmentation
from nenomimo.core.tissue.segmentation import segment_steps
from nenomimo.core.work import Progress, Steps, run_to_end


@dataclass(frozen=True, eq=False)
class Stack:
    """The labels of many separate fits."""

    labels: Array = field(repr=False)
    table: dict[str, list[Any]] = field(repr=False)  # a row for each class of each fit
    notes: list[Note]
    record: Record
    grid: Grid = field(repr=False)
    frame_axis: int | None = None  # of `labels`


def segment_slices(
    image: Image | Sequence[Image],
    axis: int,
    *,
    mask: Image | None = None,
    spacing: Sequence[float] | None = None,
    **settings: Any,
) -> Stack:
    """Segment each slice along an axis of a 3D image by itself, as the Nenomimo paper does.

    Parameters
    ----------
    image : ndarray, Volume, or a list of them
        A 2D or 3D scan. A list is contrasts of one patient, which are aligned to the first.
    axis : {0, 1, 2}
        The axis along which the slices are counted.
    mask : ndarray or Volume, optional
        Only its non-zero voxels are used. A volume on another grid is placed by its header. By
        default, what is not finite and the padding around the scan are left out.
    spacing : sequence of float, optional
        Millimetres along each axis. By default the volume's own.
    **settings
        The fields of `Settings`, such as ``model="wscfmm"``, ``k=3`` or ``k=(3, 9)``.

    Returns
    -------
    Stack
        The labels, and a row of the table for each class of each slice.
    """
    return run_to_end(_slices(image, axis, Settings.of(**settings), mask=mask, spacing=spacing))


def segment_frames(series: Volume | Array, *, mask: Image | None = None, **settings: Any) -> Stack:
    """Segment each channel or time frame by itself.

    Parameters
    ----------
    series : Volume or ndarray
        A volume with several frames. An array has its frames in front.
    mask : ndarray or Volume, optional
        Only its non-zero voxels are used. A volume on another grid is placed by its header. By
        default, what is not finite and the padding around the scan are left out.
    **settings
        The fields of `Settings`, such as ``model="wscfmm"``, ``k=3`` or ``k=(3, 9)``.

    Returns
    -------
    Stack
        The labels, and a row of the table for each class of each frame.
    """
    if not isinstance(series, Volume):
        series = Volume(series, Grid.plain(np.shape(series)[1:]), frame_axis=0)
    return run_to_end(_frames([series], Settings.of(**settings), mask=mask))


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
    inside = scan.window.paste(scan.mask if brain.mask is None else brain.mask)
    within = replace(settings, strip="off")

    def fit(index: int) -> Steps[Segmentation] | None:
        at = on_slice(whole_box(inside.shape), axis, index)
        if not inside[at].any():
            return None
        images = [Volume(whole[at], scan.grid.cropped(at)) for whole in scan.wholes]
        return segment_steps(images, within, mask=inside[at])

    labels = np.zeros(inside.shape, np.uint8)
    notes = [*scan.notes, *brain.notes]
    stack = Stack(labels, {}, notes, Record(settings, each=axis), scan.grid)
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

    notes = [] if mask is None else placed(frame(mask, 0), lead.frame(0), "mask").notes

    def fit(index: int) -> Steps[Segmentation]:
        images = [frame(contrast, index) for contrast in contrasts]
        return segment_steps(images, settings, mask=frame(mask, index))

    stack = Stack(labels, {}, notes, Record(settings, each=FRAMES), lead.grid, lead.frame_axis)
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
        sentence = f"No labels on {noun} {_listed(failures)}: {failures[min(failures)]}"
        stack.notes.append(Note(Kind.FAILED_PARTS, sentence))
    if doubtful:
        sentence = f"The fit stopped short, or a class is empty, on {noun} {_listed(doubtful)}."
        stack.notes.append(Note(Kind.NOT_CONVERGED, sentence))
    if len(ks) > 1:
        sentence = f"K ran from {min(ks)} to {max(ks)}, so labels differ from {noun} to {noun}."
        stack.notes.append(Note(Kind.K_VARIES, sentence))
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
