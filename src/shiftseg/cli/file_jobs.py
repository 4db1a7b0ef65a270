"""What the commands on batches share: running the files, and saying what became of them."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from shiftseg.batch.common_table import CommonTable
from shiftseg.batch.job import Outcome
from shiftseg.batch.many_files import check_batch, run_jobs
from shiftseg.batch.targets import Batch
from shiftseg.cli.flags import checked_flags, taken
from shiftseg.cli.messages import as_arguments, complain, say
from shiftseg.cli.reports import in_words, report
from shiftseg.options import Settings
from shiftseg.runtime import head_start


def run_files(targets: Mapping[str, str | None], values: Settings, **fields: Any) -> int:
    """Segment or smooth. `values` are the command's options. The rest is as for `Batch`."""
    images, scheduler, verbose = map(values.pop, ("images", "scheduler", "verbose"))
    fields |= taken(values, "overwrite", "resume")
    batch = Batch(images, targets, checked_flags(values), **fields)
    method_before = None

    def report_done(outcome: Outcome) -> None:
        nonlocal method_before
        method = f"with {as_arguments(outcome.settings)}" if verbose else in_words(outcome)
        report(outcome, None if method == method_before else method)
        method_before = method

    check_batch(batch)
    with head_start.allowed():
        return finish(batch, run_jobs(batch.jobs, scheduler), report_done)


def finish(
    batch: Batch, outcomes: Iterable[Outcome], report_done: Callable[[Outcome], None]
) -> int:
    """Report each outcome as it comes, write the common table, and return the exit status."""
    table = batch.table and CommonTable(batch.table, batch.jobs)
    tally, rows = Counter[str](), {}
    for outcome in outcomes:
        tally[outcome.state] += 1
        if outcome.error:
            complain(outcome.error, outcome.job.path)
        elif outcome.written:
            report_done(outcome)
        if table and outcome.table:
            rows[outcome.job.path] = outcome.table
    if table and table.write(rows):
        say(f"wrote {table.path}")
    elif table and table.path.exists() and tally["failed"]:
        say(f"left {table.path} as it was, so that the images that failed keep their rows")
    if len(batch.jobs) > 1 or not (tally["done"] or tally["failed"]):
        say("images: " + ", ".join(f"{count} {state}" for state, count in sorted(tally.items())))
    return 1 if tally["failed"] else 0
