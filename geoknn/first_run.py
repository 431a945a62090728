"""Making a command's first run, which compiles, shorter."""

from contextlib import AbstractContextManager, nullcontext

from geoknn.parallel import thread_count
lazy from geoknn.neighbors._kernels.ahead import compiling_ahead

# The passes of the search, in the order in which each command comes to need them.
_PASSES = {
    "smooth": ("fill_lists", "fill_nearest", "fill_means"),
    "demo": ("fill_lists", "fill_nearest", "fill_means"),
    "predict": ("fill_means", "fill_nearest", "fill_lists"),
}


def using_a_spare_core(command: str, n_jobs: int) -> AbstractContextManager[None]:
    """Compile on two cores, if there are two to use and the command is sure to need the search."""
    if command not in _PASSES or n_jobs == 1 or thread_count() < 2:
        return nullcontext()
    return compiling_ahead(_PASSES[command])
