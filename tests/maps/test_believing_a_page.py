"""Comparables, intervals and suspects on a page, against the model's own tables."""

import numpy as np
import pandas as pd
import pytest
from map_examples import PHONE, colour_of, number, sales, strip
from matplotlib.colors import to_rgb

import geoknn
from geoknn import GeoKNNRegressor, datasets
from geoknn.errors import withheld_notices
from geoknn.maps import estimate
from geoknn.maps.scales import SUSPECT


@pytest.fixture(scope="module")
def kriged():
    """A kriging model, whose first sale has no place and whose second is a typo."""
    homes, prices = sales()
    homes.loc[0, "lon"], prices[1] = np.nan, 50 * prices[1]
    with withheld_notices():
        return GeoKNNRegressor(method="kriging", target="log").fit(homes, prices), homes, prices


@pytest.fixture(scope="module")
def clients():
    return pd.DataFrame({"lon": [2.02, 2.05, 2.08], "lat": 48.05, "floor_area": [35, 90, 400]})


@pytest.fixture(scope="module")
def valued(kriged, clients):
    with withheld_notices():
        return geoknn.estimate_map(*kriged, clients, units="$")


def table_of(reader):
    rows = "[...document.querySelectorAll('.part, .total')]"
    return reader.tab.evaluate(f"{rows}.map((row) => [...row.cells].map((c) => c.textContent))")


def holds(outer, inner):
    ends = [("x", "width"), ("y", "height")]
    return all(
        outer[at] <= inner[at] and inner[at] + inner[size] <= outer[at] + outer[size] + 1
        for at, size in ends
    )


@pytest.mark.parametrize("leave_one_out", [False, True])
def test_the_table_is_that_of_explain_and_adds_up(read, kriged, clients, leave_one_out):
    model, homes, _ = kriged
    at = None if leave_one_out else clients[:2]
    row, place = (7, homes.iloc[7]) if leave_one_out else (0, clients.iloc[0])
    reader = read(geoknn.estimate_map(*kriged, at, units="$", top=4))
    figures = reader.click(place.lon, place.lat)
    expected = model.explain(at, top=4).query("place == @row")
    result = model.predict_frame(at, 0.9).iloc[row]
    *parts, total = table_of(reader)
    assert [part[0] for part in parts] == [*"1234", "The others", "Correction"]
    assert [number(part[2]) for part in parts[:4]] == expected.value[:4].tolist()
    adjusted, weights = ([number(part[i]) for part in parts[:5]] for i in (-3, -2))
    added = [number(part[-1]) for part in parts]
    metres = [number(part[1]) * (1000 if "km" in part[1] else 1) for part in parts[:4]]
    assert metres == pytest.approx(expected.metres[:4].tolist(), abs=0.5, rel=0.05)
    assert adjusted == expected.adjusted[:5].round().tolist()
    assert weights == pytest.approx(100 * expected.weight[:5].to_numpy(), abs=0.1)
    assert added == pytest.approx(expected.contribution.to_numpy(), abs=1)
    assert sum(weights) == pytest.approx(100)
    assert sum(added) == number(total[-1]) == number(figures["Estimate"]) == round(result.estimate)
    assert figures["90% interval"] == f"${result.low:,.0f} to ${result.high:,.0f}"


def test_by_location_alone_the_comparables_are_named_and_not_adjusted(read):
    homes, prices = sales()
    homes["door"] = [f"<b>{row}" for row in homes.index]
    model = GeoKNNRegressor(3, attributes=[], kernel="uniform").fit(homes, prices)
    reader = read(geoknn.estimate_map(model, homes, prices, at_name="door"))
    reader.click(homes.lon[7], homes.lat[7], side=0)
    rows = model.explain(top=8).query("place == 7").row.dropna()
    assert reader.texts(".called") == homes.door[rows].tolist()
    assert reader.texts(".comparables th") == ["", "Away", "Value", "Weight", "Adds"]
    assert sorted(part[-2] for part in table_of(reader)[:3]) == ["33.3%", "33.3%", "33.4%"]


def test_past_the_limit_there_are_no_comparables_and_the_page_says_so(read, kriged, monkeypatch):
    monkeypatch.setattr(estimate, "MOST_COMPARABLES", 80)
    reader = read(geoknn.estimate_map(*kriged))
    assert "Estimate" in reader.click(*kriged[1].iloc[7, :2])
    assert table_of(reader) == []
    assert "for up to 10 places" in reader.tab.inner_text("footer")


def test_a_click_fits_the_view_to_the_comparables_with_the_table_beside_it(read, kriged, clients):
    reader = read(geoknn.estimate_map(*kriged, clients[:2], outline=strip([0], 0, 46, side=4)))
    reader.click(2.05, 48.05)
    pane, table = reader.box(".map", 1), reader.box(".readout")
    ranks = [
        each.bounding_box() for each in reader.tab.locator("section + section .rank span").all()
    ]
    assert len(ranks) == 8
    assert all(holds(pane, rank) for rank in ranks)
    assert max(np.ptp([rank[axis] for rank in ranks]) for axis in "xy") > 150
    assert table["x"] >= pane["x"] + pane["width"]
    reader.tab.keyboard.press("Escape")
    assert reader.tab.locator(".readout:visible, .comparable, .rank").count() == 0
    assert reader.box(".map", 1)["width"] > pane["width"]


