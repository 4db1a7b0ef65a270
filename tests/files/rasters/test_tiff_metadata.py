"""Pixel sizes, channel names and positions in microscopes' TIFF files."""

import numpy as np
import pytest
import tifffile

from shiftseg import read_image, region_statistics, write_image
from shiftseg.errors import ImageError
from shiftseg.files.rasters import tiffs

GREY = np.arange(24 * 32, dtype=np.uint16).reshape(24, 32)


def size_of(tmp_path, **options):
    tifffile.imwrite(tmp_path / "a.tif", GREY, **options)
    return read_image(tmp_path / "a.tif").header.pixel_size


@pytest.mark.parametrize(
    ("unit", "microns"),
    [("pm", 1e-6), ("Pm", 1e21), ("Å", 1e-4), ("mm", 1e3), ("Mm", 1e12), ("dm", 1e5),
     ("dam", 1e7), ("in", 25_400), ("thou", 25.4), ("ft", 304_800), ("pt", 352.7778)],
)  # fmt: skip
def test_ome_units(tmp_path, unit, microns):
    metadata = {"PhysicalSizeX": 2, "PhysicalSizeXUnit": unit, "PhysicalSizeY": 3}
    assert size_of(tmp_path, ome=True, metadata=metadata) == pytest.approx((3, 2 * microns))


@pytest.mark.parametrize(
    ("units", "size"),
    [
        ({"unit": "nm", "yunit": "um"}, (0.25, 0.0005)),
        ({"unit": r"\u00B5m", "yunit": "mm"}, (250, 0.5)),
        ({"unit": r"\u00C5"}, (0.25e-4, 0.5e-4)),
        ({"unit": "inch"}, (6350, 12_700)),
        ({"unit": "Micrometers"}, (0.25, 0.5)),
        ({"unit": "um", "yunit": "sec"}, None),
        ({"unit": "pixel"}, None),
    ],
)
def test_imagej_units(tmp_path, units, size):
    found = size_of(tmp_path, imagej=True, resolution=(2, 4), metadata=units)
    assert found == (size and pytest.approx(size))


@pytest.mark.parametrize(
    ("resolution", "unit", "side"),
    [(40_000, "centimeter", 0.25), (50_800, "inch", 0.5), (500, "millimeter", 2),
     (4, "micrometer", 0.25), (72, "inch", None), (600, "inch", None), (118, "centimeter", None),
     (40_000, "none", None)],
)  # fmt: skip
def test_a_resolution_counts_unless_it_is_one_for_print(tmp_path, resolution, unit, side):
    found = size_of(tmp_path, resolution=[resolution] * 2, resolutionunit=unit)
    assert found == (side and pytest.approx((side, side)))


def test_the_resolution_of_a_tiff_that_gdal_reads_and_writes(tmp_path):
    scaling = '<GDALMetadata><Item name="SCALE" sample="0" role="scale">2</Item></GDALMetadata>'
    options = {"resolutionunit": "centimeter", "extratags": [(42112, "s", 0, scaling)]}
    assert size_of(tmp_path, resolution=(20_000, 40_000), **options) == (0.25, 0.5)
    image = read_image(tmp_path / "a.tif")
    write_image(tmp_path / "b.tif", image.pixels, image)
    header = read_image(tmp_path / "b.tif").header
    assert (header.pixel_size, header.band_scaling) == ((0.25, 0.5), ((2, 0, None),))


def test_a_pyramid_has_areas_in_microns(tmp_path, rgb):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        options = {"tile": (16, 16), "resolutionunit": "centimeter", "metadata": None}
        file.write(rgb, resolution=(40_000, 40_000), **options)
        file.write(rgb[::2, ::2], resolution=(20_000, 20_000), subfiletype=1, **options)
    table = region_statistics(np.ones((24, 32), int), read_image(tmp_path / "a.tif"))
    assert table["area_um2"] == pytest.approx([24 * 32 / 16])


@pytest.mark.parametrize(("orientation", "size"), [(3, (0.25, 0.5)), (6, (0.5, 0.25))])
def test_a_pixel_turns_with_its_image(tmp_path, orientation, size):
    options = {"resolution": (2, 4), "extratags": [(274, "H", 1, orientation)]}
    assert size_of(tmp_path, imagej=True, metadata={"unit": "um"}, **options) == size


