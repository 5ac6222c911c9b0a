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
        t1ce = nenomimo.phantom(shape, contrast="t1ce", skull=True, tumour=True, seed=41)
        floats = t1.image * np.random.default_rng(0).uniform(0.99, 1.01, shape).astype(np.float32)
        for kind, data in {
            "int": t1.image,
            "float": floats,
            "flair": flair.image,
            "t1ce": t1ce.image,
        }.items():
            nenomimo.write(folder / f"{name} {kind}.nii.gz", data, like=t1.volume, labels=False)
        nenomimo.write(folder / f"{name} truth.nii.gz", t1.labels, like=t1.volume)


def segmenting(folder: Path) -> Iterator[Row]:
    for name in SHAPES:
        volumes = [nenomimo.read(folder / f"{name} {kind}.nii.gz") for kind in ("int", "float")]
        for model in MODELS:
            runs = (
                partial(nenomimo.segment, v, model=model, k=k)
                for v, k in zip((*volumes, volumes[0]), (3, 3, 9), strict=True)
            )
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


def features_on(size: str, folder: Path) -> dict[str, float]:
    paths = [folder / f"{size} {kind}.nii.gz" for kind in ("flair", "t1ce", "int", "truth")]
    (flair, t1ce, t1, truth), out = map(nenomimo.read, paths), folder / "out.nii.gz"
    result, parts = nenomimo.segment(t1, k=3), nenomimo.tumour_regions(flair, t1ce)
    works = {
        "read": partial(nenomimo.read, paths[0]),
        "write": partial(nenomimo.write, folder / "parts.nii.gz", parts),
        "brain mask": partial(nenomimo.brain_mask, flair),
        "Find": partial(nenomimo.extract_roi, flair),
        "Find all": partial(nenomimo.find_lesions, flair),
        "tumour parts": partial(nenomimo.tumour_regions, flair, t1ce),
        "align": lambda: nenomimo.align(t1ce, to=flair).volume,
        "measure": partial(nenomimo.measure, parts, [flair, t1ce]),
        "compare": lambda: nenomimo.compare(result.labels, truth).table,
    }
    seconds = {name: timed(work, 1 if size == "10 x" else 3)[1] for name, work in works.items()}
    written = "-o", out, "--overwrite"
    for name, arguments in {
        "roi": (paths[0], *written),
        "roi --parts": (*paths[:2], *written),
        "align": (*paths[1::-1], *written),
        "measure": (folder / "parts.nii.gz", *paths[:2]),
        "compare": (folder / "parts.nii.gz", paths[3]),
    }.items():
        seconds[f"`nenomimo {name}`"] = cli(*name.split(), *arguments)
    return seconds


def targets(data: Path, folder: Path) -> Iterator[Row]:
    path = data / "brainweb/t1_noisy.nii.gz"
    image = nenomimo.read(path).data

    def ours(model: str, k: object = 3, image: np.ndarray = image) -> Callable[[], object]:
        return lambda: nenomimo.segment(image, model=model, k=k).labels

    nipy, sklearn = (peers.run(name, image, image > 0, 3)[1] for name in ("nipy", "scikit-learn"))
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
    for model in ("wscfmm", "adaptive"):
        with alone():
            single = warm(ours(model), 3)
        yield f"`{model}`, two threads against one", f"{single / warm(ours(model), 3):.2f} times"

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
            kinds = ["K = 3", "floats", "K = 9"]
            table(["size", "model", *kinds, "command line"], segmenting(folder))
            columns = [features_on(size, folder) for size in SHAPES]
            table(
                ["seconds", *SHAPES], ((name, *(x[name] for x in columns)) for name in columns[0])
            )
        if "viewer" in wanted:
            from speed_viewer import in_the_viewer

            in_the_viewer(folder, [*SHAPES], arguments.data)


if __name__ == "__main__":
    main()
