"""`tumour_regions`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nenomimo.core.errors import InputError
from nenomimo.core.image.boxes import Box, bounding_box, overlap, union, widened, within
from nenomimo.core.image.grid import Grid
from nenomimo.core.image.inputs import describe, grid_of, voxels
from nenomimo.core.image.labels import label_sizes, marked_in
from nenomimo.core.image.placement import aligned, placed
from nenomimo.core.image.scan import Scan, prepare
from nenomimo.core.image.scheme import PRESETS
from nenomimo.core.image.volume import Image, Volume
from nenomimo.core.kernels.jit import Array
from nenomimo.core.notes import Kind, Note
from nenomimo.core.outline.outliner import Outliner
from nenomimo.core.outline.prompts import checked_box
from nenomimo.core.outline.roi import Roi
from nenomimo.core.record import Record
from nenomimo.core.tumour.division import ENHANCING, OEDEMA, Division
from nenomimo.core.tumour.reference import Reference
from nenomimo.core.work import serial_blas

_AROUND = 25.0  # mm around the whole tumour, in which a cyst may lie
_NAMES = dict(sorted(PRESETS["BraTS"].names.items()))
_EMPTY = Note(Kind.EMPTY_REGION, "The outline of the whole tumour is empty.")
_UNENHANCED = Note(Kind.UNENHANCED, "Nothing enhances, so the core's edge is a guess: check it.")


@dataclass(frozen=True, eq=False)
class TumourRegions:
    """A tumour in BraTS's labels."""

    labels: Array = field(repr=False)  # uint8: 1 necrosis, 2 oedema, 3 enhancing
    grid: Grid = field(repr=False)  # FLAIR's
    notes: list[Note]
    candidates: int = 0  # how many regions stand out; 0 unless they were looked for

    @property
    def record(self) -> Record:
        """The names that are saved with the labels."""
        return Record(names=_NAMES)

    @property
    def summary(self) -> str:
        """The size of each part in words."""
        sizes, ml = label_sizes(self.labels), self.grid.voxel_ml
        words = (
            f"{name} " + (f"{sizes[n]:,} voxels" if ml is None else f"{sizes[n] * ml:.2f} mL")
            for n, name in _NAMES.items()
        )
        return f"N{', '.join(words)[1:]}."


