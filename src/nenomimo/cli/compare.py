"""`nenomimo compare`."""

from argparse import Namespace

from nenomimo.cli.paths import check_outputs
from nenomimo.cli.terminal import print_table
from nenomimo.core.measure.comparison import compare
from nenomimo.io.files import read, write
from nenomimo.io.text import write_table


def run(arguments: Namespace) -> None:
    """Print how well two label files agree."""
    inputs = [arguments.labels, arguments.truth, arguments.mask]
    check_outputs([arguments.disagreement, arguments.table], inputs, arguments.overwrite)
    labels, mask = read(arguments.labels), read(arguments.mask) if arguments.mask else None
    options = {name: getattr(arguments, name) for name in ("match", "regions", "tolerance")}
    result = compare(labels, read(arguments.truth), mask=mask, **options)
    if arguments.disagreement:
        write(arguments.disagreement, result.disagreement, like=labels.grid)
    if arguments.table:
        write_table(arguments.table, result.table)
    print_table(result.table)
    print(result.summary, *result.notes, sep="\n")
