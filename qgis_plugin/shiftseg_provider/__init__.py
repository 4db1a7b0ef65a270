"""A Processing provider for QGIS. It runs the `shiftseg` command, as QGIS has its own Python.

That may be as old as 3.9.
"""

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
