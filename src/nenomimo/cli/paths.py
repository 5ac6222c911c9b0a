"""The files that a command reads and writes."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from nenomimo.core.errors import InputError
from nenomimo.core.image.volume import Volume
from nenomimo.io.atomic import check_folder, expanded
from nenomimo.io.files import read, writer_for


def open_inputs(
    arguments: Namespace,
    images: list[Path],
    table: Path | None = None,
    others: Sequence[Path | None] = (),
) -> tuple[list[Volume], Volume | None]:
    """The contrasts and the mask, once it is clear that some images and a table may be written."""
    for image in images:
        writer_for(image)
    check_outputs(
        [*images, table], [*arguments.inputs, arguments.mask, *others], arguments.overwrite
    )
    volumes = [
        read(path, channel=arguments.channel, series=arguments.series) for path in arguments.inputs
    ]
    return volumes, read(arguments.mask) if arguments.mask else None


def check_outputs(
    outputs: Sequence[Path | None], inputs: Sequence[Path | None], overwrite: bool
) -> None:
    """Refuse to replace an input ever, or another file unasked."""
    wanted = [expanded(output) for output in outputs if output]
    if len({output.resolve() for output in wanted}) < len(wanted):
        raise InputError("Two outputs have the same name: give each its own.")
    present = [expanded(path) for path in inputs if path and expanded(path).exists()]
    for output in wanted:
        check_folder(output)
        if output.exists() and any(map(output.samefile, present)):
            raise InputError(f"{output} is an input, and is never replaced: choose another output.")
        if output.exists() and not overwrite:
            raise InputError(f"{output} exists already: add --overwrite to replace it.")
