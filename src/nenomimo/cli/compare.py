"""`nenomimo compare`."""

from argparse import Namespace

from nenomimo.cli.terminal import print_table
from nenomimo.core.metrics import compare
from nenomimo.io.files import read


def run(arguments: Namespace) -> None:
    """Print how well two label files agree."""
    mask = read(arguments.mask) if arguments.mask else None
    result = compare(read(arguments.labels), read(arguments.truth), mask=mask)
    print_table(result.table)
    print(
        f"Mean Dice {result.mean_dice:.4f}, misclassification ratio {result.misclassification:.4f}"
    )
