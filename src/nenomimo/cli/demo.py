"""`nenomimo demo`."""

import tempfile
from argparse import Namespace
from pathlib import Path

from nenomimo.cli.segment import print_result
from nenomimo.cli.terminal import window_obstacle, with_progress
from nenomimo.core.errors import InputError
from nenomimo.core.measure.comparison import compare
from nenomimo.core.phantoms import phantom
from nenomimo.core.settings import Settings
from nenomimo.core.tissue.segmentation import segment_steps
from nenomimo.figures.views import three_views
from nenomimo.io.atomic import replacing
from nenomimo.io.files import write


def run(arguments: Namespace) -> None:
    """Show the phantom in napari if a window can open, and in files otherwise."""
    if arguments.output is None:
        obstacle = window_obstacle()
        if obstacle is None:
            from nenomimo.plugin.demo import show

            return show()
        print(f"{obstacle}, so the demo writes files instead.")
    return _write_files(arguments.output or Path(tempfile.mkdtemp(prefix="nenomimo-demo-")))


def _write_files(folder: Path) -> None:
    scan, labels, picture = paths = [
        folder / name for name in ("phantom.nii.gz", "labels.nii.gz", "labels.png")
    ]
    for path in paths:
        if path.exists():
            raise InputError(f"{path} exists already: choose another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from None
    head = phantom()
    result = with_progress(segment_steps(head.volume, Settings()))
    write(scan, head.image, like=head.volume, labels=False)
    write(labels, result.labels, like=head.volume, record=result.record)
    with replacing(picture) as draft:
        three_views(head.volume, result.labels, 400).save(draft)
    print_result(result)
    print(f"Mean Dice against the truth: {compare(result.labels, head.labels).mean_dice:.3f}")
    print("Wrote", *paths, sep="\n  ")
