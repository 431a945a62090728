import os
import signal
import subprocess
import sys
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
                if list(Path().glob(".geoknn-*/draft/*.unfinished/*/.geoknn-*")):
                    busy = next(name for name, tasks in client.processing().items() if tasks)
                    os.kill(workers[busy], signal.SIGKILL)
                    return not Path("out").exists()
                time.sleep(0.003)
            return False

        with ThreadPoolExecutor(1) as pool:
            killed = pool.submit(kill_a_busy_worker)
            printed = geoknn(f"{PREDICT} --at homes -o out --scheduler {cluster.scheduler_address}")
        assert killed.result()
        geoknn(f"{PREDICT} --save m.geoknn")
        geoknn(f"apply m.geoknn --at homes -o applied --scheduler {cluster.scheduler_address}")
        model = GeoKNNRegressor(50, attributes=[]).fit(files.sales, files.sales.price)
        lazy = predict_partitions(model, dd.from_pandas(files.homes, 4))
        assert_allclose(lazy.compute(), model.predict(files.homes))
    found = pd.read_parquet("out")
    assert_array_equal(found.id, folder.id)
    pd.testing.assert_frame_equal(found, pd.read_parquet("local"))
    pd.testing.assert_frame_equal(found, pd.read_parquet("applied"))
    assert "estimate: 11." in printed.err
    assert "estimate: 11." in local.err
    assert len(list(Path("out").rglob("*"))) == 13


def test_a_folder_of_other_files_is_not_replaced(files, folder, geoknn):
    Path("out").mkdir()
    Path("out/notes.txt").write_text("mine")
    assert "already holds notes.txt" in geoknn(f"{PREDICT} --at homes -o out", status=2).err
    assert "overlaps" in geoknn(f"{PREDICT} --at homes -o homes/out", status=2).err


def test_an_output_folder_never_replaces_an_input_or_a_lookalike(files, geoknn):
    for name, table in {"sales": files.sales, "homes": files.homes}.items():
        Path(name).mkdir()
        table.to_parquet(f"{name}/part.0.parquet")
    line = "predict sales/part.0.parquet --value price --at homes -o sales"
    assert "overlaps an input" in geoknn(line, status=2).err
    assert "already holds part.0" in geoknn(f"{PREDICT} --at homes -o sales", status=2).err
    assert len(pd.read_parquet("sales")) == 120
    Path("costs").mkdir()
    pd.DataFrame({"cost_estimate": [1, 2]}).to_parquet("costs/part.0.parquet")
    assert "already holds part.0" in geoknn(f"{PREDICT} --at homes -o costs", status=2).err
    for _ in range(2):
        geoknn(f"{PREDICT} --at homes -o out")
    assert len(pd.read_parquet("out")) == 30


@pytest.fixture
def scheduler():
    """A scheduler with no worker, in a process of its own. Gives the process and its address."""
    script = (
        "import asyncio, distributed\n"
        "async def serve():\n"
        "    options = dict(host='127.0.0.1', port=0, dashboard_address='127.0.0.1:0')\n"
        "    async with distributed.Scheduler(dashboard=False, **options) as scheduler:\n"
        "        print(scheduler.address, flush=True)\n"
        "        await scheduler.finished()\n"
        "asyncio.run(serve())"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        yield process, process.stdout.readline().strip()
        process.kill()


def test_a_cluster_with_no_worker_is_not_waited_for(files, folder, geoknn, scheduler, monkeypatch):
    monkeypatch.setattr("geoknn.export.cluster.WORKER_SECONDS", 2)
    printed = geoknn(f"{PREDICT} --at homes -o out --scheduler {scheduler[1]}", status=2)
    assert "has had no worker for 2 seconds" in printed.err
    assert not list(Path().glob("*out"))


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_lost_scheduler_gives_a_plain_message(files, folder, scheduler, stop):
    process, address = scheduler
    line = f"-m geoknn {PREDICT} --at homes -o out --scheduler {address}"
    with subprocess.Popen(
        [sys.executable, *line.split()], stderr=subprocess.PIPE, text=True
    ) as job:
        while job.poll() is None and not list(Path().glob(".geoknn-*")):
            time.sleep(0.05)
        time.sleep(1)
        process.send_signal(stop)
        printed = job.stderr.read().splitlines()
    assert job.returncode == 2
    assert all(line.startswith("geoknn: ") for line in printed), printed
    assert f"The Dask scheduler at {address} was lost" in printed[-1]
    assert not list(Path().glob(".geoknn-*"))
