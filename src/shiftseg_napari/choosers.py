"""Controls that pick among the viewer's layers."""

from collections.abc import Callable

from napari import Viewer
from napari.layers import Image, Labels
from qtpy.QtCore import QSignalBlocker
from qtpy.QtWidgets import QComboBox, QFormLayout, QLineEdit, QListWidget, QWidget

from shiftseg import ShiftsegError
from shiftseg_napari.picked import Picked, named_axes


def _follow_layers(viewer: Viewer, method: Callable[[], None]) -> None:
    """Call a widget's method now, and whenever a layer is added, removed or renamed.

    napari holds the method weakly, so this does not keep the widget alive.
    """
    for event in ("inserted", "removed", "renamed"):
        getattr(viewer.layers.events, event).connect(method)
    method()


class ImageChooser(QWidget):
    def __init__(self, viewer: Viewer) -> None:
        super().__init__()
        self.viewer = viewer
        self._listed: list[Image] = []
        self._named_for: Image | None = None
        self.names = QListWidget(maximumHeight=80)
        self.names.setToolTip("Pick several that are channels of one image.")
        self.names.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.axes = QLineEdit()
        self.axes.setToolTip("z, y and x: space. c: channels. t: frames. i: unrelated planes.")
        form = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow("Image", self.names)
        form.addRow("Axes", self.axes)
        self.names.itemSelectionChanged.connect(self._name_axes)
        _follow_layers(viewer, self._list)

    def picked(self) -> Picked:
        return Picked(tuple(self._selected()), self.axes.text().strip().lower())

    def _selected(self) -> list[Image]:
        return [each for row, each in enumerate(self._listed) if self.names.item(row).isSelected()]

    def _list(self) -> None:
        images = [layer for layer in self.viewer.layers if isinstance(layer, Image)]
        selected = [layer for layer in self._selected() if layer in images] or images[:1]
        with QSignalBlocker(self.names):
            self._listed = images
            self.names.clear()
            self.names.addItems([layer.name for layer in images])
            for layer in selected:
                self.names.item(images.index(layer)).setSelected(True)
        self._name_axes()

    def _name_axes(self) -> None:
        """Suggest axes for a newly picked layer. Otherwise, what the user typed stays."""
        first = next(iter(self._selected()), None)
        if first is not self._named_for:
            self._named_for = first
            self.axes.setText("" if first is None else named_axes(first))


class LabelsChooser(QComboBox):
    def __init__(self, viewer: Viewer) -> None:
        super().__init__()
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self._viewer = viewer
        self._listed: list[Labels] = []
        _follow_layers(viewer, self._list)

    def layer(self) -> Labels:
        if not self._listed:
            raise ShiftsegError("there is no labels layer yet: segment the image first")
        return self._listed[self.currentIndex()]

    def choose(self, layer: Labels | None) -> None:
        if layer in self._listed:
            self.setCurrentIndex(self._listed.index(layer))

    def _list(self) -> None:
        chosen = self.layer() if self._listed else None
        self._listed = [layer for layer in self._viewer.layers if isinstance(layer, Labels)]
        self.clear()
        self.addItems([layer.name for layer in self._listed])
        self.choose(chosen)
