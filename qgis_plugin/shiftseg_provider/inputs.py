"""Layers as files for the command, which hold what QGIS shows, and not only what is on disk."""

from __future__ import annotations

import math
from pathlib import Path
from xml.etree import ElementTree

from osgeo import gdal
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeatureSink,
    QgsFeatureSource,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingUtils,
    QgsRasterLayer,
    QgsRectangle,
    QgsVectorFileWriter,
)
from qgis.PyQt.QtGui import QTransform

_SLACK = 1e-3  # in pixels: an extent that ends on a pixel's edge does not take in the next one


def is_on_map(path: str) -> bool:
    """If not, the command counts in columns and rows, and QGIS draws row r at y = -r."""
    dataset = gdal.Open(path)
    transform = dataset.GetGeoTransform(can_return_null=True)
    return bool(transform or dataset.GetGCPCount() or dataset.GetMetadata("RPC"))


def raster_file(layer: QgsRasterLayer, extent: QgsRectangle | None) -> str:
    """The layer's file or, where the project sees it differently or in part, a VRT of it."""
    if layer.providerType() != "gdal":
        raise QgsProcessingException(f"{layer.name()} is not a file: export it as a GeoTIFF first.")
    source, provider = layer.source(), layer.dataProvider()
    dataset, bands = gdal.Open(source), range(1, layer.bandCount() + 1)
    has_own_crs = layer.crs().isValid() and layer.crs() != provider.crs()
    has_own_nodata = any(
        provider.userNoDataValues(band)
        or provider.sourceHasNoDataValue(band) > provider.useSourceNoDataValue(band)
        for band in bands
    )
    # The command would turn such a photo upright, and QGIS doesn't. A VRT has no such tag.
    is_turned = dataset.GetMetadataItem("EXIF_Orientation") not in (None, "1")
    if not (extent or has_own_crs or has_own_nodata or is_turned):
        return source

    # It keeps the file's name, after which the command names the band.
    path = QgsProcessingUtils.generateTempFilename(f"{Path(source).stem}.vrt")
    window = _window(layer, dataset, extent) if extent else None
    view = gdal.Translate(path, dataset, format="VRT", srcWin=window)
    if (window or has_own_crs) and not is_on_map(source):
        left, top, *_ = window or (0, 0)
        view.SetGeoTransform((left, 1, 0, -top, 0, -1))
    if has_own_crs and view.GetGCPCount():
        view.SetGCPs(view.GetGCPs(), layer.crs().toWkt())
    elif has_own_crs:
        view.SetProjection(layer.crs().toWkt())
    del view  # This writes the file.
    description = ElementTree.parse(path)
    for band in description.findall("VRTRasterBand"):
        _set_nodata(band, layer)
    description.write(path, "utf-8")
    return path


def _window(layer: QgsRasterLayer, dataset: gdal.Dataset, extent: QgsRectangle) -> list[int]:
    """The left, top, width and height of the pixels that an extent touches."""
    xs, ys = (extent.xMinimum(), extent.xMaximum()), (extent.yMinimum(), extent.yMaximum())
    if is_on_map(layer.source()):
        corners = [(x, y) for x in xs for y in ys]
        places, _ = gdal.Transformer(dataset, None, []).TransformPoints(True, corners)
        columns, rows = ([place[axis] for place in places] for axis in range(2))
    else:
        columns, rows = xs, [-y for y in ys]
    left, top = (max(0, math.floor(min(each) + _SLACK)) for each in (columns, rows))
    right = min(dataset.RasterXSize, math.ceil(max(columns) - _SLACK))
    bottom = min(dataset.RasterYSize, math.ceil(max(rows) - _SLACK))
    if left >= right or top >= bottom:
        raise QgsProcessingException(f"The extent holds no pixel of {layer.name()}.")
    return [left, top, right - left, bottom - top]


def _set_nodata(band: ElementTree.Element, layer: QgsRasterLayer) -> None:
    """Give a VRT's band the values that mean no data in the project."""
    provider, number = layer.dataProvider(), int(band.attrib["band"])
    if not provider.useSourceNoDataValue(number):
        band[:] = [each for each in band if each.tag != "NoDataValue"]
    ends = {end for each in provider.userNoDataValues(number) for end in (each.min(), each.max())}
    if len(ends) > 1:
        raise QgsProcessingException(f"{layer.name()} has several nodata values: export it first.")
    for value in ends:
        if band.find("NoDataValue") is None:
            ElementTree.SubElement(band, "NoDataValue").text = repr(value)
        # A band has one nodata value, which the pixels get that its source leaves out.
        for source in band.findall("*[SrcRect]"):
            source.tag = "ComplexSource"
            ElementTree.SubElement(source, "NODATA").text = repr(value)


def vector_file(source: QgsFeatureSource, on_map: bool, context: QgsProcessingContext) -> str:
    """A file of just these features, with the project's CRS, filter and unsaved edits."""
    path = QgsProcessingUtils.generateTempFilename("features.gpkg")
    crs = source.sourceCrs() if on_map else QgsCoordinateReferenceSystem('LOCAL_CS["Pixels"]')
    writer = QgsVectorFileWriter.create(
        *(path, source.fields(), source.wkbType(), crs, context.transformContext()),
        QgsVectorFileWriter.SaveVectorOptions(),
        QgsFeatureSink.SinkFlag.RegeneratePrimaryKey,  # A layer's column "fid" may have repeats.
    )
    copy_features(source, writer, mirrored=not on_map)
    return path


def copy_features(source: QgsFeatureSource, sink: QgsFeatureSink, *, mirrored: bool) -> None:
    """`mirrored` turns rows into QGIS's y, or back."""
    for feature in source.getFeatures():
        if mirrored:
            shape = feature.geometry()
            shape.transform(QTransform.fromScale(1, -1))
            feature.setGeometry(shape)
        if not sink.addFeature(feature, QgsFeatureSink.Flag.FastInsert):
            raise QgsProcessingException(f"Features cannot be written: {sink.lastError()}")
    if not sink.flushBuffer():
        raise QgsProcessingException(f"Features cannot be written: {sink.lastError()}")
