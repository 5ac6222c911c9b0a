"""`nenomimo segment`."""

from argparse import Namespace

from nenomimo.cli.arguments import settings_of
from nenomimo.cli.paths import open_inputs
from nenomimo.cli.terminal import print_table, with_progress
from nenomimo.core.result import Segmentation
from nenomimo.core.segmentation import segment_steps
from nenomimo.io.files import write


def run(arguments: Namespace) -> None:
    """Segment one scan and write its labels."""
    settings = settings_of(arguments)
    volumes, mask = open_inputs(arguments, [arguments.output])
    result = with_progress(segment_steps(volumes, settings, mask=mask))
    write(arguments.output, result.labels, like=volumes[0])
    print_result(result)
    print(f"Wrote {arguments.output}")


def print_result(result: Segmentation) -> None:
    """Print the choice of K, the classes and the notes."""
    scores = ", ".join(f"{k}: {score:.3f}" for k, score in result.scores.items())
    print(f"{result.settings.model}, K = {result.k} (silhouette {scores})")
    print_table(result.table)
    for note in result.notes:
        print(note)
