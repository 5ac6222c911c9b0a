"""The table and the page of a whole run."""

import base64
import math
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from statistics import median
from typing import Any

import jinja2

from nenomimo.batch.jobs import Job, Recipe
from nenomimo.batch.receipts import FOLDER, Receipt, digest, kept_file
from nenomimo.colours import css_colour
from nenomimo.core.errors import InputError
from nenomimo.io.atomic import replacing
from nenomimo.io.text import write_table

TABLE, PAGE = "volumes.csv", "report.html"
_COHORT = 5  # scans, below which none is called unusual
_UNUSUAL = 3.5  # robust deviations from the median


def check_reports(folder: Path) -> None:
    """Refuse to replace a table or a page that is not as an earlier run left it."""
    for path in (folder / TABLE, folder / PAGE):
        if path.exists() and digest(path) not in _known(path):
            raise InputError(f"{path} was made or edited elsewhere: move it, or add --overwrite.")


def _known(path: Path) -> str:
    with suppress(FileNotFoundError):
        return (path.parent / FOLDER / f"{path.name}.digests").read_text("ascii")
    return ""


def write_reports(outcomes: dict[Job, Receipt], recipe: Recipe, folder: Path) -> None:
    """The table keeps the scans' order. The page puts the failed and the doubtful first."""
    outcomes = dict(
        zip(outcomes, _with_cohort_doubts([*outcomes.values()], recipe.roi), strict=True)
    )
    rows = [
        {
            "scan": job.name,
            "labels": "" if receipt.error else job.labels,
            "status": _status(receipt),
            "notes": receipt.error or " ".join(receipt.doubts),
        }
        | receipt.row
        for job, receipt in outcomes.items()
    ]
    columns = dict.fromkeys(name for row in rows for name in row)
    ranked = sorted(outcomes.items(), key=lambda pair: (not pair[1].error, -len(pair[1].doubts)))
    template = jinja2.Template(
        files(__package__).joinpath("report.html").read_text("utf-8"), autoescape=True
    )
    page = template.stream(
        scans=(_card(job, receipt, recipe) for job, receipt in ranked),
        counts=Counter(map(_status, outcomes.values())),
        task="Tumour outlines" if recipe.roi else "Tissue classes",
        settings="" if recipe.roi else recipe.record.to_json(indent=1),
    )
    for path in (folder / TABLE, folder / PAGE):
        with replacing(path) as draft:
            if path.name == TABLE:
                write_table(draft, {name: [row.get(name, "") for row in rows] for name in columns})
            else:
                page.dump(str(draft), "utf-8", "replace")
            with replacing(folder / FOLDER / f"{path.name}.digests") as note:
                note.write_text(f"{digest(draft)} {digest(path) if path.exists() else ''}", "ascii")


def _status(receipt: Receipt) -> str:
    return "failed" if receipt.error else "doubtful" if receipt.doubts else "ok"


def _sizes(receipt: Receipt) -> dict[int, int]:
    return {int(name[7:]): size for name, size in receipt.row.items() if name.startswith("voxels_")}


def _with_cohort_doubts(receipts: list[Receipt], roi: bool) -> list[Receipt]:
    """A scan is doubtful too if its K, or a class's share of it, is unlike the others'."""
    sizes = [_sizes(receipt) for receipt in receipts]
    labels, count = (
        Counter(tuple(own) for own in sizes if own).most_common(1)[0] if any(sizes) else ((), 0)
    )
    if roi or count < _COHORT:
        return receipts
    doubts: list[list[str]] = [
        [f"It has {len(own)} classes, and most scans have {len(labels)}."]
        if own and tuple(own) != labels
        else []
        for own in sizes
    ]
    for label in labels:
        shares = {
            i: own[label] / sum(own.values()) for i, own in enumerate(sizes) if tuple(own) == labels
        }
        usual = median(shares.values())
        spread = max(1.4826 * median(abs(share - usual) for share in shares.values()), 0.01)
        for i, share in shares.items():
            if abs(share - usual) > _UNUSUAL * spread:
                doubts[i].append(
                    f"Class {label} fills {share:.0%} of it, against a usual {usual:.0%}."
                )
    return [replace(r, doubts=r.doubts + more) for r, more in zip(receipts, doubts, strict=True)]


def _card(job: Job, receipt: Receipt, recipe: Recipe) -> dict[str, Any]:
    pictures = []
    for suffix, kind, text in (("jpg", "jpeg", "three views"), ("png", "png", "histogram")):
        path = kept_file(job.folder, job.labels, f".{suffix}")
        if not receipt.error and path.exists():
            pictures.append(
                (text, f"data:image/{kind};base64,{base64.b64encode(path.read_bytes()).decode()}")
            )
    classes = []
    for label, voxels in _sizes(receipt).items():
        volume = receipt.row.get(f"volume_ml_{label}", math.nan)
        size = f"{voxels:,} voxels" if math.isnan(volume) else f"{volume:,.1f} mL"
        classes.append((css_colour(label), recipe.record.names.get(label, label), size))
    notes = [receipt.error] if receipt.error else receipt.doubts
    return {
        "name": job.name,
        "status": _status(receipt),
        "notes": notes,
        "pictures": pictures,
        "classes": classes,
    }