def test_on_a_phone_the_table_is_under_the_map_takes_its_own_taps_and_closes(read, valued):
    reader = read(valued, **PHONE)
    reader.tab.locator(".map").last.scroll_into_view_if_needed()
    reader.tap(*reader.pixel(2.05, 48.05))
    pane, sheet, table = reader.box(".map", 1), reader.box(".readout"), table_of(reader)
    assert len(table) == 11
    assert holds({"x": 0, "y": 0, "width": 390, "height": sheet["y"]}, pane)
    assert holds({"x": 0, "y": 0, **PHONE}, sheet)
    assert holds(sheet, reader.box(".comparables"))
    reader.tap(195, sheet["y"] + 150)
    assert table_of(reader) == table
    close = reader.box(".close")
    reader.tap(close["x"] + 15, close["y"] + 15)
    assert not reader.tab.is_visible(".readout")


def test_the_surface_reads_as_the_typical_home_with_its_interval(read, kriged, valued):
    model, homes, _ = kriged
    area = np.sort(homes.floor_area[2:])[74]
    home = pd.DataFrame({"lon": [2.04], "lat": 48.03, "floor_area": area})
    expected, reader = model.predict_frame(home, 0.9).iloc[0], read(valued)
    figures, near = reader.point(2.04, 48.03), valued.picture.views[0].scale.span / 100
    assert f"A typical home has floor area {area}." in reader.tab.inner_text("footer")
    assert number(figures["A typical home here"]) == pytest.approx(expected.estimate, abs=near)
    ends = [number(end) for end in figures["90% interval"].split(" to ")]
    assert ends == pytest.approx([expected.low, expected.high], abs=near)
    reader.tab.check(".uncertainty")
    margin = 100 * max(expected.high / expected.estimate - 1, 1 - expected.low / expected.estimate)
    assert number(reader.point(2.04, 48.03)["Margin of error"]) == pytest.approx(margin, abs=1.5)
    reader.tab.uncheck(".places")
    assert "Estimate" not in reader.point(2.05, 48.05)


def test_suspects_are_crossed_and_extrapolations_noted(read, kriged, valued):
    model, homes, _ = kriged
    assert np.flatnonzero(model.suspect_).tolist() == [1]
    reader, typo = read(valued), homes.iloc[1, :2]
    assert reader.texts(".swatch") == ["Suspect, set aside"]
    assert reader.colour(*typo, side=0) == pytest.approx(to_rgb(SUSPECT), abs=0.25)
    notes = []
    for place, side in ((typo, 0), (homes.iloc[2, :2], 0), ((2.08, 48.05), 1), ((2.05, 48.05), 1)):
        reader.point(*place, side)
        notes.append([text.split(":")[0] for text in reader.texts(".readout .note")])
    assert notes == [["Suspect"], [], ["Extrapolated"], []]


def test_an_areas_interval_is_the_models_and_has_a_view_of_its_own(read):
    paris = datasets.load_paris()
    address, elsewhere = [2.35, 48.86], [2.29, 48.84]
    smoother = geoknn.AreaSmoother().fit(paris, paris.population_change)
    exact, rough = smoother.predict_interval([address, elsewhere], 0.8)
    page = geoknn.compare_map(paris, "population_change", at=[address], units="%", interval=0.8)
    reader = read(page)
    shown = [reader.point(*place)["80% interval"].split(" to ") for place in (address, elsewhere)]
    assert list(map(number, shown[0])) == exact.round(2).tolist()
    assert list(map(number, shown[1])) == pytest.approx(rough, abs=0.1)
    assert f"within {smoother.neighborhood_:,.0f} m" in reader.texts(".readout .note")[0]
    reader.tab.check(".difference")
    reader.tab.check(".uncertainty")
    assert not reader.tab.is_checked(".difference")
    assert reader.texts(".caption")[1] == "Margin of error at 80%, points"
    margin, scale = np.ptp(rough) / 2, page.picture.views[0].intervals.scale
    assert reader.colour(2.29, 48.835) == colour_of(margin, scale)


def test_a_counts_share_has_the_interval_that_smooth_gives_it(read):
    homes = pd.DataFrame({"lon": np.linspace(2.02, 2.38, 12), "lat": 48.05})
    given = {"at": homes, "support": homes, "kind": "count"}
    areas = strip([90, 300, 120, 30])
    reader = read(geoknn.compare_map(areas, "value", **given))
    low, high = geoknn.smooth(areas, "value", interval=0.9, **given).iloc[4, -2:]
    assert reader.point(homes.lon[4], 48.05)["90% interval"] == f"{low:.3f} to {high:.3f}"
    assert "90% interval" not in reader.point(2.15, 48.09)


@pytest.mark.parametrize(
    ("units", "written"), [("$", "−${}"), ("%", "−{} points"), ("kWh", "−{} kWh"), ("°", "−{}°")]
)
def test_a_difference_has_its_unit_and_no_more_digits_than_the_estimate(read, units, written):
    reader = read(geoknn.compare_map(strip([12_345, 358_562, 499_999]), "value", units=units))
    reader.tab.check(".difference")
    figures = reader.point(2.11, 48.05)
    assert number(figures["Published"].strip("°")) == 358_562
    gap = round(358_562 - number(figures["Estimate"].strip("°")), -3)
    assert figures["Difference"] == written.format(f"{gap:,.0f}")
