"""The table and the page of a whole run."""

import base64
import csv
import math
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from importlib.resources import files
from itertools import count
from pathlib import Path
from statistics import median
from typing import Any

import jinja2

from nenomimo.batch.jobs import Job, Recipe
from nenomimo.batch.receipts import FOLDER, Receipt, digest, kept_file
from nenomimo.batch.superseded import copy_aside
from nenomimo.core.colours import css_colour
from nenomimo.core.errors import InputError
from nenomimo.io.atomic import replacing
from nenomimo.io.text import write_table

TABLE, PAGE = "volumes.csv", "report.html"
_COHORT = 5  # scans, below which none is called unusual
_UNUSUAL = 3.5  # robust deviations from the median


def check_reports(folder: Path, overwrite: bool) -> list[str]:
    """Refuse an edited table or page, unless told to replace it. Return the digests of both."""
    for path in (folder / TABLE, folder / PAGE):
        if not overwrite and digest(path) not in _known(path):
            raise InputError(f"{path} was made or edited elsewhere: move it, or add --overwrite.")
    return [digest(folder / TABLE), digest(folder / PAGE)]


def _log(path: Path) -> Path:
    """The digest of every version that we wrote. Runs at the same time each add their own."""
    return path.parent / FOLDER / f"{path.name}.digests"


def _known(path: Path) -> list[str]:
    with suppress(FileNotFoundError):
        return ["", *_log(path).read_text("ascii").split()]
    return [""]


def _covers_others(folder: Path, jobs: Iterable[Job]) -> bool:
    """Whether the table there has figures for labels that these jobs will not give it again."""
    with (
        suppress(OSError, csv.Error),
        (folder / TABLE).open(encoding="utf-8-sig", errors="replace") as file,
    ):
        listed = {(row.get("labels") or "").lstrip("'") for row in csv.DictReader(file)}
        ours = (job.labels.encode(errors="backslashreplace").decode().lstrip("'") for job in jobs)
        return bool(listed - {"", *ours})
    return False


def _write(path: Path, write: Callable[[Path], object], before: list[str], keep: bool) -> Path:
    """Replace a report, or write beside it if it was edited since the run began."""
    if digest(path) not in (*_known(path), *before):
        choices = (path.with_stem(f"{path.stem}_{n}") for n in count(2))
        path = next(choice for choice in choices if not choice.exists())
    with replacing(path) as draft:
        write(draft)
        with _log(path).open("a", encoding="ascii") as log:
            log.write(f" {digest(draft)}")
        if keep and path.exists():
            copy_aside(path.parent, path.name)
    return path


def write_reports(
    outcomes: dict[Job, Receipt], recipe: Recipe, folder: Path, before: list[str]
) -> list[Path]:
    """Write a table in the scans' order, and a page with the failed and the doubtful first.

    `before` is what `check_reports` returned. The paths that were written are returned.
    """
    outcomes = dict(
        zip(outcomes, with_cohort_doubts([*outcomes.values()], recipe.roi), strict=True)
    )
    rows = [
        {
            "scan": job.name,
            "labels": "" if receipt.error else job.labels,
            "status": _status(receipt),
            "notes": " ".join(_notes(receipt)),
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
    table = {name: [row.get(name, "") for row in rows] for name in columns}
    writers: dict[str, Callable[[Path], object]] = {
        TABLE: lambda draft: write_table(draft, table),
        PAGE: lambda draft: page.dump(str(draft), "utf-8", "backslashreplace"),
    }
    keep = _covers_others(folder, outcomes) or any(r.superseded for r in outcomes.values())
    return [_write(folder / name, write, before, keep) for name, write in writers.items()]


def _notes(receipt: Receipt) -> list[str]:
    changed = (
        f"The scan has changed since the last run. The earlier labels are {receipt.superseded}."
    )
    notes = [receipt.error, *receipt.doubts, *receipt.remarks, receipt.superseded and changed]
    return [*filter(None, notes)]


def _status(receipt: Receipt) -> str:
    return "failed" if receipt.error else "doubtful" if receipt.doubts else "ok"


def _sizes(receipt: Receipt) -> dict[int, int]:
    sizes = ((name.removeprefix("voxels_"), size) for name, size in receipt.row.items())
    return {int(label): size for label, size in sizes if label.isdecimal()}


def with_cohort_doubts(receipts: list[Receipt], roi: bool) -> list[Receipt]:
    """A scan is doubtful too if its K, or a class's share of it, is unlike the others'."""
    sizes = [_sizes(receipt) for receipt in receipts]
    labels, scans = (
        Counter(tuple(own) for own in sizes if own).most_common(1)[0] if any(sizes) else ((), 0)
    )
    if roi or scans < _COHORT:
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
        name = recipe.record.names.get(label) or receipt.row.get(f"name_{label}", label)
        classes.append((css_colour(label), name, size))
    return {
        "name": job.name,
        "status": _status(receipt),
        "notes": _notes(receipt),
        "pictures": pictures,
        "classes": classes,
    }
