"""Tables of segments: what is wanted, how it is measured, and the public functions.

A `Measurer` gives the `Rows` of a whole frame, or of `Parts` that were measured in tiles. The
*kinds* of output that it makes are "stats", "polygons" and "adjacency".
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from shiftseg.arrays import Array
from shiftseg.errors import OptionError
from shiftseg.files.metadata.bands import names_of, pick
from shiftseg.files.metadata.header import Header
from shiftseg.files.reading.class_maps import ClassMap, as_classes, files_of, open_classes
from shiftseg.files.reading.handed_in import Pair, paired
from shiftseg.files.reading.source import Image, Source
from shiftseg.files.vectors.drivers import Features
from shiftseg.lattice.windows import Tile, Window, corner_of, shape_of
from shiftseg.measure import columns
from shiftseg.measure.columns import Table
from shiftseg.measure.frames import Position, Rows, in_series, over_frames
from shiftseg.regions.features import FEATURES, NormalisedDifference, Parts, measure
from shiftseg.runtime.devices import on_host


@dataclass(frozen=True)
class Wanted:
    """What to measure besides the plain statistics. See `region_statistics` for the meanings."""

    features: Sequence[str] = ()
    indices: Mapping[str, Any] = field(default_factory=dict)
    classes: Any = None
    class_field: str | None = None
    zones: Source | None = None
    """For a column `zone`, in which 0 is no zone."""
    simplify: float = 0
    band_names: Sequence[str] | None = None
    columns: Sequence[str] = ()
    """The columns to write, if not all. A `*` in a name stands for any text."""

    def __post_init__(self) -> None:
        given = self.features.split(",") if isinstance(self.features, str) else self.features
        names = [str(name).strip().replace("neighbors", "neighbours") for name in given]
        if unknown := [name for name in names if name not in FEATURES]:
            raise OptionError(f"features must be among {', '.join(FEATURES)}, not '{unknown[0]}'")
        object.__setattr__(self, "features", tuple(name for name in FEATURES if name in names))
        if not isinstance(self.indices, Mapping):
            raise OptionError("indices must give two bands for each name: {'ndvi': ('B8', 'B4')}")
        is_number = isinstance(self.simplify, int | float | np.number)
        if not is_number or isinstance(self.simplify, bool) or not 0 <= self.simplify < math.inf:
            raise OptionError(f"simplify must be 0 or more pixels, not {self.simplify!r}")
        if self.class_field is not None and self.classes is None:
            raise OptionError("class_field would be ignored: give classes too")

    @property
    def files(self) -> tuple[Path, ...]:
        """The files that are read for it, and so may never be replaced."""
        return files_of(self.classes) + files_of(self.zones)

    @property
    def record(self) -> dict[str, Any]:
        """What differs from the defaults, for an output's record. A file is a `Path` in it."""
        given = {each.name: getattr(self, each.name) for each in fields(self)}
        for name in ("classes", "zones"):
            given[name] = next(iter(files_of(given[name])), given[name] is not None)
        return {name: value for name, value in given.items() if value}


