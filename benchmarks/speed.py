"""Time every feature through the API, the command line and the widgets, and check the targets.

The widgets need a display: without one, run this under xvfb-run.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import peers
from common import Row, added_memory, parser, table, timed
from npe2 import PluginManifest

import nenomimo
from nenomimo.core.image.boxes import bounding_box
from nenomimo.core.work import alone

SHAPES = {
    "slice": (256, 256),
    "1 mm": (168, 224, 184),
    "thick": (28, 448, 368),
    "10 x": (362, 483, 396),
}
MODELS = ("adaptive", "wscfmm", "msnburr", "gmm")


def warm(work: Callable[[], object], repeats: int = 5) -> float:
    work()
    return timed(work, repeats)[1]


def command(*arguments: object, **environment: str) -> float:
    line = [sys.executable, *map(str, arguments)]
    run = partial(
        subprocess.run, line, env=os.environ | environment, check=True, capture_output=True
    )
    return timed(run)[1]


def cli(*arguments: object, **environment: str) -> float:
    return command("-m", "nenomimo", *arguments, **environment)


def save_phantoms(folder: Path) -> None:
    """For each size: a stripped T1, as integers and as floats, and a whole-head FLAIR."""
    for name, shape in SHAPES.items():
        t1 = nenomimo.phantom(shape, bias=0.2, seed=41)
        flair = nenomimo.phantom(shape, contrast="flair", skull=True, tumour=True, seed=41)
        floats = t1.image * np.random.default_rng(0).uniform(0.99, 1.01, shape).astype(np.float32)
        for kind, data in {"int": t1.image, "float": floats, "flair": flair.image}.items():
            nenomimo.write(folder / f"{name} {kind}.nii.gz", data, like=t1.volume, labels=False)
        nenomimo.write(folder / f"{name} truth.nii.gz", t1.labels, like=t1.volume)


def segmenting(folder: Path) -> Iterator[Row]:
    for name in SHAPES:
        volumes = [nenomimo.read(folder / f"{name} {kind}.nii.gz") for kind in ("int", "float")]
        for model in MODELS:
            runs = (partial(nenomimo.segment, v, model=model, k=k) for v in volumes for k in (3, 9))
            seconds = [
                timed(lambda run=run: run().labels, 1 if name == "10 x" else 3)[1] for run in runs
            ]
            options = "-o", folder / "out.nii.gz", "--overwrite", "--model", model, "--k", 3
            yield (
                name,
                f"`{model}`",
                *seconds,
                cli("segment", folder / f"{name} int.nii.gz", *options),
            )


def other_features(folder: Path) -> Iterator[Row]:
    for name in SHAPES:
        paths = [folder / f"{name} {kind}.nii.gz" for kind in ("flair", "int", "truth")]
        (flair, reading), t1, truth = (
            timed(partial(nenomimo.read, paths[0])),
            *map(nenomimo.read, paths[1:]),
        )
        result, outliner, out = (
            nenomimo.segment(t1, k=3),
            nenomimo.Outliner(flair),
            folder / "out.nii.gz",
        )
        roi, finding = timed(outliner.outline)
        box, point = bounding_box(roi.mask), np.argwhere(roi.mask)[0]
        works = [
            partial(nenomimo.write, out, result, like=t1),
            partial(nenomimo.brain_mask, flair),
            partial(outliner.outline, box=box),
            partial(outliner.outline, box=box, outside=[point]),
            result.probabilities,
            result.corrected,
            lambda result=result, truth=truth: nenomimo.compare(result.labels, truth).table,
        ]
        seconds = [timed(work)[1] for work in works]
        commands = cli("compare", out, paths[2]), cli("roi", paths[0], "-o", out, "--overwrite")
        yield name, reading, finding, *seconds, *commands


def targets(data: Path, folder: Path) -> Iterator[Row]:
    path = data / "brainweb/t1_noisy.nii.gz"
    image = nenomimo.read(path).data

    def ours(model: str, k: object = 3, image: np.ndarray = image) -> Callable[[], object]:
        return lambda: nenomimo.segment(image, model=model, k=k).labels

    nipy, sklearn = (
        warm(partial(peers.QUICK[name], image, image > 0), 3) for name in ("nipy", "scikit-learn")
    )
    for model, name, theirs in (
        ("wscfmm", "nipy", nipy),
        ("adaptive", "nipy", nipy),
        ("gmm", "scikit-learn", sklearn),
    ):
        seconds = warm(ours(model))
        yield (
            f"`{model}`, K = 3",
            f"{seconds:.3f} s, {theirs / seconds:.0f} times faster than {name} ({theirs:.1f} s)",
        )
    for model in ("msnburr", "fssn"):
        seconds = warm(ours(model, (3, 9)))
        yield (
            f"`{model}`, K = 3 to 9",
            f"{seconds:.2f} s, {seconds / sklearn:.2f} of one scikit-learn fit",
        )
    yield (
        "`adaptive`, K = 3 to 9",
        f"{warm(ours('adaptive', (3, 9))) / warm(ours('adaptive')):.2f} times K = 3",
    )
    crop = image[bounding_box(image > 0)]
    small, large = (np.pad(np.tile(crop, n), 4) for n in ((1, 1, 1), (2, 5, 1)))
    for model in MODELS:
        time, memory = (
            measure(ours(model, 3, large)) / measure(ours(model, 3, small))
            for measure in (partial(warm, repeats=3), added_memory)
        )
        yield (
            f"`{model}`, ten times the voxels",
            f"{time:.1f} times the time, {memory:.1f} times the memory",
        )
    for model in ("wscfmm", "scmm", "svfmm", "adaptive"):
        with alone():
            single = warm(ours(model), 3)
        yield f"`{model}`, two threads against one", f"{single / warm(ours(model), 3):.2f} times"
    with alone():
        single = sweep(image)
    seconds = sweep(image)
    yield "the spatial sweep alone, two threads against one", f"{single / seconds:.2f} times"
    yield "the spatial sweep, K = 3", bandwidth(image, seconds)

    options = "segment", path, "-o", folder / "out.nii.gz", "--overwrite"
    for model in ("adaptive", "wscfmm", "msnburr"):
        cold, later = (
            cli(*options, "--model", model, NUMBA_CACHE_DIR=str(folder / model)) for _ in range(2)
        )
        inside = warm(
            lambda model=model: nenomimo.write(
                options[3], ours(model, (3, 9), nenomimo.read(path).data)()
            ),
            1,
        )
        yield (
            f"`{model}`, command line",
            f"first run {cold:.1f} s; a later launch adds {later - inside:.2f} s",
        )
    yield "`nenomimo --help`", f"{min(cli('--help') for _ in range(5)):.2f} s"
    # napari reads the manifest as it starts, and imports nothing until a command is used.
    reading = partial(PluginManifest.from_distribution, "napari-nenomimo")
    yield "added to napari's start", f"{warm(reading):.3f} s"


def sweep(image: np.ndarray) -> float:
    """Seconds for one iteration, without what comes before the first and after the last."""
    run = partial(nenomimo.segment, image, model="scmm", k=3, tolerance=1e-8)
    few, many = (warm(partial(run, max_iterations=n)) for n in (5, 45))
    return (many - few) / 40


def bandwidth(image: np.ndarray, seconds: float) -> str:
    """Each iteration reads a level and three mixing weights, and writes those back."""
    moved = np.count_nonzero(image) * (2 + 2 * 3 * 4) / seconds
    source, target = np.ones((2, 50_000_000))
    copied = 2 * source.nbytes / warm(partial(np.copyto, target, source))
    rates = f"{moved / 1e9:.1f} GB/s, where a copy moves {copied / 1e9:.0f}"
    return f"{seconds * 1000:.0f} ms an iteration: {rates}"


def main() -> None:
    line = parser(__doc__)
    parts = ("targets", "api", "viewer")
    line.add_argument("--only", choices=parts, action="append")
    arguments = line.parse_args()
    wanted = arguments.only or parts
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if "targets" in wanted:
            table(["what", "measured"], targets(arguments.data, folder))
        if {"api", "viewer"} & {*wanted}:
            save_phantoms(folder)
        if "api" in wanted:
            kinds = [f"{kind}, K = {k}" for kind in ("integers", "floats") for k in (3, 9)]
            table(["size", "model", *kinds, "command line"], segmenting(folder))
            steps = (
                "read",
                "Find",
                "write",
                "brain mask",
                "box",
                "click",
                "probabilities",
                "corrected",
                "compare",
            )
            table(["size", *steps, "`nenomimo compare`", "`nenomimo roi`"], other_features(folder))
        if "viewer" in wanted:
            from speed_viewer import in_the_viewer

            in_the_viewer(folder, [*SHAPES], arguments.data)


if __name__ == "__main__":
    main()
