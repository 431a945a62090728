"""Compiled geodesy, search and weighting. Arrays in, arrays out."""

import sys

from numba.core import event


class _CompileNotice(event.Listener):
    """Says why the first run is slow. A run served from numba's cache says nothing."""

    said = False

    def on_start(self, started: event.Event) -> None:
        if not self.said and started.data["dispatcher"].__module__.startswith(__name__):
            self.said = True
            print("geoknn: compiling for this machine; later runs start at once.", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
