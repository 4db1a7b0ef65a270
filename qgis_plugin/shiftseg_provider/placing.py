"""Making results lie on their image as QGIS shows it, when the image is not on a map."""

from osgeo import gdal
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingUtils,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QTransform


def file_of(layer: QgsRasterLayer) -> str:
    """The name under which the command reads a layer's pixels."""
    if layer.providerType() != "gdal":
        raise QgsProcessingException(f"{layer.name()} is not a file: export it as a GeoTIFF first.")
    dataset = gdal.Open(layer.source())
    if dataset is None or dataset.GetMetadataItem("EXIF_Orientation") in (None, "1"):
        return layer.source()
    # The command would turn this photo upright, and QGIS doesn't. A VRT has no such tag.
    unturned = QgsProcessingUtils.generateTempFilename("unturned.vrt")
    gdal.Translate(unturned, dataset, format="VRT")
    return unturned


def place_polygons(path: str, images: list[str], context: QgsProcessingContext) -> None:
    """Mirror polygons that are in columns and rows, since QGIS draws row r at y = -r."""
    datasets = map(gdal.Open, images)
    if any(each.GetGeoTransform(can_return_null=True) or each.GetGCPCount() for each in datasets):
        return
    layer = QgsVectorLayer(path, "", "ogr")
    shapes = {feature.id(): feature.geometry() for feature in layer.getFeatures()}
    for shape in shapes.values():
        shape.transform(QTransform.fromScale(1, -1))
    if not layer.dataProvider().changeGeometryValues(shapes):
        raise QgsProcessingException(f"{path} cannot be laid on its image: write a .gpkg file.")
    del layer  # This closes the file, whose recorded extent still takes in the old place.
    file = gdal.OpenEx(path, gdal.OF_VECTOR | gdal.OF_UPDATE)
    file.ExecuteSQL(f"RECOMPUTE EXTENT ON {file.GetLayer().GetName()}")
    del file
    if context.willLoadLayerOnCompletion(path):
        # QGIS would take the file's "Undefined SRS" for a CRS, and fail to transform it.
        QgsProcessingUtils.mapLayerFromString(path, context).setCrs(QgsCoordinateReferenceSystem())
