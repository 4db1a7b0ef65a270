"""Work off the interface's thread, with a progress bar and a button that cancels it."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass
from typing import Any

from napari.utils.notifications import notification_manager, show_error
from qtpy.QtCore import QTimer, Signal
from qtpy.QtWidgets import QHBoxLayout, QLabel, QProgressBar, QPushButton, QWidget

from shiftseg import ShiftsegError, watching

_QUIET_MS = 300  # A quicker job shows no bar, which would flicker as the slider moves.


@dataclass
class _Job:
    work: Callable[[], Any]
    then: Callable[[Any], object]


def notifying(action: Callable[[], object]) -> None:
    """Call an action. A mistake of the user's becomes a plain notification, with no traceback."""
    try:
        action()
    except ShiftsegError as error:
        show_error(f"shiftseg: {error}")
    except Exception as error:
        notification_manager.receive_error(type(error), error, error.__traceback__)


class Jobs(QWidget):
    """Runs one job at a time. Of those that wait under one title, only the latest is run."""

    _ended = Signal(object, object)

    def __init__(self) -> None:
        super().__init__()
        self._running: _Job | None = None
        self._waiting: dict[str, _Job] = {}
        self._share: float | None = None  # how much of its present stage the job has done
        self.title, self.bar, self.cancel = QLabel(), QProgressBar(), QPushButton("Cancel")
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        for widget in (self.title, self.bar, self.cancel):
            row.addWidget(widget)
        self._bar_timer = QTimer(self, interval=_QUIET_MS, timeout=self._report)
        self.cancel.clicked.connect(self.abandon)
        self._ended.connect(self._end)
        self.hide()

    @property
    def busy(self) -> bool:
        return self._running is not None

    def start(self, title: str, work: Callable[[], Any], then: Callable[[Any], object]) -> None:
        """Do `work` on another thread, and give its result to `then` on this one."""
        self._waiting[title] = _Job(work, then)
        if not self.busy:
            self._next()

    def abandon(self) -> None:
        """Drop all jobs. The running one stops when it next reports its progress."""
        self._waiting.clear()
        self._next()

    def _next(self) -> None:
        title = next(iter(self._waiting), "")
        self._running = self._waiting.pop(title, None)
        self._share = None
        if self._running is None:
            self._bar_timer.stop()
            self.hide()
            return
        self.title.setText(title)
        self._bar_timer.start()
        # A daemon thread doesn't keep napari from closing.
        threading.Thread(target=self._work, args=[self._running], daemon=True).start()

    def _report(self) -> None:
        self.bar.setMaximum(0 if self._share is None else 100)  # With 0, Qt shows a busy bar.
        self.bar.setValue(round(100 * (self._share or 0)))
        self.show()

    def _work(self, job: _Job) -> None:
        def watch(stage: str, share: float | None) -> None:
            if job is not self._running:
                raise CancelledError
            self._share = share

        outcome = Future[Any]()
        try:
            with watching(watch):
                outcome.set_result(job.work())
        except Exception as error:
            outcome.set_exception(error)
        if job is self._running:
            self._ended.emit(job, outcome)

    def _end(self, job: _Job, outcome: Future[Any]) -> None:
        if job is self._running:
            notifying(lambda: job.then(outcome.result()))
            self._next()
