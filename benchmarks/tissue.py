"""The adaptive model against the peers on the BrainWeb grid and on real T1, and its ingredients."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import peers
from common import Row, brainweb_grid, brainweb_truth, parser, table

import nenomimo
from nenomimo.core.kernels.jit import Array
from nenomimo.core.phantoms import bias_field

SEED = 2027  # of the grid's fields and noise. The model was developed on seed 7.
INGREDIENTS: dict[str, dict[str, object]] = {
    "everything": {},
    "no denoising": {"smoothing": 0},
    "no bias field": {"bias": "off"},
    "no partial volume": {"partial_volume": False},
    "skewed classes: `msnburr`, bias corrected": {"model": "msnburr", "bias": "on"},
    "a spatial prior: `wscfmm`, bias corrected": {"model": "wscfmm", "bias": "on"},
}


def ours(image: Array, mask: Array, **settings: object) -> Array:
    return nenomimo.segment(image, mask=mask, k=3, **settings).labels


def errors(labels: Array, truth: Array) -> float:
    """Per cent of the brain's voxels."""
    return 100 * nenomimo.compare(labels, truth, mask=truth).misclassification


def grey_and_white(labels: Array, truth: Array) -> float:
    scores = nenomimo.compare(labels, truth, mask=truth).dice
    return (scores[2] + scores[3]) / 2


def real_scans(data: Path) -> Iterator[tuple[Array, Array]]:
    for path in sorted(data.glob("tissue/*/t1.nii.gz")):
        yield nenomimo.read(path).data, nenomimo.read(path.with_name("truth.nii.gz")).data


def remembering(path: Path | None) -> Callable[[str, Callable[[], float]], float]:
    """Keep the peers' scores in a file, since all of them take about an hour."""
    known = json.loads(path.read_text()) if path and path.exists() else {}

    def score(key: str, work: Callable[[], float]) -> float:
        if key not in known:
            known[key] = work()
            if path:
                path.write_text(json.dumps(known))
        return known[key]

    return score


def main() -> None:
    command = parser(__doc__)
    command.add_argument("--quick", action="store_true", help="leave out Atropos and dipy")
    command.add_argument("--peer-scores", type=Path, metavar="FILE", help="keep and reuse them")
    arguments = command.parse_args()
    data, remembered = arguments.data, remembering(arguments.peer_scores)
    rivals = peers.QUICK | ({} if arguments.quick else peers.SLOW)

    def row(key: str, image: Array, mask: Array, measure: Callable[[Array], float]) -> list[float]:
        theirs = [
            remembered(f"{name} {key}", lambda peer=peer: measure(peer(image, mask)))
            for name, peer in rivals.items()
        ]
        return [measure(ours(image, mask)), *theirs]

    real, truth = list(real_scans(data)), brainweb_truth(data)
    dices = [
        row(f"real {i}", x, x > 0, partial(grey_and_white, truth=t))
        for i, (x, t) in enumerate(real)
    ]
    table(["real T1", "adaptive", *rivals], [("grey and white Dice", *np.mean(dices, axis=0))])

    grid = {f"{noise}%, {bias}%": image for noise, bias, image in brainweb_grid(data, SEED)}
    scores = np.array(
        [row(key, x, truth > 0, partial(errors, truth=truth)) for key, x in grid.items()]
    )
    scores = np.column_stack([scores, scores[:, 1:].min(axis=1)])
    rows = zip([*grid, "sum"], [*scores, scores.sum(axis=0)], strict=True)
    table(
        ["noise, bias", "adaptive", *rivals, "best peer"],
        ((k, *(f"{v:.1f}" for v in r)) for k, r in rows),
    )
    ratio, behind = scores[:, 0].sum() / scores[:, -1].sum(), np.sum(scores[:, 0] > scores[:, -1])
    print(
        f"\nadaptive has {ratio:.3f} of the best peer's errors, and is behind at {behind} settings."
    )

    noisy, rng = nenomimo.read(data / "brainweb/t1_noisy.nii.gz").data, np.random.default_rng(SEED)
    shaded = [(x * bias_field(x > 0, 0.4, rng), t) for x, t in real]

    def ablation(name: str) -> Row:
        run = partial(ours, **INGREDIENTS[name])
        simulated = [
            np.mean([errors(run(x, truth > 0), truth) for x in xs])
            for xs in ([noisy], grid.values())
        ]
        dices = [
            np.mean([grey_and_white(run(x, x > 0), t) for x, t in xs]) for xs in (real, shaded)
        ]
        return name, *(f"{share:.2f}%" for share in simulated), *dices

    table(["model", "t1_noisy", "grid", "real T1", "real T1, 40% bias"], map(ablation, INGREDIENTS))


if __name__ == "__main__":
    main()
