"""No figure is invented: by overshooting, or by a ceiling that depends on the unit."""

import numpy as np
import pytest
from area_shapes import addresses, by_home, squares
from numpy.testing import assert_allclose

from geoknn import AreaSmoother, GeoKNNError, datasets, smooth

AREAS = squares(10, 10)
HOMES = addresses(AREAS, 100)


@pytest.mark.parametrize("extreme", [-4321, 0.01, 500, 4321])
def test_one_extreme_area_leaves_its_neighbours_in_their_range(extreme):
    values = 50 + 3 * AREAS["column"] + np.random.default_rng(0).normal(0, 5, 100)
    values[55] = extreme
    found = AreaSmoother().fit(AREAS, values, support=HOMES).predict(HOMES)
    assert_allclose(by_home(HOMES, found), values, atol=1e-5)
    assert np.mean(np.abs(found - values[HOMES.home])[HOMES.home.to_numpy() != 55] > 25) < 0.001


@pytest.mark.filterwarnings("ignore:.*lack a value")
def test_the_presidio_does_not_sink_because_its_neighbours_are_dear():
    groups = datasets.load_san_francisco()
    model = AreaSmoother().fit(groups, groups.median_house_value, groups.population)
    presidio = groups.iloc[model.locate(-122.466, 37.799)]
    found = model.predict(presidio.sample_points(2000, rng=0).explode())
    assert found.min() > 0.93 * presidio.median_house_value.item()
    assert found.max() > 1.2 * presidio.median_house_value.item()  # it still meets them


@pytest.mark.parametrize(
    ("name", "ceiling"), [("owner_share", 1), ("PctOwned", 100), ("owned (%)", 100), ("rate", 1)]
)
def test_a_share_is_known_by_its_name(name, ceiling):
    areas = AREAS.assign(**{name: ceiling * (0.099 + AREAS["column"] / 10)})
    found = smooth(areas, name, HOMES)[f"{name}_estimate"]
    assert areas[name].max() < found.max() <= ceiling


def test_a_ceiling_that_is_unclear_and_would_bind_is_refused():
    areas = AREAS.assign(m2=9.9 + 10 * AREAS["column"])
    with pytest.raises(GeoKNNError, match=r"set bounds=\(0, 100\); if not, set bounds=\(0, None\)"):
        smooth(areas, "m2", HOMES)
    smaller = smooth(areas.assign(m2=areas.m2 * 0.9), "m2", HOMES).m2_estimate
    assert_allclose(smooth(areas.assign(m2=areas.m2 * 9), "m2", HOMES).m2_estimate, 10 * smaller)


@pytest.mark.filterwarnings("ignore:.*lack a value")
def test_a_cheap_block_among_dear_ones_does_not_sink_toward_zero():
    groups = datasets.load_san_francisco()
    model = AreaSmoother().fit(groups, groups.median_house_value, groups.population)
    found = model.predict(groups.sample_points(30, rng=0).explode())
    assert found.min() > 0.8 * groups.median_house_value.min()
