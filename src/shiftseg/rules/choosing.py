"""Which rule merges an image, and whether a user's model suits it."""

from shiftseg.errors import OptionError
from shiftseg.rules.photo import GREY, PICTURES, Model


def kind_of(bands: int, is_picture: bool) -> int:
    """The `bands` of the narrowest model that suits an image."""
    return PICTURES if is_picture and bands == 3 else bands


def describe_kind(bands: int) -> str:
    names = {PICTURES: "a colour picture", GREY: "a grey image"}
    return names.get(bands, f"an image of {bands} native bands")


def check_suits(model: Model, path: str, bands: int, is_picture: bool) -> None:
    kind = kind_of(bands, is_picture)
    if model.bands != kind and (model.bands, kind) != (PICTURES, GREY):
        raise OptionError(
            f"the model {path} is for {describe_kind(model.bands)}, and this is "
            f"{describe_kind(kind)}: leave the model out, or fit one to such images"
        )
