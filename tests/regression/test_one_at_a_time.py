"""A few rows take short cuts, and must get what they would get among many."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from brute_force import scatter
from numpy.testing import assert_allclose

from geoknn import GeoKNNError, GeoKNNRegressor


@pytest.fixture(scope="module")
def homes():
    random = np.random.default_rng(0)
    table = pd.DataFrame(scatter("city", 600, 0), columns=["lon", "lat"])
    return table.assign(area=random.uniform(20, 120, 600), rooms=random.integers(1, 6, 600))


@pytest.fixture(scope="module", params=[5, 16, 23])
def model(request, homes):
    price = homes.area * (1 + homes.lon) + 10 * homes.rooms
    options = {"method": "kriging", "target": "identity", "outliers": "keep"}
    return GeoKNNRegressor(request.param, **options).fit(homes[:400], price[:400])


def test_any_form_of_a_few_rows_gets_the_estimates_of_many(model, homes):
    new = homes[400:]
    expected = model.predict(new)
    shapes = gpd.points_from_xy(new.lon, new.lat, crs=4326)
    forms = [
        new,
        new[["rooms", "lat", "area", "lon"]],
        new.rename(columns=str.upper).assign(note="text"),
        gpd.GeoDataFrame(new[["area", "rooms"]], geometry=shapes).to_crs(2154),
        new.to_numpy(),
    ]
    for rows in (slice(0, 1), slice(5, 14)):
        for form in forms:
            assert_allclose(model.predict(form[rows]), expected[rows], rtol=1e-7)


def test_a_bad_cell_in_one_row_is_named(model, homes):
    model.predict(homes[:1])
    with pytest.raises(GeoKNNError, match="area"):
        model.predict(homes[:1].assign(area="large"))
