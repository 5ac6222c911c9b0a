"""`nenomimo batch`."""

import sys
from argparse import Namespace

from nenomimo.batch.jobs import Job, Recipe, absolute, plan
from nenomimo.batch.receipts import FOLDER, Receipt
from nenomimo.batch.report import PAGE, TABLE, check_reports, write_reports
from nenomimo.batch.running import run_here, run_on_cluster
from nenomimo.cli.arguments import record_of
from nenomimo.cli.terminal import progress_bar
from nenomimo.core.errors import InputError


def run(arguments: Namespace) -> int:
    """Do every scan that is not done, and report on them all."""
    folder, recipe = absolute(arguments.output), _recipe(arguments)
    try:
        jobs = plan(arguments.inputs, arguments.pattern, folder, recipe)
        if not arguments.overwrite:
            check_reports(folder)
        (folder / FOLDER).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot use {error.filename}: {error.strerror}.") from None

    outcomes: dict[Job, Receipt] = {}
    with progress_bar() as bar:
        task = bar.add_task(f"{len(jobs)} scans", total=len(jobs))

        def done(job: Job, receipt: Receipt) -> None:
            outcomes[job] = receipt
            bar.advance(task)
            words = "failed" if receipt.error else "done before" if receipt.reused else "done"
            print(f"{len(outcomes)}/{len(jobs)} {job.name}: {words}", flush=True)

        if arguments.scheduler:
            run_on_cluster(jobs, recipe, done, arguments.scheduler)
        else:
            run_here(jobs, recipe, done, arguments.workers)
    write_reports({job: outcomes[job] for job in jobs}, recipe, folder)
    print(f"Wrote {folder / TABLE} and {folder / PAGE}")
    failed = [job for job in jobs if outcomes[job].error]
    for job in failed:
        print(f"nenomimo: {job.name} failed. {outcomes[job].error}", file=sys.stderr)
    return 1 if failed else 0


def _recipe(arguments: Namespace) -> Recipe:
    if arguments.mask and arguments.mask_beside:
        raise InputError("Give --mask or --mask-beside, not both.")
    if arguments.workers is not None and arguments.workers < 1:
        raise InputError("--workers must be 1 or more.")
    return Recipe(
        record_of(arguments),
        arguments.roi,
        arguments.mask and absolute(arguments.mask),
        arguments.mask_beside,
        tuple(arguments.contrast_beside),
        arguments.channel,
        arguments.series,
        f".{arguments.format}",
        arguments.overwrite,
    )
