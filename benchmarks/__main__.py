"""Print every table in the docs: ``GEOKNN_DATA=... python -m benchmarks``."""

import subprocess
import sys

for name in (
    "engine",
    "commands",
    "everyday",
    "prices",
    "labels",
    "pages",
    "downscaling",
    "addresses",
    "reuse",
):
    print(f"## benchmarks.{name}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
