"""Keep an output whose name must now go to something else."""

import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

from nenomimo.batch.receipts import SUPERSEDED
from nenomimo.io.formats import stem


def copy_aside(folder: Path, name: str) -> str:
    """Copy a file of an output folder to its place for superseded ones, and say where that is."""
    start = stem(name) if stem(name) != name else name.rpartition(".")[0]
    (folder / SUPERSEDED / name).parent.mkdir(parents=True, exist_ok=True)
    for number in count(1):
        copy = f"{SUPERSEDED}/{start}_{number}{name[len(start) :]}"
        with suppress(FileExistsError):
            (folder / copy).touch(exist_ok=False)
            break
    shutil.copy2(folder / name, folder / copy)
    return copy
