"""Do one scan, in a worker."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from nenomimo.batch.jobs import Job, Recipe
from nenomimo.batch.receipts import Receipt, digest, kept_file
from nenomimo.core.errors import OUT_OF_MEMORY, InputError
from nenomimo.core.outliner import extract_roi
from nenomimo.core.record import Record
from nenomimo.core.result import Segmentation
from nenomimo.core.settings import Settings
from nenomimo.core.stacks import steps_for
from nenomimo.core.stripping import STRIPPED_NOTE
from nenomimo.core.volume import Volume
from nenomimo.core.work import alone, drain
from nenomimo.io.atomic import replacing
from nenomimo.io.files import read, write
from nenomimo.io.formats import companions
from nenomimo.plots import draw_histogram
from nenomimo.views import three_views

_EDITED = "The labels were edited after they were made: the figures are from before that."


def process(job: Job, recipe: Recipe) -> Receipt:
    """Make a scan's labels unless they are there already. A failure is returned, not raised."""
    try:
        with alone():
            return _process(job, recipe)
    except InputError as error:
        reason = str(error)
    except MemoryError:
        reason = OUT_OF_MEMORY
    except Exception as error:  # whatever it is, the other scans go on
        reason = f"{type(error).__name__}: {error}"
    return Receipt(str(job.scan), job.labels, reason)


def _process(job: Job, recipe: Recipe) -> Receipt:
    scans = [job.scan, *(job.scan.parent / name for name in recipe.contrasts_beside)]
    mask = job.scan.parent / recipe.mask_beside if recipe.mask_beside else recipe.mask
    inputs = [*scans, *filter(None, [mask])]
    if missing := [path for path in inputs if not path.exists()]:
        raise InputError(f"There is no file {missing[0]}.")
    contents = [digest(file) for path in inputs for file in (path, *companions(path))]
    made_from = repr(
        [recipe.record.to_json(), recipe.roi, recipe.channel, recipe.series, len(scans), contents]
    )

    output, old = job.folder / job.labels, Receipt.load(kept_file(job.folder, job.labels, ".json"))
    present = digest(output) if output.exists() else ""
    if present and any(map(output.samefile, inputs)):
        raise InputError(f"{output} is an input, and is never replaced.")
    current = (
        old is not None
        and old.made_from == made_from
        and kept_file(job.folder, job.labels, ".jpg").exists()
    )
    if old and current and present == old.digests[0]:
        return replace(old, reused=True)
    if (
        present
        and not (old and present in old.digests)
        and not recipe.overwrite
        and (not old or _readable(output))
    ):
        if old and current:
            return replace(old, reused=True, doubts=[*old.doubts, _EDITED])
        raise InputError(f"{output} was made or edited elsewhere: add --overwrite to replace it.")

    volumes = [read(path, channel=recipe.channel, series=recipe.series) for path in scans]
    work = _outline if recipe.roi else _segment
    labels, record, row, doubts = work(job, volumes, read(mask) if mask else None, recipe.record)
    first = labels if volumes[0].frame_axis is None else labels.take(0, volumes[0].frame_axis)
    with replacing(kept_file(job.folder, job.labels, ".jpg")) as draft:
        three_views(volumes[0].frame(0), first).save(draft, quality=80)
    output.parent.mkdir(parents=True, exist_ok=True)
    with replacing(output) as draft:
        write(draft, labels, like=volumes[0], record=record)
        # The receipt goes first and names both files, so that a kill leaves neither a stranger.
        receipt = Receipt(
            str(job.scan), job.labels, "", made_from, [digest(draft), present], row, doubts
        )
        receipt.save(job.folder)
    return receipt


def _readable(path: Path) -> bool:
    try:
        return read(path) is not None
    except InputError:
        return False


Outcome = tuple[Any, Record, dict[str, Any], list[str]]


def _outline(job: Job, volumes: list[Volume], mask: Volume | None, record: Record) -> Outcome:
    roi = extract_roi(volumes, mask=mask, strip=(record.settings or Settings()).strip)
    kept_file(job.folder, job.labels, ".png").unlink(missing_ok=True)
    row = {
        "candidates": roi.candidates,
        "stripped": STRIPPED_NOTE in roi.notes,
        "voxels_1": roi.voxels,
    }
    if roi.volume is not None:
        row |= {"volume_ml_1": roi.volume}  # type: ignore[dict-item]
    row[f"diameter_{'mm' if roi.calibrated else 'voxels'}"] = roi.diameter  # type: ignore[assignment]
    doubts = [note for note in roi.notes if note != STRIPPED_NOTE]
    doubts += [f"{roi.candidates} regions stand out, and this is the first."] * (roi.candidates > 1)
    return roi.mask, Record(names=record.names or {1: "ROI"}), row, doubts


def _segment(job: Job, volumes: list[Volume], mask: Volume | None, record: Record) -> Outcome:
    result = drain(steps_for(volumes, record, mask=mask))
    picture = kept_file(job.folder, job.labels, ".png")
    picture.unlink(missing_ok=True)
    row: dict[str, Any] = {}
    if isinstance(result, Segmentation):
        row = _diagnostics(result)
        figure = Figure(figsize=(3, 2.56))
        draw_histogram(figure.add_axes((0.1, 0.17, 0.86, 0.8)), result, "#cccccc")
        with replacing(picture) as draft:
            figure.savefig(draft, dpi=100, facecolor="black", pil_kwargs={"compress_level": 3})
    # Separate fits of slices or frames are summed by label.
    for name, column in result.table.items():
        if name.startswith(("voxels", "volume", "fraction")) or (name == "mode" and row):
            totals = np.bincount(result.table["label"], column)
            for label in sorted({*result.table["label"]}):
                row[f"{name}_{label}"] = (
                    int(totals[label]) if name == "voxels" else float(totals[label])
                )
    doubts = [note for note in result.notes if note != STRIPPED_NOTE and "voxel counts" not in note]
    return result.labels, replace(result.record, names=record.names), row, doubts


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
