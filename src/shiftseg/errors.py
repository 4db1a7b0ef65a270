"""Every error that shiftseg raises on purpose. A message names the cause and the cure."""

import importlib
from typing import Any


class ShiftsegError(Exception):
    """The base of all errors that a user can put right."""


class OptionError(ShiftsegError, ValueError):
    """An option is unknown, out of range, or would be ignored by the chosen method."""


class ImageError(ShiftsegError, ValueError):
    """An array or a file is not an image that can be worked on."""


class ElsewhereError(ImageError):
    """A file that is to lie on an image does not meet it."""


class LimitError(ShiftsegError, ValueError):
    """The job is past a stated limit."""


class FileError(ShiftsegError, OSError):
    """A file cannot be read or written."""


class MissingExtraError(ShiftsegError, ImportError):
    """The job needs an optional dependency."""


class DeviceError(ShiftsegError, RuntimeError):
    """The device that was asked for cannot do the job."""


def require(module: str, extra: str) -> Any:
    """Import an optional dependency, or name the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"this needs {error.name}, from shiftseg's '{extra}' extra: "
            f'run pip install ".[{extra}]" in a clone of shiftseg'
        ) from error
