"""The layers of one image's segments or classes: the result, and the marks that steer it."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeGuard

import numpy as np
from napari import Viewer
from napari.layers import Labels, Layer, Points
from napari.utils.notifications import show_info

from shiftseg.arrays import Array
from shiftseg.regions.sums import region_sizes
from shiftseg_napari.cutting import BACKGROUND
from shiftseg_napari.picked import Picked

_OPACITY = 0.4
_BRUSH_SHARE = 0.01  # of the image's longer side

Labeller = Callable[[float | None, Array | None], Array]
"""Makes labels from a level and the user's marks, either of which may be missing."""


class Cut(NamedTuple):
    """Labels, with what they were made from."""

    labeller: Labeller
    level: float | None
    marks: Array | None
    labels: Array
    found: int
    """How many different labels there are."""

    def is_made_from(self, labeller: Labeller, level: float | None, marks: Array | None) -> bool:
        if (self.labeller, self.level) != (labeller, level):
            return False
        if self.marks is None or marks is None:
            return self.marks is marks
        return np.array_equal(self.marks, marks)


class Session:
    """Keeps the layers that belong to one picked image, and knows which cut is on show."""

    def __init__(
        self, viewer: Viewer, picked: Picked, on_marks: Callable[[], None], names: tuple[str, str]
    ) -> None:
        """The layers of the result and of the strokes are named after the image, plus `names`."""
        self.viewer, self.picked, self._shape = viewer, picked, picked.label_shape
        self._result_name, self._strokes_name = (f"{picked.name} {name}" for name in names)
        self.result: Labels | None = None
        self._on_marks = on_marks
        self._shown: Cut | None = None
        self._features: Any = None
        self._strokes: Labels | None = None
        self._points: Points | None = None

    def is_of(self, picked: Picked) -> bool:
        """Whether the same layers are picked, and their data still has the same shape."""
        return (self.picked, self._shape) == (picked, picked.label_shape)

    def cutting(self, labeller: Labeller, level: float | None) -> Callable[[], Cut | None]:
        """Return a job for another thread. It gives the new cut, or None if nothing has changed."""
        strokes = self._strokes.data if self._is_open(self._strokes) else None
        points = self._points
        places = map(points.data_to_world, points.data) if self._is_open(points) else ()
        pixels = list(filter(None, map(self.picked.pixel_at, places)))

        def work() -> Cut | None:
            shown, marks = self._shown, self._marks(strokes, pixels)
            if shown and shown.is_made_from(labeller, level, marks):
                return None
            labels = labeller(level, marks)
            found = np.count_nonzero(region_sizes(labels, int(labels.max()))[1:])
            return Cut(labeller, level, marks, labels, int(found))

        return work

    def show(self, cut: Cut) -> None:
        """Put a cut into the result's layer or, if the user has edited that, into a new one."""
        # The layer gets a copy, so that any edit shows as a difference.
        data, layers = self.picked.as_overlay(cut.labels.copy()), self.viewer.layers
        if self._is_open(self.result) and not self._is_edited(self.result):
            if len(self.result.features.columns):
                self.result.features = None  # They describe the previous cut.
            self.result.data = data
        else:
            below = self.result if self._is_open(self.result) else None
            name, active = self._result_name, layers.selection.active
            self.result = Labels(
                data, name=name, opacity=_OPACITY, **self.picked.overlay_placement()
            )
            marks = filter(self._is_open, (self._strokes, self._points))
            under_marks = min(map(layers.index, marks), default=len(layers))
            layers.insert(under_marks if below is None else layers.index(below) + 1, self.result)
            if below is not None:
                below.visible = False
                show_info(f"You edited '{below.name}', so it is kept as it is, and hidden.")
            if active is not None and active in (self._strokes, self._points):
                layers.selection.active = active  # The user goes on marking.
        self._shown, self._features = cut, None

    def note_features(self, layer: Labels) -> None:
        """Note that a layer's features came from Measure, so that they don't count as an edit."""
        if self.result == layer:
            self._features = layer.features.copy()

    def paint(self, least: int = BACKGROUND + 1) -> None:
        """Start a stroke with an unused value, which is `least` or more."""
        if not self._is_open(self._strokes):
            blank = self.picked.as_overlay(np.zeros(self.picked.label_shape, np.uint16))
            name, placement = self._strokes_name, self.picked.overlay_placement()
            self._strokes = self.viewer.add_labels(blank, name=name, opacity=1, **placement)
            self._strokes.brush_size = max(1, round(_BRUSH_SHARE * max(blank.shape)))
            # An undo emits only set_data.
            for event in ("labels_update", "paint", "set_data"):
                getattr(self._strokes.events, event).connect(self._on_marks)
        self._strokes.selected_label = max(int(self._strokes.data.max()) + 1, least)
        self._use(self._strokes, "paint")

    def add_points(self) -> None:
        if not self._is_open(self._points):
            shape = self.picked.as_overlay(np.broadcast_to(0, self.picked.label_shape)).shape
            self._points = self.viewer.add_points(
                name=f"{self.picked.name} points",
                ndim=len(shape),
                size=max(2, 1.5 * _BRUSH_SHARE * max(shape)),
                **self.picked.overlay_placement(),
            )
            self._points.events.data.connect(self._on_marks)
        self._use(self._points, "add")

    def _use(self, layer: Layer, mode: str) -> None:
        self.viewer.layers.selection.active = layer
        layer.visible, layer.mode = True, mode

    def _marks(self, strokes: Array | None, points: list[tuple[int, ...]]) -> Array | None:
        """The strokes, with each point as one more value. None if nothing is marked."""
        if not points:
            return self.picked.as_labels(strokes).copy() if np.any(strokes) else None
        marks = np.zeros(self.picked.label_shape, np.int32)
        if strokes is not None:
            marks[...] = self.picked.as_labels(strokes)
        marks[*np.transpose(points)] = max(marks.max(), BACKGROUND) + 1 + np.arange(len(points))
        return marks

    def _is_open(self, layer: Layer | None) -> TypeGuard[Layer]:
        return layer is not None and layer in self.viewer.layers

    def _is_edited(self, result: Labels) -> bool:
        assert self._shown is not None
        if len(result.features.columns) and not result.features.equals(self._features):
            return True
        return not np.array_equal(result.data, self.picked.as_overlay(self._shown.labels))
