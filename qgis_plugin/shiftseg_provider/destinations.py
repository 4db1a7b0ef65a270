"""Where polygons go: a file, a layer of a GeoPackage or of a database, or memory."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from osgeo import gdal
from qgis.core import (
    QgsDataSourceUri,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingOutputLayerDefinition,
    QgsProperty,
    QgsProviderRegistry,
)

HOW_TO_REPLACE = "tick 'Replace outputs that exist' (OVERWRITE)"
LAYER = "segments"


def text_of(destination: Any, context: QgsProcessingContext) -> str:
    """What a destination names. Dialogs and models wrap that, with whether to load the result."""
    if isinstance(destination, QgsProcessingOutputLayerDefinition):
        destination = destination.sink
    if isinstance(destination, QgsProperty):
        destination = destination.value(context.expressionContext())[0]
    return str(destination or "")


def redirected(destination: Any, text: str) -> Any:
    """The destination with another name in its wrapper."""
    if not isinstance(destination, QgsProcessingOutputLayerDefinition):
        return text
    copy = QgsProcessingOutputLayerDefinition(destination)
    copy.sink = QgsProperty.fromValue(text)
    return copy


@dataclass(frozen=True)
class VectorFile:
    """A file, or one layer in it."""

    path: Path
    layer: str | None

    @classmethod
    def named_by(cls, text: str) -> VectorFile | None:
        """None stands for memory or a database."""
        if text.startswith("ogr:"):
            uri = QgsDataSourceUri(text.removeprefix("ogr:"))
            return cls(Path(uri.database()), uri.table())
        provider, colon, _ = text.partition(":")
        if text == "TEMPORARY_OUTPUT" or (colon and provider.isalpha() and len(provider) > 1):
            return None
        parts = QgsProviderRegistry.instance().decodeUri("ogr", text)
        path = Path(parts["path"] + ("" if Path(parts["path"]).suffix else ".gpkg"))
        # Given no layer, QGIS would replace a GeoPackage whole, or load the first layer in it.
        is_shared = path.suffix.lower() == ".gpkg" and path.exists()
        return cls(path, parts.get("layerName") or (LAYER if is_shared else None))

    def as_text(self) -> str:
        if self.layer is None:
            return str(self.path)
        uri = QgsDataSourceUri()
        uri.setDatabase(str(self.path))
        uri.setDataSource("", self.layer, "geom")
        return f"ogr:{uri.uri()}"

    def check(self, overwrite: bool, inputs: Iterable[QgsMapLayer]) -> None:
        """Refuse to replace an input, and without `overwrite` anything."""
        if not self.path.exists():
            return
        held, name = self._layers(), self.layer and self.layer.casefold()
        if name and name not in held:
            return
        what = f"The layer {self.layer} of {self.path}" if name else str(self.path)
        for layer in inputs:
            parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
            if os.path.realpath(parts.get("path") or "") == os.path.realpath(self.path) and (
                not name or name == (parts.get("layerName") or held[0]).casefold()
            ):
                raise QgsProcessingException(f"{what} is an input, which is never replaced.")
        if not overwrite:
            raise QgsProcessingException(f"{what} exists: {HOW_TO_REPLACE} to replace it.")

    def _layers(self) -> list[str]:
        try:
            file = gdal.OpenEx(str(self.path), gdal.OF_VECTOR)
        except RuntimeError:  # Any plugin may have made GDAL raise, where it would return None.
            file = None
        count = file.GetLayerCount() if file else 0
        return [file.GetLayer(at).GetName().casefold() for at in range(count)]
