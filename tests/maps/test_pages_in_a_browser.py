"""Pages as a reader meets them: opened from disk in Chromium and Firefox, with no network."""

import folium
import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from map_examples import AWKWARD, colour_of, number, strip
from matplotlib.colors import to_rgb

import geoknn
from benchmarks.pages import MAP
from geoknn import datasets
from geoknn.errors import GeoKNNWarning


def test_the_read_out_is_the_estimate_exactly_at_addresses_and_closely_elsewhere(read):
    paris = datasets.load_paris()
    places = paris.sample_points(1, rng=0).explode().get_coordinates().to_numpy()
    expected = geoknn.AreaSmoother().fit(paris, paris.population_change).predict(places)
    page = geoknn.compare_map(paris.to_crs(2154), "population_change", at=places[:6], units="%")
    reader, span = read(page), page.picture.views[0].scale.span
    for i, place in enumerate(places[:14]):
        reader.look_at(*place, 17)
        figures = reader.point(*place, side=i % 2)
        assert reader.texts(".readout .name") == [paris.name[i]]
        assert number(figures["Published"]) == round(paris.population_change[i], 2)
        assert number(figures["Estimate"]) == pytest.approx(
            round(expected[i], 2), abs=0 if i < 6 else span / 100
        )
        assert reader.tab.locator(".spot").count() == 2


def test_colours_stand_where_web_mercator_puts_them(read):
    bands = [shapely.box(0, south, 60, south + 20) for south in (10, 30, 50)]
    areas = gpd.GeoDataFrame({"value": [0, 50, 100]}, geometry=bands, crs=4326)
    page, smoother = geoknn.compare_map(areas, "value"), geoknn.AreaSmoother()
    reader, (view,) = read(page), page.picture.views
    low, high = smoother.fit(areas, areas.value).predict([[30, 33], [30, 47]])
    assert reader.colour(30, 47, side=0) == colour_of(50, view.scale)
    assert reader.colour(30, 33) == colour_of(low, view.scale)
    assert reader.colour(30, 47) == colour_of(high, view.scale)
    assert reader.colour(-3, 47) == pytest.approx([1, 1, 1])
    reader.tab.check(".difference")
    assert reader.colour(30, 33) == colour_of(low - 50, view.difference)
    assert number(reader.point(30, 47)["Difference"]) == pytest.approx(high - 50, abs=1.5)


def test_a_value_on_a_break_stays_in_its_class(read):
    page = geoknn.compare_map(
        strip([1, 3.126, 9]), "value", scheme=[3.126], value_range=np.r_[0, 9]
    )
    lower = page.picture.views[0].scale.colours[0]
    assert read(page).colour(2.15, 48.05, side=0) == pytest.approx(to_rgb(lower))


def test_the_panes_stay_together(read):
    page = geoknn.compare_map(strip([1, 2, 3]), "value")
    reader = read(page)
    view = "name => [window[name].getZoom(), window[name].getPixelBounds().min]"
    seen = []
    for side in (0, 1):
        x, y = reader.pixel(2.15, 48.05, side)
        reader.tab.mouse.move(x, y)
        reader.tab.mouse.down()
        reader.tab.mouse.move(x + 40, y + 25, steps=3)
        reader.tab.wait_for_timeout(100)
        reader.tab.mouse.up()
        zoom = reader.tab.evaluate(f"{MAP}.getZoom()")
        reader.tab.mouse.wheel(0, -120)
        reader.tab.wait_for_function(f"{MAP}.getZoom() > {zoom} && !{MAP}._animatingZoom")
        reader.tab.wait_for_function("!document.querySelector('.leaflet-zoom-anim')")
        left, right = (
            reader.tab.evaluate(view, each.get_name()) for each in (page.left_pane, page)
        )
        assert left[0] == right[0]
        assert left[1] == pytest.approx(right[1], abs=1)
        seen.append(left)
    assert seen[0] != seen[1]


def test_awkward_names_are_shown_as_typed(read):
    text = " ".join(AWKWARD)
    areas = strip(range(8), name=AWKWARD).rename(columns={"value": text})
    homes = pd.DataFrame({"lon": 2.05 + np.arange(8) / 10, "lat": 48.05, "door": AWKWARD})
    words = {"title": f"T {text}", "subtitle": text, "source": text, "units": "<i>"}
    reader = read(geoknn.compare_map(areas, text, at=homes, at_name="door", **words))
    assert reader.texts("h1") == [reader.tab.title()] == [f"T {text}"]
    assert reader.texts(".caption, .subtitle") == [text, f"{text}, <i>"]
    assert f"Source: {text}" in reader.texts("footer div")
    for home in homes.itertuples():
        reader.point(home.lon, 48.09)
        assert reader.texts(".readout .name") == [home.door]
    for name in AWKWARD:
        reader.tab.fill(".search input", name)
        assert reader.texts(".matches div") == [name, name]  # the area, and the door


