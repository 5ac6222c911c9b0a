"""What the commands share: progress and tables."""

import os
import sys
from typing import TYPE_CHECKING, Any

from rich import progress
from rich.console import Console
from rich.table import Table

if TYPE_CHECKING:  # `batch` draws its bar without loading numba
    from nenomimo.core.work import Steps


def progress_bar() -> progress.Progress:
    """A bar on standard error that leaves nothing behind, and stays out of logs."""
    console = Console(stderr=True)
    return progress.Progress(console=console, transient=True, disable=not console.is_terminal)


def with_progress[T](steps: Steps[T]) -> T:
    """Run work under a progress bar."""
    from nenomimo.core.kernels.jit import announcing_compilation
    from nenomimo.core.work import run_to_end

    with progress_bar() as bar, announcing_compilation(print):
        task = bar.add_task("Starting", total=1)
        return run_to_end(
            steps, lambda at: bar.update(task, description=at.stage, completed=at.fraction)
        )


def print_table(columns: dict[str, Any]) -> None:
    """Print columns of equal length."""
    table = Table(box=None)
    for name in columns:
        table.add_column(name, justify="right")
    for row in zip(*columns.values(), strict=True):
        table.add_row(*(f"{cell:.5g}" if isinstance(cell, float) else str(cell) for cell in row))
    Console(markup=False, highlight=False, emoji=False, width=200).print(table)


def window_obstacle() -> str | None:
    """Why no window can open, if so."""
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY"))):
        return "There is no display"
    try:
        import qtpy.QtWidgets  # noqa: F401
    except ImportError:
        return "Qt is missing (install this package with its [qt] extra)"
    return None
