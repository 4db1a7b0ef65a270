"""The small pieces of an image that each get one class, and the numbers that describe them.

The *cells* are the smallest regions of the image's hierarchy, cut by a grid so that none is large.
Each is described by its own pixels, by the segments that hold it at several levels, and by its
surroundings. *Brightness* here is the bands' first principal component.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from shiftseg.arrays import Array, Floats, Labels, Planes, Valid
from shiftseg.errors import ImageError, OptionError, require
from shiftseg.files.reading.source import Source
from shiftseg.hierarchies.hierarchy import Hierarchy
from shiftseg.image.axes import arranged, label_axes
from shiftseg.image.blur import blur
from shiftseg.image.intake import take_in
from shiftseg.image.projection import Projection
from shiftseg.image.raster import Raster
from shiftseg.options import Settings, checked, detail
from shiftseg.pipeline.segmenting import image_hierarchy
from shiftseg.regions.adjacency import adjacency
from shiftseg.regions.pieces import first_pixels, pieces_of_both
from shiftseg.regions.sums import pooled, region_sums
from shiftseg.runtime.threads import run_all

_OF_ONE_IMAGE = ("alpha", "partial", "spacing", "device")  # A recipe does not keep these options.
_LEVELS = 0.2, 0.45, 0.7  # The segments that hold a cell at these levels describe it too.
_REACHES = 1, 3  # The surroundings are averaged on grids whose squares are so many cells wide.
_FEWEST_CELLS, _MOST_CELLS, _WIDEST_CELL = 1 << 12, 1 << 17, 8
_MOST_COMPONENTS, _SAMPLED_PIXELS = 12, 1 << 14
_FINE, _COARSE = 1.5, 4.0  # in pixels: the blurs between which texture is measured

# The columns of a cell's sums. All but `_CONTRAST` are sums over its pixels.
_SIZE = 0
_CONTRAST = 1  # the length of each of its boundaries, times the level at which that vanishes
_SQUARES = 2  # squared brightness
_STEPS = 3  # absolute differences in brightness between neighbours
_TINT_STEPS = 4  # the same in the second and third components
_SPOTS = 5  # how far brightness is from its fine blur
_BLOTCHES = 6  # how far the fine blur is from the coarse one
_SLOPES = 7  # dy² + dx² of the fine blur
_UPRIGHT = 8  # dy² − dx²
_SLANTED = 9  # 2 dy dx
_PLANES = 10  # From here on there is a column for each principal component.
_NO_FEATURES = _SIZE, _SLANTED  # These serve only to compute other features.


@dataclass(frozen=True)
class Recipe:
    """How the images of one classifier are described. It is fixed by the first image."""

    settings: Settings
    """The options of `segment`, with those that were estimated."""
    band_names: tuple[str, ...]
    """Empty for a plain array."""
    projection: Projection
    """From the bands to their principal components."""
    cell: tuple[int, ...]
    """The grid's step along each axis, in pixels."""

    @classmethod
    def of(cls, raster: Raster, settings: Settings, band_names: tuple[str, ...]) -> Self:
        places = np.flatnonzero(raster.valid)
        sample = np.unravel_index(places[:: len(places) // _SAMPLED_PIXELS + 1], raster.shape)
        values = raster.pixels[sample].astype(np.float64)
        centre, spread = values.mean(axis=0), values.std(axis=0)
        spread[spread == 0] = 1
        scaled = (values - centre) / spread
        components = np.linalg.eigh(np.einsum("pa,pb->ab", scaled, scaled))[1].T[::-1]
        # A projection finds each band's scale from its weights, so not all of those may be 0.
        matrix = components[:_MOST_COMPONENTS] + 1e-9
        side = _side(len(places) / _FEWEST_CELLS, len(raster.shape))
        kept = {name: value for name, value in settings.items() if name not in _OF_ONE_IMAGE}
        return cls(
            kept, band_names, Projection(centre, matrix / spread), (side,) * len(raster.shape)
        )

    @property
    def widths(self) -> tuple[int, int, None]:
        """How many leading features cover a cell's bands, its own pixels, and everything (None)."""
        components, bands = self.projection.matrix.shape
        return bands, bands + _PLANES - len(_NO_FEATURES) + int(components), None

    def check_bands(self, count: int, names: tuple[str, ...]) -> None:
        known = ", ".join(self.band_names)
        if count != (wanted := len(self.projection.centre)):
            listed = f" ({known})" if known else ""
            raise ImageError(f"the classifier is for {wanted} bands{listed}, and this has {count}")
        if names != self.band_names and set(names) == set(self.band_names):
            raise ImageError(f"the classifier is for the bands {known}: pick them in that order")


@dataclass(frozen=True)
class Cells:
    """An image's cells, with a row of `features` for each."""

    labels: Labels
    """Cell `i` has the label `i + 1`, and 0 is no data."""
    sizes: Array
    features: Floats
    ties: Any
    """A sparse matrix of each boundary's length, times 1 − the level at which it vanishes."""
    segments: Array | None
    """Each cell's segment, from 0, if each segment is to have one class."""
    recipe: Recipe
    raster: Raster

    @classmethod
    def of(
        cls, image: Any, options: Settings, source: Source | None, recipe: Recipe | None
    ) -> Self:
        """The image and the options are as for `segment`. `source` names the bands."""
        # For xarray, the last of these names may be that of a band that proves to be alpha.
        names = tuple(source.band_names[band] for band in source.picks) if source else ()
        given = {name: value for name, value in options.items() if value is not None}
        for name in given.keys() & {"markers", "reach", "background"}:
            raise OptionError(
                f"{name} would be ignored by classify: the samples decide the classes"
            )
        has_least_size = "min_size" in given
        if recipe:
            bands = take_in(image, given)[0].bands
            recipe.check_bands(bands, names[:bands])
            # A `level` that is given replaces the recipe's `n_segments`, and the other way round.
            replaced = detail(given) and detail(recipe.settings)
            kept = {name: value for name, value in recipe.settings.items() if name not in replaced}
            given = kept | given
        if has_least_size and not detail(given):
            given["level"] = 0  # Cells may be smaller than `min_size`, so segments are classified.
        cut = checked({name: given.pop(name) for name in detail(given)})
        tree = image_hierarchy(image, given if "model" in given else {"content": "scene"} | given)
        if not tree._raster.valid.any():
            raise ImageError("the image has no pixel with data")
        recipe = recipe or Recipe.of(tree._raster, tree.settings | cut, names[: tree._raster.bands])
        segments = None
        if cut:
            axes = label_axes(tree._raster.axes)
            segments = arranged(tree.cut(**cut), axes).reshape(tree.leaves.shape)
        return cls._from_tree(tree, recipe, segments)

    @classmethod
    def _from_tree(cls, tree: Hierarchy, recipe: Recipe, segments: Labels | None) -> Self:
        leaves, raster = tree.leaves, tree._raster
        if len(recipe.cell) != leaves.ndim:
            raise ImageError("the classifier is for planes or for volumes, and this is the other")
        # What was learnt on a small image must not cut a large one into single pixels.
        side = max(*recipe.cell, _side(leaves.size / _MOST_CELLS, leaves.ndim))
        # `grid` is a chessboard with one bit for each axis, so it is below 8, and squares that
        # touch differ in it.
        lines: Any = enumerate(np.indices(leaves.shape, np.int32, sparse=True))
        grid = np.asarray(sum(line // side % 2 << axis for axis, line in lines))
        labels = pieces_of_both(leaves, grid if segments is None else 8 * segments + grid)
        count = int(labels.max())

        firsts = first_pixels(labels)
        own_leaves = leaves.take(firsts) - 1
        pairs, _, rows = adjacency(labels)
        lengths, sides = np.bincount(rows, minlength=len(pairs)), own_leaves[pairs]
        levels = np.where(sides[:, 0] == sides[:, 1], 0, tree._tree.levels_joining(sides))
        ties = require("scipy.sparse", "classify").coo_array(
            (lengths * (1 - levels), pairs.T), (count, count)
        )

        sums = _sums(labels, count, recipe.projection.encode(raster), raster.valid)
        centre, scales = recipe.projection.centre, abs(recipe.projection.matrix).max(axis=0)
        centred = (
            (raster.pixels[..., band] - centre[band]) * scales[band] for band in range(len(centre))
        )
        bands = np.stack([_added(labels, count, band)[:, 1] for band in centred], axis=1)
        sums[:, _CONTRAST] = np.bincount(pairs.ravel(), np.repeat(lengths * levels, 2), count)
        places = np.array(np.unravel_index(firsts, labels.shape))
        features = [bands / sums[:, _SIZE, None], _described(sums)]
        for level in _LEVELS:
            groups = tree._tree.cut(tree._tree.merges_up_to(level))[own_leaves]
            features.append(_of_segments(sums, groups, pairs, lengths)[groups])
        features += [_of_surroundings(sums, places // (n * side)) for n in _REACHES]
        return cls(
            labels,
            sums[:, _SIZE],
            np.hstack(features, dtype=np.float32),
            (ties + ties.T).tocsr(),
            None if segments is None else segments.take(firsts) - 1,
            recipe,
            raster,
        )


def _side(pixels: float, dimensions: int) -> int:
    """The side of a cell of about so many pixels."""
    return int(np.clip(pixels ** (1 / dimensions), 1, _WIDEST_CELL))


def _added(labels: Labels, count: int, values: Array) -> Array:
    """Each cell's size, and its sum of these values."""
    rows = labels.reshape(-1, labels.shape[-1])
    return region_sums(
        rows, count, np.ascontiguousarray(values, np.float32).reshape(1, *rows.shape)
    )


def _sums(labels: Labels, count: int, planes: Planes, valid: Valid) -> Floats:
    """A row of sums for each cell. `_CONTRAST` is left at 0."""
    found = run_all(partial(_added, labels, count), [*_textures(planes, valid), *planes])
    columns = [found[0][:, 0], np.zeros(count), *(each[:, 1] for each in found)]
    return np.stack(columns, axis=1, dtype=np.float32)


def _textures(planes: Planes, valid: Valid) -> Iterator[Array]:
    """The planes for the sums from `_SQUARES` to `_SLANTED`. A volume's are those of its slices."""

    def steps(plane: Array) -> tuple[Array, Array]:
        down, across = np.zeros((2, *plane.shape), np.float32)
        below, beside = valid[..., 1:, :], valid[..., 1:]
        np.subtract(plane[..., 1:, :], plane[..., :-1, :], out=down[..., :-1, :], where=below)
        np.subtract(plane[..., 1:], plane[..., :-1], out=across[..., :-1], where=beside)
        return down, across

    def roughness(planes: Planes) -> Array:
        return sum((np.abs(step) for plane in planes for step in steps(plane)), 0 * bright)

    bright = planes[0]
    spacing = (np.inf, 1, 1)[-valid.ndim :]  # The blur does not cross slices.
    fine, coarse = (blur(planes[:1], valid, sigma, spacing)[0] for sigma in (_FINE, _COARSE))
    yield from (bright * bright, roughness(planes[:1]), roughness(planes[1:3]))
    yield from (np.abs(bright - fine), np.abs(fine - coarse))
    down, across = steps(fine)
    yield from (down * down + across * across, down * down - across * across, 2 * down * across)


def _described(sums: Floats) -> Floats:
    """Features from sums. Most are means.

    `_SQUARES` becomes the standard deviation of brightness, `_SLOPES` the root mean square slope,
    and `_UPRIGHT` how well the slopes agree in direction, from 0 to 1.
    """
    means = sums / np.maximum(sums[:, _SIZE, None], 1e-9)
    means[:, _SQUARES] = np.sqrt((means[:, _SQUARES] - means[:, _PLANES] ** 2).clip(0))
    means[:, _UPRIGHT] = np.hypot(*means[:, _UPRIGHT:_PLANES].T) / (means[:, _SLOPES] + 1e-9)
    means[:, _SLOPES] = np.sqrt(means[:, _SLOPES])
    return np.delete(means, _NO_FEATURES, axis=1)


def _of_segments(sums: Floats, groups: Labels, pairs: Labels, lengths: Array) -> Floats:
    """A row for each group of cells, which ends with its size, its thickness and its raggedness."""
    sums, sides = pooled(sums, groups, int(groups.max()) + 1), groups[pairs]
    outer = lengths * (sides[:, 0] != sides[:, 1])
    size, outline = sums[:, _SIZE], 1 + np.bincount(sides.ravel(), np.repeat(outer, 2), len(sums))
    shapes = np.log(np.column_stack([size, size / outline, outline**2 / size]))
    return np.hstack([_described(sums), shapes], dtype=np.float32)


def _of_surroundings(sums: Floats, places: Array) -> Floats:
    """Features of each cell's surroundings, from sums that are pooled on a grid and blurred.

    `places` (D, N) says in which square of that grid each cell is.
    """
    shape = tuple(places.max(axis=1) + 1)
    flat = np.ravel_multi_index(tuple(places), shape).astype(np.int32)
    grid = np.ascontiguousarray(pooled(sums, flat, int(np.prod(shape))).T).reshape(-1, *shape)
    blurred = blur(grid, np.ones(shape, bool), 1.2)
    return _described(blurred.reshape(len(grid), -1).T[flat])
