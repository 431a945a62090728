"""Compiling the search in a second process, while a first run compiles everything else.

Numba compiles on one core, and the search is over half of the work. The second process only fills
the cache, so if it fails, the first compiles the search as it would have.
"""

import multiprocessing
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from . import passes
from .compiling import cache_files
from .tree import NODE, Rounded, Tree
from .weighting import Rule
from .workspace import new_search

_START = """
import gc, sys
gc.disable()
sys.path[0] = sys.argv[1]
from {} import compile_passes
compile_passes(sys.argv[2:], in_forks=True)
"""


@contextmanager
def compiling_ahead(names: Sequence[str]) -> Iterator[None]:
    """Have these `passes` compiled elsewhere and in this order, unless the first is cached."""
    files = [each for name in names if (each := cache_files(getattr(passes, name)))]
    if not files or files[0].has_any():
        yield
        return
    root = Path(__file__).parents[3]  # so that it is this geoknn, whatever the working folder holds
    line = [sys.executable, "-c", _START.format(__name__), str(root), *names]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(line, stdin=quiet, stdout=quiet, stderr=quiet) as other:
        for each in files:
            each.is_coming = lambda: other.poll() is None
        try:
            yield
        finally:
            other.kill()


def compile_passes(names: Sequence[str], in_forks: bool = False) -> None:
    """Run passes on no places, with arguments of the types that they always get."""
    floats, table = np.empty(0), np.empty((0, 0))
    whole, whole_table = np.empty(0, np.int64), np.empty((0, 0), np.int64)
    boxes = np.empty((0, 2, 0))
    rounded = Rounded(floats, table.astype(np.float32), boxes.astype(np.float32), 0.0, 0.0)
    tree = Tree(table, whole, np.empty(0, NODE), boxes, rounded, floats, False, True, 1)
    search, rule = new_search(tree, 1, False, 0.0), Rule(0, 1, 2.0, floats)
    places = table, whole
    lists = np.zeros(1, np.int64), whole, floats, floats
    arguments = {
        "fill_means": (rule, *places, table, table),
        "fill_lists": (rule, table, whole, passes.NO_SWAPS, *lists),
        "fill_nearest": (*places, whole, whole, table, whole_table, whole_table),
    }

    def run(name: str) -> None:
        getattr(passes, name)(tree, search, *arguments[name])

    # The first pass compiles all that they share, so forks of this process can finish the others.
    first, *others = names
    run(first)
    if in_forks and "fork" in multiprocessing.get_all_start_methods():
        for name in others:
            multiprocessing.get_context("fork").Process(target=run, args=(name,)).start()
    else:
        for name in others:
            run(name)
