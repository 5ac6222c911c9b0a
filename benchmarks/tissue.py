"""The adaptive model against the peers on the BrainWeb grid and on real T1, and its ingredients."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import peers
from common import Row, brainweb_grid, brainweb_truth, parser, table

import nenomimo
from nenomimo.core.kernels.jit import Array
from nenomimo.core.phantoms import bias_field

Remembered = Callable[[str, Callable[[], float]], float]

ON_THE_GRID = (*peers.QUICK, "Atropos", "denoising + N4 + multi-Otsu")
SEED = 2027  # of the grid's fields and noise. The model was developed on seed 7.
INGREDIENTS: dict[str, dict[str, object]] = {
    "everything": {},
    "no denoising": {"smoothing": 0},
    "no bias field": {"bias": "off"},
    "no partial volume": {"partial_volume": False},
    "skewed classes: `msnburr`, bias corrected": {"model": "msnburr", "bias": "on"},
    "a spatial prior: `wscfmm`, bias corrected": {"model": "wscfmm", "bias": "on"},
}


def ours(image: Array | nenomimo.Volume, mask: Array | None, **settings: object) -> Array:
    return nenomimo.segment(image, mask=mask, k=3, **settings).labels


def peer(name: str, image: Array, mask: Array) -> Array:
    return peers.run(name, image, mask)[0]


def errors(labels: Array, truth: Array) -> float:
    """Per cent of the brain's voxels."""
    return 100 * nenomimo.compare(labels, truth, mask=truth).misclassification


def grey_and_white(labels: Array, truth: Array) -> float:
    scores = nenomimo.compare(labels, truth, mask=truth).dice
    return (scores[2] + scores[3]) / 2


def real_scans(data: Path) -> Iterator[tuple[nenomimo.Volume, Array]]:
    for path in sorted(data.glob("tissue/*/t1.nii.gz")):
        yield nenomimo.read(path), nenomimo.read(path.with_name("truth.nii.gz")).data


def remembering(path: Path | None) -> Remembered:
    """Keep the peers' scores in a file, since all of them take half an hour."""
    known = json.loads(path.read_text()) if path and path.exists() else {}

    def score(key: str, work: Callable[[], float]) -> float:
        if key not in known:
            known[key] = work()
            if path:
                path.write_text(json.dumps(known))
        return known[key]

    return score


def on_real_scans(data: Path, remembered: Remembered) -> Iterator[Row]:
    real = list(real_scans(data))
    scores = [grey_and_white(nenomimo.segment(x).labels, truth) for x, truth in real]
    yield "`adaptive`", np.mean(scores), min(scores)
    for name in peers.QUICK + peers.SLOW:
        works = (
            lambda n=name, x=x.data, t=t: grey_and_white(peer(n, x, x > 0), t) for x, t in real
        )
        scores = [remembered(f"{name} real {index}", work) for index, work in enumerate(works)]
        yield name, np.mean(scores), min(scores)


def on_the_grid(data: Path, remembered: Remembered) -> Iterator[Row]:
    truth, scores = brainweb_truth(data), []
    for noise, bias, image in brainweb_grid(data, SEED):
        works = {n: lambda n=n, x=image: errors(peer(n, x, truth > 0), truth) for n in ON_THE_GRID}
        theirs = [remembered(f"{name} {noise} {bias}", work) for name, work in works.items()]
        scores.append([errors(ours(image, truth > 0), truth), *theirs, min(theirs)])
        yield f"{noise}%, {bias}%", *(f"{score:.1f}" for score in scores[-1])
    yield "sum", *(f"{score:.1f}" for score in np.sum(scores, axis=0))


def ingredients(data: Path) -> Iterator[Row]:
    truth, rng, real = brainweb_truth(data), np.random.default_rng(SEED), [*real_scans(data)]
    grid = [image for *_, image in brainweb_grid(data, SEED)]
    shaded = [(replace(x, data=x.data * bias_field(x.data > 0, 0.4, rng)), t) for x, t in real]
    for name, settings in INGREDIENTS.items():
        run = partial(ours, **settings)
        simulated = np.mean([errors(run(x, truth > 0), truth) for x in grid])
        dices = [np.mean([grey_and_white(run(x, None), t) for x, t in xs]) for xs in (real, shaded)]
        yield name, f"{simulated:.2f}%", *dices


def main() -> None:
    command, parts = parser(__doc__), ("real", "grid", "ingredients")
    command.add_argument("--only", choices=parts, action="append")
    command.add_argument("--peer-scores", type=Path, metavar="FILE", help="keep and reuse them")
    arguments = command.parse_args()
    data, remembered = arguments.data, remembering(arguments.peer_scores)
    wanted = arguments.only or parts
    if "real" in wanted:
        table(["real T1", "grey and white Dice", "worst"], on_real_scans(data, remembered))
    if "grid" in wanted:
        table(["noise, bias", "adaptive", *ON_THE_GRID, "best peer"], on_the_grid(data, remembered))
    if "ingredients" in wanted:
        table(["model", "grid", "real T1", "real T1, 40% bias"], ingredients(data))


if __name__ == "__main__":
    main()
