"""The dock widget: the choice of image, and a tab for each thing to do with it."""

from napari import Viewer
from qtpy.QtWidgets import QTabWidget, QVBoxLayout, QWidget

from shiftseg_napari.choosers import ImageChooser
from shiftseg_napari.classify_tab import ClassifyTab
from shiftseg_napari.fit_tab import FitTab
from shiftseg_napari.jobs import Jobs
from shiftseg_napari.measure_tab import MeasureTab
from shiftseg_napari.segment_tab import SegmentTab
from shiftseg_napari.smooth_tab import SmoothTab


class Panel(QWidget):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__()
        self.image, self.jobs = ImageChooser(napari_viewer), Jobs()
        self.segment = SegmentTab(self.image, self.jobs)
        self.classify = ClassifyTab(self.image, self.jobs)
        self.smooth = SmoothTab(self.image, self.jobs)
        self.measure = MeasureTab(self.segment)
        self.fit = FitTab(self.segment)
        self.tabs = QTabWidget()
        for name in ("segment", "classify", "smooth", "measure", "fit"):
            self.tabs.addTab(getattr(self, name), name.capitalize())
        column = QVBoxLayout(self)
        for widget in (self.image, self.tabs, self.jobs):
            column.addWidget(widget)
        column.addStretch()
