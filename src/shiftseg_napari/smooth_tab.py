"""The tab that applies a filter."""

from qtpy.QtWidgets import QComboBox, QDoubleSpinBox

import shiftseg
from shiftseg.arrays import Array
from shiftseg.methods import FILTERS
from shiftseg_napari.choosers import ImageChooser
from shiftseg_napari.jobs import Jobs
from shiftseg_napari.tab import Tab, button

_LOOKS = ("rgb", "colormap", "contrast_limits", "gamma", "blending", "axis_labels")
_PLACE = ("scale", "translate", "rotate", "shear", "affine", "units")


class SmoothTab(Tab):
    def __init__(self, image: ImageChooser, jobs: Jobs) -> None:
        super().__init__(image, jobs)
        self.filter = self.add(QComboBox(), "Filter")
        self.filter.addItems(FILTERS)
        self.spatial = self.add(QDoubleSpinBox(decimals=1, suffix=" pixels"), "Spatial bandwidth")
        self.range = self.add(QDoubleSpinBox(decimals=4, maximum=1e6), "Range bandwidth")
        self.range.setToolTip("Differences in value below this are smoothed away.")
        for bandwidth in (self.spatial, self.range):
            bandwidth.setSpecialValueText("default")
        self.run = self.add(button("Smooth", self._smooth))

    def _smooth(self) -> None:
        picked, name = self.image.picked(), self.filter.currentText()
        options = picked.options | {
            "spatial_bandwidth": self.spatial.value() or None,
            "range_bandwidth": self.range.value() or None,
        }

        def add(pixels: Array) -> None:
            for layer, data in zip(picked.layers, picked.as_layers(pixels), strict=True):
                alike = {key: getattr(layer, key) for key in (*_LOOKS, *_PLACE)}
                self.viewer.add_image(data, name=f"{layer.name} {name}", **alike)

        self.jobs.start("Smoothing", lambda: shiftseg.smooth(picked.pixels(), name, **options), add)
