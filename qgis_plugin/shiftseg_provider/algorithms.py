"""The algorithms, and their parameters."""

from __future__ import annotations

import re
from functools import partial

from qgis.core import (
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingOutputNumber,
    QgsProcessingParameterBand,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterEnum,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterMapLayer,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
)

from shiftseg_provider import styles
from shiftseg_provider.running import CommandAlgorithm, Parameter, Values

Kinds = QgsProcessing.SourceType

# Models store a choice by its place in these lists, so new ones go at the end.
FILTERS = [
    "mode_finding",
    "color_mean_shift",
    "spatial_mean_shift",
    "blurring_mean_shift",
    "local_mode",
    "anisotropic_diffusion",
    "bilateral",
    "joined_bilateral",
    "max_likelihood",
]
FEATURES = ["shape", "texture", "neighbours", "median", "sum"]


def _number(name: str, text: str, *, whole: bool = False, **bounds: float) -> Parameter:
    kinds = QgsProcessingParameterNumber.Type
    kind = kinds.Integer if whole else kinds.Double
    return QgsProcessingParameterNumber(name, text, kind, optional=True, **bounds)


def _text(name: str, text: str) -> Parameter:
    return QgsProcessingParameterString(name, text, optional=True)


def _advanced(parameter: Parameter) -> Parameter:
    parameter.setFlags(parameter.flags() | Parameter.Flag.FlagAdvanced)
    return parameter


def _areas(name: str, text: str, *, optional: bool = True) -> Parameter:
    """A raster or polygons."""
    kinds = [Kinds.TypeRaster, Kinds.TypeVectorPolygon]
    return QgsProcessingParameterMapLayer(name, text, optional=optional, types=kinds)


def _image() -> list[Parameter]:
    return [
        QgsProcessingParameterRasterLayer("INPUT", "Image"),
        QgsProcessingParameterMultipleLayers(
            "STACK", "More bands, in files of their own", Kinds.TypeRaster, optional=True
        ),
        QgsProcessingParameterExtent("EXTENT", "Only this extent", optional=True),
    ]


def _bands() -> Parameter:
    text = "Bands to work on (default: all)"
    return QgsProcessingParameterBand(
        "BANDS", text, None, "INPUT", optional=True, allowMultiple=True
    )


def _polygons() -> Parameter:
    kind = Kinds.TypeVectorPolygon
    return QgsProcessingParameterFeatureSink("POLYGONS", "Polygons", kind, optional=True)


def _table(name: str, text: str) -> Parameter:
    return QgsProcessingParameterFileDestination(
        name, text, "CSV files (*.csv)", optional=True, createByDefault=False
    )


def _tables() -> list[Parameter]:
    return [
        QgsProcessingParameterEnum("FEATURES", "More statistics", FEATURES, True, optional=True),
        _text("INDEX", "Indices to measure, as in ndvi=B8,B4 ndwi=B3,B8"),
        _number("SIMPLIFY", "Simplify polygons, in pixels", minValue=0),
        _polygons(),
        _table("STATS", "Statistics"),
    ]


class _Command(CommandAlgorithm):
    def own_parameters(self) -> list[Parameter]:
        raise NotImplementedError

    def initAlgorithm(self, configuration: Values | None = None) -> None:
        for parameter in (
            *self.own_parameters(),
            QgsProcessingParameterBoolean("OVERWRITE", "Replace outputs that exist", False),
            _advanced(_number("NODATA", "A value that means no data, besides the layer's own")),
            _advanced(_text("EXTRA", f"More options, from shiftseg {self.name()} --help")),
        ):
            self.addParameter(parameter)


class Segment(_Command):
    """Cuts an image of any bands into segments, such as fields or roofs. It needs no tuning.

    For larger segments raise the level, or give their number. The polygons hold each segment's size
    and its statistics in every band. An image too large for memory is worked on in tiles.

    The first run compiles the method, which takes some seconds more."""

    def own_parameters(self) -> list[Parameter]:
        return [
            *_image(),
            _bands(),
            _number("LEVEL", "Level, from 0, the finest, to 1", minValue=0, maxValue=1),
            _number("N_SEGMENTS", "Or the number of segments", whole=True, minValue=1),
            _text("MIN_SIZE", "Least size: pixels, or as in 0.5ha"),
            QgsProcessingParameterBoolean("BACKGROUND", "Only objects on a background", False),
            _areas("WITHIN", "Zones that no segment crosses"),
            _advanced(_areas("MASK", "Mask: polygons to work in, or a raster that is 0 elsewhere")),
            QgsProcessingParameterRasterDestination("OUTPUT", "Labels"),
            *_tables(),
        ]

    def initAlgorithm(self, configuration: Values | None = None) -> None:
        super().initAlgorithm(configuration)
        self.addOutput(QgsProcessingOutputNumber("COUNT", "Number of segments"))

    def finish(self, results: Values, said: str, context: QgsProcessingContext) -> None:
        # Several levels each have a count. The labels are those of the first, the finest.
        results["COUNT"] = count = int(re.findall(r": (\d+)[\d, ]* (?:segment|object)", said)[-1])
        styles.when_loaded(results["OUTPUT"], context, partial(styles.as_tints, count))


class Classify(_Command):
    """Maps classes, such as land cover, from a few points or polygons of each.

    Where the map is wrong, add a sample and run it again. The log has each class's area and, with
    other samples to check against, the accuracy."""

    def own_parameters(self) -> list[Parameter]:
        shapes, field = [Kinds.TypeVectorAnyGeometry], "The field that holds their class"
        return [
            *_image(),
            _bands(),
            QgsProcessingParameterFeatureSource("SAMPLES", "Samples", shapes),
            QgsProcessingParameterField("CLASS_FIELD", field, None, "SAMPLES", optional=True),
            QgsProcessingParameterFeatureSource(
                "CHECK", "Other samples, to check against", shapes, optional=True
            ),
            _text("MIN_SIZE", "Least patch: pixels, or as in 0.5ha"),
            _areas("WITHIN", "Zones that no segment crosses"),
            _number("SIMPLIFY", "Simplify polygons, in pixels", minValue=0),
            QgsProcessingParameterRasterDestination("OUTPUT", "Classes"),
            QgsProcessingParameterRasterDestination(
                "CONFIDENCE", "Confidence", optional=True, createByDefault=False
            ),
            _polygons(),
            _table("STATS", "Areas"),
            _table("CONFUSION", "Confusion matrix"),
        ]


class Smooth(_Command):
    """Flattens texture and noise, and keeps edges. The result has the image's type and units.

    Larger bandwidths smooth more. A range bandwidth that is left out is estimated."""

    def own_parameters(self) -> list[Parameter]:
        return [
            *_image(),
            _bands(),
            QgsProcessingParameterEnum("FILTER", "Filter", FILTERS, defaultValue=0),
            _number("SPATIAL_BANDWIDTH", "Spatial bandwidth, in pixels", minValue=0),
            _text("RANGE_BANDWIDTH", "Range bandwidth: one number, or one for each band"),
            QgsProcessingParameterRasterDestination("OUTPUT", "Smoothed"),
        ]


class Measure(_Command):
    """Measures labels or polygons over an image, such as another date, or heights.

    Each gets its size, and its statistics in every band. Labels must be on the image's grid."""

    def own_parameters(self) -> list[Parameter]:
        return [
            _areas("LABELS", "Labels or polygons", optional=False),
            *_image(),
            *_tables(),
        ]
