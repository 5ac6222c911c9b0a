"""Label a zarr volume four times the size of a cap on the process's memory. Linux only."""

import hashlib
import multiprocessing
import resource
import tempfile

import dask.array as da
import numpy as np
import zarr
from common import timed

import nenomimo

CAP = 700_000_000  # bytes, on all that the process may allocate
SETTINGS = {"model": "msnburr", "k": 3}


def digest(labels: object) -> str:
    found = hashlib.sha256()
    for start in range(0, labels.shape[0], 16):
        found.update(np.ascontiguousarray(labels[start : start + 16]))
    return found.hexdigest()


def capped(folder: str) -> None:
    nenomimo.segment(nenomimo.phantom((40, 40, 40)).image, **SETTINGS)  # compile
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    image = zarr.open_array(f"{folder}/image")
    _, seconds = timed(
        lambda: nenomimo.segment(image, **SETTINGS).labels.to_zarr(f"{folder}/labels")
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    print(f"{image.nbytes / 1e9:.1f} GB under a cap of {CAP / 1e9} GB")
    print(f"{seconds:.0f} s, with at most {peak:.0f} MB resident")


def main() -> None:
    tile = nenomimo.phantom((128, 160, 128)).image.astype(np.float32)
    with tempfile.TemporaryDirectory() as folder:
        da.tile(da.from_array(tile), (7, 6, 7)).to_zarr(f"{folder}/image")
        child = multiprocessing.get_context("spawn").Process(target=capped, args=(folder,))
        child.start()
        child.join()
        eager = nenomimo.segment(zarr.open_array(f"{folder}/image")[:], **SETTINGS).labels
        print(
            "Equal to the labels made in memory:",
            digest(eager) == digest(zarr.open_array(f"{folder}/labels")),
        )


if __name__ == "__main__":
    main()