def test_clicks_go_through_the_places_that_share_a_spot(read):
    flats = pd.DataFrame({"lon": 2.05, "lat": 48.05, "door": ["A", "B", "C"]})
    reader, seen = read(geoknn.compare_map(strip([1, 2]), "value", at=flats, at_name="door")), []
    for _ in flats.door:
        reader.tab.mouse.click(*reader.pixel(2.05, 48.05))
        reader.point(2.15, 48.05)
        seen += reader.texts(".readout .name")
    assert sorted(seen) == ["A", "B", "C"]


def test_a_gap_has_its_own_swatch_and_is_marked_where_it_is_filled(read):
    with pytest.warns(GeoKNNWarning, match="lack a value"):
        page = geoknn.compare_map(strip([43, None, 0]), "value")
    reader = read(page)
    assert reader.texts(".swatch") == ["No data", "Estimated from neighbours"]
    assert reader.texts(".ticks span") == ["0", "10", "20", "30", "40", "50"]
    assert reader.colour(2.15, 48.05, side=0) == pytest.approx(to_rgb("#d4d4d4"))
    figures = reader.point(2.15, 48.05)
    assert figures["Published"] == "No data"
    assert 0 < number(figures["Estimate"]) < 43
    assert reader.texts(".readout .note") == ["Estimated from neighbours"]
    assert reader.point(2.25, 48.05)["Published"] == "0.0"


@pytest.mark.parametrize(
    "box",
    [
        shapely.Polygon([(179, 0), (-179, 0), (-179, 2), (179, 2)]),
        shapely.box(179, 0, 180, 2) | shapely.box(-180, 0, -179, 2),
    ],
    ids=["whole", "split"],
)
def test_a_box_across_the_antimeridian_is_two_degrees_wide(read, box):
    areas = gpd.GeoDataFrame({"value": [7]}, geometry=[box], crs=4326)
    homes = pd.DataFrame({"lon": [-179.5], "lat": 1, "door": "east"})
    reader = read(geoknn.compare_map(areas, "value", at=homes, at_name="door"))
    west, east = (reader.tab.evaluate(f"{MAP}.getBounds().get{end}()") for end in ("West", "East"))
    assert 2 <= east - west < 2.5
    assert number(reader.point((west + east) / 2 + 0.5, 1)["Estimate"]) == 7
    assert reader.texts(".readout .name") == ["east"]


def test_the_switch_picks_the_indicator_and_ratios_become_percentages(read):
    areas = strip([10, 30], cars=[50, 80], people=[100, 100])
    reader = read(geoknn.compare_map(areas, ["value", "cars"], per="people", units=["%", ""]))
    assert reader.point(2.05, 48.05)["Area’s ratio"] == "10.0%"
    reader.tab.select_option(".indicator", "Cars per people")
    figures = reader.point(2.05, 48.06)
    assert figures["Area’s ratio"] == "0.500"
    assert number(figures["Estimate"]) == pytest.approx(0.5, abs=0.02)


def test_counts_are_drawn_as_a_density_and_each_address_reads_its_share(read):
    homes = pd.DataFrame({"lon": [2.02, 2.04, 2.06, 2.08], "lat": 48.05})
    reader = read(geoknn.compare_map(strip([100]), "value", kind="count", at=homes, support=homes))
    assert reader.texts(".caption") == ["Value per address"]
    assert reader.point(2.04, 48.05) == {
        "Published": "100",
        "Area’s density": "25.00 per address",
        "Smoothed density": "25.00 per address",
        "Its share": "25.000",
    }
    assert reader.texts("h2") == ["Before smoothing", "Smoothed"]


def test_counts_need_no_support_to_be_drawn_by_surface(read):
    areas = strip([8300])
    reader = read(geoknn.compare_map(areas, "value", kind="count"))
    figures, square_km = reader.point(2.05, 48.05), areas.to_crs(3035).area[0] / 1e6
    assert figures["Published"] == "8,300"
    assert figures["Area’s density"].endswith(" per km²")
    assert number(figures["Area’s density"]) == pytest.approx(8300 / square_km, rel=0.01)


