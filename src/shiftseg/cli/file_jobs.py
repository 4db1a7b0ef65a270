"""What `segment` and `smooth` share: running the files, and saying what became of them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from shiftseg.cli.messages import as_arguments, as_percent, complain, say
from shiftseg.options import checked
from shiftseg.runtime import head_start, threads

if TYPE_CHECKING:
    from shiftseg.batch.job import Outcome
    from shiftseg.measure.segment_tables import Wanted

_ABOUT_THE_FILE = ("bands", "nodata", "mask", "at", "within", "markers", "tile_size", "stack")
_LONG_ESTIMATES = {"band_contrast", "band_centre"}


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
    last_parameters, unsaid = None, set() if verbose else _LONG_ESTIMATES - options.keys()
    with threads.limit(thread_count), head_start.allowed():
        for outcome in batch.run(scheduler):
            if outcome.error:
                path, message = str(outcome.job.path), str(outcome.error)
                complain(message if path in message else f"{path}: {message}")
                tally["failed"] += 1
            elif outcome.written:
                parameters = as_arguments(
                    {k: v for k, v in outcome.settings.items() if k not in unsaid}
                )
                _report(outcome, None if parameters == last_parameters else parameters)
                last_parameters = parameters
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


def _report(outcome: "Outcome", parameters: str | None) -> None:
    counts, others = outcome.counts, len(outcome.job.band_files[1:])
    count = counts[0] if len(counts) == 1 else None
    noun = "object" if outcome.settings.get("background") else "segment"
    result = f"{', '.join(map(str, counts))} {noun}{'s' * (count != 1)}" if counts else "smoothed"
    tiling = f", in {outcome.tiles} tiles" * (outcome.tiles > 1)
    frames = f", in {outcome.frames} frames" * (outcome.frames > 1)
    say(f"{outcome.job.path}{f' and {others} more' * bool(others)}: {result}{tiling}{frames}")
    if share := outcome.share_without_data:
        say(f"  no data in {as_percent(share)} of the image")
    if band := outcome.band_taken_for_alpha:
        say(
            f"  band {band} was taken for alpha, judging by its values: "
            "if it holds data, pass --no-alpha"
        )
    wanted = outcome.settings.get("n_segments")
    if (
        count
        and wanted
        and count != wanted
        and not frames
        and not outcome.job.options.get("within")
        and outcome.settings.get("grouping") != "superpixels"  # Their number is only approximate.
    ):
        cause = "the mask leaves more islands" if count > wanted else "--min-size leaves no room"
        say(f"  not {wanted}: {cause}")
    elif count == 1 and noun == "segment" and "level" in outcome.settings:
        scene = ", or try --content scene" * (outcome.settings.get("content") == "photo")
        say(f"  for more, lower --level or give --n-segments{scene}")
    say("  wrote " + ", ".join(map(str, outcome.written.values())))
    if parameters:
        say(f"  with {parameters}")
