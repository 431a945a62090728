"""What goes into a page or a figure, checked without a browser."""

import datetime
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import shapely
from map_examples import AWKWARD, sales, strip
from matplotlib.colors import to_rgb
from PIL import Image

import geoknn
from geoknn import GeoKNNError, GeoKNNWarning
from geoknn.maps import demo, setting
from geoknn.maps.options import SCHEMES, MapOptions
from geoknn.maps.patches import CELLS, patches_of
from geoknn.maps.plane import Plane
from geoknn.maps.plots import plot_errors_by_k
from geoknn.maps.scales import label_scale, number_scale

HOMES = pd.DataFrame({"lon": [2.05, 2.15], "lat": 48.05, "door": ["Blue door", "Red door"]})
SHOPS = pd.DataFrame({"lon": [2, 2.001, 2.1, 2.101, 2.3], "lat": 48.0, "rooms": [1, 2, 1, 2, 1]})


def text_of(page):
    return page.get_root().render()


def scale_of(values, units="", **options):
    return number_scale(np.array(values, dtype=float), "Value", units, MapOptions(**options))


def test_only_the_columns_shown_are_in_the_page():
    areas = strip([1, 2], name=["Ash", "Elm"], owner="Zebedee", seen=datetime.date(1987, 6, 5))
    text = text_of(geoknn.compare_map(areas, "value", at=HOMES.assign(pin="Quux"), at_name="door"))
    assert all(shown in text for shown in ("Ash", "Blue door"))
    assert not any(hidden in text for hidden in ("Zebedee", "1987-06", "Quux", '"owner"', '"pin"'))


def test_without_points_the_page_is_as_if_there_were_no_addresses():
    areas = strip([1, 2])
    private = geoknn.compare_map(areas, "value", at=HOMES, at_name="door", points=False)
    bare = geoknn.compare_map(areas, "value")
    assert geoknn.compare_map(areas, "value", at=HOMES).addresses == 2
    assert private.addresses == 0
    payloads = [text_of(page).partition("application/json")[2] for page in (private, bare)]
    assert payloads[0].partition("</script>")[0] == payloads[1].partition("</script>")[0]


def test_past_the_limit_the_page_keeps_the_surface_and_says_so(monkeypatch):
    monkeypatch.setattr(setting, "MOST_DOTS", 1)
    with pytest.warns(GeoKNNWarning, match="2 places are left out"):
        page = geoknn.compare_map(strip([1, 2]), "value", at=HOMES)
    assert page.addresses == 0
    assert page.picture.views[0].right.has_surface
    assert "2 places are left out" in text_of(page)


def test_land_beyond_a_models_reach_is_no_data():
    spots, outline = HOMES.assign(value=[1, 2]), strip([0, 0])
    for metres, expected in ((2000, True), (None, False)):
        drawn = geoknn.compare_map(spots, "value", outline=outline, max_distance=metres).picture
        assert drawn.has_missing(drawn.views[0]) is expected


def test_a_smoother_gives_its_parameters_and_keywords_override_them():
    areas, smoother = strip([1, 9]), geoknn.AreaSmoother(bounds=(0, 20), n_neighbors=3)
    page = geoknn.compare_map(areas, "value", at=HOMES, smoother=smoother, n_neighbors=30)
    expected = geoknn.smooth(areas, "value", HOMES, bounds=(0, 20), n_neighbors=30)
    assert page.picture.views[0].right.values.tolist() == expected.value_estimate.tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"titel": "x"}, "Did you mean 'title'"),
        ({"scheme": "quantile"}, "Did you mean 'quantiles'"),
        ({"scheme": [3, 1]}, "rising breaks"),
        ({"value_range": (5, 5)}, "a low and a high end"),
        ({"tiles": "Esri.WorldImagry"}, "Did you mean 'Esri.WorldImagery'"),
        ({"tiles": "Thunderforest.Landscape"}, "needs a key"),
        ({"tiles": "JusticeMap.income"}, "listed as broken"),
        ({"tiles": "Esri.ArcticImagery"}, "not in Web Mercator"),
        ({"tiles": "http://127.0.0.1/{z}/{x}/{y}?key={key}"}, "the value of {key}"),
        ({"tiles_credit": "Us"}, "needs tiles too"),
        ({"panes": "rigth"}, "Did you mean 'right'"),
        ({"interval": 90}, "between 0 and 1"),
        ({"top": 0}, "at least 1"),
        ({"typical": "rooms"}, "a value for each attribute"),
        ({"value_name": ["A", "B"]}, r"2 name\(s\) for 1 value"),
        ({"outline": HOMES}, "outline must hold polygons"),
        ({"at_name": "dor"}, "Did you mean 'door'"),
        ({"area_name": "name"}, "no column 'name'"),
        ({"units": ["%", "$"]}, "2 units for 1 value"),
    ],
)
def test_wrong_options_are_refused_before_the_fit(options, message):
    with pytest.raises(GeoKNNError, match=message):
        geoknn.compare_map(strip(["not", "numbers"]), "value", at=HOMES, **options)


