"""The WSCFMM paper's experiment: WSCFMM against SCMM on 18 BrainWeb settings."""

import numpy as np
from common import brainweb_grid, brainweb_truth, parser, table, timed

import nenomimo
from nenomimo.core.kernels.jit import Array

WEIGHTS = (0.03, 0.06, 0.125, 0.25, 0.5, 1, 2, 4)


def score(image: Array, truth: Array, **settings: object) -> tuple[float, ...]:
    """Mean Dice, mean Jaccard, seconds and iterations."""
    mask = truth > 0
    result, seconds = timed(lambda: nenomimo.segment(image, mask=mask, k=3, **settings))
    scores = nenomimo.compare(result.labels, truth)
    return scores.mean_dice, np.mean([*scores.jaccard.values()]), seconds, len(result.likelihoods)


def main() -> None:
    arguments = parser(__doc__).parse_args()
    truth, grid = brainweb_truth(arguments.data), list(brainweb_grid(arguments.data, seed=1))
    noisy = nenomimo.read(arguments.data / "brainweb/t1_noisy.nii.gz").data
    print(f"WSCFMM on t1_noisy: mean Dice {score(noisy, truth, model='wscfmm')[0]:.3f}")

    columns = ("Dice", "Jaccard", "seconds", "iterations")
    runs = np.array([[score(x, truth, model=m) for m in ("wscfmm", "scmm")] for *_, x in grid])
    rows = [(f"{n}%, {b}%", *run.T.ravel()) for (n, b, _), run in zip(grid, runs, strict=True)]
    rows += [("mean", *runs.mean(axis=0).T.ravel()), ("deviation", *runs.std(axis=0).T.ravel())]
    table(["noise, bias", *(f"{c} {m}" for c in columns for m in ("WSCFMM", "SCMM"))], rows)
    print(
        f"\nWSCFMM has the higher Dice at {(runs[:, 0, 0] > runs[:, 1, 0]).sum()} of 18 settings."
    )

    sweep = ([score(x, truth, model="wscfmm", weight=w) for *_, x in grid] for w in WEIGHTS)
    table(
        ["weight", *columns],
        ((w, *np.mean(s, axis=0)) for w, s in zip(WEIGHTS, sweep, strict=True)),
    )


if __name__ == "__main__":
    main()
