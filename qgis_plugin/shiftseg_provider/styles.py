"""How results are drawn when they are added to the project: so that the image shows through."""

import random
from collections.abc import Callable

from qgis.core import (
    QgsColorRampShader,
    QgsCoordinateReferenceSystem,
    QgsFillSymbol,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsRasterLayer,
    QgsRasterShader,
    QgsSingleBandPseudoColorRenderer,
    QgsSingleSymbolRenderer,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QColor

_OPACITY = 0.35
_MOST_COLOURS = 4096  # With more, QGIS is slow to draw and to save the project.


class _Styler(QgsProcessingLayerPostProcessorInterface):
    def __init__(self, style: Callable[[QgsMapLayer], None]) -> None:
        super().__init__()
        self._style = style
        # QGIS keeps only the C++ half of this object, so the Python half is kept here.
        _waiting.append(self)

    def postProcessLayer(
        self, layer: QgsMapLayer, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        self._style(layer)
        layer.triggerRepaint()
        _waiting.remove(self)


_waiting: list[_Styler] = []


def when_loaded(
    path: str, context: QgsProcessingContext, style: Callable[[QgsMapLayer], None]
) -> None:
    """Style an output, if it is to be added to the project."""
    if context.willLoadLayerOnCompletion(path):
        context.layerToLoadOnCompletionDetails(path).setPostProcessor(_Styler(style))


def as_outlines(crs: QgsCoordinateReferenceSystem, layer: QgsVectorLayer) -> None:
    layer.setCrs(crs)  # For polygons without one, some formats would have QGIS make one up.
    line = {"style": "no", "outline_color": "255,235,0", "outline_width": "0.25"}
    layer.setRenderer(QgsSingleSymbolRenderer(QgsFillSymbol.createSimple(line)))


def as_tints(most: int, layer: QgsRasterLayer) -> None:
    """Give the labels up to `most` random, translucent colours. A ramp keeps the legend short."""
    most = max(most, 2)
    stops, hues = min(most, _MOST_COLOURS), random.Random(0)
    values = (round(1 + stop * (most - 1) / (stops - 1)) for stop in range(stops))
    ramp = QgsColorRampShader(1, most)
    ramp.setColorRampItemList(
        [ramp.ColorRampItem(value, QColor.fromHsvF(hues.random(), 0.9, 1)) for value in values]
    )
    shader = QgsRasterShader(1, most)
    shader.setRasterShaderFunction(ramp)
    renderer = QgsSingleBandPseudoColorRenderer(layer.dataProvider(), 1, shader)
    renderer.setOpacity(_OPACITY)
    layer.setRenderer(renderer)
