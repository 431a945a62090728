import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask.dataframe as dd
import dask_geopandas
import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

from geoknn import (
    AreaSmoother,
    GeoKNNClassifier,
    GeoKNNRegressor,
    GeoKNNWarning,
    predict_partitions,
)

PREDICT = "predict sales.csv --value price -k 50"


@pytest.fixture
def folder(files):
    """Twelve Parquet files of homes, one of them empty and each with a row that has no place."""
    homes = files.homes.sample(220_000, replace=True, random_state=0).assign(id=range(220_000))
    homes.iloc[::20_000, 1] = np.nan
    Path("homes/year=2020").mkdir(parents=True)
    for part in range(12):
        homes[part * 20_000 :][:20_000].to_parquet(
            f"homes/year=2020/{part:02}.parquet", index=False
        )
    return homes


def test_partitions_match_predict_for_every_kind_of_model(files):
    sales, homes = files.sales, files.homes.set_index("id")
    points = gpd.GeoDataFrame(homes, geometry=gpd.points_from_xy(homes.lon, homes.lat), crs=4326)
    for model in (
        AreaSmoother().fit(files.areas, files.areas.population_change),
        GeoKNNRegressor(attributes=["size", "kind"], scales="standard", method="mean").fit(
            sales, sales.price
        ),
        GeoKNNClassifier(attributes=[]).fit(sales, sales.side),
    ):
        for frame in (
            dd.from_pandas(homes, 3),
            dask_geopandas.from_geopandas(points.to_crs(2154), 3),
        ):
            found = predict_partitions(model, frame).compute()
            assert_array_equal(found.index, homes.index)
            assert found.tolist() == pytest.approx(model.predict(homes).tolist())


def test_partitions_give_a_notice_once(files, folder):
    model = GeoKNNRegressor(3, attributes=[]).fit(files.sales, files.sales.price)
    lazy = predict_partitions(model, dd.read_parquet("homes"))
    with pytest.warns(GeoKNNWarning, match="no place") as caught:
        assert lazy.compute().isna().sum() == 11
    assert len(caught) == 1


def test_no_row_is_lost_or_doubled_when_a_worker_is_killed(files, folder, geoknn):
    local = geoknn(f"{PREDICT} --at homes -o local")
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "dashboard_address": None,
        "worker_dashboard_address": None,
    }
    with (
        LocalCluster(
            host="127.0.0.1",
            **settings,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        workers = client.run(os.getpid)

        def kill_a_busy_worker():
            for _ in range(20_000):
                if list(Path().glob(".geoknn-*/draft/*/.geoknn-*")):
                    busy = next(name for name, tasks in client.processing().items() if tasks)
                    os.kill(workers[busy], signal.SIGKILL)
                    return not Path("out").exists()
                time.sleep(0.003)
            return False

        with ThreadPoolExecutor(1) as pool:
            killed = pool.submit(kill_a_busy_worker)
            printed = geoknn(f"{PREDICT} --at homes -o out --scheduler {cluster.scheduler_address}")
        assert killed.result()
        model = GeoKNNRegressor(50, attributes=[]).fit(files.sales, files.sales.price)
        lazy = predict_partitions(model, dd.from_pandas(files.homes, 4))
        assert_allclose(lazy.compute(), model.predict(files.homes))
    found = pd.read_parquet("out")
    assert_array_equal(found.id, folder.id)
    pd.testing.assert_frame_equal(found, pd.read_parquet("local"))
    assert "estimate: 11." in printed.err
    assert "estimate: 11." in local.err
    assert len(list(Path("out").rglob("*"))) == 13


def test_a_folder_of_other_files_is_not_replaced(files, folder, geoknn):
    Path("out").mkdir()
    Path("out/notes.txt").write_text("mine")
    assert "already holds notes.txt" in geoknn(f"{PREDICT} --at homes -o out", status=2).err
    assert "overlaps" in geoknn(f"{PREDICT} --at homes -o homes/out", status=2).err
