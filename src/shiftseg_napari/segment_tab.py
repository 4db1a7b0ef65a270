"""The tab that segments, and recuts as the slider moves or marks are made."""

# mypy: disable-error-code="import-not-found", allow-subclassing-any

from functools import partial

from napari import Viewer
from qtpy.QtCore import QSignalBlocker, Qt, Signal
from qtpy.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QSlider,
    QWidget,
)

from shiftseg import ShiftsegError
from shiftseg_napari.choosers import ImageChooser, button, note, optional_count
from shiftseg_napari.cutting import Cutter
from shiftseg_napari.jobs import Jobs, notifying
from shiftseg_napari.picked import Options
from shiftseg_napari.session import Cut, Session

_STEPS = 1000
_HOW_TO_MARK = """A stroke joins the segments under it.
Two colours or points split a segment.
Among objects, label 1 is background."""


class SegmentTab(QWidget):
    result_added = Signal(object)

    def __init__(self, viewer: Viewer, image: ImageChooser, jobs: Jobs) -> None:
        super().__init__()
        self.viewer, self.image, self.jobs = viewer, image, jobs
        self.session: Session | None = None
        self._level: float | None = None

        self.content = QComboBox(toolTip="A photo is cut as a whole; a scene into cells or fields.")
        self.content.addItems(["automatic", "photo", "scene"])
        self.object_size = optional_count(10**5, " pixels wide")
        self.min_size = optional_count(10**9, " pixels")
        self.model = QLineEdit(placeholderText="the bundled one", toolTip="An .npz file from Fit.")
        self.background = QCheckBox("Objects on a background", toolTip="Leave the background 0.")
        self.run = button("Segment", self._segment)
        self.level = QSlider(
            Qt.Orientation.Horizontal, maximum=_STEPS, value=_STEPS // 2, pageStep=50
        )
        self.level.setToolTip("From 0, the finest, to 1, the coarsest.")
        self.status = note()
        self.stroke = button(
            "New stroke", lambda: self._started().paint(), "Paint in a new colour."
        )
        self.points = button(
            "Add points", lambda: self._started().add_points(), "Each is a segment."
        )

        form, marking = QFormLayout(self), QHBoxLayout()
        marking.addWidget(self.stroke)
        marking.addWidget(self.points)
        form.addRow("Content", self.content)
        form.addRow("Object size", self.object_size)
        form.addRow("Least size", self.min_size)
        form.addRow("Model", self.model)
        form.addRow(self.background)
        form.addRow(self.run)
        form.addRow("Level", self.level)
        form.addRow(self.status)
        form.addRow(marking)
        form.addRow(note(_HOW_TO_MARK))

        self.level.valueChanged.connect(self._slide)
        self.background.toggled.connect(lambda: self.session and notifying(self._segment))
        viewer.layers.events.removed.connect(self._layer_closed)

    @property
    def content_option(self) -> Options:
        return {"content": self.content.currentText()} if self.content.currentIndex() else {}

    def _started(self) -> Session:
        if self.session is None:
            raise ShiftsegError("press Segment first")
        return self.session

    def _segment(self) -> None:
        picked, session = self.image.picked(), self.session
        options = picked.options | self.content_option
        options |= {"min_size": self.min_size.value() or None, "model": self.model.text() or None}
        options |= {"background": self.background.isChecked() or None}
        options |= {"object_size": self.object_size.value() or None}
        if session is None or not session.is_of(picked):
            session = Session(self.viewer, picked, self._recut, ("segments", "strokes"))

        def work() -> tuple[Cutter, float | None]:
            cutter = Cutter(picked.pixels(), options)
            return cutter, cutter.default_level()

        self.jobs.start("Segmenting", work, lambda made: self._begin(session, *made))

    def _begin(self, session: Session, cutter: Cutter, default_level: float | None) -> None:
        if self.session not in (None, session):
            self._level = None  # Another image starts at its own default.
        self.session, session.cutter = session, cutter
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
            self.session = self._level = None  # This also frees the tree.
            self.status.clear()
        elif result is not None:
            self._recut()  # The layer may have held marks.

    def _recut(self) -> None:
        if session := self.session:
            self.jobs.start("Cutting", session.cutting(self._level), partial(self._show, session))

    def _show(self, session: Session, cut: Cut | None) -> None:
        if cut is None or session is not self.session:
            return
        before = session.result
        session.show(cut)
        if session.result is not before:
            self.result_added.emit(session.result)
        level = "Default level" if cut.level is None else f"Level {cut.level:g}"
        noun = "Objects" if self.background.isChecked() else "Segments"
        self.status.setText(
            f"{level}{', corrected' * (cut.marks is not None)}. {noun}: {cut.found:,}"
        )
