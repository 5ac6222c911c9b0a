"""The files that a command reads and writes."""

from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

from nenomimo.core.errors import InputError
from nenomimo.core.volume import Volume
from nenomimo.io.files import read, writer_for


def open_inputs(arguments: Namespace, outputs: list[Path]) -> tuple[list[Volume], Volume | None]:
    """The contrasts and the mask, once it is clear that the outputs may be written."""
    for output in outputs:
        writer_for(output)
        check_output(output, [*arguments.inputs, arguments.mask], arguments.overwrite)
    volumes = [read(path, channel=arguments.channel) for path in arguments.inputs]
    return volumes, read(arguments.mask) if arguments.mask else None


def check_output(output: Path, inputs: Iterable[Path | None], overwrite: bool) -> None:
    """Refuse to replace an input ever, or another file unasked."""
    if not output.exists():
        return
    if any(path is not None and path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"{output} is an input, and is never replaced: choose another output.")
    if not overwrite:
        raise InputError(f"{output} exists already: add --overwrite to replace it.")
