"""A Processing provider for QGIS. QGIS has its own Python, so this runs the `shiftseg` command."""

from qgis.core import QgsApplication

from shiftseg_provider.provider import Provider


class Plugin:
    def initProcessing(self) -> None:
        self.provider = Provider()
        QgsApplication.processingRegistry().addProvider(self.provider)

    def initGui(self) -> None:
        self.initProcessing()

    def unload(self) -> None:
        QgsApplication.processingRegistry().removeProvider(self.provider)


def classFactory(iface: object) -> Plugin:
    return Plugin()