def tumour_regions(
    flair: Image,
    t1ce: Image,
    t2: Image | None = None,
    t1: Image | None = None,
    whole: Image | Roi | None = None,
    *,
    core: Sequence[slice] | Image | None = None,
    mask: Image | None = None,
    spacing: Sequence[float] | None = None,
    strip: str = "auto",
) -> TumourRegions:
    """Find a brain tumour, and divide it into necrosis, oedema and enhancing tumour.

    Parameters
    ----------
    flair : ndarray or Volume
        It gives the grid. The other contrasts are aligned to it.
    t1ce : ndarray or Volume
        The T1 after contrast.
    t2 : ndarray or Volume, optional
        It sharpens the whole tumour and the core.
    t1 : ndarray or Volume, optional
        The T1 before contrast. What is bright in both, such as blood, does not count as enhancing.
    whole : ndarray, Volume or Roi, optional
        The outline to divide, which is kept as it is. By default it is found.
    core : sequence of slice, ndarray or Volume, optional
        A loose box around the core, or its outline.
    mask : ndarray or Volume, optional
        The brain. By default it is found.
    spacing : sequence of float, optional
        Millimetres along each axis. By default the volume's own.
    strip : {"auto", "on", "off"}
        Whether to remove the skull first. auto does so on a whole head.

    Returns
    -------
    TumourRegions
        Its `labels` are 1 for necrosis and other core that does not enhance, 2 for oedema, and 3
        for enhancing tumour. They are empty if nothing stands out.
    """
    if t1ce is None or t1ce is flair:
        raise InputError("A tumour's parts need a FLAIR, and a T1 after contrast.")
    images, notes = _on_one_grid({"flair": flair, "t1ce": t1ce, "t2": t2, "t1": t1})
    shown = [image for name, image in images.items() if name != "t1"]
    outliner, count = Outliner(shown, mask=mask, spacing=spacing, strip=strip), 0
    boxed = isinstance(core, Sequence) and all(isinstance(side, slice) for side in core)
    if whole is None:
        roi = outliner.outline()
        outline, count, notes = roi.mask, roi.candidates, notes + roi.notes
    else:
        given, more = placed(whole.mask if isinstance(whole, Roi) else whole, flair, "outline")
        outline, notes = marked_in(given), notes + more + [_EMPTY] * (not given.any())
    brain, grid = outliner.brain(), grid_of(flair, spacing)
    if not outline.any() and (core is None or whole is not None):
        return TumourRegions(np.zeros(outline.shape, np.uint8), grid, notes)

    order = sorted(images, key=lambda name: name != "t1ce")
    scan = prepare([images[name] for name in order], brain | outline, spacing)
    given_core: Any = None
    if core is not None:
        given_core = checked_box(core, scan) if boxed else _core_in(core, flair, scan)
        if not outline.any():  # the user has said where the tumour is
            prompt: dict[str, Any] = {"box" if boxed else "start": core}
            roi = outliner.outline(**prompt)
            outline, notes = roi.mask, [x for x in notes if x.kind is not Kind.NOTHING_FOUND]
    with serial_blas():
        labels = _divided(scan, order, scan.window.crop(outline), given_core, whole is not None)
    labels = scan.window.paste(labels)
    labels[outline & (labels == 0)] = OEDEMA  # where a contrast does not reach
    notes += [_UNENHANCED] * bool(core is None and not np.any(labels == ENHANCING))
    return TumourRegions(labels, grid, notes, count)


def _on_one_grid(given: dict[str, Image | None]) -> tuple[dict[str, Image], list[Note]]:
    lead: Any = given["flair"]
    images, notes = {"flair": lead}, []
    voxels(lead)
    for name, image in given.items():
        if image is not None and name != "flair":
            data, more = aligned(image, lead)
            title = image.name if isinstance(image, Volume) else name
            images[name] = Volume(data, lead.grid, title) if isinstance(lead, Volume) else data
            notes += more
    return images, notes


def _core_in(core: Any, flair: Image, scan: Scan) -> Array:
    if not (found := scan.window.crop(marked_in(placed(core, flair, "core").data))).any():
        raise InputError(f"There is nothing of {describe(core, 'core')} in the brain.")
    return found


def _divided(
    scan: Scan, names: list[str], whole: Array, core: Box | Array | None, fixed: bool
) -> Array:
    labels, spacing = np.zeros(whole.shape, np.uint8), scan.head_spacing
    if not (whole := whole & scan.mask).any():
        return labels
    boxes = [bounding_box(whole), bounding_box(core) if isinstance(core, np.ndarray) else core]
    box = widened(union([*filter(None, boxes)]), _AROUND, spacing, whole.shape)
    reference, images = Reference(scan, whole), dict(zip(names, scan.channels, strict=True))
    maps = {name: reference.relative(image, box) for name, image in images.items()}
    enhancement = maps["t1ce"] - maps.get("t1", np.float32(0)).clip(0)

    grid = replace(scan.window.grid.cropped(box).with_spacing(spacing), calibrated=True)
    shown = [Volume(images[name][box], grid) for name in ("t1ce", "t2") if name in images]
    outline = Outliner(shown, mask=scan.mask[box]).outline
    division = Division(
        whole[box],
        scan.mask[box],
        spacing,
        enhancement,
        maps["flair"],
        maps.get("t2"),
        lambda around: outline(box=around).mask,
    )
    if core is not None:
        core = core[box] if isinstance(core, np.ndarray) else within(overlap(core, box), box)
    labels[box] = division.labels(core, fixed=fixed)
    return labels
