"""What a Labels layer held when it was last read or saved."""

import secrets
import zlib
from dataclasses import dataclass, field

import numpy as np
from napari.layers import Layer

from nenomimo.plugin.layers.labels import names_of

SAVED = "nenomimo_saved"  # in a layer's metadata. napari's copy for a writer shares it.


@dataclass
class Saved:
    """The state of one layer."""

    checksum: int | None  # None if nothing of it is in a file, or it is not in memory
    touched: bool = False  # by the user's hand: a mere result can be made again
    token: str = field(default_factory=lambda: secrets.token_hex(8))


def checksum(layer: Layer) -> int | None:
    """Of its voxels and its names."""
    if not isinstance(layer.data, np.ndarray):
        return None
    return zlib.crc32(
        np.ascontiguousarray(layer.data).data, zlib.crc32(ascii(names_of(layer)).encode())
    )


def mark_saved(layer: Layer) -> None:
    """Note that a file now holds it."""
    if saved := layer.metadata.get(SAVED):
        saved.checksum = checksum(layer)
        saved.touched = saved.touched and saved.checksum is not None