@dataclass(frozen=True)
class Measurer:
    """A `Wanted` that has been checked against one image. It can be sent to another process."""

    wanted: Wanted
    kinds: Collection[str]
    header: Header
    names: tuple[str, ...]
    """The names of the bands, and then those of the indices."""
    indices: tuple[NormalisedDifference, ...]
    overlays: Mapping[str, ClassMap]
    """The maps of classes and zones, by the name of their column."""

    @classmethod
    def of(cls, wanted: Wanted, kinds: Collection[str], header: Header) -> Self:
        if "polygons" in kinds and "z" in header.axes:
            raise OptionError("a volume has no polygons: write its statistics, or pick one slice")
        names = _band_names(wanted, header)
        indices = tuple(_index(*each, names, header) for each in wanted.indices.items())
        names += tuple(wanted.indices)
        if len({name.casefold() for name in names}) < len(names) and indices:
            raise OptionError("an index needs a name that no band and no other index has")
        overlays = {}
        if wanted.classes is not None:
            overlays["class"] = open_classes(wanted.classes, "classes", wanted.class_field, header)
        if wanted.zones:
            overlays["zone"] = open_classes(wanted.zones, "zones", None, header)
        return cls(wanted, kinds, header, names, indices, overlays)

    def frame(self, labels: Array, pixels: Array, at: Position) -> Rows:
        """Measure the whole of the frame `at`."""
        framed, polygons = np.pad(labels, 1), None
        parts = self.parts(framed, pixels, Tile.whole(labels.shape).core, at)
        if "polygons" in self.kinds:
            from shiftseg.files.vectors.outlines import features_of

            # A later frame may have a segment in pieces, and all must be of one type.
            place, multi = self.header.georeference, bool(at)
            polygons = features_of(framed, place, self.wanted.simplify, multi=multi)
        return self.rows(parts, polygons, at)

    def parts(self, framed: Array, pixels: Array, core: Window, at: Position) -> Parts:
        """Measure the window `core` of the frame `at`. See `regions.features.measure`."""
        features = set(self.wanted.features)
        if "adjacency" in self.kinds:
            features.add("neighbours")
        window = in_series(core, at)
        overlays = {
            name: each.read(window).reshape(shape_of(core)) for name, each in self.overlays.items()
        }
        return measure(framed, pixels, corner_of(core), features, self.indices, overlays)

    def rows(
        self,
        parts: Parts,
        polygons: Features | None,
        at: Position,
        means_of: Callable[[Array], Array] | None = None,
    ) -> Rows:
        """The rows of whole segments.

        If `parts` holds only some of the frame's segments, `means_of` must give the bands' means
        for any of its labels, since neighbours may be among the others.
        """
        sums, features = parts["sums"], self.wanted.features
        table, sizes = columns.plain_columns(columns.Figures.of(sums), self.header)
        if "shape" in features:
            table |= columns.shape_columns(parts, sizes)
        table |= columns.band_columns(parts, self.names, features)
        if "neighbours" in features:
            means_of = means_of or (lambda labels: sums.mean[np.searchsorted(sums.label, labels)])
            table |= columns.neighbour_columns(parts, sizes, self.names, means_of)
        if "zone" in self.overlays:
            table["zone"] = np.nan_to_num(parts["zone"].majority(sums.label)[0]).astype(np.int64)
        if overlay := self.overlays.get("class"):
            commonest, pixels = parts["class"].majority(sums.label)
            table |= {"class": overlay.shown(commonest), "class_share": pixels / sums.size}
        has_pairs = "adjacency" in self.kinds
        pairs = self.placed(columns.adjacency_columns(parts, sizes), at) if has_pairs else None
        return Rows(self.placed(table, at), polygons, pairs)

    def placed(self, table: Table, at: Position) -> Table:
        """A frame's table with the columns that say which frame it is."""
        position: Table = {axis: np.full(len(table["label"]), index) for axis, index in at.items()}
        if "t" in at and (interval := self.header.frame_interval):
            position["time_s"] = position["t"] * interval
        # These columns follow `label`, and replace any of the same name.
        return {"label": table["label"]} | position | table | position


