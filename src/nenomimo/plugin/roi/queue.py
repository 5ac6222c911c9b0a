"""Prompts and edits take effect in the order in which they were made, and none is dropped."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from nenomimo.core.outline.roi import Roi
from nenomimo.core.work import Progress, Steps
from nenomimo.plugin.common.dock import Dock
from nenomimo.plugin.roi.session import Prompts, Session

Change = Callable[[Session, Prompts], Prompts]
Then = Callable[[], str | None]  # it may return words for the user


class Request(NamedTuple):
    """A change of the prompts, for a worker, and then something to do in the viewer."""

    kind: str
    change: Change | None
    then: Then | None = None


class Queue:
    """One request at a time."""

    def __init__(
        self,
        dock: Dock,
        state: Callable[[], tuple[Session, Prompts]],
        show: Callable[[str, Prompts, Roi | None], object],
    ) -> None:
        self._dock, self._state, self._show = dock, state, show
        self.waiting: deque[Request] = deque()
        self._working = False

    def add(self, request: Request) -> None:
        """One that is added by the request in hand goes next."""
        (self.waiting.appendleft if self._working else self.waiting.append)(request)
        self._work()

    def stop(self) -> None:
        """Drop them all."""
        self._dock.runner.stop()
        self.waiting.clear()

    def _work(self) -> None:
        while self.waiting and not (self._dock.runner.busy or self._working):
            request = self.waiting.popleft()
            if request.change is None:
                self._finish(request)
                continue
            with self._dock.explaining():
                steps = _outlined(request.change, *self._state())
                self._dock.runner.start(
                    steps, partial(self._done, request), failed=self._work, quiet=True
                )

    def _done(self, request: Request, made: tuple[Prompts, Roi | None]) -> None:
        self._show(request.kind, *made)
        self._finish(request)
        self._work()

    def _finish(self, request: Request) -> None:
        self._working = True
        try:
            with self._dock.explaining():
                if request.then and (words := request.then()) is not None:
                    self._dock.runner.say(words)
        finally:
            self._working = False


def _outlined(
    change: Change, session: Session, before: Prompts
) -> Steps[tuple[Prompts, Roi | None]]:
    yield Progress("Outlining")
    with session.lock:
        prompts = change(session, before)
        if (roi := session.outline(prompts)) and roi.voxels:
            _ = roi.summary  # measured here, and not on the GUI thread
        return prompts, roi
