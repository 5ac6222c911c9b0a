"""`nenomimo segment`."""

from argparse import Namespace

from nenomimo.cli.arguments import settings_of
from nenomimo.cli.terminal import check_output, print_table, with_progress
from nenomimo.core.result import Segmentation
from nenomimo.core.segmentation import segment_steps
from nenomimo.io.files import read, write, writer_for


def run(arguments: Namespace) -> None:
    """Segment one scan and write its labels."""
    settings = settings_of(arguments)
    writer_for(arguments.output)
    check_output(arguments.output, [arguments.input, arguments.mask], arguments.overwrite)
    volume = read(arguments.input, channel=arguments.channel)
    mask = read(arguments.mask) if arguments.mask else None
    result = with_progress(segment_steps(volume, settings, mask=mask))
    write(arguments.output, result.labels, like=volume)
    print_result(result)
    print(f"Wrote {arguments.output}")


def print_result(result: Segmentation) -> None:
    """Print the choice of K, the classes and the notes."""
    scores = ", ".join(f"{k}: {score:.3f}" for k, score in result.scores.items())
    print(f"{result.settings.model}, K = {result.k} (silhouette {scores})")
    print_table(result.table)
    for note in result.notes:
        print(note)
