"""Do one scan, in a worker, and replace nothing that is another's."""

import json
import os
from dataclasses import replace
from pathlib import Path

from nenomimo.batch.jobs import Job, Recipe
from nenomimo.batch.receipts import FORMAT, Receipt, contents_of, digest, kept_file
from nenomimo.batch.results import Outcome, outcome_of
from nenomimo.batch.superseded import copy_aside
from nenomimo.core.errors import OUT_OF_MEMORY, InputError
from nenomimo.core.image.labels import looks_like_labels
from nenomimo.core.image.volume import Volume
from nenomimo.core.work import alone
from nenomimo.io.atomic import replacing
from nenomimo.io.files import explained, read, write
from nenomimo.io.formats import DICOM, format_of

_EDITED = "The labels were edited after they were made: the figures are from before that."


def process(job: Job, recipe: Recipe) -> Receipt:
    """Make a scan's labels unless they are there already. A failure is returned, not raised."""
    try:
        with alone():
            receipt = _process(job, recipe)
    except InputError as error:
        receipt = Receipt(str(job.scan), job.labels, str(error))
    except MemoryError:
        receipt = Receipt(str(job.scan), job.labels, OUT_OF_MEMORY)
    except Exception as error:  # the others go on. Its own words may quote a header or a file.
        cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else ""
        receipt = Receipt(str(job.scan), job.labels, f"{cause or type(error).__name__}.")
    if not receipt.digests and (claim := _kept(job)) and not claim.digests:
        kept_file(job.folder, job.labels, ".json").unlink(missing_ok=True)
    return receipt


def _kept(job: Job) -> Receipt | None:
    return Receipt.load(kept_file(job.folder, job.labels, ".json"))


def _process(job: Job, recipe: Recipe) -> Receipt:
    contrasts, mask = recipe.contrasts_for(job.scan), recipe.mask_for(job.scan)
    inputs = [job.scan, *contrasts, *filter(None, [mask])]
    if not job.scan.exists():
        raise InputError(f"There is no file {job.scan}.")
    own, old, output = contents_of(job.scan), _kept(job), job.folder / job.labels
    settings = json.loads(recipe.record.to_json()) | {"contrasts": 1 + len(contrasts)}
    wanted = Receipt(
        str(job.scan),
        job.labels,
        task=job.task(recipe),
        contents=own + [each for path in inputs[1:] for each in contents_of(path)],
        version=settings.pop("version"),
        settings=settings,
    )
    old, present = old if old and old.digests else None, digest(output)
    if present and any(path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"{output} is an input, and is never replaced.")
    alike = old is not None and (old.contents, old.settings) == (wanted.contents, wanted.settings)
    current = (
        old is not None
        and (alike and old.version == wanted.version and present == old.digests[0])
        and kept_file(job.folder, job.labels, ".jpg").exists()
        and not _may_be_misread(old)
    )
    if old and current and old.format == FORMAT:
        return replace(old, reused=True)

    scan = _read(job.scan, job)
    if _is_labels(scan, job):
        return replace(wanted, passed_over=True)
    if old and current:
        replace(old, format=FORMAT).save(job.folder)
        return replace(old, reused=True)
    foreign = present and not (old and present in old.digests)
    if foreign and not recipe.overwrite and (not old or _readable(output)):
        if old and alike:
            return replace(old, reused=True, doubts=[*old.doubts, _EDITED])
        raise InputError(f"{output} was made or edited elsewhere: add --overwrite to replace it.")

    volumes = [scan, *(_read(path, job) for path in contrasts)]
    if recipe.channel is not None:
        volumes = [volume.frame(recipe.channel) for volume in volumes]
    outcome = outcome_of(recipe, volumes, read(mask) if mask else None)
    made = replace(wanted, row=outcome.row, doubts=outcome.doubts, remarks=outcome.remarks)
    return _saved(job, outcome, volumes[0], made, own, present)


def _read(path: Path, job: Job) -> Volume:
    """The folders below a DICOM folder that was met in a search are scans of their own."""
    if path != job.scan or not path.is_dir():
        return read(path, series=job.series)
    from nenomimo.io.dicom import reader

    with explained(path.name, DICOM.title):
        return replace(reader.read(path, job.series, below=False), name=path.name)


def _is_labels(volume: Volume, job: Job) -> bool:
    """`write` marks any integers as labels, so its mark alone is not enough to leave a file out."""
    if format_of(job.scan) is DICOM:
        return volume.is_labels
    if job.named and not volume.is_labels:
        return False
    return (volume.is_labels and volume.record is not None) or looks_like_labels(volume.data)


def _may_be_misread(receipt: Receipt) -> bool:
    """Format 1 numbered series otherwise, and stacked phase with magnitude."""
    return receipt.format == 1 and format_of(Path(receipt.scan)) is DICOM


def _readable(path: Path) -> bool:
    try:
        return read(path) is not None
    except InputError:
        return False


def _saved(
    job: Job, outcome: Outcome, scan: Volume, receipt: Receipt, contents: list[str], before: str
) -> Receipt:
    """Write the labels. `before` is the digest that their file had when the work began."""
    output, copy = job.folder / job.labels, ""
    output.parent.mkdir(parents=True, exist_ok=True)
    with replacing(output) as draft:
        write(draft, outcome, like=scan)
        old, present, new = _kept(job), digest(output), digest(draft)
        if present not in (before, "", *(old.digests if old else ())):
            raise InputError(f"{output} was edited during the run, and is kept.")
        others = old and old.digests and (not old.is_from(contents) or _may_be_misread(old))
        if others and present not in ("", new):
            copy = copy_aside(job.folder, job.labels)
        outcome.save_pictures(job)
        # The receipt goes first and names both files, so that a kill leaves neither a stranger.
        receipt = replace(receipt, digests=[new, present])
        receipt.save(job.folder)
    return replace(receipt, superseded=copy)
