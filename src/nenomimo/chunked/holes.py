"""`fill_holes` for a dask array, by joining the parts of the background across chunks."""

from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from nenomimo.core.kernels.jit import Array

Faces = list[list[Array]]  # for each axis, the parts on the first and the last face


def fill_holes(mask: Any) -> Any:
    """Add to a lazy mask what cannot be reached from outside. This reads it once."""
    blocks = mask.to_delayed()
    summaries = {at: dask.delayed(_summary)(blocks[at]) for at in np.ndindex(blocks.shape)}
    pairs = [
        (at, axis, (*at[:axis], at[axis] + 1, *at[axis + 1 :]))
        for at in summaries
        for axis in range(mask.ndim)
        if at[axis] + 1 < blocks.shape[axis]
    ]
    links = [dask.delayed(_links)(summaries[a][1], summaries[b][1], axis) for a, axis, b in pairs]
    rims = [
        dask.delayed(_rim)(summary[1], at, blocks.shape, mask.shape)
        for at, summary in summaries.items()
    ]
    counts, links, rims = dask.compute([summary[0] for summary in summaries.values()], links, rims)

    # Node 0 is the outside, and each chunk's parts follow in turn.
    starts = dict(zip(summaries, np.cumsum([0, *counts]).tolist(), strict=False))
    edges = [
        link + np.array([starts[a], starts[b]])
        for (a, _, b), link in zip(pairs, links, strict=True)
    ]
    edges += [
        np.column_stack([0 * rim, rim + start])
        for rim, start in zip(rims, starts.values(), strict=True)
    ]
    ends, size = np.vstack(edges).T, sum(counts) + 1
    _, group = connected_components(coo_array((np.ones(ends.shape[1]), ends), (size, size)))
    enclosed = group != group[0]

    holes = {
        at: enclosed[start + 1 : start + 1 + count]
        for (at, start), count in zip(starts.items(), counts, strict=True)
    }
    return da.map_blocks(partial(_filled, holes), mask, meta=np.empty((0,) * mask.ndim, bool))


def _filled(holes: dict[tuple[int, ...], Array], block: Array, block_id: tuple[int, ...]) -> Array:
    """`holes` says of each part of each chunk's background whether it is enclosed."""
    own = holes[block_id]
    return np.append(True, own)[ndimage.label(~block)[0]] if own.any() else block


def _summary(block: Array) -> tuple[int, Faces]:
    numbers, count = ndimage.label(~block)
    small = np.min_scalar_type(count)
    return count, [
        [numbers.take(end, axis).astype(small) for end in (0, -1)] for axis in range(block.ndim)
    ]


def _links(first: Faces, second: Faces, axis: int) -> Array:
    """The pairs (n, 2) of parts that meet where one chunk follows another."""
    a, b = first[axis][1], second[axis][0]
    touch = (a > 0) & (b > 0)
    return np.column_stack(
        np.divmod(np.unique(a[touch].astype(np.int64) << 32 | b[touch]), 1 << 32)
    )


def _rim(
    faces: Faces, at: tuple[int, ...], blocks: tuple[int, ...], shape: tuple[int, ...]
) -> Array:
    """A chunk's parts that lie on the array's border. An axis of length 1 has none."""
    outer = [
        np.unique(faces[axis][side])
        for axis in range(len(at))
        for side, edge in enumerate((0, blocks[axis] - 1))
        if at[axis] == edge and shape[axis] > 1
    ]
    return np.setdiff1d(np.concatenate([[0], *outer]), 0).astype(np.int64)
