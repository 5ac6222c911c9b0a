"""Which case each layer belongs to."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from napari.layers import Image, Labels, Layer

from nenomimo.io.formats import format_of
from nenomimo.io.naming import Case, case_at, names_labels

CASE = "nenomimo_case"  # the key in a layer's metadata
PATH = "nenomimo_path"  # and of its file, where napari does not note it
_NO_FILE = Case("", "scans with no file")


def case_of(layer: Layer, layers: Iterable[Layer]) -> Case | None:
    """It is settled the first time that it can be. Labels have none until there is a scan.

    A scan's path decides. Labels go by their own path, or else to the scan that is in view.
    """
    if (case := layer.metadata.get(CASE)) is None:
        given = layer.source.path or layer.metadata.get(PATH)
        path = Path(os.path.abspath(given)) if given else None  # noqa: PTH100 (links keep their names)
        if isinstance(layer, Image) and not (path and names_labels(path)):
            case = Case.at(*case_at(path)) if path else _NO_FILE
        else:
            case = _of_labels(layer, path, [*layers])
        if case is not None:
            layer.metadata[CASE] = case
    return case


def _of_labels(layer: Layer, path: Path | None, layers: list[Layer]) -> Case | None:
    at = layers.index(layer) if layer in layers else len(layers)
    nearest = [*reversed(layers[:at]), *layers[at + 1 :]]
    scans = [x for x in nearest if isinstance(x, Image) and (CASE in x.metadata or not _is_mask(x))]
    scans.sort(key=lambda scan: (not layer.name.startswith(f"{scan.name} - "), not scan.visible))
    cases = [case for scan in scans if (case := case_of(scan, layers))]
    if path is not None:
        own = Case.at(*case_at(path))
        if own in cases or _has_scan(path) or (isinstance(layer, Image) and not cases):
            return own
        cases.sort(key=lambda case: case.name.casefold() != own.name.casefold())
    return next(iter(cases), None)


def _is_mask(layer: Layer) -> bool:
    given = layer.source.path or layer.metadata.get(PATH)
    return bool(given) and names_labels(Path(given))


def _has_scan(labels: Path) -> bool:
    """Whether a scan of the same case lies beside a label file."""
    with suppress(OSError):
        own = case_at(labels)
        others = (x for x in labels.parent.iterdir() if x != labels and not names_labels(x))
        return any(case_at(x) == own and x.is_file() and format_of(x) for x in others)
    return False


def layers_in(case: Case | None, layers: Iterable[Layer], kinds: type = Layer) -> list[Layer]:
    """A case's images and labels of some kinds, from the top."""
    listed = [*layers]
    ours = (x for x in reversed(listed) if isinstance(x, Image | Labels) and isinstance(x, kinds))
    return [layer for layer in ours if case_of(layer, listed) == case]