@pytest.mark.parametrize(
    ("dyes", "names"),
    [
        (("DAPI", "Cy3", "Cy5"), ("DAPI", "Cy3", "Cy5")),
        (("DAPI", "Cy5", "Cy5"), ("DAPI", "CD4", "CD8")),
    ],
)
def test_qptiff_channels(tmp_path, dyes, names):
    with tifffile.TiffWriter(tmp_path / "a.qptiff") as file:
        for number, (dye, marker) in enumerate(zip(dyes, ("", "CD4", "CD8"), strict=True)):
            description = (
                '<?xml version="1.0" encoding="utf-16"?><PerkinElmer-QPI-ImageDescription>'
                f"<Name>{dye}</Name><Biomarker>{marker}</Biomarker>"
                "</PerkinElmer-QPI-ImageDescription>"
            )
            file.write(
                GREY + number, description=description, software="PerkinElmer-QPI", metadata=None
            )
    image = read_image(tmp_path / "a.qptiff", bands=names[2])
    assert image.band_names == names
    assert np.array_equal(image.pixels, GREY + 2)


def ome(uuid, body):
    return (
        f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="{uuid}">{body}</OME>'
    )


def positions(count, channels):
    """The XML of an acquisition with a file for each position and channel."""
    return "".join(
        f'<Image ID="Image:{n}"><Pixels ID="Pixels:{n}" DimensionOrder="XYCZT" Type="uint16" '
        f'SizeX="32" SizeY="24" SizeC="{channels}" SizeZ="1" SizeT="1" '
        f'PhysicalSizeX="{n + 1}" PhysicalSizeY="{n + 1}">'
        + "".join(f'<Channel ID="Channel:{n}:{c}" Name="dye{n}{c}"/>' for c in range(channels))
        + "".join(
            f'<TiffData FirstC="{c}" IFD="0" PlaneCount="1">'
            f'<UUID FileName="{n}{c}.ome.tif">urn:uuid:{n}{c}</UUID></TiffData>'
            for c in range(channels)
        )
        + "</Pixels></Image>"
        for n in range(count)
    )


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("kept_in", ["each", "companion", "first"])
def test_a_position_among_others_is_read_by_itself(tmp_path, channels, kept_in):
    body = positions(3, channels)
    holder = tmp_path / ("all.companion.ome" if kept_in == "companion" else "00.ome.tif")
    holder.write_text(ome("urn:uuid:all", body))
    link = f'<BinaryOnly MetadataFile="{holder.name}" UUID="urn:uuid:all"/>'
    for n, c in np.ndindex(2, channels):  # The third position's files are gone.
        path = tmp_path / f"{n}{c}.ome.tif"
        text = ome(f"urn:uuid:{n}{c}", body if kept_in == "each" or path == holder else link)
        tifffile.imwrite(path, GREY + 10 * n + c, description=text, metadata=None)
    image = read_image(tmp_path / "10.ome.tif")
    assert np.array_equal(image.samples, np.dstack([GREY + 10 + c for c in range(channels)]))
    assert (image.band_names, image.header.pixel_size) == (("dye10", "dye11")[:channels], (2, 2))
    files = {tmp_path / f"1{c}.ome.tif" for c in range(channels)}
    assert set(image.source.files) == files | (set() if kept_in == "each" else {holder})
    window = slice(3, 9), slice(5, 20)
    assert np.array_equal(image.source.read(window).samples, image.samples[window])


def test_positions_in_one_file_are_a_stack(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        file.write(GREY)
        file.write(GREY)
    with pytest.raises(ImageError, match="stack of 2"):
        read_image(tmp_path / "a.ome.tif")


@pytest.mark.parametrize("command", ["segment", "smooth"])
@pytest.mark.parametrize("huge", [False, True])
def test_outputs_made_in_tiles_are_strips_as_imagej_needs(cli, rng, monkeypatch, command, huge):
    planes = rng.integers(0, 99, (2, 70, 90), np.uint16)
    metadata = {"axes": "CYX", "unit": "um"}
    tifffile.imwrite("a.tif", planes, imagej=True, resolution=(2, 4), metadata=metadata)
    method = ["--filter", "bilateral"] + ["--grouping", "components"] * (command == "segment")
    cli(command, "a.tif", "-o", "whole.tif", *method)
    monkeypatch.setattr("shiftseg.files.writing.storing._WINDOW_SIDE", 32)
    if huge:
        monkeypatch.setattr(tiffs, "_MOST_CLASSIC_BYTES", 0)
    cli(command, "a.tif", "-o", "tiled.tif", "--tile-size", 40, *method)
    with tifffile.TiffFile("tiled.tif") as file:
        assert file.pages.first.is_tiled == file.is_bigtiff == huge
    tiled, whole = read_image("tiled.tif"), read_image("whole.tif")
    assert np.array_equal(tiled.pixels, whole.pixels)
    assert tiled.header.pixel_size == (0.25, 0.5)
