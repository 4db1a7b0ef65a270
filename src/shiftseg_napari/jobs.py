"""Work off the interface's thread, with a progress bar and a button that cancels it."""

# mypy: disable-error-code="import-not-found", allow-subclassing-any

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import partial
from typing import Any

from napari.utils.notifications import notification_manager, show_error
from qtpy.QtCore import QTimer, Signal
from qtpy.QtWidgets import QHBoxLayout, QLabel, QProgressBar, QPushButton, QWidget

from shiftseg import ShiftsegError, watching

_QUIET_MS = 300  # A quicker job shows no bar, which would flicker as the slider moves.


@dataclass(eq=False)
class _Job:
    title: str
    work: Callable[[], Any]
    then: Callable[[Any], object]
    share: float | None = None
    """How much of its present stage is done."""


def notifying(action: Callable[[], object]) -> None:
    """Call an action. A mistake of the user's becomes a plain notification, with no traceback."""
    try:
        action()
    except ShiftsegError as error:
        show_error(f"shiftseg: {error}")
    except Exception as error:
        notification_manager.receive_error(type(error), error, error.__traceback__)


def _raise(error: Exception) -> None:
    raise error


class Jobs(QWidget):
    """Runs one job at a time. Of those that wait under one title, only the latest is run."""

    _ended = Signal(object, object)

    def __init__(self) -> None:
        super().__init__()
        self._running: _Job | None = None
        self._waiting: dict[str, _Job] = {}
        self.title, self.bar, self.cancel = QLabel(), QProgressBar(), QPushButton("Cancel")
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        for widget in (self.title, self.bar, self.cancel):
            row.addWidget(widget)
        self._reports = QTimer(self, interval=_QUIET_MS, timeout=self._report)
        self.cancel.clicked.connect(self.abandon)
        self._ended.connect(self._end)
        self.hide()

    @property
    def busy(self) -> bool:
        return self._running is not None

    def start(self, title: str, work: Callable[[], Any], then: Callable[[Any], object]) -> None:
        """Do `work` on another thread, and give its result to `then` on this one."""
        self._waiting[title] = _Job(title, work, then)
        if not self.busy:
            self._next()

    def abandon(self) -> None:
        """Drop all jobs. The running one stops when it next reports its progress."""
        self._waiting.clear()
        self._next()

    def _next(self) -> None:
        self._running = job = self._waiting.pop(next(iter(self._waiting), ""), None)
        if job is None:
            self._reports.stop()
            self.hide()
            return
        self.title.setText(job.title)
        self._reports.start()
        # A daemon doesn't keep napari from closing.
        threading.Thread(target=self._work, args=[job], daemon=True).start()

    def _report(self) -> None:
        share = self._running.share if self._running else None
        self.bar.setMaximum(0 if share is None else 100)
        self.bar.setValue(round(100 * (share or 0)))
        self.show()

    def _work(self, job: _Job) -> None:
        def watch(stage: str, share: float | None) -> None:
            if job is not self._running:
                raise CancelledError
            job.share = share

        ending: Callable[[], object]
        try:
            with watching(watch):
                ending = partial(job.then, job.work())
        except Exception as error:
            ending = partial(_raise, error)
        if job is self._running:
            self._ended.emit(job, ending)

    def _end(self, job: _Job, ending: Callable[[], object]) -> None:
        if job is self._running:
            notifying(ending)
            self._next()