@on_host
def region_statistics(
    labels: ArrayLike,
    image: Image | ArrayLike,
    *,
    features: Sequence[str] = (),
    indices: Mapping[str, Sequence[str | int]] | None = None,
    classes: Any = None,
    class_field: str | None = None,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    channel_axis: int | None = None,
    band_names: Sequence[str] | None = None,
) -> dict[str, Array]:
    """Measure each segment's size, perimeter, centroid and box, and its values in every band.

    Args:
        labels: Integers, with the image's axes but that of its bands.
        image: (H, W) or (H, W, C), or as `axes` says. One from `read_image`, or of xarray, adds
            its axes, its band names, and sizes in map units or microns.
        features: More columns: any of "shape", "texture", "neighbours", "median" and "sum".
        indices: Normalised differences to measure like bands, as in `{"ndvi": ("B8", "B4")}`.
        classes: Adds each segment's commonest `class`, and its `class_share`. It is an array like
            the labels, a GeoDataFrame, or the path of a raster or of polygons, in any CRS.
        class_field: The attribute of those polygons that holds the class, if they have several.
        axes: A letter for each of the image's axes, as for `segment`: "zyx", "tyxc".
        spacing: A pixel's size along z, y and x, or along y and x, in place of the file's.
        channel_axis: The axis of an array's bands, if it is not the last.
        band_names: What follows `mean_`, `std_`, `min_` and `max_` in the columns of each band.

    Returns:
        Columns by name, as `pandas.DataFrame` takes them, with a row for each label but 0, and in
        a series for each frame.

    Example:
        >>> table = region_statistics([[1, 1, 2]], [[10, 20, 7]], features=["neighbours"])
        >>> table["pixels"].tolist(), table["mean_b1"].tolist(), table["neighbours"].tolist()
        ([2, 1], [15.0, 7.0], [1, 1])
    """
    wanted = Wanted(features or (), indices or {}, classes, class_field, band_names=band_names)
    pair = paired(labels, image, axes=axes, spacing=spacing, channel_axis=channel_axis, crop=True)
    return stacked(each.table for each in measure_in_memory(pair, wanted))


@on_host
def adjacency(
    labels: ArrayLike,
    image: Image | ArrayLike | None = None,
    *,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    channel_axis: int | None = None,
) -> dict[str, Array]:
    """List the pairs of segments that share a side of a pixel, each pair once.

    The arguments are those of `region_statistics`. The image gives only its axes and units.

    Returns:
        The columns `label`, `neighbour` (the higher label) and `sides` (how many they share), and
        the size of their `boundary` where that of a pixel is known.

    Example:
        >>> pairs = adjacency([[1, 2], [1, 2], [0, 3]])
        >>> pairs["label"].tolist(), pairs["neighbour"].tolist(), pairs["sides"].tolist()
        ([1, 2], [2, 3], [2, 1])
    """
    pair = paired(labels, image, axes=axes, spacing=spacing, channel_axis=channel_axis, crop=True)
    rows = measure_in_memory(pair, Wanted(), ["adjacency"])
    return stacked(each.adjacency or {} for each in rows)


def measure_in_memory(
    pair: Pair, wanted: Wanted, kinds: Collection[str] = ("stats",)
) -> Iterator[Rows]:
    """Yield the rows of each frame."""
    image = pair.read()
    # Only reading settles whether a fourth band is alpha, which is not measured.
    header = replace(pair.header, count=image.header.count, alpha=image.header.alpha)
    wanted = replace(wanted, classes=as_classes(wanted.classes, "classes", pair.image))
    measurer, pixels = Measurer.of(wanted, kinds, header), image._measurable()
    return over_frames(
        lambda at: [measurer.frame(pair.labels[*at.values()], pixels[*at.values()], at)], header
    )


def stacked(tables: Iterable[Table]) -> Table:
    """Tables with the same columns, one below the other. There must be at least one."""
    held = list(tables)
    return {name: np.concatenate([table[name] for table in held]) for name in held[0]}


def _band_names(wanted: Wanted, header: Header) -> tuple[str, ...]:
    names, given = names_of(header), wanted.band_names
    if given is not None and not len(given) == len(set(given)) == len(names):
        raise OptionError(f"band_names must be {len(names)} different names, not {given!r}")
    return names if given is None else tuple(map(str, given))


def _index(name: str, bands: Any, names: Sequence[str], header: Header) -> NormalisedDifference:
    picks = pick(bands, names)
    if len(picks) != 2:
        raise OptionError(f"the index {name} needs two bands, not {bands!r}")
    scaling = tuple(
        header.band_scaling[band][:2] if header.band_scaling else (1, 0) for band in picks
    )
    return NormalisedDifference((picks[0], picks[1]), scaling)
