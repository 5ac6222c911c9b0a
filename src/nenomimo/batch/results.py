"""One scan's labels, its row of the table and its pictures."""

from dataclasses import dataclass, replace
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from nenomimo.batch.jobs import Job, Recipe
from nenomimo.batch.receipts import kept_file
from nenomimo.core.image.volume import Volume
from nenomimo.core.kernels.jit import Array
from nenomimo.core.measure.measurement import measure
from nenomimo.core.measure.regions import TUMOUR, Regions
from nenomimo.core.notes import Kind, Note
from nenomimo.core.outline.extraction import extract_roi
from nenomimo.core.outline.roi import Roi
from nenomimo.core.record import Record
from nenomimo.core.settings import Settings
from nenomimo.core.tissue.result import Segmentation
from nenomimo.core.tissue.stacks import steps_for
from nenomimo.core.tumour.regions import TumourRegions, tumour_regions
from nenomimo.core.work import run_to_end
from nenomimo.figures.plots import draw_histogram
from nenomimo.figures.views import three_views
from nenomimo.io.atomic import replacing
from nenomimo.io.naming import tumour_contrasts


@dataclass(frozen=True)
class Outcome:
    """All that is made for one scan."""

    labels: Array
    record: Record
    row: dict[str, Any]
    doubts: list[str]
    remarks: list[str]  # which are no reason to doubt it
    histogram: bytes = b""  # a PNG
    views: bytes = b""  # a JPEG

    def save_pictures(self, job: Job) -> None:
        """Keep them for the page."""
        for suffix, picture in ((".png", self.histogram), (".jpg", self.views)):
            path = kept_file(job.folder, job.labels, suffix)
            path.unlink(missing_ok=True)
            if picture:
                with replacing(path) as draft:
                    draft.write_bytes(picture)


def outcome_of(recipe: Recipe, volumes: list[Volume], mask: Volume | None) -> Outcome:
    """Segment or outline a scan."""
    task = _divide if recipe.parts else _outline if recipe.roi else _segment
    outcome = task(volumes, mask, recipe.record)
    axis, views = volumes[0].frame_axis, BytesIO()
    first = outcome.labels if axis is None else outcome.labels.take(0, axis)
    three_views(volumes[0].frame(0), first).save(views, "JPEG", quality=80)
    return replace(outcome, views=views.getvalue())


def _outline(volumes: list[Volume], mask: Volume | None, record: Record) -> Outcome:
    roi = extract_roi(volumes, mask=mask, strip=(record.settings or Settings()).strip)
    row = _tumour_row(roi, volumes, {"1": None})
    row[f"diameter_{'mm' if roi.calibrated else 'voxels'}"] = roi.diameter
    made = Record(names=record.names or {1: "ROI"})
    return Outcome(roi.mask, made, row, _tumour_doubts(roi), _remarks(roi.notes))


def _divide(volumes: list[Volume], mask: Volume | None, record: Record) -> Outcome:
    strip = (record.settings or Settings()).strip
    parts = tumour_regions(**tumour_contrasts(volumes), mask=mask, strip=strip)
    regions = {str(n): [n] for n in parts.record.names} | {n: TUMOUR[n] for n in ("whole", "core")}
    row = _tumour_row(parts, volumes, regions)
    row |= {f"name_{label}": name for label, name in parts.record.names.items()}
    return Outcome(parts.labels, parts.record, row, _tumour_doubts(parts), _remarks(parts.notes))


def _tumour_row(found: Any, volumes: list[Volume], regions: Regions) -> dict[str, Any]:
    """The columns of `measure`, once for each region. Scans' names differ, so theirs is "scan"."""
    table = measure(found, [replace(volumes[0], name="scan"), *volumes[1:]], regions=regions).table
    row = {
        "candidates": found.candidates,
        "stripped": any(note.kind is Kind.STRIPPED for note in found.notes),
    }
    for at, region in enumerate(regions):
        row |= {f"{k}_{region}": v[at] for k, v in table.items() if k not in ("label", "name")}
    return row


def _tumour_doubts(found: Roi | TumourRegions) -> list[str]:
    several = [f"{found.candidates} regions stand out, and this is the first."]
    return [str(note) for note in found.notes if note.doubtful] + several * (found.candidates > 1)


def _segment(volumes: list[Volume], mask: Volume | None, record: Record) -> Outcome:
    result = run_to_end(steps_for(volumes, record, mask=mask))
    picture = BytesIO()
    row: dict[str, Any] = {}
    if isinstance(result, Segmentation):
        row = _diagnostics(result)
        figure = Figure(figsize=(3, 2.56))
        draw_histogram(figure.add_axes((0.1, 0.17, 0.86, 0.8)), result, "#cccccc")
        figure.savefig(
            picture, format="png", dpi=100, facecolor="black", pil_kwargs={"compress_level": 3}
        )
    # Separate fits of slices or frames are summed by label.
    for name, column in result.table.items():
        if name.startswith(("voxels", "volume", "fraction", "left", "right")) or (
            name == "mode" and row
        ):
            totals = np.bincount(result.table["label"], column)
            for label in sorted({*result.table["label"]}):
                row[f"{name}_{label}"] = (
                    int(totals[label]) if name == "voxels" else float(totals[label])
                )
    doubts = [str(note) for note in result.notes if note.doubtful]
    made = replace(result.record, names=result.record.names | record.names)
    row |= {f"name_{label}": name for label, name in result.record.names.items()}
    return Outcome(result.labels, made, row, doubts, _remarks(result.notes), picture.getvalue())


def _remarks(notes: list[Note]) -> list[str]:
    return [str(note) for note in notes if note.kind in (Kind.PLACED, Kind.ALIGNED)]


def _diagnostics(result: Segmentation) -> dict[str, Any]:
    row = {
        "model": result.settings.model,
        "k": result.k,
        "silhouette": result.scores[result.k],
        "converged": result.converged,
        "iterations": len(result.likelihoods) or None,
        "r_hat": max((float(p.r_hat.max()) for p in result.posterior.values()), default=None),
        "noise": result.noise,
        "stripped": result.stripped,
    }
    return {name: value for name, value in row.items() if value is not None}