def test_a_wrong_extension_is_refused_and_nothing_is_written(tmp_path):
    with pytest.raises(GeoKNNError, match=r"End its name in \.html"):
        geoknn.compare_map(strip([1, 2]), "value").save(tmp_path / "map.csv")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("values", "units", "ticks"),
    [
        ([15_000, 500_001], "$", ["$0", "$100k", "$200k", "$300k", "$400k", "$500k"]),
        ([-7.1, 0.5], "%", ["−8%", "−6%", "−4%", "−2%", "0%", "+2%"]),
        ([0.001, 0.004], "", ["0.001", "0.0015", "0.002", "0.0025", "0.003", "0.0035", "0.004"]),
        ([*range(100), 1e6], "", ["0", "20", "40", "60", "80", "≥100"]),
        ([1.9, 13], "", ["2", "4", "6", "8", "10", "12", "14"]),
        ([0, 0], "", ["0", "0.2", "0.4", "0.6", "0.8", "1"]),
    ],
)
def test_legends_have_round_numbers(values, units, ticks):
    assert [text for _, text in scale_of(values, units).ticks] == ticks


def test_a_change_is_palest_at_zero_and_an_amount_darkens_as_it_rises():
    def lightness(scale):
        return np.array([to_rgb(colour) for colour in scale.colours]) @ [0.3, 0.59, 0.11]

    change = scale_of([-8, 2])
    assert change.edges[lightness(change).argmax()] == pytest.approx(0, abs=0.2)
    assert (np.diff(lightness(scale_of([1, 9]))) <= 0).all()


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("values", [[5, 5], [0] * 50 + [1, 2, 3, 4, 5, 6], np.arange(3000) ** 2])
def test_every_scheme_gives_rising_classes_that_cover_the_values(scheme, values):
    edges = scale_of(values, scheme=scheme).edges
    assert (np.diff(edges) > 0).all()
    assert edges[0] <= min(values) <= max(values) <= edges[-1]


def test_quantiles_hold_equal_numbers_and_breaks_are_used_as_given():
    values = np.arange(100.0) ** 3
    assert np.bincount(scale_of(values, scheme="Quantiles").shades(values)).tolist() == [20] * 5
    assert scale_of([0, 9], scheme=[2, 5, 50]).edges == [0, 2, 5, 9]


def test_neighbouring_labels_never_share_a_colour():
    centres = np.array([*np.ndindex(12, 12)], dtype=float)
    colours = np.reshape(label_scale(range(144), centres, "", None).colours, (12, 12))
    assert (colours[1:] != colours[:-1]).all()
    assert (colours[:, 1:] != colours[:, :-1]).all()


def test_patches_are_fine_only_where_the_surface_bends():
    def town(lon, lat):
        return np.exp(-((lon - 3.1) ** 2 + (lat - 2.1) ** 2) / 0.03**2)[:, None]

    land = Plane(np.zeros(1)).shapes(np.array([shapely.box(0, 0, 10, 10)]))
    _, keys, values = patches_of(town, land, np.array([0.004]), most=5000)
    assert len(keys) < 1200
    assert values.max() > 0.99
    assert (10 / 2.0 ** keys[:, 0] / CELLS).min() < 0.005
    assert len(patches_of(town, land, np.array([1e-9]), most=1500).keys) <= 1500


