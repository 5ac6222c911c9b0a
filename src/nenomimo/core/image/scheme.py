"""A label scheme: the numbers, names and colours that a study uses in every case."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nenomimo.core.colours import colours_of
from nenomimo.core.errors import InputError
from nenomimo.core.image.legend import Colour

HIGHEST_LABEL = 2**16 - 1


class Entry(NamedTuple):
    """One label."""

    label: int
    name: str
    colour: Colour
    inside: int = 0  # the label that it nests in, as a tumour's core does in its oedema


@dataclass(frozen=True)
class Scheme:
    """Labels, in the order in which they are offered."""

    entries: tuple[Entry, ...] = ()

    def __post_init__(self) -> None:
        outer: dict[int, int] = {}
        for label, _, _, inside in self.entries:
            if not 0 < label <= HIGHEST_LABEL:
                raise InputError(f"labels run from 1 to {HIGHEST_LABEL}, and one is {label}.")
            if label in outer:
                raise InputError(f"label {label} is given twice.")
            outer[label] = inside
        for label, inside in outer.items():
            seen = {label}
            while inside:
                if inside not in outer or inside in seen:
                    raise InputError(f"label {label} cannot lie inside label {outer[label]}.")
                seen.add(inside)
                inside = outer[inside]

    @property
    def names(self) -> dict[int, str]:
        """By label."""
        return {entry.label: entry.name for entry in self.entries}

    @property
    def colours(self) -> dict[int, Colour]:
        """By label."""
        return {entry.label: entry.colour for entry in self.entries}

    def around(self, label: int) -> list[int]:
        """The labels that one nests in, from the nearest outwards."""
        inside = next((entry.inside for entry in self.entries if entry.label == label), 0)
        return [inside, *self.around(inside)] if inside else []

    def within(self, label: int) -> list[int]:
        """A label, and all that nest in it."""
        nested = (entry.label for entry in self.entries if entry.inside)
        return [label, *(other for other in nested if label in self.around(other))]


def usual_entry(label: int, name: str = "", inside: int = 0) -> Entry:
    """In the colour that its number has wherever none is given."""
    return Entry(label, name, tuple(colours_of(np.array(label))[:3].tolist()), inside)


def _brats(enhancing: int) -> Scheme:
    parts = (2, "oedema", 0), (1, "necrosis", 2), (enhancing, "enhancing tumour", 1)
    return Scheme(tuple(usual_entry(*part) for part in parts))


TISSUES = ("CSF", "grey matter", "white matter")
PRESETS = {
    "BraTS": _brats(3),
    "BraTS before 2023": _brats(4),
    "tissues": Scheme(tuple(usual_entry(*tissue) for tissue in enumerate(TISSUES, 1))),
}
