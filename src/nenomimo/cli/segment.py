"""`nenomimo segment`."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from nenomimo.cli.arguments import MAPS, record_of
from nenomimo.cli.paths import open_inputs
from nenomimo.cli.terminal import print_table, with_progress
from nenomimo.core.errors import InputError
from nenomimo.core.record import Record
from nenomimo.core.settings import Settings
from nenomimo.core.tissue.result import Segmentation
from nenomimo.core.tissue.stacks import steps_for
from nenomimo.io.files import read, write
from nenomimo.io.text import write_table


def run(arguments: Namespace) -> None:
    """Segment one scan, and write its labels and whatever else was asked for."""
    record = record_of(arguments)
    maps: dict[str, Path] = {name: path for name in MAPS if (path := getattr(arguments, name))}
    _check_maps(maps, record)
    others = [arguments.seeds, arguments.settings]
    volumes, mask = open_inputs(
        arguments, [arguments.output, *maps.values()], arguments.table, others
    )
    seeds = read(arguments.seeds) if arguments.seeds else None
    names = (seeds.record.names if seeds and seeds.record else None) or record.names
    result = with_progress(steps_for(volumes, record, mask=mask, seeds=seeds))
    names = result.record.names | names
    write(arguments.output, result, like=volumes[0], record=replace(result.record, names=names))
    for name, path in maps.items():
        write(path, getattr(result, name)(), like=volumes[0])
    if arguments.table:
        named = {"name": [names.get(label, "") for label in result.table["label"]]} if names else {}
        write_table(arguments.table, result.table | named)
    if isinstance(result, Segmentation):
        print_result(result)
    else:
        print(*result.notes, sep="\n")
    print("Wrote", *filter(None, [arguments.output, *maps.values(), arguments.table]))


def _check_maps(maps: dict[str, Path], record: Record) -> None:
    settings = record.settings or Settings()
    if maps and record.each is not None:
        raise InputError("Fitting each slice or frame by itself gives labels and a table only.")
    if "fractions" in maps and not settings.definition.adaptive:
        raise InputError(f"{settings.model} has no fractions: use the adaptive model.")
    if maps.keys() & {"bias_field", "corrected"} and not settings.corrects_bias:
        raise InputError("No bias field would be fitted: add --bias on.")


def print_result(result: Segmentation) -> None:
    """Print the choice of K, the classes and the notes."""
    scores = ", ".join(f"{k}: {score:.3f}" for k, score in result.scores.items())
    print(f"{result.settings.model}, K = {result.k} (silhouette {scores})")
    print_table(result.table)
    for note in result.notes:
        print(note)
