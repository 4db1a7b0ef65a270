"""The tab that measures labels, shows the table, and saves it."""

from typing import Any

import numpy as np
import pandas as pd
from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt
from qtpy.QtWidgets import QCheckBox, QTableView

import shiftseg
from shiftseg.disk.output import replacing
from shiftseg.files.vectors.tables import append_csv
from shiftseg.image.axes import arranged
from shiftseg.regions.features import FEATURES
from shiftseg_napari.picked import at_full_size
from shiftseg_napari.segment_tab import LabelsTab, SegmentTab
from shiftseg_napari.tab import button

_SHOWN = Qt.ItemDataRole.DisplayRole


class _Table(QAbstractTableModel):
    def __init__(self, frame: pd.DataFrame) -> None:
        super().__init__()
        self.frame = frame

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.frame)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.frame.columns)

    def data(self, at: QModelIndex, role: int = _SHOWN) -> str | None:
        if role != _SHOWN:
            return None
        value = self.frame.iat[at.row(), at.column()]
        return f"{value:.6g}" if isinstance(value, float | np.floating) else str(value)

    def headerData(self, section: int, orientation: Any, role: int = _SHOWN) -> str | None:
        is_name = role == _SHOWN and orientation == Qt.Orientation.Horizontal
        return str(self.frame.columns[section]) if is_name else None


class MeasureTab(LabelsTab):
    def __init__(self, segmenting: SegmentTab) -> None:
        super().__init__(segmenting)
        self.features = {name: self.add(QCheckBox(name.capitalize())) for name in FEATURES}
        self.run = self.add(button("Measure", self._measure))
        self.run.setToolTip("The table also becomes the layer's features.")
        self._shown = _Table(pd.DataFrame())
        self.table = self.add(QTableView())
        self.table.verticalHeader().hide()
        self.save = self.add(button("Save table…", self._save))
        self.save.setEnabled(False)

    def _measure(self) -> None:
        picked, layer, labels = self._chosen()
        features = [name for name, box in self.features.items() if box.isChecked()]

        def measure() -> pd.DataFrame:
            in_order = arranged(labels, picked.label_axes)[..., 0]
            table = shiftseg.region_statistics(in_order, picked.described(), features=features)
            return pd.DataFrame({"index": table["label"], **table})  # napari finds rows by "index".

        def attach(table: pd.DataFrame) -> None:
            if not np.array_equal(picked.as_labels(at_full_size(layer)), labels):
                raise shiftseg.ShiftsegError(f"'{layer.name}' changed meanwhile: measure it again")
            # Without a column "index", napari takes a row's place for its label.
            old = layer.features.set_index("index") if "index" in layer.features else layer.features
            users_own = old.drop(columns=table.columns, errors="ignore")
            # In a series, a label has many rows.
            users_own = users_own[~users_own.index.duplicated()]
            layer.features = table.join(users_own, on="index")
            if users_own.empty and (session := self._segmenting.session):
                session.note_features(layer)
            shown = _Table(layer.features.drop(columns="index"))
            self.table.setModel(shown)
            self._shown = shown  # Qt's view does not keep its model alive.
            self.save.setEnabled(True)

        self.jobs.start("Measuring", measure, attach)

    def _save(self) -> None:
        if path := self.file_to_save("table", "statistics.csv"):
            with replacing(path, overwrite=True) as draft:
                frame = self._shown.frame
                append_csv(draft, {str(name): frame[name].to_numpy() for name in frame})
