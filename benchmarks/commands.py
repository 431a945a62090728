"""Whole processes.

GEOKNN_DATA=... python -m benchmarks.commands [start] [scripts] [extras] [country]
"""

import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.measuring import against, data_folder, duration, process, run_parts, show

WORK = TemporaryDirectory()
FOLDER = Path(WORK.name)
OUT = FOLDER / "out.csv"


def geoknn(*arguments, runs=3):
    return process("-m", "geoknn", *arguments, runs=runs)


def jobs():
    """For each command, its file of known values and its flags."""
    known, quartiers = FOLDER / "known.csv", data_folder() / "paris/quartiers.geojson"
    if not known.exists():
        sample = pd.read_csv(addresses(), sep=";", usecols=["lon", "lat", "code_postal"]).sample(
            16_000, random_state=0
        )
        sample.assign(value=np.sin(200 * sample.lon), zone=sample.code_postal).to_csv(
            known, index=False
        )
    return {
        "smooth": (quartiers, "--value", "managers_share", "--population", "adults"),
        "predict": (known, "--value", "value", "-k", "8"),
        "label": (known, "--label", "zone", "-k", "8"),
    }


def addresses():
    return data_folder() / "downloads/adresses-75.csv.gz"


def random_addresses(rows):
    path, random = FOLDER / f"{rows}.parquet", np.random.default_rng(0)
    schema = pa.schema({"id": pa.int64(), "lon": pa.float64(), "lat": pa.float64()})
    with pq.ParquetWriter(path, schema) as writer:
        for first in range(0, rows, 500_000):
            lon, lat = random.uniform([2.26, 48.82], [2.41, 48.9], (500_000, 2)).T
            writer.write_table(pa.table([first + np.arange(500_000), lon, lat], schema=schema))
    return path


def start():
    def rows():
        yield "`import geoknn`", duration(process("-c", "import geoknn", runs=5)[0])
        yield "`geoknn --help`", duration(geoknn("--help", runs=5)[0])
        imports = process("-c", "import geopandas, sklearn.neighbors")[0]
        yield "`import geopandas, sklearn.neighbors`", duration(imports)
        priced = "predict", data_folder() / "points/king_county.csv", "--value", "price"
        for name, line in {
            "`geoknn smooth` on Paris": ("smooth", *jobs()["smooth"], "--at", addresses()),
            "`geoknn predict` with attributes": (*priced, "--attributes", "grade,sqft_living"),
        }.items():
            with TemporaryDirectory() as empty, patch.dict(os.environ, NUMBA_CACHE_DIR=empty):
                first = geoknn(*line, "-o", OUT, runs=1)[0]
            yield f"The first {name}, which compiles", against(imports, first)
        yield "From Ctrl-C to exit, in a long `geoknn predict`", duration(interrupted())

    show(["Process", "Time"], rows())


def interrupted():
    line = "predict", *jobs()["predict"], "-k", "256", "--method", "median", "-o", OUT
    geoknn(*line, runs=1)
    line = sys.executable, "-m", "geoknn", *line, "--at", random_addresses(2_500_000)
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job ignores it
    with subprocess.Popen(line, stderr=subprocess.DEVNULL, preexec_fn=heed) as job:
        time.sleep(6)
        job.send_signal(signal.SIGINT)
        began = time.perf_counter()
    assert job.returncode == 130
    return time.perf_counter() - began


def scripts():
    few = FOLDER / "few.csv"
    pd.read_csv(addresses(), sep=";", dtype=str, nrows=1000).to_csv(few, sep=";", index=False)

    def row(job, at, rows):
        known, *flags = jobs()[job]
        ours = geoknn(job, known, *flags, "--at", at, "-o", OUT, runs=5)[0]
        script = process(Path(__file__).with_name("plain_scripts.py"), job, known, at, OUT, runs=5)
        return f"`geoknn {job}`", rows, duration(ours), against(ours, script[0])

    cases = [(job, *at) for job in jobs() for at in ((few, "1,000"), (addresses(), "158,048"))]
    show(["Command", "Addresses", "geoknn", "Plain script"], (row(*case) for case in cases))


def extras():
    smooth, predict, label = ((job, *flags) for job, flags in jobs().items())
    to_all = "--at", addresses(), "-o", OUT
    lines = {
        "`smooth --support --at -o`": (*smooth, "--support", addresses(), *to_all),
        "`smooth --support --at --map`": (
            *smooth,
            "--support",
            addresses(),
            *to_all[:2],
            "--map",
            FOLDER / "m.html",
        ),
        "`smooth --raster`": (*smooth, "--raster", FOLDER / "r.tif"),
        "`smooth --check`": (*smooth, "--check"),
        "`predict --at -o --interval`": (*predict, *to_all, "--interval", "0.9"),
        "`predict --at --explain`": (*predict, *to_all[:2], "--explain", OUT),
        "`predict --check`": (*predict, "--check"),
        "`predict --save`": (*predict, "--save", FOLDER / "m.geoknn"),
        "`apply --at -o --interval`": ("apply", FOLDER / "m.geoknn", *to_all, "--interval", "0.9"),
        "`label --regions`": (*label, "--regions", FOLDER / "r.gpkg"),
        "`label --check`": (*label, "--check"),
    }
    measured = ((name, geoknn(*line, runs=2)) for name, line in lines.items())
    show(
        ["On Paris", "Time", "Peak memory"],
        ((name, duration(s), f"{mb:,.0f} MB") for name, (s, mb) in measured),
    )


def country():
    files = [random_addresses(rows) for rows in (2_500_000, 25_000_000)]

    def row(job):
        measured = (
            geoknn(job, *jobs()[job], "--at", at, "-o", FOLDER / "out.parquet", runs=2)
            for at in files
        )
        return f"`geoknn {job}`", *(
            f"{duration(seconds)}, {peak:,.0f} MB" for seconds, peak in measured
        )

    show(["Parquet to Parquet", "2.5 million addresses", "25 million"], map(row, jobs()))


if __name__ == "__main__":
    run_parts(start, scripts, extras, country)
