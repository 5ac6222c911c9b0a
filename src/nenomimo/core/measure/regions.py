"""What a row of a table is about: a label, some labels together, or a lesion."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from nenomimo.core.errors import InputError
from nenomimo.core.image.boxes import Box, bounding_box, corner
from nenomimo.core.kernels.jit import Array

Key = int | str  # a label, or a region's name
Regions = Mapping[str, Collection[int] | None]  # None stands for every label

WHOLE: Regions = {"whole": None}
# Enhancing tumour is 4 in BraTS before 2023, and 3 since.
TUMOUR: Regions = {"whole": None, "core": (1, 3, 4), "enhancing": (3, 4)}
MOST_LESIONS = 10_000


def checked_regions(given: Regions | str) -> Regions:
    """From a mapping, or from text such as "tumour" or "whole, deep=10+11"."""
    if not isinstance(given, str):
        for name, members in given.items():
            if not isinstance(name, str) or not (members is None or _are_labels(members)):
                raise InputError(f"Regions are names with their labels, and not {name}: {members}.")
        return given
    regions: dict[str, Collection[int] | None] = {}
    for word in filter(None, map(str.strip, given.split(","))):
        name, _, labels = map(str.strip, word.rpartition("="))
        if word.casefold() in ("tumour", "tumor", "brats"):
            regions |= TUMOUR
        elif word.casefold() in TUMOUR:
            regions[word.casefold()] = TUMOUR[word.casefold()]
        elif all(part.strip().isdecimal() and int(part) for part in labels.split("+")):
            regions[name or labels] = [*map(int, labels.split("+"))]
        else:
            raise InputError(f"'{word}' is no region: give tumour, whole, or as in core=1+4.")
    return regions


def _are_labels(given: object) -> bool:
    return isinstance(given, Collection) and all(
        isinstance(each, int | np.integer) and each > 0 for each in given
    )


def mask_of(labels: Array, members: Collection[int] | None) -> Array:
    """The voxels with any of some labels."""
    mask = labels != 0 if members is None else np.zeros_like(labels, bool)
    for label in () if members is None else members:
        mask |= labels == label
    return mask


class Piece(NamedTuple):
    """A mask on a box of a 3D array."""

    box: Box
    mask: Array

    @classmethod
    def of(cls, mask: Array) -> Piece | None:
        """None if it is empty."""
        return cls(box := bounding_box(mask), mask[box]) if mask.any() else None

    @property
    def voxels(self) -> Array:
        """Their indices (n, 3) in the whole array."""
        return np.argwhere(self.mask) + corner(self.box)

    def lesions(self) -> list[Piece]:
        """Its parts, from the largest down. Voxels that share a corner are joined."""
        numbers, count = ndimage.label(self.mask, np.ones((3, 3, 3)))
        if count > MOST_LESIONS:
            raise InputError(f"There are over {MOST_LESIONS:,} lesions: measure whole labels.")
        found = [piece.shifted(corner(self.box)) for _, piece in pieces_of(numbers)]
        return sorted(found, key=lambda piece: -np.count_nonzero(piece.mask))

    def shifted(self, by: Array) -> Piece:
        """In an array of which the present one is a part."""
        moved = zip(self.box, by.tolist(), strict=True)
        return Piece(tuple(slice(side.start + n, side.stop + n) for side, n in moved), self.mask)


def pieces_of(labels: Array) -> Iterator[tuple[int, Piece]]:
    """Each label that occurs."""
    values = None
    if labels.max() > 1 << 16:  # scipy would list a box for every number below
        values = np.union1d(labels, 0)
        labels = np.searchsorted(values, labels)
    for number, box in enumerate(ndimage.find_objects(labels), 1):
        if box is not None:
            yield (
                number if values is None else int(values[number]),
                Piece(box, labels[box] == number),
            )
