"""A tumour's parts, Find all, and the time of measuring and comparing."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from anatomy import named, with_means
from common import Row, brainweb_truth, parser, table, timed
from scipy import ndimage

import nenomimo
from nenomimo.core.image.boxes import bounding_box, widened
from nenomimo.core.image.morphology import main_parts


def parts(data: Path) -> Iterator[Row]:
    for index, folder in enumerate(sorted(data.glob("tumour3d/*/"))):
        *scans, truth = (
            nenomimo.read(folder / f"{x}.nii.gz") for x in ("flair", "t1ce", "t2", "seg")
        )
        box = widened(
            bounding_box(main_parts(np.isin(truth.data, (1, 4)))), 3, (1, 1, 1), truth.data.shape
        )
        alone, seconds = timed(partial(nenomimo.tumour_regions, *scans), 1 if index else 3)
        scores = (
            nenomimo.compare(each.labels, truth.data, regions="tumour").dice[name]
            for each, names in (
                (alone, ("whole", "core", "enhancing")),
                (nenomimo.tumour_regions(*scans, core=box), ("core", "enhancing")),
            )
            for name in names
        )
        yield named(folder, index), *scores, seconds


def lesions(data: Path) -> Iterator[Row]:
    """A lesion is found if a candidate overlaps it. A candidate that overlaps none is false."""
    for index, folder in enumerate(sorted(data.glob("lesions/*/"))):
        image, truth = (nenomimo.read(folder / f"{x}.nii.gz") for x in ("image", "truth"))
        found, seconds = timed(partial(nenomimo.find_lesions, image))
        numbers, _ = ndimage.label(truth.data > 0, np.ones((3, 3, 3)))
        sizes = np.bincount(numbers.ravel())[1:] * (image.grid.voxel_ml or 0)
        seen = np.isin(1 + np.arange(sizes.size), numbers[found.labels > 0])
        recalls = (f"{seen[sizes >= ml].sum()} of {np.sum(sizes >= ml)}" for ml in (0, 0.01, 0.05))
        false = found.count - np.setdiff1d(found.labels[numbers > 0], 0).size
        yield named(folder, index), *recalls, false, seconds


def times(data: Path) -> Iterator[Row]:
    scan, truth = nenomimo.read(data / "brainweb/t1_noisy.nii.gz"), brainweb_truth(data)
    rng, spots = np.random.default_rng(0), np.zeros_like(truth)
    places = 12 * np.argwhere(truth[::12, ::12, ::12])
    for corner in rng.choice(places, 200, replace=False):
        spots[*(slice(at, at + rng.integers(2, 11)) for at in corner)] = 1
    labels = nenomimo.segment(scan).labels
    for name, work in {
        "measure 200 lesions": lambda: nenomimo.measure(spots, [scan], lesions=True),
        "measure three tissues": lambda: nenomimo.measure(labels, [scan]),
        "compare three tissues": lambda: (
            nenomimo.compare(labels, truth, spacing=scan.spacing).table
        ),
    }.items():
        yield name, timed(work, 5)[1]


def main() -> None:
    data = parser(__doc__).parse_args().data
    header = ["whole", "core", "enhancing", "box: core", "box: enhancing", "seconds"]
    table(["patient", *header], with_means([*parts(data)]))
    table(["scan", "found", "from 0.01 mL", "from 0.05 mL", "false", "seconds"], lesions(data))
    table(["a 1 mm brain", "seconds"], times(data))


if __name__ == "__main__":
    main()
