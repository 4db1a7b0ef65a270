"""Segment, Smooth and Measure. A parameter such as MIN_SIZE is the command's --min-size."""

import re
import shlex
from functools import partial
from typing import Any

from qgis.core import (
    QgsProcessing,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
    QgsProcessingParameterBand,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
    QgsProcessingParameterVectorDestination,
    QgsProperty,
)

from shiftseg_provider import command, styles
from shiftseg_provider.placing import file_of, place_polygons

Parameter = QgsProcessingParameterDefinition
Values = dict[str, Any]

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


def _bands() -> Parameter:
    text = "Bands to work on (default: all)"
    return QgsProcessingParameterBand(
        "BANDS", text, None, "INPUT", optional=True, allowMultiple=True
    )


def _tables() -> list[Parameter]:
    polygon = QgsProcessing.SourceType.TypeVectorPolygon
    return [
        QgsProcessingParameterEnum("FEATURES", "More statistics", FEATURES, True, optional=True),
        _number("SIMPLIFY", "Simplify polygons, in pixels", minValue=0),
        QgsProcessingParameterVectorDestination("POLYGONS", "Polygons", polygon, optional=True),
        QgsProcessingParameterFileDestination(
            "STATS", "Statistics", "CSV files (*.csv)", optional=True, createByDefault=False
        ),
    ]


def _words(text: str) -> list[str]:
    """Split text at spaces outside quotes. Backslashes are kept, for the paths of Windows."""
    words = shlex.shlex(text, posix=True)
    words.whitespace_split, words.escape, words.commenters = True, "", ""
    try:
        return list(words)
    except ValueError as error:
        raise QgsProcessingException(f"More options: {error}.") from None


