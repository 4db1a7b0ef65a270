"""Measuring a user's own polygons: each on its own, with its attributes and its outline.

Each polygon is called a *parcel*. It has the pixels whose centres it covers or, if there are none,
those that it touches. Only the tiles of the image that hold parcels are read.
"""

from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.batch.staging import staged
from shiftseg.errors import OptionError, require
from shiftseg.files.metadata.header import Header
from shiftseg.files.reading.source import Source
from shiftseg.files.vectors import vector_masks
from shiftseg.files.vectors.drivers import RESERVED_COLUMNS
from shiftseg.files.vectors.outlines import as_they_are
from shiftseg.files.vectors.tables import as_column
from shiftseg.lattice.windows import Grid, Tile, shape_of, within
from shiftseg.measure.columns import Figures, Table, plain_columns
from shiftseg.measure.frames import Position, Rows, in_series, positions
from shiftseg.measure.segment_tables import Measurer, Wanted
from shiftseg.regions.features import Parts, contacts, joined
from shiftseg.regions.tallies import Tally
from shiftseg.runtime import threads

shapely = require("shapely", "geo")

_SLICES_AT_ONCE = 8
_SLIVER = 1e-3  # in pixels. Rounding makes neighbours overlap by less than this.
_FROM_OUTLINES = ("x", "y", "area", "perimeter", "centroid")
"""Columns that begin with these words are measured on the polygons, and not on their pixels."""


def measure_parcels(
    parcels: Any, image: Source, wanted: Wanted, kinds: Collection[str], side: int, folder: Path
) -> Iterator[Rows]:
    """Yield, for each frame, a row for each row of a GeoDataFrame. `folder` is for scratch."""
    if wanted.simplify:
        raise OptionError("simplify would be ignored, as the polygons keep their own outlines")
    image = staged(image, side, folder).settled()
    header, what = image.header, "the layer to measure"
    shapes = _Shapes(vector_masks.in_pixels(parcels.geometry, header, what).to_numpy())
    vector_masks.numbers_on(shapes.bounds, header, what)  # It refuses a layer that lies elsewhere.
    measurer = Measurer.of(wanted, kinds, header)
    sides = (_SLICES_AT_ONCE, side, side)[-len(header.frame_shape) :]
    tiles = Grid.regular(header.frame_shape, sides).tiles
    outlines = as_they_are(parcels.geometry) if "polygons" in kinds else None
    figures = shapes.columns(header) if len(sides) == 2 else {}
    for at in positions(header):
        parts = _measure_frame(shapes, image, measurer, at, tiles)
        table, _, pairs = measurer.rows(parts, None, at)
        table = measurer.placed(_with_missing_rows(table, len(parcels)) | figures, at)
        yield Rows(_with_attributes(table, parcels), outlines, pairs)


class _Shapes:
    """Parcels whose x and y are the image's columns and rows. Parcel `i` has the label `i + 1`."""

    def __init__(self, shapes: Array) -> None:
        self.shapes = shapely.make_valid(shapes)  # A crossed outline's loops would cancel in area.
        self.bounds = shapely.bounds(self.shapes)
        left, top, right, bottom = self.bounds.T
        self.top_left = np.column_stack([top, left])
        self.bottom_right = np.column_stack([bottom, right])
        cores = shapely.buffer(self.shapes, -_SLIVER, join_style="bevel")
        one, other = shapely.STRtree(cores).query(cores, "intersects")
        # A parcel that may share pixels with another is measured alone. Those are points and lines,
        # which have no core, and parcels that overlap.
        self.alone = shapely.is_empty(cores)
        self.alone[one[one != other]] = True

    def framed(self, rows: Array, tile: Tile, touched: bool = False) -> Array:
        """The labels of these parcels in a tile, with one more pixel on each side.

        With `touched`, a parcel has every pixel that it touches.
        """
        window = tile.grown(1, 1)
        plane = vector_masks.burn(self.shapes[rows], rows + 1, window[-2:], touched=touched)
        pairs = zip(window, tile.core, strict=True)
        lacking = [(wide.start == own.start, wide.stop == own.stop) for wide, own in pairs]
        return np.pad(np.broadcast_to(plane, shape_of(window)), np.array(lacking, int))

    def box(self, rows: Array, tile: Tile) -> Tile:
        """The part of a tile that holds these parcels."""
        low, high = self.top_left[rows].min(axis=0), self.bottom_right[rows].max(axis=0)
        sides = (
            slice(int(max(own.start, start - 1)), int(min(own.stop, stop + 1)))
            for own, start, stop in zip(tile.core[-2:], low, high, strict=True)
        )
        return Tile((*tile.core[:-2], *sides), tile.image_shape)

    def columns(self, header: Header) -> Table:
        """The sizes and places that the outlines themselves give."""

        def lengths(sides: Array) -> Array:
            owners = shapely.get_coordinates(self.shapes, return_index=True)[1]
            scaled = shapely.transform(self.shapes, lambda points: points * sides[owners, ::-1])
            return np.asarray(shapely.length(scaled))

        centroids = shapely.bounds(shapely.centroid(self.shapes))[:, 1::-1] - 0.5
        area, box = shapely.area(self.shapes), (self.top_left, self.bottom_right)
        table, _ = plain_columns(Figures(area, area, centroids, *box, lengths), header)
        kept = (name for name in table if name.split("_")[0] in _FROM_OUTLINES)
        return {name: table[name] for name in kept if not {"start", "stop"} & {*name.split("_")}}


