"""The tab that segments, and recuts as the slider moves or marks are made."""

from functools import partial

from napari.layers import Labels
from qtpy.QtCore import QSignalBlocker, Qt, Signal
from qtpy.QtWidgets import QCheckBox, QComboBox, QHBoxLayout, QLineEdit, QSlider

from shiftseg import ShiftsegError
from shiftseg.arrays import Array
from shiftseg.options import Settings
from shiftseg_napari.choosers import ImageChooser, LabelsChooser
from shiftseg_napari.cutting import Cutter
from shiftseg_napari.jobs import Jobs, notifying
from shiftseg_napari.picked import Picked, at_full_size
from shiftseg_napari.session import Cut, Session
from shiftseg_napari.tab import Tab, button, note, optional_count

_STEPS = 1000  # The slider has whole numbers, and this one stands for level 1.
_HOW_TO_MARK = """A stroke joins the segments under it.
Two colours or points split a segment.
Among objects, label 1 is background."""


class SegmentTab(Tab):
    result_added = Signal(object)

    def __init__(self, image: ImageChooser, jobs: Jobs) -> None:
        super().__init__(image, jobs)
        self.session: Session | None = None
        self._cutter: Cutter | None = None
        self._level: float | None = None  # It is None until the user moves the slider.

        self.content = self.add(QComboBox(), "Content")
        self.content.addItems(["automatic", "photo", "scene"])
        self.content.setToolTip("A photo is cut as a whole; a scene into cells or fields.")
        self.object_size = self.add(optional_count(10**5, " pixels wide"), "Object size")
        self.min_size = self.add(optional_count(10**9, " pixels"), "Least size")
        self.model = self.add(QLineEdit(placeholderText="the bundled one"), "Model")
        self.model.setToolTip("An .npz file from Fit.")
        self.background = self.add(QCheckBox("Objects on a background"))
        self.background.setToolTip("Leave the background 0.")
        self.run = self.add(button("Segment", self._segment))
        slider = QSlider(Qt.Orientation.Horizontal, maximum=_STEPS, value=_STEPS // 2, pageStep=50)
        self.level = self.add(slider, "Level")
        self.level.setToolTip("From 0, the finest, to 1, the coarsest.")
        self.status = self.add(note())
        self.stroke = button("New stroke", lambda: self._begun().paint(), "Paint in a new colour.")
        self.points = button("Add points", lambda: self._begun().add_points(), "Each is a segment.")
        marking = self.add(QHBoxLayout())
        marking.addWidget(self.stroke)
        marking.addWidget(self.points)
        self.add(note(_HOW_TO_MARK))

        self.level.valueChanged.connect(self._slide)
        self.background.toggled.connect(lambda: self.session and notifying(self._segment))
        self.viewer.layers.events.removed.connect(self._layer_closed)

    @property
    def content_option(self) -> Settings:
        return {"content": self.content.currentText()} if self.content.currentIndex() else {}

    def _begun(self) -> Session:
        if self.session is None:
            raise ShiftsegError("press Segment first")
        return self.session

    def _segment(self) -> None:
        picked = self.image.picked()
        options = {
            **picked.options,
            **self.content_option,
            "min_size": self.min_size.value() or None,
            "model": self.model.text() or None,
            "background": self.background.isChecked() or None,
            "object_size": self.object_size.value() or None,
        }

        def work() -> tuple[Cutter, float | None]:
            cutter = Cutter(picked.pixels(), options)
            return cutter, cutter.default_level()

        self.jobs.start("Segmenting", work, lambda made: self._begin(picked, *made))

    def _begin(self, picked: Picked, cutter: Cutter, default_level: float | None) -> None:
        if self.session and not self.session.is_of(picked):
            self.session = self._level = None  # Another image starts at its own default.
        if self.session is None:
            self.session = Session(self.viewer, picked, self._recut, ("segments", "strokes"))
        self._cutter = cutter
        if self._level is None and default_level is not None:
            with QSignalBlocker(self.level):
                self.level.setValue(round(_STEPS * default_level))
        self._recut()

    def _slide(self, value: int) -> None:
        self._level = value / _STEPS
        self._recut()

    def _layer_closed(self) -> None:
        result = self.session and self.session.result
        if result is not None and result not in self.viewer.layers:
            self.session = self._cutter = self._level = None  # This also frees the tree.
            self.status.clear()
        elif result is not None:
            self._recut()  # The layer may have held marks.

    def _recut(self) -> None:
        if self.session and self._cutter:
            work = self.session.cutting(self._cutter.labels, self._level)
            self.jobs.start("Cutting", work, partial(self._show, self.session))

    def _show(self, session: Session, cut: Cut | None) -> None:
        if cut is None or session is not self.session:
            return
        before = session.result
        session.show(cut)
        if session.result is not before:
            self.result_added.emit(session.result)
        level = "Default level" if cut.level is None else f"Level {cut.level:g}"
        noun = "Objects" if self.background.isChecked() else "Segments"
        corrected = "" if cut.marks is None else ", corrected"
        self.status.setText(f"{level}{corrected}. {noun}: {cut.found:,}")


class LabelsTab(Tab):
    """A tab that works on any labels layer, by default the latest result of segmenting."""

    def __init__(self, segmenting: SegmentTab) -> None:
        super().__init__(segmenting.image, segmenting.jobs)
        self._segmenting = segmenting
        self.labels = self.add(LabelsChooser(self.viewer), "Labels")
        segmenting.result_added.connect(self.labels.choose)

    def _chosen(self) -> tuple[Picked, Labels, Array]:
        """The image, the labels' layer, and a copy of its data, as the user may go on painting."""
        picked, layer = self.image.picked(), self.labels.layer()
        return picked, layer, picked.as_labels(at_full_size(layer)).copy()
