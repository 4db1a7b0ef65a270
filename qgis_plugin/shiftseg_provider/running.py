"""An algorithm as a command line: a parameter such as MIN_SIZE is the command's --min-size."""

from __future__ import annotations

import re
import shlex
from functools import partial
from typing import Any

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeatureSink,
    QgsMapLayer,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingParameterDefinition,
    QgsProcessingUtils,
    QgsProperty,
    QgsRasterLayer,
    QgsVectorLayer,
)

from shiftseg_provider import command, styles
from shiftseg_provider.destinations import HOW_TO_REPLACE, LAYER, VectorFile, redirected, text_of
from shiftseg_provider.inputs import copy_features, is_on_map, raster_file, vector_file

Parameter = QgsProcessingParameterDefinition
Values = dict[str, Any]

_ARGUMENTS = ("LABELS", "INPUT")


class CommandAlgorithm(QgsProcessingAlgorithm):
    """An algorithm that runs the command of its own name. Its docstring is its help."""

    def finish(self, results: Values, said: str, context: QgsProcessingContext) -> None:
        """Style the results, and add to them from what the command said."""

    def name(self) -> str:
        return self.displayName().lower()

    def displayName(self) -> str:
        return type(self).__name__

    def shortHelpString(self) -> str:
        return re.sub(r"(?<!\n)\n +", " ", self.__doc__ or "")

    def createInstance(self) -> CommandAlgorithm:
        return type(self)()

    def processAlgorithm(
        self, parameters: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        run = _Run(self, parameters, context)
        try:
            said = command.run(run.arguments(), feedback)
        except QgsProcessingException as error:
            message = str(error).replace("pass --overwrite", HOW_TO_REPLACE)
            raise QgsProcessingException(message) from None
        results = run.results()
        self.finish(results, said, context)
        return results


class _Run:
    """From the parameters of one run to the command's arguments, and from its files to results."""

    def __init__(self, algorithm: CommandAlgorithm, given: Values, context: QgsProcessingContext):
        self._algorithm, self._given, self._context = algorithm, dict(given), context
        self._inputs: list[QgsMapLayer] = []
        self._polygon_file: VectorFile | None = None
        self._is_staged = False
        """Whether the command writes the polygons to a file from which QGIS must copy them."""
        image = self._value(algorithm.parameterDefinition("INPUT"))
        self._on_map = is_on_map(image)
        others = [each for each in algorithm.parameterDefinitions() if each.name() != "INPUT"]
        others.sort(key=Parameter.isDestination)  # Outputs are checked against all inputs.
        self._values = {"INPUT": image} | {each.name(): self._value(each) for each in others}

    def arguments(self) -> list[str]:
        values = {name: value for name, value in self._values.items() if value}
        files = [values.pop(name) for name in _ARGUMENTS if name in values]
        if "STACK" in values:
            files, values["STACK"] = files + values["STACK"], True
        indices = [f"--index={each}" for each in _words(values.pop("INDEX", ""))]
        extra = _words(values.pop("EXTRA", ""))
        options = [
            "--" + name.lower().replace("_", "-") + ("" if value is True else f"={value}")
            for name, value in values.items()
        ]
        return [self._algorithm.name(), *options, *indices, *extra, "--", *files]

    def results(self) -> Values:
        outputs = (each.name() for each in self._algorithm.destinationParameterDefinitions())
        results = {name: self._values[name] for name in outputs if self._values[name]}
        if "POLYGONS" not in results:
            return results
        written = QgsVectorLayer(results["POLYGONS"], "", "ogr")
        crs = written.crs() if self._on_map else QgsCoordinateReferenceSystem()
        if self._is_staged:
            results["POLYGONS"] = self._deliver(written, crs)
        styles.when_loaded(results["POLYGONS"], self._context, partial(styles.as_outlines, crs))
        return results

    def _deliver(self, written: QgsVectorLayer, crs: QgsCoordinateReferenceSystem) -> str:
        if self._polygon_file and self._polygon_file.path.exists():
            # If the project has this file open, QGIS would not see the new layer in it.
            QgsVectorLayer(str(self._polygon_file.path), "", "ogr").reload()
        sink, name = self._algorithm.parameterAsSink(
            *self._naming("POLYGONS"),
            written.fields(),
            written.wkbType(),
            crs,
            QgsFeatureSink.SinkFlag.RegeneratePrimaryKey,
            {"layerName": LAYER},
        )
        copy_features(written, sink, mirrored=not self._on_map)
        return str(name)

    def _naming(self, name: str) -> tuple[Values, str, QgsProcessingContext]:
        """The arguments of QGIS's methods `parameterAs...`."""
        return self._given, name, self._context

    def _value(self, parameter: Parameter) -> Any:
        """A parameter as the command takes it: text, True for a flag, or else left out."""
        algorithm, name, kind = self._algorithm, parameter.name(), parameter.type()
        naming, value = self._naming(name), self._given.get(name, parameter.defaultValue())
        if parameter.isDestination():
            return self._destination(parameter, value)
        if isinstance(value, QgsProperty):
            value = value.value(self._context.expressionContext())[0]
        if value in (None, "", []) or kind == "extent":  # The rasters are cut to an extent.
            return None
        if kind in ("raster", "layer"):
            return self._file(algorithm.parameterAsLayer(*naming), parameter)
        if kind == "source" and (source := algorithm.parameterAsSource(*naming)):
            self._inputs += filter(None, [algorithm.parameterAsVectorLayer(*naming)])
            return vector_file(source, self._on_map, self._context)
        if kind == "multilayer":
            return [self._file(each, parameter) for each in algorithm.parameterAsLayerList(*naming)]
        if kind == "boolean":
            return algorithm.parameterAsBoolean(*naming)
        if kind == "band":
            return ",".join(map(str, algorithm.parameterAsInts(*naming)))
        if kind == "enum":
            return ",".join(parameter.options()[n] for n in algorithm.parameterAsEnums(*naming))
        if kind == "number":
            return repr(algorithm.parameterAsDouble(*naming)).removesuffix(".0")
        return algorithm.parameterAsString(*naming)

    def _file(self, layer: QgsMapLayer | None, parameter: Parameter) -> str:
        if layer is None:
            raise QgsProcessingException(f"{parameter.description()}: the layer cannot be opened.")
        self._inputs.append(layer)
        if not isinstance(layer, QgsRasterLayer):
            return vector_file(layer, self._on_map, self._context)
        extent = self._algorithm.parameterAsExtent(*self._naming("EXTENT"), layer.crs())
        return raster_file(layer, None if extent.isNull() else extent)

    def _destination(self, parameter: Parameter, value: Any) -> str | None:
        algorithm, name = self._algorithm, parameter.name()
        if not (text := text_of(value, self._context)):
            return None
        if parameter.type() == "sink":
            return self._polygons(value, text)
        if text.startswith("memory:"):  # Only features can be held there.
            self._given[name] = redirected(value, "TEMPORARY_OUTPUT")
        if parameter.type() == "fileDestination":
            return str(algorithm.parameterAsFileOutput(*self._naming(name)))
        return str(algorithm.parameterAsOutputLayer(*self._naming(name)))

    def _polygons(self, value: Any, text: str) -> str:
        """The command writes whole files. It cannot mirror, nor reach QGIS's other destinations."""
        file = self._polygon_file = VectorFile.named_by(text)
        appends = getattr(value, "useRemapping", lambda: False)()
        if file and not appends:
            overwrite = self._algorithm.parameterAsBoolean(*self._naming("OVERWRITE"))
            file.check(overwrite, self._inputs)
            self._given["POLYGONS"] = redirected(value, file.as_text())
            if self._on_map and file.layer is None:
                return str(self._algorithm.parameterAsOutputLayer(*self._naming("POLYGONS")))
        self._is_staged = True
        return str(QgsProcessingUtils.generateTempFilename("polygons.gpkg"))


def _words(text: str) -> list[str]:
    """Split text at spaces outside quotes. Backslashes are kept, for the paths of Windows."""
    words = shlex.shlex(text, posix=True)
    words.whitespace_split, words.escape, words.commenters = True, "", ""
    try:
        return list(words)
    except ValueError as error:
        raise QgsProcessingException(f"{text}: {error}.") from None
