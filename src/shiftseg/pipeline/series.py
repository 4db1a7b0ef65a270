"""Frames and unrelated planes, one at a time, so that memory does not grow with their number."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from shiftseg.arrays import Labels
from shiftseg.errors import OptionError
from shiftseg.filters.modes import Modes
from shiftseg.hierarchies.building import build_hierarchy
from shiftseg.image.gaps import BandModel, sample_with_gaps
from shiftseg.image.raster import Raster
from shiftseg.image.survey import Survey
from shiftseg.lattice.windows import Shape, box_around
from shiftseg.methods import GROUPINGS
from shiftseg.options import Settings
from shiftseg.pipeline.dropping import Dropping
from shiftseg.pipeline.one_image import grouped, processed, smoothed_but_gaps
from shiftseg.pipeline.planning import content_of, make_plan
from shiftseg.pipeline.scaling import scale_of_scene
from shiftseg.plan import Plan
from shiftseg.regions.overlaps import overlaps
from shiftseg.regions.painting import painted
from shiftseg.runtime import devices, progress
from shiftseg.tracking.linking import Tracks
from shiftseg.tracking.steady_cuts import steady_cut
from shiftseg.tracking.traits import Pieces

_SURVEYED_FRAMES = 8


class Frame(NamedTuple):
    labels: Labels
    tracks: Tracks


def run_series(
    read: Callable[[int], Any],
    keep: Callable[[Any], object],
    shape: Shape,
    in_time: bool,
    given: Settings,
    grouping: str | None,
    *,
    call: Callable[..., Any] = operator.call,
    readers_of: Callable[[list[int]], Any] | None = None,
) -> Any:
    """Segment each frame, or with no `grouping` smooth it. Return the settings that all share.

    Args:
        read: Gives the raster of the frame with this flat index in `shape`.
        keep: Takes each frame's result, in order.
        shape: The lengths of the series' axes. If it is `in_time`, the frames along the last axis
            share a plan and their labels. All others are unrelated.
        call: Runs a function on frames in time. Under Dask it only adds a task, and returns a
            placeholder. So whatever uses its result must go through `call` too.
        readers_of: Takes the indices of the frames from which a plan is made, and gives a function
            that reads each.
    """
    if "markers" in given:
        raise OptionError("markers guide one plane or volume: pick one frame of the series")
    dropping, others = Dropping.taken_from(given) if grouping else (Dropping(), given)
    readers_of = readers_of or (lambda indices: [partial(read, index) for index in indices])
    surveyed = np.unique(np.linspace(0, shape[-1] - 1, _SURVEYED_FRAMES).round().astype(int))
    count, shared, before = math.prod(shape), None, None
    for index in progress.track(range(count), count, "frames"):
        if in_time and index % shape[-1] == 0:
            readers = readers_of((index + surveyed).tolist())
            shared, before = call(_plan_frames, readers, others, grouping), None
        if not in_time:
            keep(processed(read(index).first_frame(), given, grouping)[0])
            continue
        frame = call(Raster.first_frame, read(index))
        plan = call(_plan_of, frame, shared, others, grouping)
        if grouping:
            before = call(next_frame, frame, plan, before)
            keep(call(dropping.applied, call(getattr, before, "labels"), False))
        else:
            keep(call(smoothed_but_gaps, frame, plan))
    # With several plans there are no shared estimates, so only the user's options are reported.
    asked = {name: value for name, value in others.items() if name not in ("threads", "progress")}
    settings = call(getattr, shared, "settings", asked) if count == shape[-1] else asked
    return call(operator.or_, settings, dropping.settings)


def _plan_of(frame: Raster, shared: Plan | None, given: Settings, grouping: str | None) -> Any:
    """The shared plan or, if there is none, one for this frame alone."""
    return shared or _plan_frames([lambda: frame], given, grouping)


def _plan_frames(
    readers: Sequence[Callable[[], Raster]], given: Settings, grouping: str | None
) -> Plan | None:
    """One plan for all frames, from a few. They are read anew for each pass, and never all held.

    It is None if there are several and all are blank, since they then tell nothing of the others.
    """

    def frames() -> Iterator[Raster]:
        return (read().first_frame() for read in readers)

    model = None
    if given.get("partial") and next(frames()).bands > 1:
        model = BandModel.of([sample_with_gaps(each) for each in frames()])
    rasters = map(model.filled, frames()) if model else frames()
    surveys = [Survey(raster).completed() for raster in rasters]
    shown = [survey for survey in surveys if not _is_blank(survey)]
    if len(surveys) > 1 and not shown:
        return None
    if grouping and GROUPINGS[grouping].uses_rule and "model" not in given:
        votes = [content_of(given, survey) for survey in surveys if survey.count] or ["scene"]
        given = given | {"content": max(sorted(set(votes)), key=votes.count)}
    survey = Survey.combine(surveys)
    survey.count = max(each.count for each in surveys)  # `n_segments` is for one frame.
    # The last frame's views cover the others', and a blank one would hide the objects' size.
    survey.view_pieces = [piece for each in shown or surveys for piece in each.view_pieces]
    return replace(make_plan(given, survey, grouping), band_model=model)


def next_frame(raster: Raster, plan: Plan, before: Frame | None) -> Frame:
    """Segment a frame, so that its segments keep the labels that they had `before`."""
    raster = plan.prepared(raster.on(devices.CPU).as_arranged())
    plan = _covering(plan, raster)
    modes = Modes(raster, plan)
    if plan.grouping_row.builds_tree and plan.level is not None:
        tree = build_hierarchy(modes)
        leaves, cut = tree.leaves, tree._lookup(plan.settings)
    else:
        tree, leaves = None, grouped(modes)
        cut = np.arange(leaves.max() + 1, dtype=np.int32)
    # `cut` is a table from each leaf's label to its segment's.
    pieces = Pieces(leaves, raster.pixels, plan.steps)
    if not before:
        labels = painted(cut, leaves)
        return Frame(labels, Tracks.starting(pieces.objects(cut), labels, pieces.sides))
    # The drift is found from the frame's own cut. The last frame's labels, moved by that drift, can
    # then steady the cut.
    tracks = before.tracks.drifted(pieces.objects(cut))
    shared = overlaps(leaves, tracks.image)
    cut = steady_cut(tree, shared) if tree else cut
    image = painted(cut, leaves)
    tracks = tracks.linked(pieces.objects(cut), image, shared.regrouped(cut), raster.valid)
    labels = painted(np.append(np.int32(0), tracks.labels)[cut], leaves)
    if _is_blank(Survey(raster)):
        tracks = replace(before.tracks, highest=tracks.highest)
    return Frame(labels, tracks)


def _covering(plan: Plan, frame: Raster) -> Plan:
    """The plan, with its `bounds` widened if the frame has data where no surveyed frame had."""
    bounds = plan.bounds and box_around([plan.bounds, Survey(frame).bounds])
    if bounds == plan.bounds:
        return plan
    if plan.object_size:  # A scene is reduced by the size of its objects, whatever its own.
        _, working_pixels = scale_of_scene(plan.object_size, bounds, frame.bands)
        plan = replace(plan, working_pixels=working_pixels)
    return replace(plan, bounds=bounds)


def _is_blank(survey: Survey) -> bool:
    """Whether a frame has one colour or no data, as when a shutter failed. It ends no track."""
    # The sample settles it for nearly every frame, without a pass over all pixels.
    return not ((survey.values != survey.values[:, :1]).any() or (survey.low < survey.high).any())
