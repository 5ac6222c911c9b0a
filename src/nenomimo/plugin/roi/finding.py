"""The buttons that need no prompt: Find, Find all, and a tumour's parts."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Image

from nenomimo.core.errors import InputError
from nenomimo.core.image.boxes import bounding_box
from nenomimo.core.image.scheme import PRESETS, Scheme
from nenomimo.core.kernels.jit import Array
from nenomimo.core.tumour.regions import TumourRegions, tumour_regions
from nenomimo.io.naming import contrast_of
from nenomimo.plugin.layers.geometry import same_grid
from nenomimo.plugin.roi.session import Prompts, Session

if TYPE_CHECKING:
    from nenomimo.plugin.roi.widget import RoiWidget

_PARTS = ("necrosis", "oedema", "enhancing tumour")  # in the order of the core's numbers


class Finding:
    """They work on the case's FLAIR, where a name tells which that is."""

    def __init__(self, dock: RoiWidget) -> None:
        self._dock = dock
        tooltip = "For Tumour parts. By default the layer whose name says so."
        self.t1ce = dock.layer_box("T1 + contrast", tooltip, Image, "automatic")

    def find(self) -> None:
        """Propose a region, or the next one."""
        self._turn_to_flair()
        self._dock.ask("find", Session.next_candidate)

    def find_all(self) -> None:
        """Propose the first lesion, or reject the one in view for the next."""
        self._turn_to_flair()
        self._dock.ask("find", Session.next_lesion)

    def divide(self) -> None:
        """Write the three parts of the outline in view, or of the labels, or of Find's tumour."""
        self._dock.in_turn(self._start_dividing)

    def _named(self, contrast: str) -> Image | None:
        scans = self._dock.desk.scans(self._dock.case)
        return next((scan for scan in scans if contrast_of(scan.name) == contrast), None)

    def _turn_to_flair(self) -> None:
        dock, flair = self._dock, self._named("flair")
        if flair and contrast_of(dock.image.value.name) not in ("flair", "other", None):
            dock.image.value = flair
        dock.runner.say("Looking...")

    def _start_dividing(self) -> None:
        dock, named = self._dock, self._named
        if dock.image.value is None:
            raise InputError("Open a scan first.")
        flair, t1ce = named("flair") or dock.image.value, self.t1ce.value or named("t1ce")
        if t1ce is None or t1ce is flair:
            raise InputError("Choose the FLAIR as the image, and the T1 after contrast under More.")
        if not same_grid(flair, dock.image.value):
            raise InputError(f"A tumour's parts lie on the FLAIR: choose '{flair.name}' first.")
        numbers = _numbers(scheme := dock.desk.scheme)
        as_core = bool(scheme.entries) and dock.target.label.value in numbers[::2]
        dock.desk.use_scheme(scheme if scheme.entries else PRESETS["BraTS"])
        labels = dock.written_part().load()
        drawn = np.isin(labels, numbers) if labels.any() else None
        outline = None if dock.roi is None else dock.roi.mask
        whole = drawn if drawn is not None and drawn.any() else None
        if outline is not None and not as_core:
            whole = outline
        elif outline is not None and whole is not None:
            whole = whole | outline
        others = (None if layer is t1ce else layer for layer in map(named, ("t2", "t1")))
        parts = [layer and dock.contrast_part(layer) for layer in (flair, t1ce, *others)]
        found: list[TumourRegions] = []

        def work(session: Session, prompts: Prompts) -> Prompts:
            volumes: list[Any] = [part and part.volume() for part in parts]
            mask = session.mask.volume() if session.mask else None
            options: dict[str, Any] = {"core": outline if as_core else None, "whole": whole}
            found.append(tumour_regions(*volumes, mask=mask, strip=session.strip, **options))
            return prompts

        dock.runner.say("Dividing the tumour...")
        dock.ask("", work, lambda: self._write(found[0], numbers))

    def _write(self, found: TumourRegions, numbers: list[int]) -> str:
        if not found.labels.any():
            return " ".join(found.notes)
        dock, box = self._dock, bounding_box(found.labels)

        def merged(labels: Array) -> Array:
            free = (found.labels[box] > 0) & np.isin(labels, [0, *numbers])
            return np.where(free, np.array([0, *numbers], labels.dtype)[found.labels[box]], labels)

        part = dock.written_part()
        dock.consume(lambda: dock.target.edit(part, box, merged))
        dock.canvas.look_at(box, found.labels[box] > 0, stay=False)
        written = (everywhere := part.load())[everywhere > 0]
        own = sum((written == number) * np.uint8(n) for n, number in enumerate(numbers, 1))
        return " ".join([replace(found, labels=np.asarray(own)).summary, *found.notes])


def _numbers(scheme: Scheme) -> list[int]:
    """Those that a scheme gives the three parts."""
    labels = {name: label for label, name in (scheme.names or PRESETS["BraTS"].names).items()}
    if not {*_PARTS} <= {*labels}:
        raise InputError(f"Choose a BraTS scheme, or name three labels {', '.join(_PARTS)}.")
    return [labels[name] for name in _PARTS]
