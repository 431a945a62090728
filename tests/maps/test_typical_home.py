"""The surface of a model with attributes, against the model's own estimates."""

import numpy as np
import pandas as pd
import pytest
from map_examples import sales

import geoknn
from geoknn import GeoKNNError, GeoKNNRegressor
from geoknn.maps.typical import as_points

LON, LAT = np.array([2.02, 2.08]), np.array([48.03, 48.06])
PLACES = pd.DataFrame({"lon": LON, "lat": LAT})


def drawn(model, X, y, at=None, **options):
    """The surface at PLACES, and what the map says that it is."""
    picture = geoknn.estimate_map(model, X, y, at, **options).picture
    return picture.surface(LON, LAT)[:, 0], picture.views[0].right.notes[0]


@pytest.fixture(scope="module")
def dated():
    homes, prices = sales(151)
    homes["kind"] = np.where(homes.index % 3, "flat", "loft")
    homes["sold"] = pd.date_range("2023-01-01", periods=151, freq="4D")
    prices = prices * np.linspace(1, 1.5, 151)
    return GeoKNNRegressor(outliers="keep").fit(homes, prices), homes, prices


def test_it_has_the_median_and_the_commonest_attributes_on_the_last_day(dated):
    model, homes, _ = dated
    surface, note = drawn(*dated, points=False)
    area = homes.floor_area.median()
    assert note == f"A typical home has floor area {area:g}, kind flat, as of 2024-08-23."
    typical = PLACES.assign(floor_area=area, kind="flat", sold="2024-08-23")
    assert surface == pytest.approx(model.predict(typical))


def test_its_date_is_that_of_the_places_unless_it_is_given_with_other_attributes(dated):
    model, homes, _ = dated
    at = model.as_of(homes[:3], "2023-06-30")
    assert drawn(*dated, at)[1].endswith("as of 2023-06-30.")
    given = {"floor_area": 40, "kind": "loft", "sold": "2024-01-31"}
    surface, note = drawn(*dated, at, typical=given)
    assert note == "A typical home has floor area 40, kind loft, as of 2024-01-31."
    assert surface == pytest.approx(model.predict(PLACES.assign(**given)))


@pytest.mark.parametrize("codes", [("west", "east"), (75_001, 75_002)])
def test_a_postcode_is_that_of_the_place(codes):
    homes, prices = sales(301)
    homes["postcode"] = np.where(homes.lon < 2.05, *codes)
    model = GeoKNNRegressor(5, scales="standard").fit(homes, prices)
    surface, note = drawn(model, homes, prices)
    assert note.endswith("the postcode of the nearest known place.")
    typical = PLACES.assign(floor_area=homes.floor_area.median(), postcode=codes)
    assert surface == pytest.approx(model.predict(typical))


def test_arrays_in_another_crs_have_one_too():
    homes, prices = sales(151)
    grid = as_points(homes.lon, homes.lat).to_crs(2154)
    X = np.c_[grid.x, grid.y, homes.floor_area]
    model = GeoKNNRegressor(5, scales="standard", crs=2154).fit(X, prices)
    in_degrees = GeoKNNRegressor(5, scales="standard").fit(homes, prices)
    expected = in_degrees.predict(PLACES.assign(floor_area=homes.floor_area.median()))
    assert drawn(model, X, prices)[0] == pytest.approx(expected)


def test_a_classifiers_regions_are_those_of_the_typical_home():
    homes, _ = sales(301)
    labels = np.where(homes.floor_area + 1000 * (homes.lon - 2.05) > 90, "dear", "cheap")
    model = geoknn.GaussianClassifier("shared").fit(homes, labels)
    shares = []
    for area in (60, 120):
        page = geoknn.region_map(model, homes, labels, points=False, typical={"floor_area": area})
        sizes = [shape.area for shape in page.picture.areas.geometry]
        shares.append(sizes[page.picture.areas.names.index("dear")] / sum(sizes))
    assert shares == pytest.approx([0.2, 0.8], abs=0.12)


@pytest.mark.parametrize(
    ("typical", "message"),
    [
        ({"rooms": 3}, "names 'rooms', but"),
        ({"kind": "flats"}, "Did you mean 'flat'"),
        ({"floor_area": "big"}, "must hold numbers"),
        ({"sold": "June"}, "not a date"),
    ],
)
def test_a_home_that_the_model_cannot_read_is_refused(dated, typical, message):
    with pytest.raises(GeoKNNError, match=message):
        drawn(*dated, typical=typical)


def test_a_model_by_location_alone_has_no_typical_home():
    with pytest.raises(GeoKNNError, match="for a model with attributes"):
        drawn(GeoKNNRegressor(5, attributes=[]), *sales(), typical={"floor_area": 40})
