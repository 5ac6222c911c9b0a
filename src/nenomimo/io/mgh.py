"""FreeSurfer's MGH, through nibabel, with the marks of a label file that nibabel does not know."""

import gzip
import struct
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import nibabel
import numpy as np

from nenomimo.core.image.grid import Grid
from nenomimo.core.image.labels import label_sizes
from nenomimo.core.image.legend import Legend, Segment
from nenomimo.core.image.volume import Volume
from nenomimo.core.record import Record
from nenomimo.io import nifti

_HEADER, _SCAN_PARAMETERS = 284, 20  # bytes before the voxels, and after them
_LABEL_INTENT = 1
_COLOUR_TABLE, _SHORT_LENGTH = 1, 30  # tags: the first has no length, the second one of 4 bytes


def read(path: Path) -> Volume:
    """Read a file, with the names and colours of its labels if it has a colour table."""
    with (gzip.open if path.suffix.lower() == ".mgz" else open)(path, "rb") as file:
        start = file.read(_HEADER)
        intent = int.from_bytes(start[1:3])  # newer files keep it above the version's last byte
        header = nibabel.MGHImage.header_class.from_fileobj(BytesIO(bytes(3) + start[3:]))
        shape, dtype = tuple(map(int, header.get_data_shape())), header.get_data_dtype()
        nifti.check_claim(shape, dtype, path)
        data = np.array(
            nibabel.volumeutils.array_from_file(shape, dtype, file, _HEADER, mmap=False)
        )
        file.read(_SCAN_PARAMETERS)
        table = _colour_table(BytesIO(file.read()))
    volume = Volume.framed(data, Grid(shape[:3], np.asarray(header.get_affine(), float)))
    if dtype.kind == "f" or not (table or intent == _LABEL_INTENT):
        return volume
    present = label_sizes(data)
    legend = Legend(tuple(segment for segment in table if segment.label in present))
    record = Record(names=legend.names()) if legend.segments else None
    return replace(volume, is_labels=True, legend=legend, record=record)


def _colour_table(tags: IO[bytes]) -> list[Segment]:
    def take(layout: str) -> Any:
        return struct.unpack(f">{layout}", tags.read(struct.calcsize(f">{layout}")))

    with suppress(struct.error, OverflowError):  # the tags have run out
        while (tag := take("i")[0]) != _COLOUR_TABLE:
            tags.read(*take("i" if tag == _SHORT_LENGTH else "q"))
        version, _, source_length = take("3i")
        tags.read(source_length)
        segments = []
        for _ in range(take("i")[0] if version == -2 else 0):
            label, length = take("2i")
            name = tags.read(length).rstrip(b"\0").decode(errors="replace")
            segments.append(Segment(label, 0, name, tuple(part / 255 for part in take("4i")[:3])))
        return segments
    return []
