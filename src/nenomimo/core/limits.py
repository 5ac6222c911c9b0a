"""Refuse, before allocating, what is past the size limit or cannot fit in memory."""

import math
import mmap
import re
from contextlib import suppress
from pathlib import Path

from nenomimo.core.errors import InputError, size_text

MAX_VOXELS = 1024**3  # in all frames together
_SMALL = 50e6  # bytes that are not worth asking about
_GROUP = Path("/sys/fs/cgroup")
# A container's limit, its use, and the name of the part of that which is only cache.
_GROUP_FILES = (
    ("memory.max", "memory.current", "memory.stat", "file"),
    ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes", "memory/memory.stat", "cache"),
)


def check_size(shape: tuple[int, ...], item_size: int) -> None:
    """Refuse an array that is about to be loaded, if it is too large."""
    voxels, shown = math.prod(int(n) for n in shape), size_text(shape)
    if voxels > MAX_VOXELS:
        raise InputError(
            f"An image of {shown} voxels is past the size limit of 1024 x 1024 x 1024: crop or "
            "downsample it, or pass it as a dask or zarr array to msnburr, fssn, gmm or ggmm with "
            "a mask or strip='off'."
        )
    check_memory(voxels * item_size, f"Loading {shown} voxels", "crop or downsample the image")


def check_memory(need: float, task: str, advice: str) -> None:
    """Refuse a task that needs more bytes than can be had."""
    if need < _SMALL:
        return
    with suppress(OSError):
        if need <= _free_on_linux():
            # This touches no page, but meets the process's own limits.
            mmap.mmap(-1, int(need), access=mmap.ACCESS_COPY).close()
            return
    raise InputError(
        f"{task} needs about {need / 1e9:.1f} GB of memory, more than is free: {advice}."
    )


def _free_on_linux() -> float:
    """Linux promises memory that it does not have, and kills the process that uses it."""

    def entry(path: Path, name: str) -> int:
        return int(re.findall(rf"^{name}:?\s+(\d+)", path.read_text(), re.MULTILINE)[0])

    free = [math.inf]
    with suppress(OSError, IndexError):
        free.append(1024 * entry(Path("/proc/meminfo"), "MemAvailable"))
    for limit, used, details, cache in _GROUP_FILES:
        with suppress(OSError, IndexError, ValueError):
            room = int((_GROUP / limit).read_text()) - int((_GROUP / used).read_text())
            free.append(room + entry(_GROUP / details, cache))
    return min(free)