def test_the_figure_has_both_panels_and_takes_any_text(tmp_path):
    areas = strip([0, 100], name=["$a$ _x", r"\frac{"])
    page = geoknn.compare_map(areas, "value", title=" ".join(AWKWARD) + " $1 and $2^")
    page.save(tmp_path / "map.PNG")
    pixels = np.asarray(Image.open(tmp_path / "map.PNG").convert("RGB")) / 255
    row, (view,) = pixels[len(pixels) * 3 // 4], page.picture.views
    lowest, highest = (to_rgb(view.scale.colours[end]) for end in (0, -1))
    found = row[(len(row) * np.array([0.1, 0.4, 0.56, 0.92])).astype(int)]
    assert found == pytest.approx(np.array([lowest, highest] * 2), abs=0.06)


def test_svg_keeps_any_text_as_text_and_pdf_is_one(tmp_path):
    title = '<b>X</b> </svg> & <path d="1.23456"/>'
    page = geoknn.compare_map(strip([1, 2], name=["--><a>", "Elm"]), "value", title=title)
    page.save(tmp_path / "map.svg")
    page.save(tmp_path / "map.pdf")
    parts = list(ElementTree.parse(tmp_path / "map.svg").iter())
    assert {title, "As published", "Smoothed"} <= {part.text for part in parts}
    assert not any(part.tag.endswith(("}a", "}b")) for part in parts)
    assert (tmp_path / "map.pdf").read_bytes().startswith(b"%PDF")


def test_many_places_go_into_a_vector_figure_as_one_image(tmp_path):
    homes, prices = sales(5000)
    page = geoknn.estimate_map(geoknn.GeoKNNRegressor(5, attributes=[]), homes, prices, top=1)
    page.save(tmp_path / "map.svg")
    assert len(list(ElementTree.parse(tmp_path / "map.svg").iter())) < 1000


@pytest.mark.parametrize(("panes", "heading"), [("left", "As published"), ("right", "Smoothed")])
def test_a_figure_of_one_pane_has_its_heading_and_the_values_name(tmp_path, panes, heading):
    areas = strip([1, 2]).rename(columns={"value": "DEC_MED21"})
    geoknn.compare_map(areas, "DEC_MED21", panes=panes, value_name="Income").save(
        tmp_path / "a.svg"
    )
    texts = {part.text for part in ElementTree.parse(tmp_path / "a.svg").iter()}
    assert texts & {"As published", "Smoothed", "Income", "DEC_MED21"} == {heading, "Income"}


def test_a_pane_alone_holds_only_the_places_that_it_shows_or_lists():
    homes, prices = sales()
    homes["door"] = [f"Door {row:03}" for row in homes.index]
    at = homes[:1].assign(lon=2.05, door="Zebedee")
    model = geoknn.GeoKNNRegressor(5, attributes=[]).fit(homes, prices)
    left, right = (
        geoknn.estimate_map(model, homes, prices, at, at_name="door", panes=panes, top=3)
        for panes in ("left", "right")
    )
    assert (left.addresses, right.addresses) == (150, 4)
    assert "Zebedee" not in text_of(left)
    listed = homes.door[model.explain(at, top=3).row.dropna()]
    assert {door for door in homes.door if door in text_of(right)} == set(listed)


def test_an_interval_that_the_rows_cannot_vouch_for_is_left_out():
    homes, prices = sales(6)
    model = geoknn.GeoKNNRegressor(2, attributes=[])
    assert geoknn.estimate_map(model, homes, prices).picture.views[0].intervals is None
    assert geoknn.estimate_map(model, homes, prices, interval=0.5).picture.views[0].intervals
    with pytest.warns(GeoKNNWarning, match="too few rows for interval=0.9"):
        geoknn.compare_map(strip([1, 2]), "value", interval=0.9)


def test_a_zones_figure_before_smoothing_is_not_called_published():
    zones = strip([0], west=2.05)
    (view,) = geoknn.compare_map(strip([10, 20]), "value", at=zones).picture.views
    assert (view.left.dots_measure, view.left.values.round().tolist()) == (
        "Mean of its areas",
        [15],
    )


@pytest.mark.parametrize(
    "homes",
    [SHOPS, SHOPS[["lon", "lat"]], SHOPS.set_axis([7] * 5), SHOPS.to_numpy()[:, :2].tolist()],
    ids=["attributes", "location", "repeated index", "list"],
)
@pytest.mark.parametrize(
    "model", [geoknn.GeoKNNClassifier(1, scales="standard"), geoknn.CentroidClassifier()]
)
def test_a_fitted_row_is_labelled_without_its_own_label(model, homes):
    labels = list("aabbc")
    assert model.fit(homes, labels).predict(homes[4:]).tolist() == ["c"]
    for at, rows in ((None, None), (homes[3:], [-1, 4])):
        page = geoknn.region_map(model, homes, labels, at, leave_out=rows)
        assert model.classes_[int(page.picture.views[0].right.values[-1])] != "c"


def test_parts_of_one_area_are_merged_as_smooth_merges_them():
    areas = strip([100, 20, 100, 30], code=list("ABAC"))
    given = {"at": areas.geometry, "kind": "count"}
    with pytest.warns(GeoKNNWarning, match="2 rows are parts of 1 area"):
        (view,) = geoknn.compare_map(areas, "value", **given).picture.views
    with pytest.warns(GeoKNNWarning):
        expected = geoknn.smooth(areas, "value", **given)
    assert sorted(view.left.counts) == [20, 30, 100]
    assert view.right.values.tolist() == expected.value_estimate.tolist()


def test_a_smoother_that_was_fitted_to_the_parts_is_drawn_as_it_is():
    areas = strip([100, 20, 100, 30], code=list("ABAC"))
    smoother = geoknn.AreaSmoother().fit(areas, areas.value, [1, 9, 4, 2])
    (view,) = geoknn.compare_map(areas, "value", at=HOMES, smoother=smoother).picture.views
    assert len(view.left.fills) == 4
    assert view.right.values.tolist() == smoother.predict(HOMES).tolist()


def test_the_wrong_kind_of_model_and_an_outline_elsewhere_are_refused():
    places, model = HOMES[["lon", "lat"]], geoknn.GeoKNNRegressor(1)
    with pytest.raises(GeoKNNError, match="needs a geoknn classifier"):
        geoknn.region_map(model, places, [1, 2])
    with pytest.raises(GeoKNNError, match="needs a GeoKNNRegressor"):
        geoknn.estimate_map(geoknn.CentroidClassifier(), places, [1, 2])
    with pytest.raises(GeoKNNError, match="within the outline"):
        geoknn.estimate_map(model, places, [1, 2], outline=strip([0], west=50))


def test_errors_by_k_are_plotted_with_their_best_k(tmp_path):
    table = pd.DataFrame({"random": [3, 1, 2], "spatial": [5, 4, 3]}, index=[1, 4, 16])
    plot_errors_by_k(table.rename_axis(columns="RMSE in $"), tmp_path / "k.svg")
    text = (tmp_path / "k.svg").read_text()
    assert all(part in text for part in ("random (best k = 4)", "best k = 16", "RMSE in $"))


def test_the_demo_links_its_maps_and_reports_them(tmp_path, monkeypatch):
    few = geoknn.datasets.load_california().sample(500, random_state=0)
    monkeypatch.setattr(geoknn.datasets, "load_california", lambda: few)
    lines = []
    index = demo.write_demo(tmp_path / "new", report=lines.append)
    others = {path.name for path in index.parent.iterdir()} - {"index.html"}
    assert len(others) == 2 * len(lines) == 10
    assert all(f'"{name}"' in index.read_text(encoding="utf-8") for name in others)
    assert any("RMSE $" in line for line in lines)
