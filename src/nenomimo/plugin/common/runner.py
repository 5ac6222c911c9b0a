"""Run work in a napari worker, with a progress bar, Cancel, and a line of plain words."""

import time
from collections.abc import Callable
from contextlib import closing
from typing import Any

from magicgui import widgets
from napari.qt.threading import GeneratorWorker
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel
from superqt.utils import ensure_main_thread

from nenomimo.core.errors import OUT_OF_MEMORY, InputError
from nenomimo.core.kernels.jit import announcing_compilation
from nenomimo.core.work import Progress, Steps
from nenomimo.plugin.common.form import row


class Runner:
    """One job at a time. Starting another drops the first, and its result with it."""

    def __init__(self, say: Callable[[str], object] | None = None) -> None:
        """Messages go to `say`, if it is given."""
        self._worker: Any = None
        self._status = QLabel()
        self._status.setTextFormat(Qt.TextFormat.PlainText)  # names are never markup
        self._status.setWordWrap(True)
        self._status.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._say = say or self._status.setText
        self._bar = widgets.ProgressBar(min=0, max=100)
        self.cancel_button = widgets.PushButton(text="Cancel", tooltip="Stop, and change nothing.")
        self.cancel_button.changed.connect(self.cancel)
        self._progress = row(self._bar, self.cancel_button)
        self.widgets = self._progress, self._status
        self._progress.visible = False

    @property
    def busy(self) -> bool:
        """Whether a job is running."""
        return self._worker is not None

    @property
    def status(self) -> str:
        """The line that the user sees."""
        return self._status.text()

    def say(self, text: str) -> None:
        """Show a message."""
        self._say(text)

    def start(
        self,
        steps: Steps[Any],
        done: Callable[[Any], object],
        *,
        failed: Callable[[], object] = lambda: None,
        quiet: bool = False,
    ) -> None:
        """Run `steps` off the GUI thread, then pass their result to `done` on it.

        A quiet job shows no progress bar, and says what it is doing only if it takes long.
        """
        self.stop()

        def announce(text: str) -> None:
            if worker is self._worker:
                self.say(text)

        def work() -> Steps[tuple[Any, Exception | None]]:
            """Errors are returned: napari's own handling of them breaks under PySide6."""
            with closing(steps), announcing_compilation(ensure_main_thread(announce)):
                try:
                    return (yield from steps), None
                except MemoryError:
                    return None, InputError(OUT_OF_MEMORY)
                except Exception as error:
                    return None, error

        patience = time.monotonic() + 0.3
        # Not `create_worker`: the window would keep every such job, and its scans, for good.
        worker = self._worker = GeneratorWorker(work)

        def report(progress: Progress) -> None:
            if worker is self._worker and (not quiet or time.monotonic() > patience):
                self._bar.value = round(100 * min(max(progress.fraction, 0), 1))
                self.say(f"{progress.stage}...")

        def finish(outcome: tuple[Any, Exception | None]) -> None:
            if worker is not self._worker:
                return
            self.stop()
            result, error = outcome
            if error is None:
                done(result)
                return
            expected = isinstance(error, InputError)
            self.say(
                str(error)
                if expected
                else f"Something went wrong, and nothing was changed: {error!r}"
            )
            failed()
            if not expected:
                raise error

        worker.yielded.connect(report)
        worker.returned.connect(finish)
        worker.aborted.connect(steps.close)
        self._bar.value, self._progress.visible = 0, not quiet
        worker.start()

    def stop(self) -> None:
        """Drop the running job, if there is one."""
        if self._worker is not None:
            self.abandon()
            self._progress.visible = False

    def abandon(self, _: Any = None) -> None:
        """`stop`, for when the window has closed and the widgets are gone."""
        if self._worker is not None:
            self._worker.quit()
            self._worker = None

    def cancel(self) -> None:
        """Stop at the user's wish."""
        self.stop()
        self.say("Cancelled.")
