"""The bundled data, and downloads from a local server."""

import socket
import threading
from functools import partial
from hashlib import sha256
from http.server import HTTPServer, SimpleHTTPRequestHandler

import geopandas as gpd
import numpy as np
import pytest

from geoknn import GeoKNNError, datasets


@pytest.fixture
def point_downloads_at(monkeypatch, tmp_path):
    """Replace every address with one on this machine, and the cache with an empty folder."""

    def point(port):
        for name in ("_QUARTIERS", "_CENSUS", "_ADDRESSES"):
            download = getattr(datasets, name)
            url = f"http://127.0.0.1:{port}/{download.url.rpartition('/')[2]}"
            monkeypatch.setattr(datasets, name, download._replace(url=url))

    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("GEOKNN_DATA", raising=False)
    return point


@pytest.fixture
def no_network(point_downloads_at):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        point_downloads_at(deaf.getsockname()[1])
        yield


@pytest.fixture
def server(tmp_path, point_downloads_at):
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        point_downloads_at(running.server_port)
        yield
        running.shutdown()


def test_california():
    blocks = datasets.load_california()
    assert blocks.shape == (20_640, 10)
    assert blocks.geometry.x.equals(blocks.longitude)
    assert blocks.within(datasets.load_california_counties().union_all()).mean() > 0.98


def test_san_francisco_is_polygons_that_hold_the_citys_block_groups():
    groups = datasets.load_san_francisco()
    assert groups.code.nunique() == len(groups) == 610
    assert groups.to_crs(3310).area.sum() / 1e6 == pytest.approx(121, abs=3)  # its land, in km²


def test_paris():
    first = datasets.load_paris().iloc[0]
    assert first.code == "75101"
    assert first.population_change == pytest.approx(100 * (15114 - 16266) / 16266)


@pytest.mark.usefixtures("no_network")
def test_paris_in_full_from_the_data_folder(data, monkeypatch):
    monkeypatch.setenv("GEOKNN_DATA", str(data))
    quartiers, addresses = datasets.fetch_paris()
    expected = gpd.read_file(data / "paris/quartiers.geojson")
    exact = ["code", "name", "adults", "managers", "workers"]
    assert quartiers[exact].to_dict() == expected[exact].to_dict()
    np.testing.assert_allclose(quartiers.managers_share, expected.managers_share, atol=1e-5)
    np.testing.assert_allclose(quartiers.bounds, expected.bounds, atol=1e-5)
    assert len(addresses) == 158_048


@pytest.mark.usefixtures("no_network")
def test_no_network_is_said_in_one_line(capsys):
    with pytest.raises(GeoKNNError, match=r"^Could not download .* Check the network\.$"):
        datasets.fetch_paris()
    assert capsys.readouterr().err == ""


@pytest.mark.usefixtures("server")
def test_a_download_is_checked_and_cached(tmp_path):
    served = tmp_path / "quartiers_paris.geojson"
    served.write_bytes(b"outlines")
    with pytest.raises(GeoKNNError, match="did not send the expected file"):
        datasets.fetch_paris()
    download = datasets._QUARTIERS._replace(sha256=sha256(b"outlines").hexdigest())
    cached = datasets._fetch(download)
    served.unlink()
    assert datasets._fetch(download) == cached
    assert cached.read_bytes() == b"outlines"
