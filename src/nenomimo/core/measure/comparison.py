"""Agreement between two labellings."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy  # its parts load on first use

from nenomimo.core.errors import InputError
from nenomimo.core.image.boxes import Box, bounding_box, sides, union, whole_box, within
from nenomimo.core.image.grid import Grid
from nenomimo.core.image.inputs import describe, grid_of, voxels
from nenomimo.core.image.labels import label_sizes, marked_in, whole_numbers
from nenomimo.core.image.placement import placed
from nenomimo.core.image.resampling import comparable, extent_on
from nenomimo.core.image.volume import Image, Volume
from nenomimo.core.image.window import spatial_axes
from nenomimo.core.kernels.jit import Array
from nenomimo.core.limits import check_size
from nenomimo.core.measure.agreement import Agreement, agreement
from nenomimo.core.measure.regions import TUMOUR, WHOLE, Key, Regions, checked_regions, mask_of
from nenomimo.core.notes import Note
from nenomimo.core.work import parallel_map


@dataclass(frozen=True, eq=False)
class Comparison:
    """Scores for each label above 0 that occurs in either image, and then for any regions."""

    dice: dict[Key, float]
    jaccard: dict[Key, float]
    misclassification: float  # the share of the compared voxels that disagree
    label_misclassification: dict[Key, float]  # the share that disagree about one label
    voxel_difference: dict[Key, int]  # labels less truth
    renumbered: dict[int, int]  # from the labels' own numbers to the truth's, if matched
    regions: Regions
    tolerance: float  # of the surface Dice
    notes: list[Note]
    grid: Grid = field(repr=False)  # of the labels
    _pair: tuple[Array, Array] = field(repr=False)
    _box: Box = field(repr=False)  # the labels' own part of the pair

    @property
    def spacing(self) -> tuple[float, ...] | None:
        """Millimetres along each axis, if they are known."""
        return self.grid.spacing if self.grid.calibrated else None

    @property
    def mean_dice(self) -> float:
        """The mean over labels; NaN if there are none."""
        scores = [dice for key, dice in self.dice.items() if key not in self.regions]
        return float(np.mean(scores)) if scores else float("nan")

    @property
    def volume_difference(self) -> dict[Key, float] | None:
        """Labels less truth, in mL; None when the volume of a voxel is unknown."""
        if (size := self.grid.voxel_ml) is None:
            return None
        return {label: count * size for label, count in self.voxel_difference.items()}

    @cached_property
    def _agreements(self) -> dict[Key, Agreement]:
        axes = spatial_axes(self._pair[0].shape)
        shape = (*np.take(self._pair[0].shape, axes), 1)[:3]
        ours, theirs = (each.reshape(shape) for each in self._pair)
        steps = self.grid.in_3d().steps if self.spacing else np.eye(3)
        if ours.flags.f_contiguous:  # as NIfTI has it
            ours, theirs, steps = ours.T, theirs.T, steps[:, ::-1]

        def of(key: Key) -> Agreement:
            members = self.regions[key] if isinstance(key, str) else [key]
            return agreement(
                mask_of(ours, members), mask_of(theirs, members), steps, self.tolerance
            )

        return dict(zip(self.dice, parallel_map(of, self.dice), strict=True))

    @property
    def surface_dice(self) -> dict[Key, float]:
        """The share of both surfaces' voxels that lie within `tolerance` of the other surface."""
        return {key: each.surface_dice for key, each in self._agreements.items()}

    @property
    def lesions(self) -> dict[Key, dict[str, int]]:
        """The truth's lesions that were "found" or "missed", and the labels' "false" ones."""
        return {
            key: {"found": each.found, "missed": each.missed, "false": each.false}
            for key, each in self._agreements.items()
        }

    @property
    def hausdorff95(self) -> dict[Key, float]:
        """The larger of the two 95th percentiles of the distances from surface to surface.

        It is in mm if the spacing is known, else in voxels, and NaN for a label that one lacks.
        """
        return {key: each.hausdorff95 for key, each in self._agreements.items()}

    @property
    def disagreement(self) -> Array:
        """Where the two differ: 1 labelled only here, 2 only in the truth, 3 differently."""
        ours, theirs = (each[self._box] for each in self._pair)
        return ((ours > 0) + 2 * (theirs > 0).view(np.uint8)) * (ours != theirs)

    @property
    def table(self) -> dict[str, Any]:
        """Columns with a row for each label, and for each region."""
        columns: dict[str, dict[Key, Any]] = {
            "dice": self.dice,
            "jaccard": self.jaccard,
            "misclassification": self.label_misclassification,
            f"hausdorff95_{'mm' if self.spacing else 'voxels'}": self.hausdorff95,
        }
        if (volumes := self.volume_difference) is None:
            columns["difference_voxels"] = self.voxel_difference
        else:
            columns["difference_ml"] = volumes
        columns["surface_dice"] = self.surface_dice
        for name in ("found", "missed", "false"):
            columns[f"lesions_{name}"] = {key: each[name] for key, each in self.lesions.items()}
        return {"label": list(self.dice)} | {k: list(v.values()) for k, v in columns.items()}

    @property
    def summary(self) -> str:
        """The overall scores in words, and any labels that were matched to other numbers."""
        moved = ", ".join(f"{a} as {b}" for a, b in self.renumbered.items() if a != b)
        scores = (
            f"Mean Dice {self.mean_dice:.4f}, misclassification ratio {self.misclassification:.4f}."
        )
        if self.regions:
            merged = ", ".join(f"{name} {self.dice[name]:.4f}" for name in self.regions)
            scores = f"Dice of {merged}. Label by label: m{scores[1:]}"
        return scores + (f" Counted {moved}." if moved else "")


