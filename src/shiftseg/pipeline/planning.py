"""From the options that were given to a plan: every value checked, defaulted or estimated."""

import math
from collections.abc import Set
from dataclasses import replace

from shiftseg.errors import OptionError
from shiftseg.guiding.marks import check_markers
from shiftseg.image import estimates
from shiftseg.image.alpha import may_have_alpha
from shiftseg.image.encoding import Encoding
from shiftseg.image.intake import Implied
from shiftseg.image.projection import Projection, estimate_bands
from shiftseg.image.survey import Survey
from shiftseg.image.views import joined_views
from shiftseg.lattice.windows import Shape
from shiftseg.merging.reduction import WORKING_PIXELS
from shiftseg.methods import FILTERS, GROUPINGS
from shiftseg.options import Settings, check_background, detail
from shiftseg.pipeline.dropping import Dropping
from shiftseg.pipeline.filter_planning import as_option, for_each_band, plan_filter, with_grouping
from shiftseg.pipeline.scaling import LARGEST_SIZE, least_size, scale_of_scene
from shiftseg.plan import Plan
from shiftseg.rules.content import is_photo
from shiftseg.rules.glance import estimate_object_size
from shiftseg.rules.models import Model, bundled_model, read_model
from shiftseg.rules.photo import GREY, PHOTO_LEVEL, PICTURES, PhotoModel, PhotoRule
from shiftseg.rules.scene import SCENE_LEVEL, SceneModel, SceneRule
from shiftseg.rules.volume import VolumeRule

_BAND_OPTIONS = ("band_contrast", "band_centre")
_SCENE_OPTIONS = {"band_weights", "object_size", *_BAND_OPTIONS}
_PER_BAND = ("range_bandwidth", "band_weights", *_BAND_OPTIONS)
# `sketch_plan` leaves these out, as only the pixels can tell if they suit. None changes a halo.
_JUDGED_BY_DATA = {"color_space", "value_range", "range_bandwidth", "model", *_SCENE_OPTIONS}
# Oblong pixels are stretched to look square, but only up to this factor, as time grows with it.
_MOST_STRETCH = 4.0
_FILTER_OPTIONS = {"value_range"}.union(*(row.options for row in FILTERS.values()))


def make_plan(
    given: Settings, survey: Survey, grouping: str | None, also_read: Set[str] = frozenset()
) -> Plan:
    """Settle every option, for a `grouping` or with None for a filter alone.

    Options that neither of them reads are refused, unless they are among `also_read`.
    """
    if grouping and GROUPINGS[grouping].uses_rule:
        return _plan_rule(given, survey, grouping)
    plan = plan_filter(given, survey, grouping, also_read)
    return with_grouping(plan, given, grouping) if grouping else plan


def sketch_plan(given: Settings, bands: int, grouping: str | None, space: Shape) -> Plan:
    """A plan made before any pixel is read. It refuses bad options, and tells the halo.

    What may turn out to be a photo is sketched as a scene, which needs the wider halo.
    """
    may_have_alpha(bands, given)  # This refuses an `alpha` that the bands cannot have.
    given = Dropping.taken_from(given)[1] if grouping else given
    known = {name: value for name, value in given.items() if name not in _JUDGED_BY_DATA}
    survey = Survey.assumed(bands - bool(given.get("alpha")), len(space), math.prod(space))
    if "device" in known:  # Only the pixels can tell whether it will be of use.
        known["device"] = Implied(known["device"])
    return make_plan({"content": "scene"} | known, survey, grouping)


def may_be_photo(given: Settings, bands: int) -> bool:
    """Whether an image of so many bands, alpha included, could be merged as a photo."""
    without_alpha = bands - given.get("alpha", bands == 4)
    return _declared_content(given, None, without_alpha) != "scene"


def may_be_reduced(given: Settings) -> bool:
    """Whether a plane could be merged at a smaller size, for all that its options tell."""
    size = given.get("object_size", math.inf)
    return isinstance(size, str) or size > LARGEST_SIZE


def content_of(given: Settings, survey: Survey) -> str:
    """Whether an image is merged as a photo or as a scene, if no model is given."""
    if content := _declared_content(given, None, survey.bands):
        return content
    return "photo" if survey.ndim == 2 and is_photo(survey) else "scene"


