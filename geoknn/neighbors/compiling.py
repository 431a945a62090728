"""How kernels are compiled, where they are cached, and the notice that a first run gives."""

import sys
from typing import Any

from numba import njit
from numba.core import event


def _can_cache() -> bool:
    """False if neither the package's folder nor the user's cache can be written."""
    try:
        njit(cache=True)(_can_cache)
    except RuntimeError:
        return False
    return True


CACHE = _can_cache()

# Kernels allocate nothing, so they skip reference counts, on which threads would contend.
_PLAIN: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
_INNER: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
kernel: Any = njit(cache=CACHE, nogil=True, **_PLAIN)
inlined: Any = njit(forceinline=True, **_PLAIN, **_INNER)


class _CompileNotice(event.Listener):
    """Says why the first run is slow. A run served from the cache says nothing."""

    said = False

    def on_start(self, started: event.Event) -> None:
        if not self.said and started.data["dispatcher"].__module__.startswith("geoknn."):
            self.said = True
            later = (
                "later runs start at once" if CACHE else "set NUMBA_CACHE_DIR to do so only once"
            )
            print(f"geoknn: compiling for this machine; {later}.", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
