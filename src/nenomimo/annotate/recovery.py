"""Copies of unsaved labels, which outlive a crash."""

import hashlib
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from nenomimo.annotate.state import state_folder
from nenomimo.core.image.volume import Volume
from nenomimo.io.atomic import replacing
from nenomimo.io.files import write
from nenomimo.io.naming import Case

_writer = ThreadPoolExecutor(1, "nenomimo-recovery")  # one, so that writes and removals keep order


class Copy(NamedTuple):
    """The labels of one layer."""

    path: Path

    @classmethod
    def of(cls, case: Case, token: str) -> Copy:
        """`token` tells a layer from all others."""
        return cls(state_folder("recovery") / f"{_start(case)}{token}.nrrd")

    @classmethod
    def all_of(cls, case: Case) -> Iterator[Copy]:
        """Those that a case has, the oldest first."""
        with suppress(OSError):
            paths = state_folder("recovery").glob(f"{_start(case)}*.nrrd")
            yield from map(cls, sorted(paths, key=lambda path: path.stat().st_mtime))

    @property
    def name(self) -> str:
        """Of the layer."""
        with suppress(OSError):
            return self.path.with_suffix(".txt").read_text("utf-8", "replace")
        return "labels"

    def keep(self, labels: Volume) -> Future[None]:
        """Write it, on another thread."""

        def work() -> None:
            self.path.parent.mkdir(exist_ok=True)
            with replacing(self.path.with_suffix(".txt")) as draft:
                draft.write_text(labels.name, "utf-8", "replace")
            write(self.path, labels, labels=True, record=labels.record)

        return _writer.submit(work)

    def drop(self) -> Future[None]:
        """Remove it, once any write is done."""

        def work() -> None:
            for suffix in (".nrrd", ".txt"):
                self.path.with_suffix(suffix).unlink(missing_ok=True)

        return _writer.submit(work)


def _start(case: Case) -> str:
    return hashlib.sha256(case.key.encode(errors="surrogatepass")).hexdigest()[:20] + "-"