class _Command(QgsProcessingAlgorithm):
    """An algorithm that runs the command of its own name. Its docstring is its help."""

    INPUTS = ("INPUT",)
    """The parameters that are the command's arguments. The others are its options."""

    def own_parameters(self) -> list[Parameter]:
        raise NotImplementedError

    def finish(self, results: Values, said: str, context: QgsProcessingContext) -> None:
        """Style the results, and add to them from what the command said."""

    def name(self) -> str:
        return self.displayName().lower()

    def displayName(self) -> str:
        return type(self).__name__

    def shortHelpString(self) -> str:
        return re.sub(r"(?<!\n)\n +", " ", self.__doc__ or "")

    def createInstance(self) -> "_Command":
        return type(self)()

    def initAlgorithm(self, configuration: Values | None = None) -> None:
        for parameter in (
            *self.own_parameters(),
            QgsProcessingParameterBoolean("OVERWRITE", "Replace outputs that exist", False),
            _advanced(_number("NODATA", "A value that means no data, besides the file's own")),
            _advanced(_text("EXTRA", f"More options, from shiftseg {self.name()} --help")),
        ):
            self.addParameter(parameter)

    def processAlgorithm(
        self, parameters: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        values = {
            each.name(): self._value(each, parameters, context)
            for each in self.parameterDefinitions()
        }
        outputs = (each.name() for each in self.destinationParameterDefinitions())
        results = {name: values[name] for name in outputs if values[name]}
        inputs, extra = [values.pop(name) for name in self.INPUTS], values.pop("EXTRA")
        options = [
            "--" + name.lower().replace("_", "-") + ("" if value is True else f"={value}")
            for name, value in values.items()
            if value
        ]
        arguments = [self.name(), *options, *_words(extra or ""), "--", *inputs]
        try:
            said = command.run(arguments, feedback)
        except QgsProcessingException as error:
            cure = "tick 'Replace outputs that exist' (OVERWRITE)"
            raise QgsProcessingException(str(error).replace("pass --overwrite", cure)) from None
        if polygons := results.get("POLYGONS"):
            place_polygons(polygons, inputs, context)
            styles.when_loaded(polygons, context, styles.as_outlines)
        self.finish(results, said, context)
        return results

    def _value(self, parameter: Parameter, given: Values, context: QgsProcessingContext) -> Any:
        """A parameter as the command takes it: text, True for a flag, or else left out."""
        name, arguments = parameter.name(), (given, parameter.name(), context)
        value = given.get(name, parameter.defaultValue())
        if isinstance(value, QgsProperty) and not parameter.isDestination():
            value = value.value(context.expressionContext())[0]
        if value in (None, "", []):
            return None
        if isinstance(parameter, QgsProcessingParameterRasterLayer):
            if (layer := self.parameterAsRasterLayer(*arguments)) is None:
                raise QgsProcessingException(self.invalidRasterError(given, name))
            return file_of(layer)
        if isinstance(parameter, QgsProcessingParameterFileDestination):
            return self.parameterAsFileOutput(*arguments)
        if parameter.isDestination():
            return self.parameterAsOutputLayer(*arguments)
        if isinstance(parameter, QgsProcessingParameterBoolean):
            return self.parameterAsBoolean(*arguments)
        if isinstance(parameter, QgsProcessingParameterBand):
            return ",".join(map(str, self.parameterAsInts(*arguments)))
        if isinstance(parameter, QgsProcessingParameterEnum):
            return ",".join(parameter.options()[n] for n in self.parameterAsEnums(*arguments))
        if isinstance(parameter, QgsProcessingParameterNumber):
            return repr(self.parameterAsDouble(*arguments)).removesuffix(".0")
        return self.parameterAsString(*arguments)


class Segment(_Command):
    """Cuts an image of any bands into segments, such as fields or roofs. It needs no tuning.

    For larger segments raise the level, or give their number. The polygons hold each segment's size
    and its statistics in every band. An image too large for memory is worked on in tiles.

    The first run compiles the method, which takes some seconds more."""

    def own_parameters(self) -> list[Parameter]:
        return [
            QgsProcessingParameterRasterLayer("INPUT", "Image"),
            _bands(),
            _number("LEVEL", "Level, from 0, the finest, to 1", minValue=0, maxValue=1),
            _number("N_SEGMENTS", "Or the number of segments", whole=True, minValue=1),
            _text("MIN_SIZE", "Least size: pixels, or as in 0.5ha"),
            QgsProcessingParameterBoolean("BACKGROUND", "Only objects on a ground", False),
            _advanced(
                QgsProcessingParameterRasterLayer(
                    "MASK", "Mask, 0 where there is no data", optional=True
                )
            ),
            QgsProcessingParameterRasterDestination("OUTPUT", "Labels"),
            *_tables(),
        ]

    def initAlgorithm(self, configuration: Values | None = None) -> None:
        super().initAlgorithm(configuration)
        self.addOutput(QgsProcessingOutputNumber("COUNT", "Number of segments"))

    def finish(self, results: Values, said: str, context: QgsProcessingContext) -> None:
        results["COUNT"] = count = int(re.findall(r": (\d+) (?:segment|object)", said)[-1])
        styles.when_loaded(results["OUTPUT"], context, partial(styles.as_tints, count))


class Smooth(_Command):
    """Flattens texture and noise, and keeps edges. The result has the image's type and units.

    Larger bandwidths smooth more. A range bandwidth that is left out is estimated."""

    def own_parameters(self) -> list[Parameter]:
        return [
            QgsProcessingParameterRasterLayer("INPUT", "Image"),
            _bands(),
            QgsProcessingParameterEnum("FILTER", "Filter", FILTERS, defaultValue=0),
            _number("SPATIAL_BANDWIDTH", "Spatial bandwidth, in pixels", minValue=0),
            _text("RANGE_BANDWIDTH", "Range bandwidth: one number, or one for each band"),
            QgsProcessingParameterRasterDestination("OUTPUT", "Smoothed"),
        ]


class Measure(_Command):
    """Measures existing labels over any image on their grid, such as another date, or heights.

    Each label gets its size, and its statistics in every band."""

    INPUTS = ("LABELS", "INPUT")

    def own_parameters(self) -> list[Parameter]:
        return [
            QgsProcessingParameterRasterLayer("LABELS", "Labels"),
            QgsProcessingParameterRasterLayer("INPUT", "Image"),
            *_tables(),
        ]
