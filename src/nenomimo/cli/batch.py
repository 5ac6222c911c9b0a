"""`nenomimo batch`."""

import sys
from argparse import Namespace

from nenomimo.batch.jobs import Job, Recipe, plan
from nenomimo.batch.receipts import Receipt
from nenomimo.batch.report import PAGE, TABLE, check_reports, write_reports
from nenomimo.batch.running import run_here, run_on_cluster
from nenomimo.batch.search import absolute
from nenomimo.cli.arguments import record_of
from nenomimo.cli.terminal import progress_bar
from nenomimo.core.errors import InputError


def run(arguments: Namespace) -> int:
    """Do every scan that is not done, and report on them all."""
    folder, recipe = absolute(arguments.output), _recipe(arguments)
    try:
        before = check_reports(folder, arguments.overwrite)
        jobs = plan(arguments.inputs, arguments.pattern, folder, recipe)
    except OSError as error:
        raise InputError(f"Cannot use {error.filename}: {error.strerror}.") from None

    outcomes: dict[Job, Receipt] = {}
    with progress_bar() as bar:
        task = bar.add_task(f"{len(jobs)} scans", total=len(jobs))

        def done(job: Job, receipt: Receipt) -> None:
            outcomes[job] = receipt
            bar.advance(task)
            print(f"{len(outcomes)}/{len(jobs)} {job.name}: {_in_words(receipt)}", flush=True)

        if arguments.scheduler:
            run_on_cluster(jobs, recipe, done, arguments.scheduler)
        else:
            run_here(jobs, recipe, done, arguments.workers)
    scans = {job: outcomes[job] for job in jobs if not outcomes[job].passed_over}
    if not scans:
        raise InputError("No scans were found, only label files.")
    written = write_reports(scans, recipe, folder, before)
    print("Wrote", " and ".join(map(str, written)))
    problems = [f"{job.name} failed. {made.error}" for job, made in scans.items() if made.error]
    problems += [
        f"{name} was edited during the run, and is kept. The new one is {path.name}."
        for name, path in zip((TABLE, PAGE), written, strict=True)
        if path.name != name
    ]
    for problem in problems:
        print(f"nenomimo: {problem}", file=sys.stderr)
    return 1 if problems else 0


def _in_words(receipt: Receipt) -> str:
    if receipt.passed_over:
        return "passed over, as it holds labels"
    if receipt.error or receipt.reused:
        return "failed" if receipt.error else "done before"
    return (
        f"done, and the earlier labels are {receipt.superseded}" if receipt.superseded else "done"
    )


def _recipe(arguments: Namespace) -> Recipe:
    if arguments.mask and arguments.mask_beside:
        raise InputError("Give --mask or --mask-beside, not both.")
    if arguments.workers is not None and arguments.workers < 1:
        raise InputError("--workers must be 1 or more.")
    if arguments.parts and not arguments.contrast_beside:
        raise InputError("--parts needs the T1 after contrast: name it with --contrast-beside.")
    return Recipe(
        record_of(arguments),
        arguments.roi or arguments.parts,
        arguments.mask and absolute(arguments.mask),
        arguments.mask_beside,
        tuple(arguments.contrast_beside),
        arguments.channel,
        arguments.series,
        f".{arguments.format}",
        arguments.overwrite,
        arguments.parts,
    )
