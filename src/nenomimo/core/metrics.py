"""Agreement between two labellings."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import scipy  # its parts load on first use

from nenomimo.core.errors import InputError
from nenomimo.core.jit import Array
from nenomimo.core.regions import bounding_box, surface
from nenomimo.core.volume import Image, Volume, aligned, called, checked_spacing, voxels
from nenomimo.core.work import each, spans


@dataclass(frozen=True, eq=False)
class Comparison:
    """Scores for each label above 0 that occurs in either image."""

    dice: dict[int, float]
    jaccard: dict[int, float]
    misclassification: float  # the share of the compared voxels that disagree
    label_misclassification: dict[int, float]  # the share that disagree about one label
    voxel_difference: dict[int, int]  # labels less truth
    renumbered: dict[int, int]  # from the labels' own numbers to the truth's, if matched
    spacing: tuple[float, ...] | None
    _pair: tuple[Array, Array] = field(repr=False)

    @property
    def mean_dice(self) -> float:
        """The mean over labels; NaN if there are none."""
        return float(np.mean(list(self.dice.values()))) if self.dice else float("nan")

    @property
    def volume_difference(self) -> dict[int, float] | None:
        """Labels less truth, in mL; None when the volume of a voxel is unknown."""
        if self.spacing is None or len(self.spacing) != 3:
            return None
        size = float(np.prod(self.spacing)) / 1000
        return {label: count * size for label, count in self.voxel_difference.items()}

    @cached_property
    def hausdorff95(self) -> dict[int, float]:
        """The larger of the two 95th percentiles of the distances from surface to surface.

        It is in mm if the spacing is known, else in voxels, and NaN for a label that one lacks.
        """
        ours, theirs = self._pair
        steps = self.spacing or (1.0,) * ours.ndim
        found = each(lambda n: _hausdorff95(ours == n, theirs == n, steps), self.dice)
        return dict(zip(self.dice, found, strict=True))

    @property
    def disagreement(self) -> Array:
        """Where the two differ: 1 labelled only here, 2 only in the truth, 3 differently."""
        ours, theirs = self._pair
        return ((ours > 0) + 2 * (theirs > 0).view(np.uint8)) * (ours != theirs)

    @property
    def table(self) -> dict[str, Any]:
        """Columns with a row for each label."""
        columns: dict[str, dict[int, Any]] = {
            "dice": self.dice,
            "jaccard": self.jaccard,
            "misclassification": self.label_misclassification,
            f"hausdorff95_{'mm' if self.spacing else 'voxels'}": self.hausdorff95,
        }
        if (volumes := self.volume_difference) is None:
            columns["difference_voxels"] = self.voxel_difference
        else:
            columns["difference_ml"] = volumes
        return {"label": list(self.dice)} | {k: list(v.values()) for k, v in columns.items()}

    @property
    def summary(self) -> str:
        """The overall scores in words, and any labels that were matched to other numbers."""
        moved = ", ".join(f"{a} as {b}" for a, b in self.renumbered.items() if a != b)
        scores = (
            f"Mean Dice {self.mean_dice:.4f}, misclassification ratio {self.misclassification:.4f}."
        )
        return scores + (f" Counted {moved}." if moved else "")


def compare(
    labels: Image,
    truth: Image,
    *,
    mask: Image | None = None,
    spacing: Sequence[float] | None = None,
    match: bool = False,
) -> Comparison:
    """Score labels against a truth, over the whole image or inside a mask.

    With `match`, the labels first take the truth's numbers in the way that overlaps most.
    """
    ours = whole_numbers(voxels(labels, "labels"), called(labels, "labels"))
    theirs = whole_numbers(aligned(truth, labels, "truth", "labels"), called(truth, "truth"))
    total = ours.size
    if mask is not None:
        inside = np.nan_to_num(aligned(mask, labels, "mask", "labels")) != 0
        if not (total := int(np.count_nonzero(inside))):
            raise InputError(f"There are no voxels inside {called(mask, 'mask')}.")
        ours, theirs = ours * inside, theirs * inside
    sized = [x.spacing for x in (labels, truth) if isinstance(x, Volume) and x.grid.calibrated]
    spacing = next(iter(sized), None) if spacing is None else spacing
    renumbered = _matching(ours, theirs) if match else {}
    if renumbered:
        old, new = np.array([(0, 0), *renumbered.items()]).T
        ours = new.astype(np.uint32)[np.searchsorted(old, ours)]

    same = ours == theirs
    first, second, both = (label_sizes(a) for a in (ours, theirs, ours * same))
    sums = {n: first[n] + second[n] for n in sorted(first.keys() | second.keys())}
    return Comparison(
        {n: 2 * both[n] / size for n, size in sums.items()},
        {n: both[n] / (size - both[n]) for n, size in sums.items()},
        (same.size - np.count_nonzero(same)) / total,
        {n: (size - 2 * both[n]) / total for n, size in sums.items()},
        {n: first[n] - second[n] for n in sums},
        renumbered,
        None if spacing is None else checked_spacing(spacing, ours.ndim),
        (ours, theirs),
    )


def whole_numbers(data: Array, name: str) -> Array:
    """Labels in the smallest unsigned type that holds them."""
    whole = data.dtype.kind != "f" or np.all(np.isfinite(data) & (data == np.rint(data)))
    if not whole or data.min() < 0 or float(data.max()) >= 2**32:
        raise InputError(f"Labels are whole numbers from 0 up, and there are others in {name}.")
    return data.astype(np.min_scalar_type(int(data.max())), copy=False)


def label_sizes(labels: Array) -> Counter[int]:
    """The number of voxels with each label but 0."""
    flat = np.ravel(labels, "K")

    def count(part: slice) -> Counter[int]:
        values, counts = np.unique(flat[part][flat[part] != 0], return_counts=True)
        return Counter(dict(zip(values.tolist(), counts.tolist(), strict=True)))

    return sum(each(count, spans(flat.size, 1 << 20)), Counter())


def _matching(ours: Array, theirs: Array) -> dict[int, int]:
    """Labels left over take numbers that the truth does not use."""
    first, second = (sorted(label_sizes(a)) for a in (ours, theirs))
    if max(len(first), len(second)) > 4096:
        raise InputError("Matching takes at most 4096 labels: are both of these label images?")
    overlaps = np.zeros((len(first), len(second)))
    for pair, count in label_sizes(ours.astype(np.uint64) << 32 | theirs).items():
        if all(a_b := divmod(pair, 1 << 32)):
            overlaps[first.index(a_b[0]), second.index(a_b[1])] = count
    best = zip(*scipy.optimize.linear_sum_assignment(overlaps, maximize=True), strict=True)
    taken = {first[i]: second[j] for i, j in best if overlaps[i, j]}
    spare = iter(range(max(first + second, default=0) + 1, 1 << 32))
    return {n: taken.get(n) or (next(spare) if n in second else n) for n in first}


def _hausdorff95(first: Array, second: Array, spacing: Sequence[float]) -> float:
    if not (first.any() and second.any()):
        return float("nan")
    box, flat = bounding_box(first | second), np.equal(first.shape, 1)
    edges = [surface(mask[box], flat) for mask in (first, second)]
    percentiles = []
    for here, there in (edges, edges[::-1]):
        tree = scipy.spatial.KDTree(
            np.argwhere(there) * spacing, balanced_tree=False, compact_nodes=False
        )
        apart = tree.query(np.argwhere(here & ~there) * spacing)[0]
        shared = np.zeros(np.count_nonzero(here & there))
        percentiles.append(np.percentile(np.append(apart, shared), 95))
    return float(max(percentiles))