def test_point_areas_are_voronoi_cells_inside_the_outline(read):
    spots = pd.DataFrame({"lon": [2.02, 2.12, 2.12, 2.28], "lat": [48.02, 48.06, 48.06, 48.04]})
    spots = spots.assign(value=[10, 20, 40, 50], people=[1, 1, 3, 1])
    outline = strip([0, 0, 0], name=["Ash", "Elm", "Oak"])
    reader = read(geoknn.compare_map(spots, "value", population="people", outline=outline))
    assert "Voronoi" in reader.tab.inner_text("footer")
    assert reader.point(2.18, 48.08, side=0)["Mean of 2 areas"] == "35.0"
    assert reader.texts(".readout .within") == ["In Elm"]
    assert reader.point(2.02, 48.08, side=0)["Nearest area, published"] == "10.0"
    assert reader.texts("h2")[0] == "Before smoothing"
    assert reader.colour(2.15, 48.11, side=0) == pytest.approx([1, 1, 1])


@pytest.mark.parametrize("kind", ["GaussianClassifier", "GeoKNNClassifier"])
def test_regions_read_out_the_label_and_its_probability(read, kind):
    rng = np.random.default_rng(0)
    places = rng.normal([2, 48], 0.04, (90, 2)) + np.repeat(
        [[0, 0], [0.1, 0], [0, 0.1]], 30, axis=0
    )
    labels, at = np.repeat(AWKWARD[:3], 30), [[2.05, 48.0]]
    model = getattr(geoknn, kind)().fit(places, labels)
    page = geoknn.region_map(model, places, labels, at)
    reader = read(page)
    assert reader.texts(".swatch")[:3] == sorted(AWKWARD[:3])
    assert reader.point(*at[0]) == {
        "Predicted": model.predict(at)[0],
        "Probability": f"{model.predict_proba(at).max():.0%}",
    }
    assert reader.point(2.0, 48.12)["Predicted"] == AWKWARD[2]
    assert reader.point(*places[0], side=0)["Label"] == AWKWARD[0]


def test_labelled_polygons_are_filled_on_the_left(read):
    areas = strip([1, 2, 3]).assign(side=["west", "east", "east"])
    page = geoknn.region_map(geoknn.GeoKNNClassifier(1, attributes=[]), areas, areas.side)
    reader = read(page)
    for side, (west, south, east, north) in zip(areas.side, areas.bounds.to_numpy(), strict=True):
        off_centre = (3 * west + east) / 4, (3 * south + north) / 4
        assert reader.point(*off_centre, side=0)["Label"] == side
        assert reader.point(*off_centre)["Predicted"] == side


def test_a_phone_stacks_the_panes_and_needs_no_sideways_scroll(read):
    page = geoknn.compare_map(strip([1, 2], cars=[3, 4]), ["value", "cars"], title="Long" * 30)
    reader = read(page, width=360, height=700)
    upper, lower = (reader.tab.locator(".map").nth(side).bounding_box() for side in (0, 1))
    assert lower["y"] > upper["y"] + upper["height"]
    assert upper["width"] == lower["width"] > 300
    assert reader.tab.evaluate("document.documentElement.scrollWidth") <= 360


def test_folium_layers_work_on_either_pane(read):
    page = geoknn.compare_map(strip([1, 2]), "value")
    folium.Marker([48.05, 2.05], popup="Our <b>shop</b>").add_to(page)
    folium.GeoJson(strip([1]), style_function=lambda _: {"className": "mine"}).add_to(
        page.left_pane
    )
    folium.LayerControl().add_to(page)
    reader = read(page)
    reader.tab.click("img.leaflet-marker-icon")
    assert reader.texts(".leaflet-popup-content") == ["Our shop"]
    assert reader.tab.locator(".map").first.locator("path.mine").count() == 1


def test_two_maps_share_a_notebook(read):
    pages = [geoknn.compare_map(strip([1, 2]), "value", title=title) for title in ("One", "Two")]
    reader = read(None)
    reader.tab.set_content("".join(page._repr_html_() for page in pages))
    frames = reader.tab.frames[1:]
    assert [frame.inner_text("[data-drawn] h1") for frame in frames] == ["One", "Two"]
    frames[0].check(".difference")
    assert [frame.inner_text("section + section h2") for frame in frames] == [
        "Difference",
        "Smoothed",
    ]
