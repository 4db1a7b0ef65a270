"""The command line: finding commands, and ending with one clear line when something is wrong."""

import gc
import logging
import os
import pkgutil
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from types import FrameType
from typing import NoReturn

import click

from shiftseg import __version__
from shiftseg.cli import commands
from shiftseg.cli.messages import complain, say
from shiftseg.disk.scratch import abandon_scratch
from shiftseg.errors import ShiftsegError
from shiftseg.runtime import progress


class _Commands(click.Group):
    """Imports only the command that is run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        names = sorted(module.name for module in pkgutil.iter_modules(commands.__path__))
        return sorted(names, key=lambda name: name not in ("segment", "smooth"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"{commands.__name__}.{cmd_name}").command
        command.name = cmd_name
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="shiftseg", message="%(prog)s %(version)s")
def shiftseg() -> None:
    """Segment images, with bundled neural networks or with mean shift and a grouping."""


def run(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    try:
        with progress.showing(sys.stderr.isatty() or os.environ.get("SHIFTSEG_PROGRESS") == "1"):
            status = shiftseg.main(arguments, "shiftseg", standalone_mode=False)
        return status if isinstance(status, int) else 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "shiftseg"
        complain(f"{error.format_message()} See '{command} --help'.")
        return error.exit_code
    except (ShiftsegError, click.ClickException, OSError) as error:
        complain(str(error))
    except MemoryError:
        complain("out of memory: work in tiles (--tile-size), or on fewer bands or threads")
    return 1


def main() -> NoReturn:
    """The entry point of the `shiftseg` program."""
    for stop in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(stop) != signal.SIG_IGN:
            signal.signal(stop, _exit_on_signal)
    # Decoders log and warn of harmless quirks, so they are silenced. Real failures raise errors.
    os.environ.setdefault("CPL_LOG", os.devnull)
    logging.captureWarnings(not sys.warnoptions)
    logging.getLogger().addHandler(logging.NullHandler())
    logger = logging.getLogger("shiftseg")
    logger.setLevel(logging.INFO)
    logger.addHandler(_Notices())
    # Importing and compiling make millions of lasting objects. Searching them for garbage would
    # take a third of a short run, so the collector runs rarely, and not at all on exit.
    gc.set_threshold(100_000)
    # Freeing one large block makes glibc keep freed memory, which the next image then reuses.
    bytes(30 << 20)
    status = run()
    gc.freeze()
    sys.exit(status)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage(), err=True)


def _exit_on_signal(number: int, frame: FrameType | None) -> NoReturn:
    """Clean up and end at once. Python's own exit would wait for every running kernel."""
    abandon_scratch()
    os.write(2, b"\nshiftseg: interrupted\n")
    # Dying of the signal itself tells a shell to stop the loop or script that ran the command.
    if os.name == "posix":
        signal.signal(number, signal.SIG_DFL)
        os.kill(os.getpid(), number)
    os._exit(128 + number)
