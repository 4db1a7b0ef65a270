"""Steps that the QGIS desktop runs for `test_qgis.py`. What they see goes to `seen.json`."""

import faulthandler
import json
import os
import sys
import time
import traceback
from pathlib import Path

import processing
import pyplugin_installer
from processing.core.ProcessingConfig import ProcessingConfig
from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsDataSourceUri,
    QgsFeature,
    QgsGeometry,
    QgsMapRendererSequentialJob,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildParameterSource,
    QgsProcessingModelOutput,
    QgsProject,
    QgsRasterLayer,
    QgsRasterRange,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QTimer
from qgis.utils import iface

HERE = Path(os.environ["SESSION_FOLDER"])
project, registry = QgsProject.instance(), QgsApplication.processingRegistry()


def path(name):
    return str(HERE / name)


def use_command(name):
    ProcessingConfig.setSettingValue("SHIFTSEG_COMMAND", path(name))


def error_of(parameters, feedback=None):
    try:
        processing.run("shiftseg:segment", parameters, feedback=feedback)
    except QgsProcessingException as error:
        return str(error)


def loaded(image, output, algorithm="segment", **parameters):
    """Run an algorithm, and describe the polygons that it adds to the project."""
    before = set(project.mapLayers())
    parameters |= {"INPUT": image, "OUTPUT": output} if output else {"INPUT": image}
    processing.runAndLoadResults(f"shiftseg:{algorithm}", parameters)
    added = [project.mapLayer(each) for each in set(project.mapLayers()) - before]
    (layer,) = (each for each in added if isinstance(each, QgsVectorLayer))
    box = layer.extent()
    seen = {
        "count": layer.featureCount(),
        "crs": layer.crs().authid(),
        "box": [box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum()],
        "fields": layer.fields().names(),
    }
    project.removeMapLayers([each.id() for each in added])
    return seen


def render(layers, name):
    settings = iface.mapCanvas().mapSettings()
    settings.setLayers(layers)
    settings.setDestinationCrs(layers[-1].crs())
    settings.setExtent(layers[-1].extent())
    job = QgsMapRendererSequentialJob(settings)
    job.start(), job.waitForFinished()
    job.renderedImage().save(path(name))


def press_run(window):
    window.runButton().click()
    while not window.runButton().isEnabled():
        QgsApplication.processEvents()
        time.sleep(0.02)


def install():
    pyplugin_installer.instance().installFromZipFile(path("plugin.zip"))
    return registry.algorithmById("shiftseg:smooth").parameterDefinition("FILTER").options()


def missing_command():
    return error_of({"INPUT": path("scene.tif"), "OUTPUT": "TEMPORARY_OUTPUT"})


def dialog():
    """Open the dialog, and press Run with all as it comes."""
    use_command("shiftseg")
    image = project.addMapLayer(QgsRasterLayer(path("scene.tif"), "scene"))
    window = processing.createAlgorithmDialog("shiftseg:segment")
    window.show()
    press_run(window)
    labels, polygons = (project.mapLayersByName(name)[0] for name in ("Labels", "Polygons"))
    render([image], "bare.png")
    render([labels, image], "tinted.png")
    render([polygons, image], "outlined.png")
    Path(labels.source()).rename(path("dialog.tif"))
    return {"count": window.results()["COUNT"], "polygons": polygons.featureCount()}


def batch():
    window = BatchAlgorithmDialog(
        registry.createAlgorithmById("shiftseg:segment"), iface.mainWindow()
    )
    rows = window.mainWidget()
    rows.addRow()
    for row, (name, count) in enumerate((("scene.tif", 5), ("turned.jpg", 9))):
        for parameter, value in (("INPUT", path(name)), ("N_SEGMENTS", count)):
            cell = rows.wrappers[row][rows.parameter_to_column[parameter]]
            cell.setParameterValue(value, processing.createContext())
        for output, suffix in (("OUTPUT", "tif"), ("POLYGONS", "gpkg")):
            cell = rows.tblParameters.cellWidget(row + 1, rows.parameter_to_column[output])
            cell.setValue(path(f"batch{row}.{suffix}"))
    press_run(window)


def model():
    """Smooth, segment the result, and measure those segments on the image itself."""
    sources = QgsProcessingModelChildParameterSource
    fixed, output_of = sources.fromStaticValue, sources.fromChildOutput
    chain, image = QgsProcessingModelAlgorithm("chain"), fixed(path("scene.tif"))
    for name, inputs in {
        "smooth": {"INPUT": image, "FILTER": fixed(6), "RANGE_BANDWIDTH": fixed("900")},
        "segment": {"INPUT": output_of("smooth", "OUTPUT"), "N_SEGMENTS": fixed(6)},
        "measure": {
            "LABELS": output_of("segment", "OUTPUT"),
            "INPUT": image,
            "FEATURES": fixed([0, 3]),
        },
    }.items():
        child = QgsProcessingModelChildAlgorithm(f"shiftseg:{name}")
        child.setChildId(name)
        for parameter, source in inputs.items():
            child.addParameterSources(parameter, [source])
        if name == "measure":
            output = QgsProcessingModelOutput("result")
            output.setChildId(name), output.setChildOutputName("POLYGONS")
            child.setModelOutputs({"result": output})
        chain.addChildAlgorithm(child)
    chain.updateDestinationParameters()
    before = set(project.mapLayers())
    destination = chain.destinationParameterDefinitions()[0].name()
    processing.runAndLoadResults(chain, {destination: path("model.gpkg")})
    (added,) = set(project.mapLayers()) - before
    return project.mapLayer(added).renderer().symbol().symbolLayer(0).properties()["style"]