def _declared_content(given: Settings, model: Model | None, bands: int) -> str | None:
    """The content, or None if only the pixels can tell. What a file implies is in `given`."""
    if "content" in given:
        return str(given["content"])
    if model:
        return "photo" if isinstance(model, PhotoModel) and model.of_photos else "scene"
    only_for_scenes = given.get("background") or given.keys() & _SCENE_OPTIONS
    is_picture = bands == 1 or (bands == 3 and given.get("color_space") != "native")
    return None if is_picture and not only_for_scenes else "scene"


def _plan_rule(given: Settings, survey: Survey, grouping: str) -> Plan:
    """The plan for a grouping that uses a model. It settles the content first."""
    model = read_model(given["model"]) if "model" in given else None
    content = _declared_content(given, model, survey.bands)
    if survey.ndim == 3 and (isinstance(model, PhotoModel) or content == "photo"):
        raise OptionError(
            "a volume is merged by the model for scenes: leave out content, and a model that is "
            "for photos or was made by shiftseg 0.1.0"
        )
    check_markers(given, "markers" in given)
    if isinstance(model, PhotoModel) and model.bands > GREY:
        # The model is for native bands. Three bands count as a picture unless it is for three.
        space = given.get("color_space", "auto")
        is_picture = space != "native" and (space != "auto" or survey.bands != model.bands)
        _check_suits(model, given["model"], survey.bands, is_picture)
        given = given | {"color_space": "native"}
    elif survey.is_grey and not any(isinstance(given.get(n), tuple) for n in _PER_BAND):
        # Three equal bands are planned as one grey band.
        is_auto = given.get("color_space", "auto") == "auto"
        if is_auto and "range_bandwidth" in given and estimates.standard_range(survey):
            given = given | {"color_space": "luv"}  # Its bandwidth is in a colour picture's unit.
        survey = survey.first_band()
    given = given | {"content": content or content_of(given, survey)}

    if not model and given["content"] == "scene":
        model = bundled_model("scene")
    if isinstance(model, SceneModel):
        plan = _plan_scene(given, survey, grouping, model)
    else:
        plan = _plan_photo(given, survey, grouping, model)
    chosen = detail(given)
    if plan.background:
        check_background(chosen, plan.finds_objects)
    level = None if plan.n_segments or "markers" in given else chosen.get("level", plan.level)
    if plan.grouping_row.seeded and plan.n_segments:
        plan = replace(plan, superpixel_size=survey.count / plan.n_segments, bounds=survey.bounds)
    return replace(plan, level=level, reported=plan.reported | {"content"})


def _plan_scene(given: Settings, survey: Survey, grouping: str, model: SceneModel) -> Plan:
    """The plan for a scene or a volume. It has a filter only if an option asks for one."""
    if given["content"] == "photo":
        raise OptionError(f"the model {given['model']} is for scenes: leave content out")
    shapes_leaves = given.keys() & {"filter", *_FILTER_OPTIONS}
    if shapes_leaves or given.get("color_space") in ("luv", "lab", "rgb"):
        plan = plan_filter(given, survey, grouping)
    elif given.get("device", "cpu") != "cpu" and not isinstance(given["device"], Implied):
        raise OptionError(
            f"device {given['device']} would be ignored: only filters run on a GPU, and a scene "
            "needs none: leave it out, or name a filter"
        )
    else:  # The network finds the leaves in the image itself, so no filter is needed.
        unfiltered = given | {"filter": "none", "color_space": "native", "device": "cpu"}
        plan = plan_filter(unfiltered, Survey.assumed(survey.bands, survey.ndim), grouping)
    if not plan.filter_row:
        plan = replace(plan, reported=frozenset({"filter", "alpha", "spacing", "partial"}))
    if "band_weights" in given and "band_contrast" in given:
        raise OptionError("band_weights would be ignored: band_contrast holds the weights already")
    weights = for_each_band("band_weights", given.get("band_weights", 1), survey.bands)
    is_given = given.keys() >= set(_BAND_OPTIONS)
    estimated = (None, None) if is_given else estimate_bands(survey, weights, model.adapts)
    contrast, centre = (
        for_each_band(name, given.get(name, estimate), survey.bands)
        for name, estimate in zip(_BAND_OPTIONS, estimated, strict=True)
    )
    plan = with_grouping(plan, given, grouping)
    projection, size = Projection.of(survey, contrast, centre), plan.object_size
    if not size and model.adapts and "object_size" in plan.reported:
        size = round(float(model.object_size[0]), 2)
        size = size or estimate_object_size(joined_views(survey.view_pieces), projection)
    zoom, working_pixels = scale_of_scene(size, survey.bounds, survey.bands)
    down, across = (min(step, _MOST_STRETCH if model.adapts else 1) for step in plan.steps[-2:])
    rule = SceneRule(model, projection, (zoom * down, zoom * across))
    if survey.ndim == 3:
        rule = VolumeRule(model, projection, (zoom, zoom), steps=plan.steps)
    return replace(
        plan,
        object_size=size,
        min_size=given.get("min_size", least_size(size, plan.min_size, survey.ndim)),
        working_pixels=working_pixels,
        bounds=survey.bounds if working_pixels else None,
        band_contrast=as_option(contrast),
        band_centre=as_option(centre),
        level=SCENE_LEVEL,
        rule=rule,
        finds_objects=True,
    )


