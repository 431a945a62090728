import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from area_shapes import ODD_SHAPES, addresses, squares

from geoknn import AreaSmoother, GeoKNNError, GeoKNNWarning, smooth

AREAS = squares(3, v=[1.0, 2.0, 4.0], people=[10, 20, 80], code=["01", "02", "2A"])
MIDDLES = pd.DataFrame({"lon": [2.005, 2.015, 2.025], "lat": 48.005}, index=["a", "b", "a"])


def frame(shapes, values):
    return gpd.GeoDataFrame({"v": values}, geometry=list(shapes), crs=4326)


def test_places_keep_their_rows_and_gain_columns():
    at = MIDDLES.assign(code=7)
    result = smooth(AREAS, ["v", "people"], at, area_columns=["code", "column"], kind="average")
    new = [f"{name}_{part}" for name in ("v", "people") for part in ("raw", "estimate", "status")]
    assert list(result) == [*at, *new, "area_code", "column"]
    pd.testing.assert_frame_equal(result[list(at)], at)
    assert result["area_code"].tolist() == ["01", "02", "2A"]
    assert list(at) == ["lon", "lat", "code"]
    np.testing.assert_array_equal(result["v_estimate"], smooth(AREAS, "v", at)["v_estimate"])


def test_per_divides_and_weighs():
    rates = AREAS.assign(rate=AREAS["v"] / AREAS["people"])
    expected = smooth(rates, "rate", MIDDLES, population="people")["rate_estimate"]
    found = smooth(AREAS, "v", MIDDLES, per="people")["v_per_people_estimate"]
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("fill", [True, False])
def test_an_area_with_no_value_is_filled(fill):
    with pytest.warns(GeoKNNWarning, match="1 area.*'v'") as notices:
        result = smooth(AREAS.assign(v=[1, None, 3]), "v", MIDDLES, fill=fill)
    assert len(notices) == 1
    assert result["v_status"].tolist() == ["inside", "filled", "inside"]
    assert np.isnan(result["v_raw"].iloc[1])
    assert result["v_estimate"].iloc[1] == pytest.approx(
        2 if fill else np.nan, abs=0.02, nan_ok=True
    )


def test_places_outside_get_a_status():
    at = [[2.005, 48.005], [2.005, 48.0109], [2.005, 48.011], [9, 48], [np.nan, 48]]
    with pytest.warns(GeoKNNWarning) as notices:
        result = smooth(AREAS, "v", at, max_distance=105)  # they are 100 and 111 m out
    assert result["v_status"].tolist() == ["inside", "outside", "too_far", "too_far", "no_place"]
    assert result["v_estimate"].notna().tolist() == [True, True, False, False, False]
    assert result["v_raw"].notna().tolist() == [True, False, False, False, False]
    assert sorted(str(notice.message)[:10] for notice in notices) == ["1 place(s)", "2 place(s)"]


def test_a_job_with_no_estimate_at_all_is_refused():
    with pytest.raises(GeoKNNError, match=r"swapped.*CRS"):
        smooth(AREAS, "v", MIDDLES[["lat", "lon"]].to_numpy())
    with pytest.raises(GeoKNNError, match=r"No support place.*swapped"):
        smooth(AREAS, "v", MIDDLES, support=[[48, 2]])
    assert list(smooth(AREAS, "v", MIDDLES[:0]))[-1] == "v_status"


def test_a_bow_tie_keeps_both_lobes():
    bow_tie = shapely.Polygon([(0, 0), (2, 2), (2, 0), (0, 2)])
    with pytest.warns(GeoKNNWarning, match="1 polygon.* repaired"):
        result = smooth(frame([bow_tie], [5]), "v", [[0.2, 1], [1.8, 1], [1, 0.2]])
    assert result["v_status"].tolist() == ["inside", "inside", "outside"]


def test_odd_and_missing_shapes():
    flat = shapely.Polygon([(0, 0), (1, 1), (2, 2)])
    with_a_line = shapely.GeometryCollection([shapely.box(-9, 0, -8, 1), flat.exterior])
    areas = frame([*ODD_SHAPES.values(), with_a_line, None, flat], np.arange(9) + 1)
    with pytest.warns(GeoKNNWarning):
        result = smooth(areas, "v", areas.geometry[:7])
    np.testing.assert_allclose(result["v_estimate"], np.arange(7) + 1, rtol=1e-6)


