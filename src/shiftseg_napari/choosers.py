"""Controls that the tabs share."""

# mypy: disable-error-code="import-not-found", allow-subclassing-any

from collections.abc import Callable
from pathlib import Path

from napari import Viewer
from napari.layers import Image, Labels, Layer
from qtpy.QtCore import QObject, QSignalBlocker, Qt, Signal
from qtpy.QtWidgets import (
    QComboBox,
    QFileDialog,
    QFormLayout,
    QLabel,
    QLineEdit,
    QListWidget,
    QPushButton,
    QSpinBox,
    QWidget,
)

from shiftseg import ShiftsegError
from shiftseg_napari.jobs import notifying
from shiftseg_napari.picked import Picked, named_axes


def button(text: str, action: Callable[[], object], tip: str = "") -> QPushButton:
    made = QPushButton(text, toolTip=tip)
    made.clicked.connect(lambda: notifying(action))
    return made


def note(text: str = "") -> QLabel:
    return QLabel(text, textFormat=Qt.TextFormat.PlainText)


def optional_count(most: int, suffix: str = "") -> QSpinBox:
    """A whole number, where 0 leaves the choice to shiftseg."""
    return QSpinBox(maximum=most, specialValueText="default", suffix=suffix)


def file_to_save(parent: QWidget, what: str, name: str) -> str:
    """Empty if the user cancels. The dialog asks before it names a file that exists."""
    return str(
        QFileDialog.getSaveFileName(parent, f"Save the {what}", name, f"*{Path(name).suffix}")[0]
    )


class _LayerList(QObject):
    """The viewer's layers of one kind, as they come, go and are renamed."""

    changed = Signal()

    def __init__(self, viewer: Viewer, kind: type[Layer], parent: QWidget) -> None:
        super().__init__(parent)
        self._viewer, self._kind = viewer, kind
        for event in ("inserted", "removed", "renamed"):
            getattr(viewer.layers.events, event).connect(self._tell)

    def now(self) -> list[Layer]:
        return [layer for layer in self._viewer.layers if isinstance(layer, self._kind)]

    def _tell(self) -> None:
        self.changed.emit()


class ImageChooser(QWidget):
    def __init__(self, viewer: Viewer) -> None:
        super().__init__()
        self._images = _LayerList(viewer, Image, self)
        self._listed: list[Image] = []
        self._named_for: Image | None = None
        self.names = QListWidget(
            maximumHeight=80, toolTip="Pick several that are channels of one image."
        )
        self.names.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.axes = QLineEdit(
            toolTip="z, y and x: space. c: channels. t: frames. i: unrelated planes."
        )
        form = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow("Image", self.names)
        form.addRow("Axes", self.axes)
        self.names.itemSelectionChanged.connect(self._name_axes)
        self._images.changed.connect(self._list)
        self._list()

    def picked(self) -> Picked:
        return Picked(tuple(self._selected()), self.axes.text().strip().lower())

    def _selected(self) -> list[Image]:
        return [
            layer for row, layer in enumerate(self._listed) if self.names.item(row).isSelected()
        ]

    def _list(self) -> None:
        images = self._images.now()
        selected = [layer for layer in self._selected() if layer in images] or images[:1]
        with QSignalBlocker(self.names):
            self._listed = images
            self.names.clear()
            self.names.addItems([layer.name for layer in images])
            for layer in selected:
                self.names.item(images.index(layer)).setSelected(True)
        self._name_axes()

    def _name_axes(self) -> None:
        first = next(iter(self._selected()), None)
        if first is not self._named_for:
            self._named_for = first
            self.axes.setText("" if first is None else named_axes(first))


class LabelsChooser(QComboBox):
    def __init__(self, viewer: Viewer) -> None:
        super().__init__()
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self._labels = _LayerList(viewer, Labels, self)
        self._listed: list[Labels] = []
        self._labels.changed.connect(self._list)
        self._list()

    def layer(self) -> Labels:
        if not self._listed:
            raise ShiftsegError("there is no labels layer yet: segment the image first")
        return self._listed[self.currentIndex()]

    def choose(self, layer: Labels | None) -> None:
        if layer in self._listed:
            self.setCurrentIndex(self._listed.index(layer))

    def _list(self) -> None:
        chosen = self.layer() if self._listed else None
        self._listed = self._labels.now()
        self.clear()
        self.addItems([layer.name for layer in self._listed])
        self.choose(chosen)
