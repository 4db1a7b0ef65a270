"""The tabs that smooth, measure, and fit a rule."""

# mypy: disable-error-code="import-not-found, import-untyped", allow-subclassing-any

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from napari import Viewer
from napari.layers import Labels
from napari.utils.notifications import show_info
from qtpy.QtWidgets import QCheckBox, QComboBox, QDoubleSpinBox, QFileDialog, QFormLayout, QWidget

import shiftseg
from shiftseg.methods import FILTERS
from shiftseg_napari.choosers import ImageChooser, LabelsChooser, button, note, optional_count
from shiftseg_napari.jobs import Jobs
from shiftseg_napari.picked import Array, Picked
from shiftseg_napari.segment_tab import SegmentTab

_FEATURES = ("shape", "texture", "neighbours", "median", "sum")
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


class _LabelsTab(QWidget):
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
        return (
            picked,
            layer,
            picked.as_labels(layer.data[0] if layer.multiscale else layer.data).copy(),
        )


class MeasureTab(_LabelsTab):
    def __init__(self, segmenting: SegmentTab) -> None:
        super().__init__(segmenting)
        self.features = {name: QCheckBox(name.capitalize()) for name in _FEATURES}
        self.run = button("Measure", self._measure)
        where = note("The table becomes the layer's features.")
        for widget in (*self.features.values(), self.run, where):
            self._form.addRow(widget)

    def _measure(self) -> None:
        picked, layer, labels = self._chosen()
        features = [name for name, box in self.features.items() if box.isChecked()]
        work = partial(statistics, picked, labels, features)

        def attach(table: pd.DataFrame) -> None:
            if not np.array_equal(picked.as_labels(layer.data), labels):
                raise shiftseg.ShiftsegError(f"'{layer.name}' changed meanwhile: measure it again")
            # Without a column "index", napari takes a row's place for its label.
            old = layer.features.set_index("index") if "index" in layer.features else layer.features
            theirs = old.drop(columns=table.columns, errors="ignore")
            theirs = theirs[~theirs.index.duplicated()]  # In a series, a label has many rows.
            layer.features = table.join(theirs, on="index")
            if theirs.empty and (session := self._segmenting.session):
                session.note_features(layer)
            show_info(f"Measured {len(table):,} segments of '{layer.name}'.")

        self._segmenting.jobs.start("Measuring", work, attach)


def statistics(picked: Picked, labels: Array, features: list[str]) -> pd.DataFrame:
    """The table of statistics, with the column by which napari finds a label's row."""
    spacing = None if set(picked.spacing) == {1} else picked.spacing
    table = shiftseg.region_statistics(
        labels, picked.pixels(), features=features, axes=picked.axes, spacing=spacing
    )
    return pd.DataFrame({"index": table["label"], **table})


class FitTab(_LabelsTab):
    def __init__(self, segmenting: SegmentTab) -> None:
        super().__init__(segmenting)
        self.steps = optional_count(10**6)
        self.run = button("Fit a rule…", self._fit)
        self._form.addRow("Steps", self.steps)
        self._form.addRow(self.run)
        self._form.addRow(
            note("The rule learns from the plane in view,\nso correct all of its labels first.")
        )

    def _fit(self) -> None:
        (picked, _, labels), segmenting = self._chosen(), self._segmenting
        plane = picked.plane_at(segmenting.viewer.dims.point)
        options, steps = (
            picked.plane_options | segmenting.content_option,
            self.steps.value() or None,
        )
        if segmenting.background.isChecked():
            options["content"] = "scene"  # Only the rule for scenes knows a ground.
        # The dialog asks before it names a file that exists.
        output = QFileDialog.getSaveFileName(self, "Save the rule", "rule.npz", "Rules (*.npz)")[0]
        if not output:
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

        segmenting.jobs.start("Fitting", work, use)
