"""The state of the work on a folder: kept beside the labels, one small file for each case."""

import hashlib
import json
import os
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from nenomimo.annotate.loading import Scans, load_scans
from nenomimo.annotate.search import Files, find_cases
from nenomimo.annotate.state import state_folder
from nenomimo.batch.receipts import FOLDER, digest
from nenomimo.batch.search import absolute
from nenomimo.core.errors import InputError
from nenomimo.core.image.labels import whole_numbers
from nenomimo.core.image.placement import placed
from nenomimo.core.image.scheme import Entry, Scheme
from nenomimo.core.image.volume import Volume
from nenomimo.core.work import alone
from nenomimo.io.atomic import replacing
from nenomimo.io.files import read, write
from nenomimo.io.forms import nifti_can_hold

FORMAT = 1
TO_DO, STARTED, DONE, FLAGGED = "to do", "in progress", "done", "flagged"
_reader = ThreadPoolExecutor(1, "nenomimo-read-ahead")


@dataclass(frozen=True)
class Item:
    """How far one case is."""

    name: str
    status: str = TO_DO
    comment: str = ""
    labels: str = ""  # within the output folder
    scan: str = ""  # the fingerprint of the scan that they were drawn on


@dataclass(eq=False)
class Opened:
    """A case as it was read."""

    files: Files
    scans: Scans
    labels: Volume  # on the first scan's grid; empty if there are none yet
    notes: list[str]
    digest: str = ""  # of the item's labels file, as we last read or wrote it


class Worklist:
    """The cases in one folder, and their labels in another."""

    def __init__(self, folder: Path, output: Path | None = None) -> None:
        self.folder = absolute(folder)
        self.cases = find_cases(self.folder)
        chosen = state_folder("outputs") / _key(str(self.folder))
        if output is not None:
            _dump(chosen, {"output": str(absolute(output))})
        beside = self.folder.parent / f"{self.folder.name}-labels"
        self.output = Path(_load(chosen).get("output", beside))
        self._kept = self.output / FOLDER / "worklist"
        self._desk = _load(self._kept / "desk.json")
        items = (_item(_load(path)) for path in self._kept.glob("case-*.json"))
        self._items = {item.name: item for item in items if item}
        self._ahead: dict[str, Future[Scans]] = {}

    def item(self, files: Files) -> Item:
        """What is known of a case."""
        return self._items.get(files.name) or Item(files.name)

    def update(self, files: Files, **changes: str) -> None:
        """Change a case's status or comment. What someone else has changed of the rest stays."""
        item = replace(_item(_load(self._file(files))) or self.item(files), **changes)
        _dump(self._file(files), asdict(item))
        self._items[files.name] = item

    @property
    def scheme(self) -> Scheme:
        """The label scheme of this work."""
        rows = self._desk.get("scheme", ())
        return Scheme(tuple(Entry(n, name, tuple(rgb), inside) for n, name, rgb, inside in rows))

    def remember(self, **changes: Any) -> None:
        """Keep the scheme's entries, or the name of the `current` case, for the next day."""
        self._desk |= changes
        _dump(self._kept / "desk.json", self._desk)

    @property
    def start(self) -> Files:
        """The case at which the work stopped."""
        last = next((f for f in self.cases if f.name == self._desk.get("current")), None)
        if last is not None and self.item(last).status in (TO_DO, STARTED):
            return last
        return self.after(last) or last or self.cases[0]

    def after(self, files: Files | None) -> Files | None:
        """The next case that is neither done nor flagged, round from the top if need be."""
        at = self.cases.index(files) if files else -1
        later = self.cases[at + 1 :] + self.cases[: max(at, 0)]
        return next((each for each in later if self.item(each).status in (TO_DO, STARTED)), None)

    @property
    def table(self) -> dict[str, list[str]]:
        """A row for each case."""
        items = [*map(self.item, self.cases)]
        columns = {"case": "name", "status": "status", "comment": "comment", "labels": "labels"}
        return {title: [getattr(item, name) for item in items] for title, name in columns.items()}

    def read_ahead(self, files: Files | None) -> None:
        """Start on one case's scans, and forget any other's."""
        if files is not None and files.name not in self._ahead:
            self._ahead = {files.name: _reader.submit(_load_alone, files)}

    def open(self, files: Files) -> Opened:
        """A case's scans, with our labels of it, or else those that came with it."""
        waiting = self._ahead.pop(files.name, None)
        scans = waiting.result() if waiting else load_scans(files)
        item, lead = self._own_item(files, scans.fingerprint), scans.volumes[0].frame(0)
        notes = [*files.doubts, *scans.notes]
        opened = Opened(files, scans, Volume(np.zeros(lead.grid.shape, np.uint8), lead.grid), notes)
        if item.labels and (seen := digest(self.output / item.labels)):
            opened.labels, opened.digest = _on(read(self.output / item.labels), lead, notes), seen
            return opened
        notes += [f"Its labels, {item.labels}, are no longer there."] * bool(item.labels)
        sources: list[Path | Volume] = [*files.labels, *scans.labels]
        for earlier in sources:
            try:
                volume = read(earlier) if isinstance(earlier, Path) else earlier
                opened.labels = _on(volume, lead, notes)
                notes.append(f"The labels start from {volume.name}, which stays as it is.")
                break
            except InputError as error:
                notes.append(f"Left out: {error}")
        return opened

    def _own_item(self, files: Files, fingerprint: str) -> Item:
        """Another patient may have had this name. That one's item is put aside, for its return."""
        item = _item(_load(self._file(files))) or self.item(files)
        if item.scan not in ("", fingerprint):
            _dump(self._kept / f"aside-{_key(files.name + item.scan)}", asdict(item))
            aside = _item(_load(self._kept / f"aside-{_key(files.name + fingerprint)}"))
            _dump(self._file(files), asdict(item := aside or Item(files.name)))
        self._items[files.name] = item
        return item

    def save(self, opened: Opened, labels: Volume, status: str) -> Path:
        """Write a case's labels. A file that is not as we left it stays, and ours gets a number."""
        files, name = opened.files, self.item(opened.files).labels
        if not name or digest(self.output / name) not in ("", opened.digest):
            ending = _ending(opened.scans.volumes[0])
            names = (f"{files.name}_seg{f'_{n}' * (n > 1)}{ending}" for n in count(1))
            name = next(each for each in names if not os.path.lexists(self.output / each))
        _make((self.output / name).parent)
        write(self.output / name, labels, labels=True, record=labels.record)
        opened.digest = digest(self.output / name)
        self.update(files, status=status, labels=name, scan=opened.scans.fingerprint)
        return self.output / name

    def _file(self, files: Files) -> Path:
        return self._kept / f"case-{_key(files.name)}"


