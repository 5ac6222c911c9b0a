"""The `nenomimo` command. Parsing imports nothing heavy, so that --help is instant."""

import sys
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper

from nenomimo.cli.arguments import parser
from nenomimo.core.errors import OUT_OF_MEMORY, InputError, SeveralSeries
from nenomimo.startup import spare_the_collector


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    if isinstance(sys.stdout, TextIOWrapper):  # a file's name may be in any encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = parser().parse_args(argv)
    try:
        return import_module(f"nenomimo.cli.{arguments.command}").run(arguments) or 0
    except InputError as error:
        print(f"nenomimo: {error}", file=sys.stderr)
        if isinstance(error, SeveralSeries) and sys.stderr.isatty():  # and never in a log
            print("", *error.described, sep="\n  ", file=sys.stderr)
        return 1
    except MemoryError:
        print(f"nenomimo: {OUT_OF_MEMORY}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def script() -> int:
    """`main`, for a process of its own."""
    spare_the_collector()
    return main()