@pytest.mark.parametrize(
    "box",
    [
        shapely.box(179, 0, -179, 1),
        shapely.box(179, 0, 181, 1),
        shapely.box(179, 0, 180, 1) | shapely.box(-180, 0, -179, 1),
    ],
)
def test_the_antimeridian_is_no_different_from_greenwich(box):
    lon = np.array([-1.5, -0.5, 0, 0.5, 1.5])
    values, lat = [1, 2, 5], np.full(5, 0.4)
    home = frame([shapely.box(x, 0, x + 2, 1) for x in (-3, -1, 1)], values)
    away = frame([shapely.box(177, 0, 179, 1), box, shapely.box(-179, 0, -177, 1)], values)
    model = AreaSmoother().fit(away, away.v)
    expected = AreaSmoother().fit(home, home.v).surface(lon, lat)
    np.testing.assert_allclose(model.surface(lon + 180, lat), expected, rtol=0.01)
    np.testing.assert_allclose(model.surface(lon - 180, lat), expected, rtol=0.01)
    assert model.footprint().polygons[1].bounds == (179, 0, 181, 1)


def test_a_place_on_a_border_has_one_row_whatever_the_order():
    found = [smooth(areas, "v", [[2.01, 48.005]]) for areas in (AREAS, AREAS[::-1])]
    assert len(found[0]) == 1
    pd.testing.assert_frame_equal(*found)


def test_an_enclave_belongs_to_the_smaller_area():
    areas = frame([shapely.box(0, 0, 3, 3), shapely.box(1, 1, 2, 2)], [1, 9])
    assert smooth(areas, "v", [[0.5, 0.5], [1.5, 1.5]])["v_raw"].tolist() == [1, 9]


@pytest.mark.parametrize(
    ("areas", "options", "message"),
    [
        (AREAS.rename(columns={"v": "vv"}), {}, "no column 'v'. Did you mean 'vv'"),
        (AREAS.assign(v=np.nan), {}, "No area has a value of 'v'"),
        (AREAS.assign(v=["1", "x", "3"]), {}, "row 2 holds 'x'"),
        (AREAS.assign(people=-1), {"population": "people"}, "'people' is negative"),
        (AREAS.iloc[[0, 1, 0]].assign(v=[1, 2, 3]), {}, "rows 1 and 3 have the same outline"),
        (frame([shapely.box(2, 48, 3, 49), shapely.Point(0, 0)], [1, 2]), {}, "point or a line"),
        (MIDDLES.assign(v=1), {"method": "areal"}, "needs polygons"),
        (AREAS, {"per": "people", "population": "people"}, "not both"),
        (AREAS, {"per": "people", "kind": "count"}, "makes a rate"),
        (AREAS, {"kind": "counts"}, "Did you mean 'count'"),
        (AREAS, {"n_neighbors": 0}, "n_neighbors"),
        (AREAS, {"n_neighbors": 99_999}, "limit of 500"),
        (AREAS, {"bounds": (1, 0)}, "rising pair"),
        (AREAS, {"bounds": 3}, "bounds"),
        (AREAS, {"max_distance": -1}, "max_distance"),
        (AREAS, {"shrink": True}, "Pass population"),
        (AREAS, {"support_weight": "w"}, "pass support too"),
    ],
)
def test_bad_input_is_named(areas, options, message):
    with pytest.raises(GeoKNNError, match=message):
        smooth(areas, "v", MIDDLES, **options)


def test_existing_columns_are_not_overwritten():
    with pytest.raises(GeoKNNError, match=r"already has.*'v_raw'"):
        smooth(AREAS, "v", MIDDLES.assign(v_raw=0))


def test_batches_threads_and_pickles_give_the_same_columns():
    homes = addresses(AREAS, 40)
    model = AreaSmoother(kind="count").fit(AREAS, AREAS.v, support=homes)
    copy = pickle.loads(pickle.dumps(model))
    with ThreadPoolExecutor(4) as pool:
        batches = list(pool.map(copy.predict_frame, (homes[i : i + 7] for i in range(0, 120, 7))))
    pd.testing.assert_frame_equal(pd.concat(batches), model.predict_frame(homes))
    assert model.bands_[0].unit == "per address"
    np.testing.assert_allclose(model.choropleth_[:, 0], AREAS["v"] / 40)


def test_the_areal_method_does_without_scikit_learn():
    code = "import sys, geoknn.areal.checking; print({'sklearn', 'scipy.stats'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("crs", [3413, 3031])
def test_an_area_around_a_pole_holds_the_pole(crs):
    cap = shapely.Point(2e4, 0).buffer(1e5)
    ring = shapely.Point(0, 0).buffer(3e5) - cap
    areas = gpd.GeoDataFrame({"v": [1.0, 2.0]}, geometry=[cap, ring], crs=crs)
    x, y = np.random.default_rng(0).uniform(-2e5, 2e5, (2, 200))
    at = gpd.GeoSeries.from_xy(np.append(x, 0), np.append(y, 0), crs=crs)
    np.testing.assert_array_equal(smooth(areas, "v", at)["v_raw"], 2 - at.within(cap))


def test_a_bound_that_is_not_a_number_is_refused():
    with pytest.raises(GeoKNNError, match="is no rising pair"):
        smooth(squares(3), "column", [[2.01, 48.005]], bounds=(np.nan, 5))
