"""The provider, and its one setting."""

from processing.core.ProcessingConfig import ProcessingConfig, Setting
from qgis.core import QgsProcessingProvider

from shiftseg_provider.algorithms import Classify, Measure, Segment, Smooth
from shiftseg_provider.command import SETTING


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "shiftseg"

    def name(self) -> str:
        return "shiftseg"

    def load(self) -> bool:
        ProcessingConfig.settingIcons[self.name()] = self.icon()
        description = "The shiftseg command (if empty, the one on the PATH)"
        ProcessingConfig.addSetting(
            Setting(self.name(), SETTING, description, "", valuetype=Setting.FILE)
        )
        ProcessingConfig.readSettings()
        self.refreshAlgorithms()
        return True

    def unload(self) -> None:
        ProcessingConfig.removeSetting(SETTING)

    def loadAlgorithms(self) -> None:
        for algorithm in (Segment, Classify, Smooth, Measure):
            self.addAlgorithm(algorithm())

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return ["tif", "tiff"]

    def supportedOutputVectorLayerExtensions(self) -> list[str]:
        return ["gpkg", "fgb", "geojson", "shp"]
