"""Providers' credit, and tiles from a server on this machine."""

import io
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from map_examples import strip
from PIL import Image
from xyzservices import TileProvider

import geoknn
from geoknn import GeoKNNError, GeoKNNWarning
from geoknn.maps.options import MapOptions
from geoknn.maps.tiles import base_map


@pytest.fixture
def tiles():
    """A server of red tiles, which has none under /missing/, and keeps what it is asked for."""
    asked, tile = [], io.BytesIO()
    Image.new("RGB", (256, 256), "red").save(tile, "png")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            is_missing = self.path.startswith("/missing/")
            self.send_response(404 if is_missing else 200)
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            self.wfile.write(b"" if is_missing else tile.getvalue())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        host = f"http://127.0.0.1:{server.server_port}"
        yield SimpleNamespace(host=host, url=host + "/{z}/{x}/{y}.png", asked=asked)
        server.shutdown()


def credit_of(service):
    return "".join(text for text, _ in service.credit)


def test_tiles_are_found_by_name_with_their_links():
    assert base_map("openstreetmap") == base_map("OpenStreetMap.Mapnik")
    assert credit_of(base_map("OpenStreetMap")) == "© OpenStreetMap contributors"


def test_esri_is_named_as_it_asks_by_default_and_under_any_credit():
    default = MapOptions().base_map()
    assert credit_of(default).startswith("Powered by Esri | Tiles © Esri")
    assert base_map(default.url) == default
    assert credit_of(base_map(default.url, "Us")) == "Powered by Esri | Us"


def test_a_known_providers_url_is_credited_and_checked_as_its_name_is():
    keyed = "https://b.basemaps.cartocdn.com/light_all/{z}/{x}/{y}.png?key=1"
    assert "CARTO" in credit_of(base_map(keyed))
    polar = (
        "https://gibs.earthdata.nasa.gov/wmts/epsg3413/best/BlueMarble_NextGeneration/default/500m/"
    )
    with pytest.raises(GeoKNNError, match="not in Web Mercator"):
        base_map(polar + "{z}/{y}/{x}.jpeg")


def test_an_unknown_url_is_credited_by_its_host_with_a_notice():
    url = "http://me:secret@127.0.0.1:9/{z}/{x}/{y}.png"
    assert credit_of(base_map(url)) == "Tiles from 127.0.0.1"
    with pytest.warns(GeoKNNWarning, match="tiles_credit"):
        geoknn.compare_map(strip([1, 2]), "value", tiles=url)


def test_a_providers_markup_is_only_text_and_web_links(read, tiles):
    markup = f'<img src=x><a href="javascript:1">A</a> &lt;b&gt; <a href="{tiles.host}/b">B</a>'
    provider = TileProvider(name="Ours", url=tiles.url, attribution="", html_attribution=markup)
    reader = read(geoknn.compare_map(strip([1, 2]), "value", tiles=provider))
    assert (reader.texts(".credit"), reader.texts(".credit *")) == (["A <b> B"], ["B"])


def test_no_tile_is_asked_for_while_the_switch_is_off_even_after_back(read, tiles, tmp_path):
    reader = read(geoknn.compare_map(strip([1, 2]), "value", tiles=tiles.url, tiles_credit="<i>Us"))
    reader.tab.wait_for_selector(".leaflet-tile-loaded")
    reader.tab.wait_for_function("[...document.images].every((image) => image.complete)")
    assert reader.texts(".credit, .failure") == ["<i>Us"]
    reader.tab.uncheck(".tiles")
    tiles.asked.clear()
    reader.look_at(2.1, 48.05, 13)
    (tmp_path / "other.html").write_text("<!DOCTYPE html><meta charset=utf-8>Elsewhere")
    reader.tab.goto((tmp_path / "other.html").as_uri())
    reader.tab.evaluate("setTimeout(() => history.back())")
    reader.tab.wait_for_selector("[data-drawn]")
    reader.look_at(2.1, 48.05, 14)
    assert not reader.tab.is_checked(".tiles")
    assert reader.tab.locator(".leaflet-tile, .credit").count() == 0
    assert tiles.asked == []
    reader.tab.check(".tiles")
    reader.tab.wait_for_selector(".leaflet-tile-loaded")
    assert {path.split("/")[1] for path in tiles.asked} == {"14"}


def test_the_page_says_so_when_tiles_fail(read, tiles):
    url = tiles.host + "/missing/{z}/{x}/{y}.png"
    reader = read(geoknn.compare_map(strip([1, 2]), "value", tiles=url, tiles_credit="Us"))
    assert reader.tab.inner_text(".failure") == "The base map could not be loaded."
    reader.tab.uncheck(".tiles")
    assert reader.texts(".failure") == []
