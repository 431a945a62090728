from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from brute_force import scatter

from geoknn import datasets, write
from geoknn.cli import run

CENTRE = np.array([2.35, 48.86])


def dwellings(count, first_id, random):
    lon, lat = (CENTRE + (scatter("city", count, first_id) - CENTRE) / 4).T
    ids = [f"{first_id + row:05}" for row in range(count)]
    size, kind = random.integers(20, 200, count), random.choice(["flat", "loft"], count)
    return pd.DataFrame({"id": ids, "lon": lon, "lat": lat, "size": size, "kind": kind})


@pytest.fixture
def files(tmp_path, monkeypatch):
    """A working folder with areas.geojson, sales.csv and homes.csv."""
    monkeypatch.chdir(tmp_path)
    areas, random = datasets.load_paris(), np.random.default_rng(0)
    sales, homes = dwellings(120, 1, random), dwellings(30, 500, random)
    sales["price"] = (sales["size"] * (sales.lon - 2) * 1000).round()
    sales["side"] = np.where(sales.lon > 2.35, "NA", "007")
    for name, table in {"areas.geojson": areas, "sales.csv": sales, "homes.csv": homes}.items():
        write(table, name)
    return SimpleNamespace(areas=areas, sales=sales, homes=homes)


@pytest.fixture
def geoknn(capfd):
    """Runs a command line, checks its exit status, and gives what it printed."""

    def call(line, status=0):
        found = run(line.split())
        printed = capfd.readouterr()
        assert found == status, printed.err
        return printed

    return call
