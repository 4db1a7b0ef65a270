"""Running the `shiftseg` command, with its progress and messages passed to QGIS."""

import re
import shutil

from processing.core.ProcessingConfig import ProcessingConfig
from qgis.core import QgsProcessingException, QgsProcessingFeedback
from qgis.PyQt.QtCore import QProcess, QProcessEnvironment

SETTING = "SHIFTSEG_COMMAND"

_HOW_TO_INSTALL = (
    "It is installed apart from QGIS, with Python 3.11 or later. In a clone of shiftseg, run: "
    'python3 -m venv .venv && .venv/bin/pip install ".[all]". Then name .venv/bin/shiftseg (on '
    "Windows, .venv\\Scripts\\shiftseg.exe) in Settings > Options > Processing > Providers."
)
# QGIS points these at its own Python, GDAL and PROJ, which would break the command's.
_OF_QGIS = ("PYTHONHOME", "PYTHONPATH", "GDAL_DATA", "GDAL_DRIVER_PATH", "PROJ_DATA", "PROJ_LIB")
_PROGRESS = re.compile(r"([\w ]+): +(\d+)%\|")
_ERROR = "shiftseg: error: "
_POLL_MS, _GRACE_MS = 100, 3000


def run(arguments: list[str], feedback: QgsProcessingFeedback) -> str:
    """Run the command and return what it said. With no shell, arguments arrive as they are."""
    process = _started(arguments)
    feedback.pushCommandInfo(" ".join(["shiftseg", *arguments]))
    pending, said, running = b"", [], True
    while running:
        if feedback.isCanceled():
            process.terminate()  # This lets it remove its unfinished files.
            if not process.waitForFinished(_GRACE_MS):
                process.kill()
                process.waitForFinished()
            raise QgsProcessingException("Cancelled.")
        process.waitForFinished(_POLL_MS)
        running = process.state() != QProcess.ProcessState.NotRunning
        *lines, pending = re.split(rb"[\r\n]", pending + bytes(process.readAll()))
        for line in filter(None, (each.decode("utf-8", "replace").strip() for each in lines)):
            if progress := _PROGRESS.match(line):
                feedback.setProgress(float(progress[2]))
            else:
                said.append(line)
                if not line.startswith(_ERROR):
                    feedback.pushConsoleInfo(line)
    if process.exitStatus() != QProcess.ExitStatus.NormalExit:
        raise QgsProcessingException(
            "shiftseg was stopped from outside, perhaps for lack of memory."
        )
    if process.exitCode():
        raise QgsProcessingException(said[-1].removeprefix(_ERROR) if said else "shiftseg failed.")
    return "\n".join(said)


def _started(arguments: list[str]) -> QProcess:
    name = ProcessingConfig.getSetting(SETTING) or "shiftseg"
    if not (program := shutil.which(name)):
        raise QgsProcessingException(f"The command {name} was not found. {_HOW_TO_INSTALL}")
    environment = QProcessEnvironment.systemEnvironment()
    for variable in _OF_QGIS:
        environment.remove(variable)
    for variable in ("SHIFTSEG_PROGRESS", "PYTHONUTF8"):
        environment.insert(variable, "1")
    process = QProcess()
    process.setProcessEnvironment(environment)
    process.setProcessChannelMode(QProcess.ProcessChannelMode.MergedChannels)
    process.start(program, arguments)
    if not process.waitForStarted():
        raise QgsProcessingException(f"{program}: {process.errorString()}. {_HOW_TO_INSTALL}")
    return process
