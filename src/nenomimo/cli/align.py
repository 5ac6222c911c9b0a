"""`nenomimo align`."""

from argparse import Namespace

import numpy as np

from nenomimo.cli.paths import check_outputs
from nenomimo.core.image.alignment import align
from nenomimo.io.atomic import expanded, replacing
from nenomimo.io.files import read, write, writer_for


def run(arguments: Namespace) -> None:
    """Write one scan, or its labels, on the grid of another."""
    outputs = [arguments.output, arguments.transform]
    writer_for(arguments.output)
    check_outputs(
        outputs, [arguments.moving, arguments.fixed, arguments.labels], arguments.overwrite
    )
    labels = read(arguments.labels) if arguments.labels else None
    found = align(read(arguments.moving), to=read(arguments.fixed))
    write(
        arguments.output,
        found.carry(labels, labels=True) if labels else found.volume,
        labels=bool(labels),
    )
    if arguments.transform:
        with replacing(expanded(arguments.transform)) as draft:
            np.savetxt(draft, found.transform, "%.8f")
    print(found.note)
    print("Wrote", *filter(None, outputs))
