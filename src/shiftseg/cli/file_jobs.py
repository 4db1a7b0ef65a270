"""What `segment` and `smooth` share: running the files, and saying what became of them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from shiftseg.cli.messages import as_arguments, complain, say
from shiftseg.cli.reports import in_words, report
from shiftseg.options import checked
from shiftseg.runtime import head_start, threads

if TYPE_CHECKING:
    from shiftseg.measure.segment_tables import Wanted

_ABOUT_THE_FILE = (
    "bands",
    "nodata",
    "mask",
    "at",
    "within",
    "markers",
    "nuclei",
    "tile_size",
    "stack",
)


def run_files(
    targets: Mapping[str, str | None],
    *,
    images: Sequence[Path],
    overwrite: bool,
    resume: bool,
    scheduler: str | None,
    verbose: bool,
    mean_colors: bool = False,
    wanted: "Wanted | None" = None,
    **values: Any,
) -> None:
    """Make `targets`, by kind, of each image. The other arguments are the command's own."""
    from shiftseg.batch.many_files import Batch

    values["stack"] = values["stack"] or None
    given = {name: value for name, value in values.items() if value is not None}
    of_files = {name: given.pop(name) for name in _ABOUT_THE_FILE if name in given}
    levels = {n: given.pop(n) for n in ("level", "n_segments") if isinstance(given.get(n), tuple)}
    for name, several in levels.items():
        for each in several:
            checked({name: each})
    options = checked(given) | levels | of_files
    named = {kind: target for kind, target in targets.items() if target is not None}
    thread_count = options.pop("threads", None)
    batch = Batch(
        images,
        named,
        options,
        overwrite=overwrite,
        resume=resume,
        mean_colors=mean_colors,
        wanted=wanted,
    )
    tally: Counter[str] = Counter()
    method_before = None
    with threads.limit(thread_count), head_start.allowed():
        for outcome in batch.run(scheduler):
            if outcome.error:
                path, message = str(outcome.job.path), str(outcome.error)
                complain(message if path in message else f"{path}: {message}")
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
    if len(batch.jobs) > 1 or not (tally["done"] or tally["failed"]):
        say("images: " + ", ".join(f"{count} {state}" for state, count in sorted(tally.items())))
    if tally["failed"]:
        raise click.exceptions.Exit(1)
