"""The tab that fits a model to the labels of the plane in view."""

from napari.utils.notifications import show_info

import shiftseg
from shiftseg_napari.segment_tab import LabelsTab, SegmentTab
from shiftseg_napari.tab import button, note, optional_count

_HOW = "The model learns from the plane in view,\nso correct all of its labels first."


class FitTab(LabelsTab):
    def __init__(self, segmenting: SegmentTab) -> None:
        super().__init__(segmenting)
        self.steps = self.add(optional_count(10**6), "Steps")
        self.run = self.add(button("Fit a model…", self._fit))
        self.add(note(_HOW))

    def _fit(self) -> None:
        segmenting = self._segmenting
        picked, _, labels = self._chosen()
        plane = picked.plane_at(self.viewer.dims.point)
        steps = self.steps.value() or None
        options = picked.plane_options | segmenting.content_option | {"channel_axis": -1}
        if segmenting.background.isChecked():
            options["content"] = "scene"  # Only a model for scenes knows a background.
        if not (output := self.file_to_save("model", "model.npz")):
            return

        def work() -> None:
            sample = picked.pixels()[plane], labels[plane]
            shiftseg.fit([sample], output, steps=steps, overwrite=True, options=options)

        def use(_: None) -> None:
            segmenting.model.setText(output)
            show_info(f"Saved {output}. Segment now uses it.")
            segmenting.run.click()

        self.jobs.start("Fitting", work, use)
