"""Numba's cache misses a change to a kernel called from another file, so key it on them all."""

import hashlib
import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def use_fresh_kernel_cache():
    """Point numba at a cache for the present kernel sources. Call before importing numba."""
    sources = sorted((ROOT / "geoknn" / "neighbors").glob("*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    # Two test workers that compile at once could write each other's entries of one cache.
    folder = ROOT / ".numba_cache" / digest[:16] / os.environ.get("PYTEST_XDIST_WORKER", "")
    os.environ["NUMBA_CACHE_DIR"] = str(folder)