def existing_output():
    return error_of({"INPUT": path("scene.tif"), "OUTPUT": path("precious.tif")})


def shared_geopackage():
    """The second run names a layer, as the dialog's "Save to GeoPackage" does."""
    project.addMapLayer(QgsVectorLayer(path("theirs.gpkg"), "parcels"))
    named = QgsDataSourceUri()
    named.setDatabase(path("theirs.gpkg")), named.setDataSource("", "mine", "geom")
    photo, scene, temporary = path("turned.jpg"), path("scene.tif"), "TEMPORARY_OUTPUT"
    again = {"INPUT": photo, "OUTPUT": temporary, "POLYGONS": path("theirs.gpkg")}
    zones = {"WITHIN": path("zones.gpkg"), "POLYGONS": path("zones.gpkg|layername=zones")}
    return [
        loaded(photo, temporary, N_SEGMENTS=9, POLYGONS=path("theirs.gpkg"), OVERWRITE=True),
        loaded(scene, temporary, N_SEGMENTS=5, POLYGONS=f"ogr:{named.uri()}"),
        loaded(scene, temporary, N_SEGMENTS=4, POLYGONS=path("pixels.gpkg")),
        error_of(again),
        error_of(again | zones | {"INPUT": scene, "OVERWRITE": True}),
    ]


def other_formats():
    return [
        loaded(path(image), "TEMPORARY_OUTPUT", N_SEGMENTS=5, POLYGONS=path(f"{image}.{suffix}"))
        for image, suffix in (
            ("turned.jpg", "fgb"),
            ("turned.jpg", "geojson"),
            ("scene.tif", "fgb"),
            ("scene.tif", "geojson"),
        )
    ]


def memory():
    return loaded(path("scene.tif"), "memory:", N_SEGMENTS=5, POLYGONS="memory:")


def levels():
    parameters = {"INPUT": path("scene.tif"), "OUTPUT": path("levels.tif")}
    return processing.run("shiftseg:segment", parameters | {"EXTRA": "--level 0.2,0.5"})["COUNT"]


def rpcs():
    return loaded(path("rpcs.tif"), "TEMPORARY_OUTPUT", POLYGONS=path("rpcs.gpkg"))


def set_in_the_project():
    layer = project.addMapLayer(QgsRasterLayer(path("holes.tif"), "holes"))
    layer.setCrs(QgsCoordinateReferenceSystem("EPSG:32632"))
    layer.dataProvider().setUserNoDataValue(1, [QgsRasterRange(7, 7)])
    return loaded(layer, path("project.tif"), POLYGONS=path("project.gpkg"))


def band_files():
    return loaded(
        path("B04.tif"),
        path("stacked.tif"),
        STACK=[path("B08.tif")],
        INDEX="ndvi=B08,B04",
        EXTENT="500200,501000,4999400,4999900 [EPSG:32633]",
        WITHIN=path("zones.gpkg"),
        POLYGONS="memory:",
    )


def zones_on_a_photo():
    zones = QgsVectorLayer("Polygon", "zones", "memory")
    zones.setCrs(QgsCoordinateReferenceSystem())
    zone = QgsFeature()
    zone.setGeometry(QgsGeometry.fromWkt("POLYGON((10 -20, 70 -20, 70 -50, 10 -50, 10 -20))"))
    zones.dataProvider().addFeature(zone)
    return loaded(path("turned.jpg"), "TEMPORARY_OUTPUT", WITHIN=zones, POLYGONS="memory:")


def classes():
    """Of three samples, the third is filtered out in the project."""
    samples = project.addMapLayer(QgsVectorLayer(path("samples.gpkg"), "samples"))
    samples.setSubsetString("cover != 'mistake'")
    parameters = {"SAMPLES": samples, "POLYGONS": path("classes.gpkg")}
    seen = loaded(path("scene.tif"), path("classes.tif"), "classify", **parameters)
    layer = QgsRasterLayer(path("classes.tif"))
    return seen | {"legend": [each.label for each in layer.renderer().classes()]}


def larger_image():
    """`band_files` made these labels, of part of the scene."""
    parameters = {"LABELS": path("stacked.tif"), "POLYGONS": "memory:"}
    return loaded(path("scene.tif"), None, "measure", **parameters)


def parcels():
    parameters = {"LABELS": path("theirs.gpkg|layername=parcels"), "POLYGONS": "memory:"}
    return loaded(path("scene.tif"), None, "measure", **parameters)


def cancel():
    """Cancel once the command has reported that it is part of the way."""
    use_command("slow")
    feedback = QgsProcessingFeedback()
    feedback.progressChanged.connect(lambda percent: percent and feedback.cancel())
    error_of({"INPUT": path("scene.tif"), "OUTPUT": path("cancelled.tif")}, feedback)
    return feedback.progress()


STEPS = (
    *(install, missing_command, dialog, batch, model, existing_output, shared_geopackage),
    *(other_formats, memory, levels, rpcs, set_in_the_project, band_files, zones_on_a_photo),
    *(classes, larger_image, parcels, cancel),
)


def main():
    seen = {}
    for step in STEPS:
        faulthandler.dump_traceback_later(200, exit=True, file=sys.__stderr__)  # if it hangs
        try:
            seen[step.__name__] = step()
        except Exception:
            seen[step.__name__] = {"failed": traceback.format_exc()}
    (HERE / "seen.json").write_text(json.dumps(seen, default=repr))
    os._exit(0)  # An ordinary exit would ask whether to save the project.


QTimer.singleShot(0, main)
