"""`nenomimo measure`."""

from argparse import Namespace

from nenomimo.cli.paths import check_outputs
from nenomimo.cli.terminal import print_table
from nenomimo.core.errors import InputError
from nenomimo.core.measure.measurement import Measurements, measure
from nenomimo.core.measure.visits import Changes, compare_visits
from nenomimo.io.files import read
from nenomimo.io.text import write_table

_PRINTED = ("label", "name", "lesion", "volume_ml", "long_", "short_", "diameter_", "side")


def run(arguments: Namespace) -> None:
    """Measure labels, or their change since an earlier visit."""
    since = arguments.since or []
    inputs = [arguments.labels, *arguments.images, *since]
    check_outputs([arguments.output], inputs, arguments.overwrite)
    if since and (len(since) > 2 or (len(since) == 2) != bool(arguments.images)):
        raise InputError(
            "Give --since the earlier labels, and a scan of both visits or of neither."
        )
    labels = read(arguments.labels)
    images = [read(x, channel=arguments.channel, series=arguments.series) for x in arguments.images]
    if not labels.holds_labels:
        raise InputError(f"{labels.name} looks like a scan: give the labels first.")
    found: Changes | Measurements
    if since:
        scans = (read(since[1]), images[0]) if images else None
        regions = arguments.regions or "whole"
        found = compare_visits(read(since[0]), labels, scans=scans, regions=regions)
    else:
        found = measure(labels, images, arguments.lesions, regions=arguments.regions)
    print_table({k: v for k, v in found.table.items() if since or k.startswith(_PRINTED)})
    print(*found.notes, sep="\n", end="\n" * bool(found.notes))
    if arguments.output:
        write_table(arguments.output, found.table)
        print(f"Wrote {arguments.output}")
