"""What `segment` and `smooth` share: running the files, and saying what became of them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from shiftseg.cli.messages import as_arguments, complain, say
from shiftseg.cli.options import checked_flags
from shiftseg.cli.reports import in_words, report
from shiftseg.runtime import head_start

_OF_THE_JOB = ("overwrite", "resume", "mean_colors", "wanted")


def run_files(
    targets: Mapping[str, str | None],
    *,
    images: Sequence[Path],
    scheduler: str | None,
    verbose: bool,
    **values: Any,
) -> None:
    """Make `targets`, by kind, of each image. The other arguments are the command's own."""
    from shiftseg.batch.many_files import Batch
    from shiftseg.batch.targets import Jobs

    fields = {name: values.pop(name) for name in _OF_THE_JOB if name in values}
    batch = Batch(jobs := Jobs(images, targets, checked_flags(values), **fields))
    tally: Counter[str] = Counter()
    method_before = None
    with head_start.allowed():
        for outcome in batch.run(scheduler):
            if outcome.error:
                complain(outcome.error, outcome.job.path)
                tally["failed"] += 1
            elif outcome.written:
                method = f"with {as_arguments(outcome.settings)}" if verbose else in_words(outcome)
                report(outcome, None if method == method_before else method)
                method_before = method
                tally["done"] += 1
            else:
                tally["checked and kept" if outcome.main_was_made else "done before"] += 1
    if batch.table and batch.table_written:
        say(f"wrote {batch.table.path}")
    elif batch.table and batch.table.path.exists() and tally["failed"]:
        say(f"left {batch.table.path} as it was, so that the images that failed keep their rows")
    if len(jobs.all) > 1 or not (tally["done"] or tally["failed"]):
        say("images: " + ", ".join(f"{count} {state}" for state, count in sorted(tally.items())))
    if tally["failed"]:
        raise click.exceptions.Exit(1)