def _measure_frame(
    shapes: _Shapes, image: Source, measurer: Measurer, at: Position, tiles: list[Tile]
) -> Parts:
    def measure(wanted: Array, touched: bool, tile: Tile) -> list[Parts]:
        rows = np.flatnonzero(wanted & vector_masks.meeting(shapes.bounds, tile.core))
        if not len(rows):
            return []
        window = shapes.box(rows, tile).span
        pixels = image.read(in_series(window, at))._measurable().reshape(*shape_of(window), -1)
        alone, found = shapes.alone[rows] | touched, []
        for group in filter(len, [rows[~alone], *rows[alone, None]]):
            box = shapes.box(group, tile)
            frame, own = shapes.framed(group, box, touched), pixels[within(box.span, window)]
            found.append(measurer.parts(frame, own, box.core, at))
        return [joined(found)]

    def measure_all(wanted: Array, touched: bool) -> list[Parts]:
        found = threads.run_all(partial(measure, wanted, touched), tiles, "measuring")
        return [parts for each in found for parts in each]

    def touching(tile: Tile) -> Tally:
        rows = np.flatnonzero(vector_masks.meeting(shapes.bounds, tile.grown(1, 1)))
        return contacts(shapes.framed(rows, tile))

    missed = np.ones(len(shapes.shapes), bool)
    parts = joined(measure_all(missed, touched=False))
    missed[parts["sums"].label - 1] = False
    parts = joined([parts, *measure_all(missed, touched=True)])
    if "neighbours" in parts:  # Parcels that were measured apart may be neighbours too.
        parts["neighbours"] = Tally.joined(threads.run_all(touching, tiles))
    return parts


def _with_missing_rows(table: Table, count: int) -> Table:
    """The table with empty rows for the parcels that lie off the image."""
    if len(rows := table["label"] - 1) == count:
        return table
    whole = {}
    for name, values in table.items():
        blank = 0 if name == "pixels" else None if values.dtype == object else np.nan
        whole[name] = np.full(count, blank)
        whole[name][rows] = values
    return whole | {"label": np.arange(1, count + 1)}


def _with_attributes(table: Table, parcels: Any) -> Table:
    """The table with the parcels' attributes. One whose name is taken gets an ending."""
    taken = {name.casefold() for name in (*table, "file", *RESERVED_COLUMNS)}
    own = {}
    # GeoPandas reads an attribute of a Parquet file as the index, if it was saved from one.
    parcels = parcels.reset_index(
        [key for key in parcels.index.names if key and key not in parcels]
    )
    for name, column in parcels.drop(columns=parcels.geometry.name).items():
        while name.casefold() in taken:
            name += "_input"
        taken.add(name.casefold())
        values = as_column(column)
        # GDAL holds no times finer than milliseconds.
        own[name] = values.astype("M8[ms]") if values.dtype.kind == "M" else values
    return {"label": table["label"]} | own | table
