"""The cases to outline, and a simulated annotator."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from common import dice
from scipy import ndimage

import nenomimo
from nenomimo.core.image.boxes import Box, bounding_box, corner, on_slice, sides, whole_box, widened
from nenomimo.core.image.morphology import main_parts
from nenomimo.core.kernels.jit import Array

Point = tuple[int, ...]

STRUCTURES = {
    "abdomen": {"liver": [1], "right kidney": [2], "spleen": [4]},
    "heart": {"right ventricle": [1], "myocardium": [2], "left ventricle": [3]},
    "sarcoma": {"sarcoma": [1]},
    "hippocampus": {"hippocampus": [1, 2]},
}


class Case(NamedTuple):
    """One region of one patient."""

    structure: str
    patient: int  # counted within its set
    images: list[nenomimo.Volume]
    truth: Array

    @property
    def held_out(self) -> bool:
        """Every third patient is kept out of all tuning."""
        return self.patient % 3 == 2

    @property
    def spacing(self) -> tuple[float, ...]:
        return self.images[0].spacing

    @property
    def axis(self) -> int:
        """Slices run along the thickest axis, else the last."""
        return 2 - int(np.argmax(np.round(self.spacing[::-1], 2)))

    @property
    def largest_slice(self) -> int:
        return int(self.truth.sum(axis=tuple({0, 1, 2} - {self.axis})).argmax())

    def on_one_slice(self) -> Case:
        """The largest slice, as a 2D image."""
        spacing, at = tuple(np.delete(self.spacing, self.axis)), self.largest_slice
        flat = (image.data.take(at, self.axis) for image in self.images)
        images = [nenomimo.Volume(x, nenomimo.Grid.plain(x.shape, spacing)) for x in flat]
        return self._replace(images=images, truth=self.truth.take(at, self.axis))


def body(data: Path) -> Iterator[Case]:
    for kind, structures in STRUCTURES.items():
        for patient, folder in enumerate(sorted(data.glob(f"body/{kind}/*/"))):
            image, truth = (nenomimo.read(folder / f"{name}.nii.gz") for name in ("image", "truth"))
            for name, labels in structures.items():
                yield Case(name, patient, [image], np.isin(truth.data, labels))


def lesions(data: Path) -> Iterator[Case]:
    """Each scan's ten largest of 0.05 mL or more. There are few scans, so lesions are counted."""
    for folder in sorted(data.glob("lesions/*/")):
        image, truth = (nenomimo.read(folder / f"{name}.nii.gz") for name in ("image", "truth"))
        numbers, _ = ndimage.label(truth.data > 0, np.ones((3, 3, 3)))
        sizes = np.bincount(numbers.ravel())[1:] * (image.grid.voxel_ml or 0)
        for place, index in enumerate(np.argsort(-sizes)[: min(10, np.sum(sizes >= 0.05))]):
            yield Case("lesion", place, [image], numbers == index + 1)


def tumours(
    data: Path, contrasts: Sequence[str], labels: Sequence[int] = (1, 2, 4)
) -> Iterator[Case]:
    for patient, folder in enumerate(sorted(data.glob("tumour3d/*/"))):
        images = [nenomimo.read(folder / f"{name}.nii.gz") for name in contrasts]
        if (truth := np.isin(nenomimo.read(folder / "seg.nii.gz").data, labels)).any():
            yield Case("tumour", patient, images, truth)


def tumour_slices(data: Path) -> Iterator[Case]:
    """The FLAIR channel. Each patient has two slices."""
    for index, path in enumerate(sorted(data.glob("tumour2d/*_mask.tif"))):
        image = nenomimo.read(str(path).replace("_mask", ""), channel=1)
        yield Case("tumour", index // 2, [image], nenomimo.read(path).data > 0)


def largest_part(mask: Array) -> tuple[Box, Array]:
    box = bounding_box(mask)
    return box, main_parts(mask[box])


def deepest(mask: Array, spacing: Sequence[float] | None) -> Point:
    """The voxel that lies furthest inside the largest part of a mask."""
    outer, part = largest_part(mask)
    box = bounding_box(part)
    depths = ndimage.distance_transform_edt(np.pad(part[box], 1), spacing)
    at = np.unravel_index(depths.argmax(), depths.shape)
    return tuple((corner(outer) + corner(box) + at - 1).tolist())


def box_for(case: Case, truth: Array) -> Box:
    """A tumour's largest part with 3 voxels more, or any other truth with 0 to 15% on each side."""
    if case.structure == "tumour":
        return widened(bounding_box(main_parts(truth)), 3, (1,) * truth.ndim, truth.shape)
    box, rng = bounding_box(truth), np.random.default_rng([case.patient, len(case.structure)])
    slack = np.rint(rng.uniform(0, 0.15, (2, truth.ndim)) * sides(box)).astype(int)
    low, high = corner(box) - slack[0], corner(box) + sides(box) + slack[1]
    return tuple(map(slice, low.clip(0).tolist(), np.minimum(high, truth.shape).tolist()))


class Annotator:
    """Prompts for one case, and the outlines that they give."""

    def __init__(self, case: Case) -> None:
        self.case, self.outliner = case, nenomimo.Outliner(case.images)
        self._spacing = None if case.structure == "tumour" else case.spacing
        self._clickable = case.truth.copy()  # a little of a truth may lie in a scan's padding
        self._clickable[case.truth] = self.outliner.usable(np.argwhere(case.truth))
        self.click = deepest(self._clickable, self._spacing)

    def mask(self, **prompts: Any) -> Array:
        return self.outliner.outline(**prompts).mask

    def lassos(self, count: int) -> Array:
        """The truth on its largest slice, or on the middle slice of each of some equal parts."""
        axis, truth = self.case.axis, self.case.truth
        used = np.flatnonzero(truth.any(axis=tuple({0, 1, 2} - {axis})))
        spread = used[((np.arange(count) + 0.5) / count * len(used)).astype(int)].tolist()
        slices = [self.case.largest_slice] if count == 1 else spread
        return self.mask(lassos=[(axis, at, truth.take(at, axis)) for at in slices])

    def flat_box(self) -> Array:
        """A loose box on the largest slice."""
        axis, at = self.case.axis, self.case.largest_slice
        section = self.case.truth[on_slice(whole_box(self.case.truth.shape), axis, at)]
        return self.mask(box=on_slice(box_for(self.case, section), axis, at))

    def corrections(self) -> Iterator[float]:
        """The Dice after a box and a click, and then after each click in the largest error."""
        box, marks = box_for(self.case, self.case.truth), [(self.click, True)]
        while True:
            mask = self.mask(box=box, marks=marks)
            yield dice(mask, self.case.truth)
            errors = {True: self._clickable & ~mask, False: mask & ~self.case.truth}
            sizes = {kind: largest_part(x)[1].sum() for kind, x in errors.items() if x.any()}
            if sizes:
                kind = max(sizes, key=sizes.__getitem__)
                marks.append((deepest(errors[kind], self._spacing), kind))
