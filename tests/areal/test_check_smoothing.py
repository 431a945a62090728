from inspect import signature

import numpy as np
import pandas as pd
import pytest
from area_shapes import addresses, by_home, hills, squares

from geoknn import GeoKNNError, GeoKNNWarning, check_smoothing, smooth
from geoknn.areal.checking import _verdict

AREAS = squares(10, 10, side=0.005, noise=np.random.default_rng(0).normal(size=100))
HOMES = addresses(AREAS, 20)
AREAS["v"] = by_home(HOMES, hills(HOMES))


def test_it_tells_a_smooth_value_from_noise():
    table = check_smoothing(AREAS, ["v", "noise"])
    ratios = table.set_index(["value", "method"])["vs_raw"]
    assert ratios["v", "areal"] < 0.7 < ratios["v", "raw"] == 1 < ratios["noise", "areal"]
    smooth, noise = table.attrs["verdict"].splitlines()
    assert smooth.startswith("Smoothing helps for v")
    assert "helps" not in noise


def test_the_raw_error_is_in_the_value_s_units():
    """In a row of sixteen, the only compact groups are runs of four."""
    table = check_smoothing(squares(16, v=10.0 * np.arange(16)), "v")
    assert table["rmse"][0] == pytest.approx(np.std([0, 10, 20, 30]))


def test_it_reports_how_well_means_are_kept():
    table = check_smoothing(AREAS, "v", HOMES[::7], support=HOMES).set_index("method")
    assert table["gap_support"]["areal"] < 1e-8 < 0.01 < table["gap_support"]["centroids"]
    assert table["gap_at"]["areal"] > 0.01
    table = check_smoothing(AREAS, "v", HOMES, support=HOMES, kind="count")
    assert table[["gap_support", "gap_at"]].max(axis=None) < 1e-9
    assert table["vs_raw"][1] < 0.7


@pytest.mark.parametrize("method", ["areal", "centroids"])
def test_attributes_are_compared_with_location_alone(method):
    scatter = np.random.default_rng(1).normal(0, 0.3, len(HOMES))
    homes = HOMES.assign(floor=AREAS["noise"].to_numpy()[HOMES["home"]] + scatter)
    table = check_smoothing(AREAS, "noise", support=homes, attributes="floor", method=method)
    ratios = table.set_index("method")["vs_raw"]
    assert ratios[method] < 0.8 * ratios[f"{method}, no attributes"]


def test_points_and_row_order():
    points = HOMES.assign(v=hills(HOMES))[::5]
    table = check_smoothing(points, "v", n_neighbors=4)
    assert table["method"].tolist() == ["raw", "centroids"]
    pd.testing.assert_frame_equal(table, check_smoothing(points[::-1], "v", n_neighbors=4))


def test_notices_come_once_and_too_few_areas_are_refused():
    with pytest.warns(GeoKNNWarning, match="^1 place.*support") as notices:
        check_smoothing(AREAS, ["v", "noise"], support=np.r_[HOMES[["lon", "lat"]], [[0, 0]]])
    assert len(notices) == 1
    with pytest.raises(GeoKNNError, match="needs 8 or more"):
        check_smoothing(AREAS[:7], "v")


def test_a_constant_is_no_better_and_no_worse():
    assert "little difference" in check_smoothing(AREAS.assign(v=0.1), "v").attrs["verdict"]


def test_it_takes_every_argument_of_smooth():
    assert [*signature(check_smoothing).parameters] == [*signature(smooth).parameters]


def test_means_are_support_the_finer_surface_of_crowded_areas():
    rng = np.random.default_rng(0)
    areas = squares(4, 4, v=rng.random(16), people=rng.lognormal(7, 2, 16))
    assert check_smoothing(areas, "v", population="people")["gap_support"][1] < 1e-8


@pytest.mark.parametrize(
    ("ratio", "helps"), [(0.8, True), (0.95, False), (1.0, False), (1.2, False)]
)
def test_only_a_clear_gain_in_the_trial_is_called_help(ratio, helps):
    table = pd.DataFrame({"value": "v", "method": ["raw", "areal"], "vs_raw": [1, ratio]})
    assert ("helps" in _verdict(table.assign(rmse=table.vs_raw))) == helps
