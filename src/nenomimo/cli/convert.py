"""`nenomimo convert`."""

from argparse import Namespace

from nenomimo.cli.paths import check_outputs
from nenomimo.core.errors import InputError
from nenomimo.core.image.resampling import on_grid_around, resample
from nenomimo.io.files import read, write


def run(arguments: Namespace) -> None:
    """Write labels in another format, with their names and colours."""
    check_outputs([arguments.output], [arguments.labels, arguments.scan], arguments.overwrite)
    if not (labels := read(arguments.labels)).holds_labels:
        raise InputError(f"{labels.name} looks like a scan, and only labels are converted.")
    if arguments.scan:
        scan = read(arguments.scan, series=arguments.series)
        if (placed := on_grid_around(labels, scan.grid)) is None:
            placed = resample(labels, like=scan, labels=True)
            print("The labels lay on another grid, and were placed by their header.")
        labels = placed
    write(arguments.output, labels, labels=True)
    print(f"Wrote {arguments.output}")
