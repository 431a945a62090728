"""The command line."""

import gc
import io
import os
import signal
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module
from threading import Timer

from geoknn.cli.flags import for_command_line
from geoknn.cli.parser import build_parser
from geoknn.cli.report import Report, say
from geoknn.errors import GeoKNNError
lazy from geoknn.cli.inputs import crs_of_inputs
lazy from geoknn.first_run import using_a_spare_core
lazy from geoknn.geometry.crs import suggesting_crs


def main() -> None:
    """Run the command that the process was started with."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that drafts are cleared away
    sys.unraisablehook = _repeat_lost_signal
    # A command makes few cycles, and searching its imports for them takes a sixth of a short run.
    gc.set_threshold(1_000_000)
    warnings.showwarning = lambda message, *_, **__: say(str(message))  # such as GDAL's
    if isinstance(sys.stdout, io.TextIOWrapper):  # a legacy code page lacks most letters
        sys.stdout.reconfigure(errors="backslashreplace")
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Run a command, and give its exit status."""
    try:
        _run_command(arguments)
    except GeoKNNError as error:
        say(f"error: {for_command_line(error)}")
        return 2
    except MemoryError:
        say("error: Out of memory. Stream from CSV or Parquet to CSV or Parquet, with no map.")
        return 1
    except KeyboardInterrupt:
        say("interrupted. Files not yet finished are as they were.")
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has what it wanted
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        say(f"error: {error}")
        return 1
    except Exception as error:
        error.add_note("This is a bug in geoknn. Please report it, with the lines above.")
        raise
    return 0


def _repeat_lost_signal(lost: sys.UnraisableHookArgs) -> None:
    """Python drops what is raised in a finaliser, and the command would run on after Ctrl-C."""
    if stop := {KeyboardInterrupt: signal.SIGINT, SystemExit: signal.SIGTERM}.get(lost.exc_type):
        Timer(0.01, signal.raise_signal, [stop]).start()
    else:
        sys.__unraisablehook__(lost)


def _run_command(arguments: Sequence[str]) -> None:
    args = build_parser().parse_args(arguments or ["--help"])
    with using_a_spare_core(args.command, getattr(args, "n_jobs", -1)):
        _run_parsed(args)


def _run_parsed(args: Namespace) -> None:
    try:
        with suggesting_crs(lambda: crs_of_inputs(args)):
            import_module(f"geoknn.cli.{args.command}").run(args, Report(args))
    except SystemError as error:  # what a signal turns into if it comes as a kernel returns
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        if isinstance(cause, KeyboardInterrupt | SystemExit):
            raise cause from None
        raise


# CPython keeps frames in 16 kB chunks, and maps and unmaps one whenever a call crosses its end.
# SciPy's import makes millions of calls, so at an unlucky depth that adds 0.3 s. One roomy frame
# here gets a chunk that holds all the later ones.
_run_command.__code__ = _run_command.__code__.replace(co_stacksize=1 << 16)
