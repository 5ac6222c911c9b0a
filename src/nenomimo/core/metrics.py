"""Agreement between two labellings."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nenomimo.core.errors import InputError
from nenomimo.core.jit import Array
from nenomimo.core.volume import Image, aligned, called, voxels


@dataclass(frozen=True)
class Comparison:
    """Scores for each label above 0 that occurs in either image."""

    dice: dict[int, float]
    jaccard: dict[int, float]
    misclassification: float  # the share of the compared voxels that disagree

    @property
    def mean_dice(self) -> float:
        """The mean over labels; NaN if there are none."""
        return float(np.mean(list(self.dice.values()))) if self.dice else float("nan")

    @property
    def table(self) -> dict[str, Any]:
        """Columns with a row for each label."""
        scores = {"dice": self.dice, "jaccard": self.jaccard}
        return {"label": list(self.dice)} | {k: list(v.values()) for k, v in scores.items()}


def compare(labels: Image, truth: Image, *, mask: Image | None = None) -> Comparison:
    """Dice, Jaccard and the misclassification ratio, over the whole image or inside a mask."""
    ours = whole_numbers(voxels(labels, "labels"), called(labels, "labels"))
    theirs = whole_numbers(aligned(truth, labels, "truth", "labels"), called(truth, "truth"))
    if mask is not None:
        inside = np.nan_to_num(aligned(mask, labels, "mask", "labels")) != 0
        if not inside.any():
            raise InputError(f"There are no voxels inside {called(mask, 'mask')}.")
        ours, theirs = ours[inside], theirs[inside]
    same = ours == theirs
    first, second, both = (_sizes(a) for a in (ours, theirs, ours[same]))
    totals = {n: first.get(n, 0) + second.get(n, 0) for n in sorted(first.keys() | second.keys())}
    return Comparison(
        dice={n: 2 * both.get(n, 0) / total for n, total in totals.items()},
        jaccard={n: both.get(n, 0) / (total - both.get(n, 0)) for n, total in totals.items()},
        misclassification=1 - np.count_nonzero(same) / same.size,
    )


def whole_numbers(data: Array, name: str) -> Array:
    """Labels in the smallest unsigned type that holds them."""
    whole = data.dtype.kind != "f" or np.all(np.isfinite(data) & (data == np.rint(data)))
    if not whole or data.min() < 0 or float(data.max()) >= 2**32:
        raise InputError(f"Labels are whole numbers from 0 up, and there are others in {name}.")
    return data.astype(np.min_scalar_type(int(data.max())), copy=False)


def _sizes(labels: Array) -> dict[int, int]:
    values, counts = np.unique(labels[labels != 0], return_counts=True)
    return dict(zip(values.tolist(), counts.tolist(), strict=True))
