"""`nenomimo annotate`."""

from argparse import Namespace

from nenomimo.annotate.worklist import Worklist
from nenomimo.cli.terminal import window_obstacle
from nenomimo.core.errors import InputError
from nenomimo.core.image.scheme import PRESETS
from nenomimo.io.schemes import load_scheme


def run(arguments: Namespace) -> None:
    """Open napari on a folder of patients."""
    worklist = Worklist(arguments.folder, arguments.output)
    if obstacle := window_obstacle():
        raise InputError(f"{obstacle}, so no window can open.")
    if arguments.scheme:
        scheme = PRESETS.get(arguments.scheme) or load_scheme(arguments.scheme)
        worklist.remember(scheme=scheme.entries)
    print(f"{len(worklist.cases)} cases. Labels go to {worklist.output}", flush=True)
    from nenomimo.plugin.annotate import show

    show(worklist)
