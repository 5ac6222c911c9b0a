"""The commands and their flags. Each command is run by the module of its name."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nenomimo.core.settings import SPECS, Settings, Spec


def parser() -> argparse.ArgumentParser:
    """The whole command line."""
    top = argparse.ArgumentParser(
        "nenomimo", description="Segment MRI. Research software, not a medical device."
    )
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, text: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=text, description=text)

    demo = command("demo", "Segment a phantom and show it in napari, or in files with no display.")
    demo.add_argument(
        "-o", "--output", type=Path, metavar="FOLDER", help="write files here; open no window"
    )

    segment = command("segment", "Divide a scan into tissue classes.")
    segment.add_argument("input", type=Path, metavar="IN", help="the scan")
    segment.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help="labels")
    segment.add_argument("--mask", type=Path, metavar="FILE", help="use only its non-zero voxels")
    segment.add_argument("--channel", type=int, metavar="N", help="a channel or frame, from 0")
    segment.add_argument("--overwrite", action="store_true", help="replace an existing output")
    _add_settings(segment)

    compare = command("compare", "Score labels against a reference.")
    compare.add_argument("labels", type=Path, metavar="LABELS")
    compare.add_argument("truth", type=Path, metavar="TRUTH")
    compare.add_argument("--mask", type=Path, metavar="FILE", help="score only its non-zero voxels")
    return top


def settings_of(arguments: argparse.Namespace) -> Settings:
    """The defaults, changed by the flags that were given."""
    return Settings(**{name: value for name, value in vars(arguments).items() if name in SPECS})


def _add_settings(command: argparse.ArgumentParser) -> None:
    groups = [command.add_argument_group(title) for title in ("settings", "rarely needed")]
    for name, spec in SPECS.items():
        pair = isinstance(spec.default, tuple)
        shown = "-".join(f"{end:g}" for end in spec.default) if pair else spec.default
        groups[spec.rare].add_argument(
            f"--{name.replace('_', '-')}",
            default=argparse.SUPPRESS,
            help=f"{spec.help} Default: {shown}.",
            **_kind(spec),
        )


def _kind(spec: Spec) -> dict[str, Any]:
    if spec.choices:
        return {"choices": spec.choices}
    if isinstance(spec.default, bool):
        return {"action": argparse.BooleanOptionalAction}
    if isinstance(spec.default, tuple):
        return {"type": _range_of(type(spec.default[0])), "metavar": "N[-N]"}
    return {"type": type(spec.default), "metavar": "N"}


def _range_of(kind: type) -> Callable[[str], tuple[Any, Any]]:
    def number_or_range(text: str) -> tuple[Any, Any]:
        low, dash, high = text.partition("-")
        return kind(low), kind(high if dash else low)

    return number_or_range