def _plan_photo(given: Settings, survey: Survey, grouping: str, model: PhotoModel | None) -> Plan:
    """The plan for a photo, or for a scene under a model of format 1."""
    for name in given.keys() & {*_BAND_OPTIONS, "object_size"}:
        raise OptionError(f"{name} would be ignored: only the model for scenes reads it")
    if "band_weights" in given and given["content"] == "photo" and survey.bands in (1, 3):
        raise OptionError("band_weights would be ignored in a photo: set content to scene")
    space, is_scene = given.get("color_space", "auto"), given["content"] == "scene"
    # The rule always sees a single band as a grey picture. So does the filter, unless the user
    # names a filter or a unit for colours.
    for_filter, names_unit = dict(given), given.keys() & {"range_bandwidth", "value_range"}
    if survey.bands == 1 and space == "native":
        for_filter.pop("value_range", None)
    elif survey.bands == 1 and space == "auto" and not (names_unit or "filter" in given):
        for_filter["value_range"] = estimates.stretched_range(survey, is_scene)
    plan = plan_filter(for_filter, survey, grouping)
    if survey.bands == 3 and space == "auto" and not (names_unit or plan.encoding.is_picture):
        stretched = {"value_range": estimates.stretched_range(survey)}  # Its range is no usual one.
        plan = plan_filter(given | stretched, survey, grouping)

    # The view is the encoding in which the rule sees the image.
    view, value_range = plan.encoding, plan.value_range
    if view.is_picture:
        view = replace(view, color_space="lab")
    elif survey.bands == 1:
        value_range = given.get("value_range") or estimates.stretched_range(survey, is_scene)
        view = Encoding.of_picture("lab", value_range, 1)
    if model:
        _check_suits(model, given["model"], survey.bands, view.is_picture)
    level = PHOTO_LEVEL
    if model and not model.of_photos:
        level = 0.5  # The model was fitted to the user's labels, so even odds match those.
    elif is_scene:  # A model for photos merges patches into whole things, so it is stopped early.
        level = 0.25
    return replace(
        with_grouping(plan, given, grouping),
        value_range=value_range,
        level=level,
        rule=PhotoRule(model or (bundled_model("photo") if view.is_picture else None), view),
        working_pixels=None if is_scene else WORKING_PIXELS,
        bounds=None if is_scene else survey.bounds,
    )


def _check_suits(model: PhotoModel, path: str, bands: int, is_picture: bool) -> None:
    """Refuse a model that was fitted to another kind of image. One for colour also takes grey."""
    kind = PICTURES if is_picture and bands == 3 else bands
    if model.bands != kind and (model.bands, kind) != (PICTURES, GREY):
        names = {PICTURES: "a colour picture", GREY: "a grey image"}
        fitted, this = (names.get(n, f"an image of {n} native bands") for n in (model.bands, kind))
        raise OptionError(
            f"the model {path} is for {fitted}, and this is {this}: leave the model out, or fit "
            "one to such images"
        )
