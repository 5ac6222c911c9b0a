"""Brain masks and named tissues on real scans, each scan listed."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from common import Row, added_memory, dice, parser, table, timed

import nenomimo
from nenomimo.core.kernels.jit import Array
from nenomimo.core.phantoms import bias_field


def named(folder: Path, index: int) -> str:
    return folder.name + " (held out)" * (index % 3 == 2)


def variants(image: nenomimo.Volume, truth: Array) -> Iterator[tuple[nenomimo.Volume, Array]]:
    """As it is; a 40 mm slab; at 0.8 of its size; and with noise wherever it is dark."""
    yield image, truth
    middle, reach = round(np.nonzero(truth)[2].mean()), round(20 / image.spacing[2])
    box = *(slice(0, n) for n in truth.shape[:2]), slice(middle - reach, middle + reach)
    yield nenomimo.Volume(image.data[box], image.grid.cropped(box)), truth[box]
    yield (
        nenomimo.Volume(image.data, image.grid.with_spacing(np.multiply(image.spacing, 0.8))),
        truth,
    )
    level = np.percentile(image.data[truth], 75)
    noise = np.random.default_rng(0).uniform(0, 1.46, truth.shape)
    noisy = np.where(image.data > 0.2 * level, np.minimum(image.data / level, 1.46), noise)
    yield nenomimo.Volume(np.float32(noisy), image.grid), truth


def heads(data: Path) -> Iterator[Row]:
    for index, folder in enumerate(sorted(data.glob("head/*/"))):
        image, truth = (nenomimo.read(folder / f"{name}.nii.gz") for name in ("image", "mask"))
        scores = [dice(nenomimo.brain_mask(x), t) for x, t in variants(image, truth.data > 0)]
        result, seconds = timed(partial(nenomimo.segment, image), 3)
        sizes = dict(zip(result.names.values(), result.volumes, strict=False))
        tissues = (round(sizes.get(f"{name} matter", 0)) for name in ("grey", "white"))
        memory = round(added_memory(partial(nenomimo.segment, image)))
        yield named(folder, index), *scores, *tissues, seconds, memory


def untouched(data: Path) -> Iterator[Row]:
    """Scans with no skull, of which nothing may be cut."""
    for pattern in ("tumour3d/*/[ft]*", "body/*/*/image*", "tissue/*/t1*", "lesions/*/image*"):
        scans = [nenomimo.read(path) for path in sorted(data.glob(pattern))]
        kinds = [[note.kind for note in nenomimo.extract_roi(scan).notes] for scan in scans]
        cut, unsure = (sum(kind in own for own in kinds) for kind in ("stripped", "unsure_brain"))
        yield pattern.split("/")[0], len(scans), cut, unsure


def tissues(data: Path) -> Iterator[Row]:
    rng = np.random.default_rng(2027)
    for index, folder in enumerate(sorted(data.glob("tissue/*/"))):
        image, truth = (nenomimo.read(folder / f"{name}.nii.gz") for name in ("t1", "truth"))
        shaded = nenomimo.Volume(image.data * bias_field(image.data > 0, 0.4, rng), image.grid)
        results = [nenomimo.segment(x) for x in (image, shaded)]
        results.append(nenomimo.segment(image, bias="off"))
        scores = [nenomimo.compare(r.labels, truth.data, mask=truth.data).dice for r in results]
        yield named(folder, index), *((each[2] + each[3]) / 2 for each in scores)


def with_means(rows: list[Row]) -> list[Row]:
    figures, held = np.array([row[1:] for row in rows]), np.arange(len(rows)) % 3 == 2
    parts = {"mean": figures, "tuned on": figures[~held], "held out": figures[held]}
    return rows + [(name, *part.mean(axis=0)) for name, part in parts.items()]


def main() -> None:
    data = parser(__doc__).parse_args().data
    table(["real T1", "grey and white Dice", "40% field", "bias off"], with_means([*tissues(data)]))
    header = ["brain Dice", "slab", "small", "on noise", "grey, mL", "white, mL", "seconds", "MB"]
    table(["head", *header], with_means([*heads(data)]))
    table(["no skull", "scans", "cut", "unsure"], untouched(data))


if __name__ == "__main__":
    main()
