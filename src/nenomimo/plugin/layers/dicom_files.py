"""Open DICOM series. napari hands over dropped slices one at a time, and each stands for all."""

import hashlib
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import napari
from napari.layers import Image

from nenomimo.core.errors import InputError, SeriesKey, SeveralSeries
from nenomimo.core.image.resampling import on_grid_around
from nenomimo.core.image.volume import Volume
from nenomimo.io.dicom.headers import files_in, holds_scan
from nenomimo.io.dicom.reader import volume_of
from nenomimo.io.dicom.series import Series, choose, series_among
from nenomimo.io.files import explained
from nenomimo.io.formats import DICOM
from nenomimo.io.naming import Case
from nenomimo.plugin.layers.cases import CASE, PATH, layers_in
from nenomimo.plugin.layers.geometry import GRID
from nenomimo.plugin.layers.volumes import LayerData, layers_of

_SLICES = "nenomimo_slices"  # in a layer's metadata: digests, as the paths may name the patient
_ONE_DROP = 2.0  # seconds after a refusal, in which the series' other slices say nothing more
_refused: dict[frozenset[str], float] = {}

Chooser = Callable[[SeveralSeries], SeriesKey | None]


def folder_layers(folder: Path, ask: Chooser) -> list[LayerData]:
    """The only series under a folder, or the one that is asked for."""
    with explained(folder.name, DICOM.title):
        found = series_among(files_in(folder, below=True))
        try:
            series = choose(found, None)
        except SeveralSeries as several:
            if (key := ask(several)) is None:
                return []
            series = found[key]
        return _layers(folder, found, series)


def slice_layers(path: Path, opened: list[LayerData], *, by_hand: bool) -> list[LayerData]:
    """The series of one file, unless that is in the viewer or among the layers just `opened`."""
    viewer, path = napari.current_viewer(), path.absolute()
    metadata = [layer[1]["metadata"] for layer in opened]
    metadata += [layer.metadata for layer in (viewer.layers if viewer else ())]
    if any(_digest(path) in each.get(_SLICES, ()) for each in metadata):
        return []
    if by_hand and _just_refused(path):
        return []
    with explained(path.parent.name, DICOM.title):
        found = series_among(sorted({path, *files_in(path.parent, below=False)}))
        own = [series for series in found.values() if path in series.files]
        if not own and not holds_scan(path) and found:  # an index, dropped with the slices
            return []
        try:
            series = choose(dict(enumerate(own)), None)
            return _layers(path.parent, found, series, path.name * series.is_one_file)
        except SeveralSeries:  # one file with a localiser's three directions
            return [layer for series in own for layer in _layers(path.parent, found, series)]
        except InputError:
            _refused[_digests(file for series in own for file in series.files)] = time.monotonic()
            raise


def _just_refused(path: Path) -> bool:
    for files, when in [*_refused.items()]:
        if time.monotonic() - when > _ONE_DROP:
            del _refused[files]
        elif _digest(path) in files:
            return True
    return False


def _layers(
    folder: Path, found: dict[SeriesKey, Series], series: Series, name: str = ""
) -> list[LayerData]:
    key = next(key for key, each in found.items() if each is series)
    name = name or folder.resolve().name + f" series {key}" * (len(found) > 1)
    volume, case = volume_of(series), Case.of_study(series.headers[0].study, folder.resolve().name)
    if series.is_segmentation:
        volume = _on_open_scan(volume, case)
    layers = layers_of(replace(volume, name=name), scan=not series.is_segmentation)
    for _, arguments, _ in layers:
        arguments["metadata"] |= {PATH: str(folder), _SLICES: _digests(series.files)}
        arguments["metadata"][CASE] = case
    return layers


def _on_open_scan(labels: Volume, case: Case) -> Volume:
    """A SEG may leave out the slices that are empty."""
    viewer = napari.current_viewer()
    scans = layers_in(case, viewer.layers, Image) if viewer and not labels.grid.dicom else []
    grids = filter(None, (scan.metadata.get(GRID) for scan in scans))
    return next(filter(None, (on_grid_around(labels, grid) for grid in grids)), labels)


def _digests(paths: Iterable[Path]) -> frozenset[str]:
    return frozenset(map(_digest, paths))


def _digest(path: Path) -> str:
    """Of the path and the time of writing, so that a file that has been replaced opens again."""
    text = f"{path.resolve()} {path.stat().st_mtime_ns}"
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]