def _load_alone(files: Files) -> Scans:
    with alone():  # the other cores are the annotator's
        return load_scans(files)


def _on(labels: Volume, scan: Volume, notes: list[str]) -> Volume:
    if labels.frames > 1:
        raise InputError(f"{labels.name} has frames or overlapping segments: open it by itself.")
    data, more = placed(labels, scan, "labels", "scan")
    notes += more
    return replace(labels, data=whole_numbers(data, labels.name), grid=scan.grid, is_labels=True)


def _ending(scan: Volume) -> str:
    if not scan.grid.oriented:
        return ".nii.gz" if ".nii" in scan.source.lower()[-7:] else ".tif"
    usual = nifti_can_hold(scan.grid) and not scan.source.lower().endswith((".nrrd", ".nhdr"))
    return ".nii.gz" if usual else ".nrrd"


def _key(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:20] + ".json"


def _item(values: dict[str, Any]) -> Item | None:
    """None for a file that is missing, or that leads out of the output folder."""
    with suppress(TypeError):
        item = Item(**values)
        if not (Path(item.labels).anchor or ".." in Path(item.labels).parts):
            return item
    return None


def _load(path: Path) -> dict[str, Any]:
    try:
        values = json.loads(path.read_bytes())
    except FileNotFoundError, NotADirectoryError:
        return {}
    except OSError, ValueError:
        raise InputError(f"Cannot read {path}: mend it, or move it away.") from None
    if not isinstance(values, dict) or values.pop("format", None) != FORMAT:
        raise InputError(f"{path} is not of format {FORMAT}: is it from a newer version?")
    return values


def _dump(path: Path, values: dict[str, Any]) -> None:
    _make(path.parent)
    with replacing(path) as draft:
        draft.write_text(json.dumps({"format": FORMAT} | values), "ascii")


def _make(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make {folder}: {error.strerror}. Choose another folder."
        ) from None