def compare(
    labels: Image,
    truth: Image,
    *,
    mask: Image | None = None,
    spacing: Sequence[float] | None = None,
    match: bool = False,
    regions: Regions | str | None = None,
    tolerance: float = 1.0,
) -> Comparison:
    """Score labels against a truth.

    Parameters
    ----------
    labels : ndarray or Volume
        The labels to score.
    truth : ndarray or Volume
        The reference. A volume on another grid is placed by its header, and what it has beyond the
        labels' grid counts as missed.
    mask : ndarray or Volume, optional
        Only its non-zero voxels are scored.
    spacing : sequence of float, optional
        Millimetres along each axis. By default the volume's own.
    match : bool
        First give the labels the truth's numbers, in the way that overlaps most.
    regions : dict or str, optional
        Labels to score together as well: ``{"core": (1, 4)}``, ``"whole"``, or ``"tumour"`` for
        whole, core and enhancing. By default one outline against several labels is scored as the
        whole, and BraTS's labels 1, 2 and 4 as a tumour.
    tolerance : float
        Millimetres within which two surfaces agree, for the surface Dice.

    Returns
    -------
    Comparison
        Overlaps, distances and differences in volume, for each label.
    """
    if not tolerance >= 0:
        raise InputError(f"The tolerance must be 0 or more, not {tolerance}.")
    ours = whole_numbers(voxels(labels, "labels"), describe(labels, "labels"))
    grid, box = grid_of(labels, spacing), whole_box(ours.shape)
    if isinstance(labels, Volume) and isinstance(truth, Volume):
        labels, box = _widened(replace(labels, data=ours), truth)
        ours = labels.data
    theirs, notes = placed(truth, labels, "truth", "labels")
    theirs, total = whole_numbers(theirs, describe(truth, "truth")), ours.size
    if mask is not None:
        inside, more = placed(mask, labels, "mask", "labels")
        inside, notes = marked_in(inside), notes + more
        if not (total := int(np.count_nonzero(inside))):
            raise InputError(f"There are no voxels inside {describe(mask, 'mask')}.")
        ours, theirs = ours * inside, theirs * inside
    if not grid.calibrated and isinstance(truth, Volume) and truth.grid.shape == grid.shape:
        grid = truth.grid if truth.grid.calibrated else grid
    renumbered = _matching(ours, theirs) if match else {}
    if renumbered:
        old, new = np.array([(0, 0), *renumbered.items()]).T
        ours = new.astype(np.uint32)[np.searchsorted(old, ours)]

    same = ours == theirs
    first, second, both = (Counter[Any](label_sizes(a)) for a in (ours, theirs, ours * same))
    merged = _usual({*first}, {*second}) if regions is None else checked_regions(regions)
    keys: list[Key] = [*sorted(first.keys() | second.keys()), *merged]
    for name, members in merged.items():
        a, b = mask_of(ours, members), mask_of(theirs, members)
        first[name], second[name], both[name] = (int(np.count_nonzero(x)) for x in (a, b, a & b))
    sums = {n: first[n] + second[n] for n in keys}
    return Comparison(
        {n: 2 * both[n] / size if size else np.nan for n, size in sums.items()},
        {n: both[n] / (size - both[n]) if size else np.nan for n, size in sums.items()},
        (same.size - np.count_nonzero(same)) / total,
        {n: (size - 2 * both[n]) / total for n, size in sums.items()},
        {n: first[n] - second[n] for n in sums},
        renumbered,
        merged,
        tolerance,
        notes,
        grid,
        (ours, theirs),
        box,
    )


def _widened(labels: Volume, truth: Volume) -> tuple[Volume, Box]:
    """Labels with room for all of a truth on another grid, lest what they miss be cut away."""
    grid, own = labels.grid, whole_box(labels.grid.shape)
    if (
        len(own) < 3
        or not (grid.oriented and truth.grid.oriented)
        or grid.orientation_from(truth.grid)
    ):
        return labels, own
    source = comparable(truth, labels, "truth", "labels").in_3d()
    marked = voxels(truth, "truth").reshape(source.shape) != 0
    wide = union([own, extent_on(bounding_box(marked), source, grid)]) if marked.any() else own
    check_size(sides(wide), 8)
    data = np.zeros(sides(wide), labels.data.dtype)
    data[within(own, wide)] = labels.data
    return replace(labels, data=data, grid=grid.cropped(wide)), within(own, wide)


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


def _usual(ours: set[int], theirs: set[int]) -> Regions:
    """The regions without which the scores would mislead."""
    fewer, more = sorted((ours, theirs), key=len)
    if len(fewer) == 1 and len(more) > 1:
        return WHOLE
    older = any({2, 4} <= each <= {1, 2, 4} for each in (ours, theirs))
    return TUMOUR if older and ours | theirs <= {1, 2, 3, 4} and len(more) < 4 else {}
