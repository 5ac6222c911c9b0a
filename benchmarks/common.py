"""What the benchmarks share: the data folder, the BrainWeb grid, clocks and tables."""

import argparse
import time
import tracemalloc
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

import nenomimo
from nenomimo.core.kernels.jit import Array
from nenomimo.core.phantoms import bias_field, rician

Row = tuple[object, ...]

NOISES, BIASES = (0, 1, 3, 5, 7, 9), (0, 20, 40)


def parser(description: str | None) -> argparse.ArgumentParser:
    """A command line that starts with the data folder."""
    made = argparse.ArgumentParser(description=description)
    made.add_argument("data", type=Path, help="a folder laid out as in docs/benchmarks.md")
    return made


def brainweb_truth(data: Path) -> Array:
    """1 CSF, 2 grey (with glial matter), 3 white."""
    return np.array([0, 1, 2, 3, 0, 0, 0, 0, 2, 0], np.uint8)[
        nenomimo.read(data / "brainweb/crisp.nii.gz").data
    ]


def brainweb_grid(data: Path, seed: int) -> Iterator[tuple[int, int, Array]]:
    """Noise and bias in per cent, and the stripped scan, for each of the 18 settings."""
    clean, truth = nenomimo.read(data / "brainweb/t1_clean.nii.gz").data, brainweb_truth(data)
    white = float(np.median(clean[truth == 3]))
    for noise, bias in product(NOISES, BIASES):
        rng = np.random.default_rng([seed, noise, bias])
        image = rician(clean * bias_field(truth > 0, bias / 100, rng), noise / 100 * white, rng)
        yield noise, bias, image * (truth > 0)


def dice(first: Array, second: Array) -> float:
    """The Dice coefficient of two masks."""
    return 2 * np.count_nonzero(first & second) / max(first.sum() + second.sum(), 1)


def timed[T](work: Callable[[], T], repeats: int = 1) -> tuple[T, float]:
    """A result, and the median of the seconds that it took."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return result, float(np.median(seconds))


def added_memory(work: Callable[[], object]) -> float:
    """The peak of what some work allocates, in MB. numpy reports every array to tracemalloc."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def table(header: Sequence[Any], rows: Iterable[Sequence[Any]]) -> None:
    """Print a Markdown table, each row as soon as it is ready."""
    print("\n|", " | ".join(map(str, header)), "|\n|" + "---|" * len(header))
    for row in rows:
        cells = (
            f"{cell:.3f}" if isinstance(cell, float | np.floating) else str(cell) for cell in row
        )
        print("|", " | ".join(cells), "|", flush=True)
