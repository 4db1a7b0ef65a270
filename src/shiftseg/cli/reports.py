"""What `segment` and `smooth` say about each image: what was done, and what to try."""

from shiftseg.batch.job import Outcome
from shiftseg.cli.messages import as_percent, flag, say
from shiftseg.methods import DEFAULT_GROUPING


def report(outcome: Outcome, method: str | None) -> None:
    """Say what became of an image. `method` is None if it is the same as for the image before."""
    job, counts = outcome.job, outcome.counts
    noun = "object" if outcome.settings.get("background") else "segment"
    result = (
        f"{', '.join(map(str, counts))} {noun}{'s' * (counts != (1,))}" if counts else "smoothed"
    )
    result += f", in {outcome.tiles} tiles" * (outcome.tiles > 1)
    result += f", in {outcome.frames} frames" * (outcome.frames > 1)
    cause, cure = _surprise(outcome)
    others = f" and {len(job.band_files) - 1} more" * (len(job.band_files) > 1)
    say(f"{job.path}{others}: {result}{cause and ': '}{cause}")
    if share := outcome.share_without_data:
        say(f"  no data in {as_percent(share)} of the image")
    if band := outcome.band_taken_for_alpha:
        say(
            f"  band {band} was taken for alpha, judging by its values: "
            "if it holds data, pass --no-alpha"
        )
    for line in (cure, "wrote " + ", ".join(map(str, outcome.written.values())), method):
        if line:
            say(f"  {line}")


def in_words(outcome: Outcome) -> str:
    """The method, and those of its estimates that a user is most likely to want to correct."""
    settings = outcome.settings
    grouping, steps = settings.get("grouping"), []
    is_chosen = grouping != DEFAULT_GROUPING or "filter" in outcome.job.options
    if is_chosen and settings.get("filter", "none") != "none":
        steps.append(f"filtered by {settings['filter']}")
    if grouping not in (None, DEFAULT_GROUPING):
        steps.append(f"grouped by {grouping}")
    elif "nuclei" in settings:
        steps.append(f"grown from nuclei, found at level {settings['level']:g}")
    elif "markers" in outcome.job.options:
        steps.append("grown from the markers")
    elif "content" in settings:
        steps.append(f"cut as a {settings['content']}")
        if isinstance(level := settings.get("level"), float):
            steps[-1] += f" at level {level:g} (lower gives more segments, and higher fewer)"
    if isinstance(size := settings.get("object_size"), int | float):
        steps.append(f"for objects about {size:.0f} pixels across")
    return ", ".join(steps)


def _surprise(outcome: Outcome) -> tuple[str, str]:
    """If the number of segments is surprising, its cause and what to try. Either may be empty."""
    settings, given = outcome.settings, outcome.job.options
    if len(outcome.counts) != 1 or settings.get("grouping") != DEFAULT_GROUPING:
        return "", ""
    count, wanted = outcome.counts[0], settings.get("n_segments")
    if outcome.share_without_data == 1 or "markers" in given:
        return "", ""
    if limits := [flag(name) for name in ("max_size", "clear_border") if given.get(name)]:
        return ("", "") if count else ("none is left", f"try without {' and '.join(limits)}")
    if wanted and count != wanted and outcome.frames == 1 and "within" not in given:
        cause = "the mask leaves more islands" if count > wanted else "--min-size leaves no room"
        return "", f"not {wanted}: {cause}"
    if count == (0 if settings.get("background") else 1) and "level" in settings:
        cause = "no boundary was clear enough" if count else "nothing stood out from the background"
        size = "--content scene" if settings.get("content") == "photo" else "--object-size"
        return cause, f"try a lower --level, or {size}; failing that, teach it with shiftseg fit"
    return "", ""
