"""The header of any image file: from its format's module, or from GDAL if that knows more."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from shiftseg.disk import gdal_names, sidecars
from shiftseg.disk.paths import explaining
from shiftseg.errors import ImageError, MissingExtraError, OptionError
from shiftseg.files.metadata.header import Decoded, Header
from shiftseg.files.metadata.stored_axes import Naming
from shiftseg.files.rasters.formats import SUFFIXES, TIFF, Format, format_of, refuse_unread
from shiftseg.lattice.windows import Window


def read_header(path: Path, naming: Naming) -> Header:
    """Describe an image file without decoding it."""
    name, kind = gdal_names.parse(path), None
    with explaining(path):
        if name.before:
            header = _read_inner(path, naming)
        else:
            kind = format_of(gdal_names.local_file(path))
            if kind in (None, TIFF) and not path.is_dir():  # A camera's raw file may be a TIFF.
                refuse_unread(path)
            own = kind.module.read_header(path, naming) if kind else None
            # Only GDAL reads sidecars, and it reads no stack.
            if kind and kind.has_sidecars and own and not own.stack_axes:
                own = _with_sidecars(path, own, kind, naming)
            header = own or _read_with_gdal(path, naming)
    if header.dtype.kind not in "biuf" or not header.size * header.count:
        raise ImageError(f"{path} holds no image of real numbers, but {header.dtype} values")
    # Only an array's format can hold a stack of one plane, to which a stack's axes may be given.
    is_array = kind and kind.module_name not in ("pillow", "heifs", "tiffs")
    if set(naming.axes or "") & set("itz") and not (header.stack_axes or is_array):
        raise OptionError(f"{path} is one plane, so axes {naming.axes} does not fit: leave it out")
    others = (file for file in header.files if not file.samefile(name.file))
    return replace(header, files=tuple(dict.fromkeys((name.file, *others))))


def _read_inner(path: Path, naming: Naming) -> Header:
    """The header of a data set in a file, or of a file in an archive."""
    found, kind = _read_with_gdal(path, naming), None
    if gdal_names.parse(path).archive and not found.georeference:
        with suppress(KeyError):  # The name is that of a folder in the archive.
            kind = format_of(path)
    # GDAL applies neither a photo's orientation nor its colour profile.
    own = kind.module.read_header(path, naming) if kind and kind.module_name == "pillow" else None
    return own if own and not _adds_to(found, own) else found


def _with_sidecars(path: Path, header: Header, kind: Format, naming: Naming) -> Header:
    """A picture's header, or GDAL's if GDAL finds more about the picture in the files beside it."""
    names = sidecars.listing(path)
    declaring, namesakes = sidecars.declaring(path, names), sidecars.namesakes(path, names or [])
    images = [file for file in namesakes if file.suffix.lower() in SUFFIXES]
    found, naming = None, naming._replace(of_labels=naming.of_labels or header.microscopy)
    if declaring:
        found = _read_with_gdal(path, naming, first_page=True)
    # Satellite vendors name a TIFF's sidecars differently, so GDAL is asked if there may be any.
    elif kind is TIFF and (names is None or namesakes != images or "rpc" in str(names).lower()):
        with suppress(ImportError, OSError, ImageError):  # GDAL lacks the codecs of some slides.
            found = _read_with_gdal(path, naming, first_page=True)
    if not (found and _adds_to(found, header)):
        # A sidecar that GDAL ignored is damaged, unless it belongs to another image of this stem.
        unread = [file for file in declaring if file.suffix.lower() != ".xml"]
        if unread and not any(file.stem == path.stem for file in images):
            raise ImageError(
                f"{unread[0]} lies beside {path} but cannot be read: repair or move it"
            )
        return header
    if not (header.microscopy or found.count < header.count - (header.alpha != "no")):
        return found
    # GDAL misses a microscope's channels, and pages that are bands, so our own header is kept.
    if found.stores_mask:
        header = replace(header, decode=partial(_masked, header.decode, found.decode))
    return replace(
        header,
        stores_mask=found.stores_mask,
        scene=header.scene or found.scene,
        georeference=found.georeference,
        nodata=found.nodata,
        files=header.files + found.files,
    )


def _adds_to(found: Header, own: Header) -> bool:
    """Whether GDAL found a place on the map, or a sidecar with nodata, a mask or band names."""
    declared = found.band_nodata or found.stores_mask or any(found.band_names)
    declared = declared or found.nodata not in (None, own.nodata)
    return bool(found.georeference or (declared and len(found.files) > 1))


def _masked(
    samples: Callable[[Window], Decoded], mask: Callable[[Window], Decoded], window: Window
) -> Decoded:
    return samples(window)[0], mask(window)[1]


def _read_with_gdal(path: Path, naming: Naming, *, first_page: bool = False) -> Header:
    try:
        from shiftseg.files.rasters import gdal
    except MissingExtraError as error:
        raise MissingExtraError(
            f"{path} is georeferenced, has nodata in a file beside it, or is in a format that only "
            f"GDAL may know; {error}"
        ) from error
    if header := gdal.read_header(path, naming, first_page=first_page):
        return header
    if gdal_names.parse(path).archive:
        raise ImageError(f"{path} is no image that GDAL can read in an archive: unpack it")
    if owner := gdal.image_described_by(path):
        raise ImageError(f"{path} only describes an image: name {owner}")
    what = "a folder, not an image" if path.is_dir() else "not an image in a format that is known"
    raise ImageError(f"{path} is {what}: name a PNG, JPEG, TIFF or another raster that GDAL opens")
