"""Timing calls and processes, and printing Markdown tables."""

import os
import subprocess
import sys
import time
import warnings
from pathlib import Path


def best_time(work, *arguments, runs=3):
    """The shortest of several runs, in seconds."""
    times = []
    for _ in range(runs):
        began = time.perf_counter()
        work(*arguments)
        times.append(time.perf_counter() - began)
    return min(times)


def best_times(*works, runs=5):
    """`best_time` for each, taking turns, so that a busy spell on the machine slows them alike."""
    turns = [[best_time(work, runs=1) for work in works] for _ in range(runs)]
    return [min(times) for times in zip(*turns, strict=True)]


def process(*arguments, runs=3):
    """The best seconds of a Python process, and its peak megabytes."""
    # Linux charges a child with its parent's peak, so a small go-between starts it.
    launcher = (
        "import resource, subprocess, sys, time; began = time.perf_counter(); "
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
        "print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    line, measured = [sys.executable, "-c", launcher, sys.executable, *map(str, arguments)], []
    for _ in range(runs):
        done = subprocess.run(line, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        measured.append(tuple(map(float, done.stdout.split())))
    seconds, peak = min(measured)
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)


def duration(seconds):
    if seconds >= 1:
        return f"{seconds:,.{2 if seconds < 10 else 0}f} s"
    return f"{seconds * 1e3:.{2 if seconds < 1e-3 else 1 if seconds < 0.02 else 0}f} ms"


def against(ours, theirs):
    """A peer's time, and how many times ours it is."""
    ratio = theirs / ours
    decimals = 2 if ratio < 0.1 else 1 if ratio < 100 else 0
    return f"{duration(theirs)} ({ratio:,.{decimals}f}×)"


def show(header, rows):
    """Print a table, each row as soon as it is measured."""
    print("|", " | ".join(header), "|\n|", " | ".join(["---"] * len(header)), "|")
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print(flush=True)


def data_folder():
    if "GEOKNN_DATA" not in os.environ:
        sys.exit("This benchmark needs the data folder named by GEOKNN_DATA.")
    return Path(os.environ["GEOKNN_DATA"]).resolve()


def run_parts(*parts):
    """Run the parts named on the command line, or all of them."""
    warnings.simplefilter("ignore")
    by_name = {part.__name__: part for part in parts}
    for name in sys.argv[1:] or by_name:
        by_name[name]()
