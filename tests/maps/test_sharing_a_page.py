"""Finding a place, sending the link, and printing, on a desktop and a phone."""

import re
import shutil
import subprocess
from itertools import pairwise

import folium
import numpy as np
import pandas as pd
import pytest
from map_examples import PHONE, sales, strip
from matplotlib.colors import to_rgb
from PIL import Image

import geoknn
from benchmarks.pages import MAP

ADDRESSES = [
    *("194 Rue de Rivoli", "194 b Rue de Rivoli", "10 Rue de Rivoli", "110 Rue de Rivoli"),
    *("10 Boulevard de Ménilmontant", "10 Rue de Ménilmontant", "10 Rue de Paris"),
    *("3 Rue Saint-Maur", "5 Main St", "2 Rue d’Œuf-Été", "4 Rue d'Avron"),
]
AREAS = strip([1e5, 5e5, 3e5], cars=[3, 9, 4], name=["Bel-Air", "Père-Lachaise", "Bercy"])


@pytest.fixture(scope="module")
def town():
    """Enough addresses for their names to be compressed. The first two are on one spot."""
    names = [*ADDRESSES, *(f"{number} Quai Nord" for number in range(3000))]
    lon = np.r_[2.01, np.linspace(2.01, 2.29, len(names) - 1)]
    homes = pd.DataFrame({"lon": lon, "lat": 48.05, "address": names})
    homes.loc[: len(ADDRESSES), "lat"] += np.r_[0, np.arange(len(ADDRESSES))] / 500
    return geoknn.compare_map(
        AREAS, ["value", "cars"], at=homes, at_name="address", units=["$", ""]
    )


def test_addresses_are_found_as_people_type_them(read, town):
    reader = read(town)
    expected = {
        "194 bis rue de Rivoli": "194 b Rue de Rivoli",
        "194bis r rivoli, Paris": "194 b Rue de Rivoli",
        "194 rue de Rivoli": "194 Rue de Rivoli",
        "10 bd de menilmontant": "10 Boulevard de Ménilmontant",
        "10 rue de Rivoli, 75004 Paris": "10 Rue de Rivoli",
        "3 r st maur": "3 Rue Saint-Maur",
        "5 main street": "5 Main St",
        "2 RUE D'OEUF ete": "2 Rue d’Œuf-Été",
        "4 rue av": "4 Rue d'Avron",
        "299 quai": "299 Quai Nord",
        "pere lachaise": "Père-Lachaise",
        "12 rue de Rivoli, 75004 Paris": "No match",
        "10 rue inconnue": "No match",
        "constructor": "No match",
    }
    assert {query: reader.search(query)[0] for query in expected} == expected


def test_a_found_area_fills_the_view_and_is_read_out(read, town):
    reader = read(town)
    reader.search("bercy")
    reader.tab.keyboard.press("Enter")
    assert reader.texts(".readout .name") == ["Bercy"]
    assert reader.figures()["Published"] == "$300,000"
    west, east = (reader.pixel(lon, 48.05)[0] for lon in (2.2, 2.3))
    assert 0.5 < (east - west) / reader.box(".map")["width"] < 1


@pytest.mark.parametrize("way", ["drag", "Escape"])
@pytest.mark.parametrize("size", [(390, 664), (1200, 760)])
def test_a_found_address_is_in_view_until_it_is_let_go(read, town, size, way):
    reader = read(town, *size)
    reader.search("10 rue de rivoli")
    reader.tab.keyboard.press("Enter")
    box, spot = reader.box(".readout"), reader.box(".spot", 1)
    assert reader.texts(".readout .name") == ["10 Rue de Rivoli", "Bel-Air"]
    assert 0 < spot["y"] < box["y"] < box["y"] + box["height"] <= size[1] + 1
    if way == "drag":
        reader.drag(spot["x"] + 100, spot["y"] - 40, -min(size[0] / 2 + 60, 450))
    else:
        reader.tab.keyboard.press(way)
    assert reader.tab.locator(".readout.kept").count() == 0
    assert "10 Rue de Rivoli" not in reader.texts(".readout .name")
    assert "place=" not in reader.url()


def test_the_link_holds_the_view_the_place_the_indicator_and_the_switches(read, town):
    sender = read(town)
    assert "#" not in sender.url()
    sender.tab.select_option(".indicator", "Cars")
    sender.tab.check(".difference")
    sender.search("194 rue de rivoli")
    sender.tab.keyboard.press("Enter")
    sender.look_at(2.0105, 48.0502, 16.5)
    assert re.fullmatch(r"([a-z]+=[\d./]+&?)+", sender.url().partition("#")[2])
    receiver = read(None, **PHONE)
    receiver.visit(sender.url())
    assert receiver.view() == pytest.approx(sender.view(), abs=2e-5)
    assert receiver.texts(".readout .name")[0] == "194 Rue de Rivoli"
    assert receiver.figures() == sender.figures()
    assert {"Published": "3.00"}.items() < receiver.figures().items()
    assert receiver.texts("h2")[1] == "Difference"
    receiver.tab.click(".next")
    assert receiver.texts(".readout .name")[0] == "194 b Rue de Rivoli"


