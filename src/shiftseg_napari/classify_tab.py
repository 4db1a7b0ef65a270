"""The tab that maps classes, anew after each stroke."""

from functools import partial

import numpy as np

import shiftseg
from shiftseg.arrays import Array
from shiftseg.runtime.caching import cached_property
from shiftseg_napari.choosers import ImageChooser
from shiftseg_napari.jobs import Jobs
from shiftseg_napari.picked import Picked
from shiftseg_napari.session import Cut, Session
from shiftseg_napari.tab import Tab, button, note

_HOW = """Paint a few strokes of each class.
Then paint where the map is wrong: pick
a class's label in the layer's controls."""


class _Learner:
    """Makes a map of classes from the user's marks, and keeps the latest classifier."""

    def __init__(self, picked: Picked) -> None:
        self._picked, self._options = picked, picked.options
        self.classifier: shiftseg.Classifier | None = None

    def labels(self, level: float | None, marks: Array | None) -> Array:
        ready = self._ready  # Reading it here does the slow work while the user paints.
        if marks is None or len(np.unique(marks[marks != 0])) < 2:
            self.classifier = None
            return np.zeros(self._picked.label_shape, np.int32)
        classes, _, self.classifier = ready.classify(marks)
        return np.asarray(classes)

    @cached_property
    def _ready(self) -> shiftseg.Classifiable:
        return shiftseg.Classifiable(self._picked.pixels(), **self._options)


class ClassifyTab(Tab):
    def __init__(self, image: ImageChooser, jobs: Jobs) -> None:
        super().__init__(image, jobs)
        self.session: Session | None = None
        self._learner: _Learner | None = None
        self.new_class = self.add(button("New class", self._paint, "Paint in a new colour."))
        self.add(note(_HOW))
        self.status = self.add(note())
        self.save = self.add(button("Save classifier…", self._save))
        self.save.setToolTip("For shiftseg classify --classifier.")

    def _paint(self) -> None:
        picked = self.image.picked()
        if self.session is None or not self.session.is_of(picked):
            self.session = Session(self.viewer, picked, self._update, ("classes", "samples"))
            self._learner = _Learner(picked)
        self.session.paint(least=1)
        self._update()

    def _update(self) -> None:
        if self.session and self._learner:
            work = self.session.cutting(self._learner.labels, None)
            self.jobs.start("Classifying", work, partial(self._show, self.session))

    def _show(self, session: Session, cut: Cut | None) -> None:
        if cut is not None and session is self.session:
            session.show(cut)
            self.status.setText(f"Classes: {cut.found}" if cut.found else "Paint two classes.")

    def _save(self) -> None:
        if not (classifier := self._learner and self._learner.classifier):
            raise shiftseg.ShiftsegError("there is no classifier yet: paint two classes first")
        if path := self.file_to_save("classifier", "classifier.npz"):
            classifier.save(path, overwrite=True)
