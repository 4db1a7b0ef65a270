"""What the tabs have in common."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog, QFormLayout, QLabel, QPushButton, QSpinBox, QWidget

from shiftseg_napari.choosers import ImageChooser
from shiftseg_napari.jobs import Jobs, notifying

Control = TypeVar("Control")


class Tab(QWidget):
    """A form whose controls act on the picked image."""

    def __init__(self, image: ImageChooser, jobs: Jobs) -> None:
        super().__init__()
        self.viewer, self.image, self.jobs = image.viewer, image, jobs
        self._form = QFormLayout(self)

    def add(self, control: Control, label: str = "") -> Control:
        """Give a control the next row, and return it."""
        if label:
            self._form.addRow(label, control)
        else:
            self._form.addRow(control)
        return control

    def file_to_save(self, what: str, name: str) -> str:
        """Ask for a path, which is "" if the user cancels. The dialog confirms any overwriting."""
        pattern = f"*{Path(name).suffix}"
        return str(QFileDialog.getSaveFileName(self, f"Save the {what}", name, pattern)[0])


def button(text: str, action: Callable[[], object], tip: str = "") -> QPushButton:
    made = QPushButton(text, toolTip=tip)
    made.clicked.connect(lambda: notifying(action))
    return made


def note(text: str = "") -> QLabel:
    return QLabel(text, textFormat=Qt.TextFormat.PlainText)


def optional_count(most: int, suffix: str = "") -> QSpinBox:
    """A whole number, where 0 leaves the choice to shiftseg."""
    return QSpinBox(maximum=most, specialValueText="default", suffix=suffix)
