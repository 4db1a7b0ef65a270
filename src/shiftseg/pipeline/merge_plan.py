"""What `merge` settles before it looks at any pixel but the survey's."""

from dataclasses import dataclass

from shiftseg.errors import OptionError
from shiftseg.image import estimates
from shiftseg.image.encoding import Encoding
from shiftseg.image.intake import Raster
from shiftseg.image.survey import Survey, Surveyor
from shiftseg.merging.graph import Rule
from shiftseg.merging.mumford_shah import MumfordShah
from shiftseg.options import Settings
from shiftseg.pipeline.planning import MIN_SIZE, Plan, content_of, is_scene, plan_filter
from shiftseg.rules.photo import GREY, PICTURES, Model, bundled_model, read_model


@dataclass(frozen=True)
class MergePlan:
    """How an image is merged. It holds for any tile too, and can be sent to another process."""

    first_stage: Plan
    """The filter, after which the leaves are found."""
    view: Encoding
    """How the rule sees the unfiltered image: a picture in Lab, any other image natively."""
    rule: Rule
    settings: Settings
    """Every option as it was resolved, with `content`, `min_size`, and `level` or `n_segments`."""

    @property
    def is_photo(self) -> bool:
        return bool(self.settings["content"] == "photo")

    def bands_of(self, raster: Raster) -> Raster:
        """The raster with the bands that the plan is for: just one, if its three are equal."""
        return Raster(raster.pixels[..., : len(self.view.scale)], raster.valid)


def is_grey(raster: Raster) -> bool:
    """Whether there are three bands, equal wherever there is data. It must hold in every tile."""
    if raster.pixels.shape[2] != 3:
        return False
    for rows in (slice(None, None, 61), slice(None)):  # a few rows settle it for most pictures
        red, green, blue = raster.pixels[rows].transpose(2, 0, 1)
        if (((red != green) | (red != blue)) & raster.valid[rows]).any():
            return False
    return True


def plan_merge(given: Settings, survey: Survey | Surveyor, bands: int, grey: bool) -> MergePlan:
    """Settle every option. `survey` and `bands` leave alpha out; `grey` is from `is_grey`."""
    model = read_model(given["model"]) if "model" in given else None
    space = given.get("color_space", "auto")
    if model and model.bands > GREY:
        # Three bands are taken natively for a model of three, and are otherwise a picture.
        is_picture = space != "native" and (space != "auto" or bands != model.bands)
        _check_suits(model, given, bands, is_picture)
        given = given | {"color_space": "native"}
    elif grey and not isinstance(given.get("range_bandwidth"), tuple):
        if space == "auto" and "range_bandwidth" in given and estimates.standard_range(survey):
            given = given | {"color_space": "luv"}  # the unit of three channels
        survey, bands = _first_band(survey), 1

    for_filter = dict(given)
    if bands == 1 and space == "native":
        for_filter.pop("value_range", None)  # only the rule reads it
    elif (
        bands == 1
        and space == "auto"
        and not {"filter", "range_bandwidth", "value_range"} & given.keys()
    ):
        for_filter["value_range"] = estimates.grey_range(survey, is_scene(given))
    return _completed(plan_filter(for_filter, survey, bands, "merge"), given, survey, model)


def plan_after(first_stage: Plan, given: Settings, survey: Survey | Surveyor) -> MergePlan:
    """Settle the options for an image that is already filtered."""
    model = read_model(given["model"]) if "model" in given else None
    return _completed(first_stage, given, survey, model)


def _completed(
    first_stage: Plan, given: Settings, survey: Survey | Surveyor, model: Model | None
) -> MergePlan:
    encoding, settings = first_stage.encoding, first_stage.settings | {"grouping": "merge"}
    bands = len(encoding.scale)
    if encoding.is_picture:
        view = Encoding("lab", encoding.offset, encoding.scale)
    elif bands == 1:
        black, white = settings["value_range"] = given.get("value_range") or estimates.grey_range(
            survey, is_scene(given)
        )
        view = Encoding("lab", (black,), (255 / (white - black),))
    else:
        view = encoding
    if model:
        _check_suits(model, given, bands, view.is_picture)
        settings["model"] = given["model"]

    content = settings["content"] = content_of(given, bands)
    settings["min_size"] = given.get("min_size", MIN_SIZE)
    rule: Rule = model or (bundled_model() if view.is_picture else MumfordShah())
    settings |= detail(given) or {"level": rule.default_level(content == "photo")}
    return MergePlan(first_stage, view, rule, settings)


def detail(given: Settings) -> Settings:
    """Whichever of `n_segments` and `level` is given."""
    chosen: Settings = {name: given[name] for name in ("n_segments", "level") if name in given}
    if len(chosen) > 1:
        raise OptionError("n_segments and level both set the detail: give one of them")
    return chosen


def kind_of(bands: int, is_picture: bool) -> int:
    """The `bands` of the narrowest model that suits an image."""
    return PICTURES if is_picture and bands == 3 else bands


def describe_kind(bands: int) -> str:
    return {PICTURES: "a colour picture", GREY: "a grey image"}.get(
        bands, f"an image of {bands} native bands"
    )


def _check_suits(model: Model, given: Settings, bands: int, is_picture: bool) -> None:
    kind = kind_of(bands, is_picture)
    if model.bands != kind and (model.bands, kind) != (PICTURES, GREY):
        raise OptionError(
            f"the model {given['model']} is for {describe_kind(model.bands)}, and this is "
            f"{describe_kind(kind)}: leave the model out, or fit one to such images"
        )


def _first_band(survey: Survey | Surveyor) -> Survey:
    return Survey(
        survey.dtype, survey.low[:1], survey.high[:1], survey.values[:1], survey.steps[:1]
    )