def test_a_link_to_an_estimate_opens_its_comparables(read):
    homes, prices = sales()
    sender = read(geoknn.estimate_map(geoknn.GeoKNNRegressor(5, attributes=[]), homes, prices))
    sender.click(homes.lon[7], homes.lat[7])
    table, view = sender.texts(".comparables td"), sender.view()
    sender.visit(sender.url())
    assert sender.texts(".comparables td") == table != []
    assert sender.view() == pytest.approx(view, abs=1e-4)


def test_a_fragment_that_makes_no_sense_gives_the_opening_view(read, town):
    reader = read(town)
    whole, url = reader.view(), reader.url()
    for fragment in (
        "view=NaN/1/2&place=<img src=x>&indicator=7&difference=yes",
        "view=1e999/1/2&place=99/0/5/-3&indicator=0.5&__proto__=1",
    ):
        reader.visit(f"{url}#{fragment}")
        assert reader.view() == whole
        assert reader.texts("h2, .readout *") == ["As published", "Smoothed"]
    reader.tab.evaluate("location.hash = 'indicator=1'")
    reader.tab.wait_for_function("document.querySelector('.caption').textContent === 'Cars'")


def test_there_is_a_least_zoom_and_a_way_back(read, town):
    reader = read(town)
    whole = reader.view()
    reader.look_at(40, 10, 0)
    assert reader.view()[0] == pytest.approx(whole[0] - 1)
    reader.tab.click(".reset")
    assert reader.view() == pytest.approx(whole, abs=1e-3)
    assert "view=" not in reader.url()


@pytest.mark.parametrize("width", [320, 390, 768, 1200])
def test_the_legends_numbers_never_overlap(read, town, width):
    reader = read(town, width, 1024)
    reader.tab.check(".difference")
    assert reader.tab.locator(".ticks").count() == 2
    for ticks in reader.tab.locator(".ticks").all():
        boxes = [each.bounding_box() for each in ticks.locator("span:not(:empty)").all()]
        assert len(boxes) >= 3
        assert all(a["x"] + a["width"] + 2 < b["x"] for a, b in pairwise(boxes))
    assert reader.tab.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize(("panes", "heading"), [("left", "As published"), ("right", "Smoothed")])
def test_one_pane_alone_fills_the_page_and_takes_all_layers(read, panes, heading):
    page = geoknn.compare_map(AREAS, "value", panes=panes, value_name="Income")
    for owner in (page, page.left_pane):
        folium.Marker([48.01, 2.01]).add_to(owner)
    reader = read(page)
    assert reader.texts("h1, h2") == ["Income", heading]
    assert reader.box(".map")["width"] > 1100
    assert reader.tab.locator("img.leaflet-marker-icon, .reset").count() == 3
    assert ("Estimate" in reader.point(2.15, 48.05)) == (panes == "right")


@pytest.mark.skipif(not shutil.which("pdftoppm"), reason="needs Poppler's pdftoppm on PATH")
@pytest.mark.parametrize("landscape", [False, True])
@pytest.mark.parametrize("size", [(1920, 1000), (390, 844)])
def test_print_has_the_legend_and_the_whole_view_on_one_sheet(read, tmp_path, size, landscape):
    page = geoknn.compare_map(strip([0, 1, 2, 3, 4]), "value", scheme=[0.5, 1.5, 2.5, 3.5])
    reader = read(page, *size)
    reader.tab.evaluate(f"void {MAP}.fitBounds([[48.04, 2.11], [48.06, 2.39]], {{animate: false}})")
    view = reader.view()
    reader.print_on_a4(tmp_path / "a.pdf", landscape)
    assert "(A4)" in subprocess.check_output(["pdfinfo", tmp_path / "a.pdf"], text=True)
    assert reader.view() == view
    text = subprocess.check_output(["pdftotext", tmp_path / "a.pdf", "-"], text=True)
    assert "Smoothed" in text
    assert not any(control in text for control in ("Base map", "Difference", "+"))
    subprocess.run(["pdftoppm", "-r", "60", "-png", tmp_path / "a.pdf", tmp_path / "a"], check=True)
    (sheet,) = tmp_path.glob("a*.png")
    pixels = np.asarray(Image.open(sheet).convert("RGB")) / 255
    found = [
        np.abs(pixels - to_rgb(c)).max(axis=2) < 0.03 for c in page.picture.views[0].scale.colours
    ]
    legend = min(np.flatnonzero(each.sum(axis=1) > 20)[0] for each in found) + 12
    assert all(each[:legend].sum() > 100 for each in found)
    # Of five strips, the view shows the three in the middle, and its two ends are as wide.
    first, second, _, fourth, last = (each[legend:].sum() for each in found)
    assert second == pytest.approx(fourth, rel=0.1)
    assert first + last < second / 10 > 100
