"""Voxels that the user has labelled, to seed the classes and give them their numbers."""

from dataclasses import dataclass

import numpy as np

from nenomimo.core.errors import InputError
from nenomimo.core.image.inputs import describe, voxels
from nenomimo.core.image.labels import label_sizes, whole_numbers
from nenomimo.core.image.placement import placed
from nenomimo.core.image.scan import Scan
from nenomimo.core.image.volume import Image
from nenomimo.core.kernels.jit import Array
from nenomimo.core.notes import Note
from nenomimo.core.settings import MAX_CLASSES


@dataclass(frozen=True)
class Seeds:
    """Labelled voxels in a scan's window."""

    index: tuple[Array, ...]
    labels: Array  # of each voxel
    numbers: Array  # the labels in use, ascending
    notes: list[Note]  # on how they were placed

    @classmethod
    def of(cls, seeds: Image, lead: Image, scan: Scan) -> Seeds:
        """Those of `seeds` that lie in the scan's mask."""
        name = describe(seeds, "seeds")
        painted = label_sizes(whole_numbers(voxels(seeds, "seeds"), name))
        given, notes = placed(seeds, lead, "seeds")
        given = whole_numbers(given, name)
        inside = scan.window.view(given) * scan.mask
        index = np.nonzero(inside)
        numbers = np.unique(inside[index])
        if numbers.size == 0:
            raise InputError(f"There are no scribbles on the scan in {name}: paint some first.")
        if lost := sorted(painted.keys() - {*numbers.tolist()}):
            raise InputError(
                f"All of label {lost[0]} in {name} lies outside the mask, or on padding or skull "
                "that was left out: paint it on the tissue, or erase it."
            )
        if numbers.size > MAX_CLASSES or numbers[-1] > 255:
            raise InputError(f"Use at most {MAX_CLASSES} labels in {name}, none above 255.")
        return cls(index, inside[index].astype(np.uint8), numbers, notes)

    def classes(self, low: int, high: int) -> int:
        """K: one class for each label, unless a single, larger K was asked for."""
        count = self.numbers.size
        if low == high < count:
            raise InputError(f"The seeds have {count} labels, too many for {low} classes.")
        return low if low == high or count == 1 else count

    def means(self, values: Array) -> Array:
        """The typical value (labels, C) under each label, which a stray stroke does not move."""
        under = np.array([contrast[self.index] for contrast in values])
        return np.array(
            [np.median(under[:, self.labels == n], axis=1) for n in self.numbers], float
        )

    def numbers_for(self, darkest_first: Array) -> Array:
        """The label of each class. Those without scribbles take the free ones, darkest first."""
        count = self.numbers.size
        numbers = np.pad(self.numbers.astype(int), (0, darkest_first.size - count))
        others = darkest_first[darkest_first >= count]
        numbers[others] = np.setdiff1d(np.arange(1, 256), self.numbers)[: others.size]
        return numbers
