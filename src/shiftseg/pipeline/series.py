"""Frames and unrelated planes, one at a time, so that memory does not grow with their number."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from shiftseg.arrays import Array, Labels, Valid
from shiftseg.errors import OptionError
from shiftseg.filters.modes import Modes
from shiftseg.image.gaps import BandModel, sample_with_gaps
from shiftseg.image.raster import Raster
from shiftseg.image.survey import LazySurvey, Survey
from shiftseg.merging.building import build_hierarchy
from shiftseg.merging.following import followed, steady_cut, with_hidden
from shiftseg.methods import DEFAULT_GROUPING, GROUPINGS
from shiftseg.options import Settings
from shiftseg.pipeline.one_image import grouped, planned, smoothed_but_gaps
from shiftseg.pipeline.planning import content_of, make_plan
from shiftseg.plan import Plan
from shiftseg.runtime import devices, progress

ReadFrame = Callable[[int], Raster]
"""Gives the plane or volume that has this index, from 0."""

_SURVEYED_FRAMES = 8


class Frame(NamedTuple):
    labels: Labels
    highest: int
    """The highest label so far, in this frame or an earlier one. No label is used again."""
    last_seen: Labels
    """The labels, with those that this frame hides where they were last seen."""


def surveyed_frames(count: int) -> list[int]:
    """The frames from which a series is planned: a few, spread evenly from first to last."""
    return sorted(set(np.linspace(0, count - 1, _SURVEYED_FRAMES).round().astype(int).tolist()))


def plan_series(
    frames: Sequence[Callable[[], Raster]], given: Settings, grouping: str | None
) -> Plan:
    """One plan for all frames, from functions that read those of `surveyed_frames`."""
    model = None
    if given.get("partial") and frames[0]().bands > 1:
        model = BandModel.of([sample_with_gaps(read()) for read in frames])
    rasters = (model.filled(read()) if model else read() for read in frames)
    surveys = [LazySurvey(raster).complete() for raster in rasters]
    if grouping and GROUPINGS[grouping].uses_rule and "model" not in given:
        votes = [content_of(given, survey) for survey in surveys if survey.count] or ["scene"]
        given = given | {"content": max(sorted(set(votes)), key=votes.count)}
    survey = replace(Survey.combine(surveys), count=max(each.count for each in surveys))
    return replace(make_plan(given, survey, grouping), band_model=model)


def next_frame(raster: Raster, plan: Plan, before: Frame | None) -> Frame:
    """Segment a frame, so that its segments keep the labels that they had `before`."""
    modes = Modes(plan.filled(raster.on(devices.CPU)), plan)
    if before and plan.grouping_row.builds_tree and plan.level is not None:
        labels = steady_cut(build_hierarchy(modes), before.last_seen)
    else:
        labels = grouped(modes)
    if not before:
        return Frame(labels, int(labels.max()), labels)
    labels = followed(labels, before.last_seen, before.highest)
    last_seen = with_hidden(labels, before.last_seen, _showing(modes.raster))
    return Frame(labels, max(int(labels.max()), before.highest), last_seen)


def _showing(raster: Raster) -> Valid:
    """Where a frame has data. One of a single colour, as when a shutter failed, shows nothing."""
    survey = LazySurvey(raster)
    # The sample settles it for nearly every frame, without a pass over all pixels.
    varies = (survey.values != survey.values[:, :1]).any() or (survey.low < survey.high).any()
    return raster.valid if varies else np.zeros_like(raster.valid)


def segment_series(
    read_frame: ReadFrame, count: int, given: Settings, follows: bool
) -> tuple[Settings, Iterator[Labels]]:
    """The settings that all frames share, and each frame's labels when they are asked for.

    `follows` is true for frames in time, and false for unrelated planes, which share no estimate.
    """
    if "markers" in given:
        raise OptionError("markers guide one plane or volume: pick one frame of the series")
    grouping, indices = given.get("grouping", DEFAULT_GROUPING), _tracked(count)
    if not follows:
        rasters = (read_frame(index).on(devices.CPU) for index in indices)
        return _as_asked(given), (grouped(planned(each, given, grouping)) for each in rasters)
    plan = _plan(read_frame, count, given, grouping)

    def frames() -> Iterator[Labels]:
        frame = None
        for index in indices:
            frame = next_frame(read_frame(index), plan, frame)
            yield frame.labels

    return plan.settings, frames()


def smooth_series(
    read_frame: ReadFrame, count: int, given: Settings, follows: bool
) -> tuple[Settings, Iterator[Array]]:
    """Like `segment_series`, with each frame's filtered pixels as (..., bands)."""
    plan, rasters = (
        follows and _plan(read_frame, count, given, None),
        map(read_frame, _tracked(count)),
    )
    frames = (smoothed_but_gaps(each, plan or planned(each, given, None).plan) for each in rasters)
    return plan.settings if plan else _as_asked(given), frames


def _plan(read_frame: ReadFrame, count: int, given: Settings, grouping: str | None) -> Plan:
    return plan_series([partial(read_frame, at) for at in surveyed_frames(count)], given, grouping)


def _tracked(count: int) -> Iterator[int]:
    return progress.track(range(count), count, "frames")


def _as_asked(given: Settings) -> Settings:
    return {name: value for name, value in given.items() if name not in ("threads", "progress")}
