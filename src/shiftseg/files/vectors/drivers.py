"""The formats of vector files. Importing this loads no library."""

POLYGON_DRIVERS = {
    ".gpkg": "GPKG",
    ".geojson": "GeoJSON",
    ".json": "GeoJSON",
    ".fgb": "FlatGeobuf",
    ".parquet": "Parquet",
    ".shp": "ESRI Shapefile",
}
"""The name of GDAL's driver for each suffix."""
LAYER = "segments"
"""The name of the layer that is written."""
