"""Steps that the QGIS desktop runs for `test_qgis.py`. What they see goes to `seen.json`."""

import json
import os
import time
import traceback
from pathlib import Path

import processing
import pyplugin_installer
from processing.core.ProcessingConfig import ProcessingConfig
from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog
from qgis.core import (
    QgsApplication,
    QgsMapRendererSequentialJob,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildParameterSource,
    QgsProcessingModelOutput,
    QgsProject,
    QgsRasterLayer,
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


def render(layers, name):
    settings = iface.mapCanvas().mapSettings()
    settings.setLayers(layers)
    settings.setDestinationCrs(layers[-1].crs())
    settings.setExtent(layers[-1].extent())
    job = QgsMapRendererSequentialJob(settings)
    job.start(), job.waitForFinished()
    job.renderedImage().save(path(name))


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
    window.runButton().click()
    deadline = time.monotonic() + 120
    while not window.runButton().isEnabled() and time.monotonic() < deadline:
        QgsApplication.processEvents()
        time.sleep(0.02)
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
    window.runAlgorithm()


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


def cancel():
    """Cancel once the command has reported that it is part of the way."""
    use_command("slow")
    feedback = QgsProcessingFeedback()
    feedback.progressChanged.connect(lambda percent: percent and feedback.cancel())
    error_of({"INPUT": path("scene.tif"), "OUTPUT": path("cancelled.tif")}, feedback)
    return feedback.progress()


def main():
    seen = {}
    for step in (install, missing_command, dialog, batch, model, existing_output, cancel):
        try:
            seen[step.__name__] = step()
        except Exception:
            seen[step.__name__] = {"failed": traceback.format_exc()}
    (HERE / "seen.json").write_text(json.dumps(seen))
    os._exit(0)  # An ordinary exit would ask whether to save the project.


QTimer.singleShot(0, main)
