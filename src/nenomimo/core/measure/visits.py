"""Follow each lesion from one visit to the next."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy  # its parts load on first use

from nenomimo.core.errors import InputError
from nenomimo.core.image.alignment import align
from nenomimo.core.image.boxes import holds, whole_box
from nenomimo.core.image.grid import Grid
from nenomimo.core.image.inputs import describe_both
from nenomimo.core.image.resampling import comparable
from nenomimo.core.image.volume import Image, Volume
from nenomimo.core.kernels.jit import Array
from nenomimo.core.measure.measurement import as_labels, rows_of
from nenomimo.core.measure.regions import Regions, checked_regions
from nenomimo.core.notes import Kind, Note

_NEAR = 2.0  # mm between the voxels of two lesions that are the same, or else one slice
_UNALIGNED = Note(Kind.PLACED, "No scans were given to align, so the headers were trusted.")
_COLUMNS = (
    *("region", "lesion", "status", "earlier_parts", "later_parts", "earlier_ml", "later_ml"),
    *("change_ml", "change_percent", "centre_x_mm", "centre_y_mm", "centre_z_mm"),
)


@dataclass(frozen=True, eq=False)
class Changes:
    """A table with a row for each lesion of either visit."""

    table: dict[str, list[Any]]
    notes: list[Note] = field(default_factory=list)


def compare_visits(
    earlier: Image,
    later: Image,
    *,
    scans: tuple[Volume, Volume] | None = None,
    regions: Regions | str = "whole",
) -> Changes:
    """Match the lesions of two visits, and give each one's change in volume.

    Lesions that overlap or lie within 2 mm are the same, so those that merge or split share a row.
    Each volume is measured on its own visit's grid.

    Parameters
    ----------
    earlier : Volume
        The labels of the first visit.
    later : Volume
        Those of the second. Centres are in its space.
    scans : pair of Volume, optional
        A scan of each visit, by which they are aligned. Without them the headers are trusted.
    regions : dict or str
        The labels that make up a lesion, as for `measure`. By default all do.

    Returns
    -------
    Changes
        With a `table`. A lesion's status is matched, new or gone, or else out of view.
    """
    first, second = map(as_labels, (earlier, later), scans or (None, None))
    sizes = [each.grid.voxel_ml or 0.0 for each in (first, second)]
    if not all(sizes):
        names = describe_both(first, "labels", second, "labels")
        raise InputError(f"Volumes need 3D labels with a voxel size, and one of {names} has none.")
    if scans:
        found = align(scans[0], to=scans[1])
        grids, notes = [found.moved(first.grid), second.grid], [found.note]
        views = [found.moved(scans[0].grid), scans[1].grid]
    else:
        same = first.grid.shape == second.grid.shape and not first.grid.oriented
        source = second.grid if same else comparable(first, second, "labels", "labels")
        views = grids = [source, second.grid]
        notes = [_UNALIGNED]

    rows = []
    for name, members in checked_regions(regions).items():
        wholes = (next(rows_of(each, {name: members}))[2] for each in (first, second))
        before, after = (
            [grid.places(piece.voxels) for piece in whole.lesions()] if whole else []
            for whole, grid in zip(wholes, grids, strict=True)
        )
        near = max(_NEAR, *(0.55 * max(grid.spacing) for grid in grids))
        for number, (old, new) in enumerate(_groups(before, after, near), 1):
            was, now = (sum(map(len, x)) * ml for x, ml in zip((old, new), sizes, strict=True))
            centre, status = np.vstack(new or old).mean(axis=0), "matched"
            if not (old and new):
                seen = _sees(views[bool(old)], centre)
                status = ("gone" if old else "new") if seen else "out of view"
            change = np.nan if status == "out of view" else now - was
            percent = 100 * change / was if was else np.nan
            counts = len(old), len(new)
            rows.append(
                (name, number, status, *counts, was, now, change, percent, *centre.tolist())
            )
    return Changes({name: [row[x] for row in rows] for x, name in enumerate(_COLUMNS)}, notes)


def _groups(
    before: list[Array], after: list[Array], near: float
) -> list[tuple[list[Array], list[Array]]]:
    """Lesions, as the places of their voxels, in groups that are linked across the visits.

    Nearness counts only for one that overlaps none, lest close neighbours run together.
    """
    count, links = len(before) + len(after), [np.zeros((2, 0), int)]
    sides = [(before, 0), (after, len(before))]
    for (ours, start), (theirs, other) in (sides, sides[::-1]) if before and after else ():
        owners = np.repeat(np.arange(len(theirs)), [*map(len, theirs)]) + other
        tree = scipy.spatial.KDTree(np.vstack(theirs), balanced_tree=False)
        for number, places in enumerate(ours, start):
            gaps, nearest = tree.query(places, distance_upper_bound=near + 1e-6)
            if np.isfinite(gaps.min()):
                twins = np.unique(owners[nearest[gaps <= max(gaps.min(), near / 3)]])
                links.append(np.array([np.full(twins.size, number), twins]))
    pairs = np.hstack(links)
    graph = scipy.sparse.coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (count, count))
    groups, numbers = scipy.sparse.csgraph.connected_components(graph, directed=False)
    found: list[tuple[list[Array], list[Array]]] = [([], []) for _ in range(groups)]
    for at, (group, places) in enumerate(zip(numbers, [*before, *after], strict=True)):
        found[group][at >= len(before)].append(places)
    return found


def _sees(view: Grid, place: Array) -> bool:
    index = np.rint(np.linalg.inv(view.affine)[:3] @ (*place, 1))
    return bool(holds(whole_box(view.in_3d().shape), index[np.newaxis])[0])
