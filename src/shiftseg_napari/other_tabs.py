"""The tabs that smooth, and fit a model."""

# mypy: disable-error-code="import-not-found", allow-subclassing-any

import tempfile
from pathlib import Path

import numpy as np
from napari import Viewer
from napari.layers import Labels
from napari.utils.notifications import show_info
from qtpy.QtWidgets import QComboBox, QDoubleSpinBox, QFormLayout, QWidget

import shiftseg
from shiftseg.methods import FILTERS
from shiftseg_napari.choosers import (
    ImageChooser,
    LabelsChooser,
    button,
    file_to_save,
    note,
    optional_count,
)
from shiftseg_napari.jobs import Jobs
from shiftseg_napari.picked import Array, Picked, at_full_size
from shiftseg_napari.segment_tab import SegmentTab

_LOOKS = ("rgb", "colormap", "contrast_limits", "gamma", "blending", "axis_labels")
_PLACE = ("scale", "translate", "rotate", "shear", "affine", "units")


class SmoothTab(QWidget):
    def __init__(self, viewer: Viewer, image: ImageChooser, jobs: Jobs) -> None:
        super().__init__()
        self._viewer, self._image, self._jobs = viewer, image, jobs
        self.filter = QComboBox()
        self.filter.addItems(FILTERS)
        self.spatial = QDoubleSpinBox(decimals=1, specialValueText="default", suffix=" pixels")
        self.range = QDoubleSpinBox(decimals=4, maximum=1e6, specialValueText="default")
        self.range.setToolTip("Differences in value below this are smoothed away.")
        self.run = button("Smooth", self._smooth)
        form = QFormLayout(self)
        form.addRow("Filter", self.filter)
        form.addRow("Spatial bandwidth", self.spatial)
        form.addRow("Range bandwidth", self.range)
        form.addRow(self.run)

    def _smooth(self) -> None:
        picked, name = self._image.picked(), self.filter.currentText()
        options = picked.options | {
            "spatial_bandwidth": self.spatial.value() or None,
            "range_bandwidth": self.range.value() or None,
        }

        def add(pixels: Array) -> None:
            for layer, data in zip(picked.layers, picked.as_layers(pixels), strict=True):
                alike = {key: getattr(layer, key) for key in (*_LOOKS, *_PLACE)}
                self._viewer.add_image(data, name=f"{layer.name} {name}", **alike)

        self._jobs.start(
            "Smoothing", lambda: shiftseg.smooth(picked.pixels(), name, **options), add
        )


class LabelsTab(QWidget):
    """A tab that works on any labels layer, the latest result by default, and the picked image."""

    def __init__(self, segmenting: SegmentTab) -> None:
        super().__init__()
        self._segmenting = segmenting
        self.labels = LabelsChooser(segmenting.viewer)
        segmenting.result_added.connect(self.labels.choose)
        self._form = QFormLayout(self)
        self._form.addRow("Labels", self.labels)

    def _chosen(self) -> tuple[Picked, Labels, Array]:
        """The labels are a copy, since the user may go on painting."""
        picked, layer = self._segmenting.image.picked(), self.labels.layer()
        return picked, layer, picked.as_labels(at_full_size(layer)).copy()


class FitTab(LabelsTab):
    def __init__(self, segmenting: SegmentTab) -> None:
        super().__init__(segmenting)
        self.steps = optional_count(10**6)
        self.run = button("Fit a model…", self._fit)
        self._form.addRow("Steps", self.steps)
        self._form.addRow(self.run)
        self._form.addRow(
            note("The model learns from the plane in view,\nso correct all of its labels first.")
        )

    def _fit(self) -> None:
        (picked, _, labels), segmenting = self._chosen(), self._segmenting
        plane = picked.plane_at(segmenting.viewer.dims.point)
        options, steps = (
            picked.plane_options | segmenting.content_option,
            self.steps.value() or None,
        )
        if segmenting.background.isChecked():
            options["content"] = "scene"  # Only a model for scenes knows a background.
        if not (output := file_to_save(self, "model", "model.npz")):
            return

        def work() -> None:
            with tempfile.TemporaryDirectory() as folder:
                for name, array in (("images", picked.pixels()[plane]), ("labels", labels[plane])):
                    Path(folder, name).mkdir()
                    np.save(Path(folder, name, "plane.npy"), array)
                samples, reading = shiftseg.load_dataset(folder), {"channel_axis": -1}
                shiftseg.fit(
                    samples, output, steps=steps, overwrite=True, reading=reading, options=options
                )

        def use(_: None) -> None:
            segmenting.model.setText(output)
            show_info(f"Saved {output}. Segment now uses it.")
            segmenting.run.click()

        segmenting.jobs.start("Fitting", work, use)
