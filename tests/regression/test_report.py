"""The heaviest comparables, as a table for a client."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sales_examples import dated_sales

from geoknn import GeoKNNError, GeoKNNRegressor

X, Y = dated_sales(1000, 0)
HOMES = dated_sales(30, 1, start="2022-06-01", days=365)[0]


@pytest.fixture(scope="module", params=["kriging", "linear", "mean", "median"])
def model(request):
    return GeoKNNRegressor(method=request.param).fit(X, Y)


@pytest.mark.parametrize("places", [HOMES, None], ids=["new places", "left out"])
def test_the_table_adds_up_across_and_down(model, places):
    table = model.explain(places, top=3)
    assert_allclose(table.groupby("place").contribution.sum(), model.predict(places))
    assert_allclose(table.groupby("place").weight.sum(), 1)
    assert table.part[:5].tolist() == ["comparable"] * 3 + ["others", "correction"]
    sales = table[table.part != "correction"]
    assert_allclose(sales.value + sales.filter(like="_effect").sum(axis=1), sales.adjusted)
    assert_allclose(sales.weight * sales.adjusted, sales.contribution)


def test_it_lists_the_heaviest_with_their_own_columns(model):
    listed = model.explain(HOMES, top=3).query("part == 'comparable'")
    heaviest = model.explain(HOMES).groupby("place").weight.nlargest(3)
    assert_allclose(listed.weight, heaviest)
    for name, column in X.assign(value=Y).drop(columns=["lon", "lat"]).items():
        assert_array_equal(listed[name], column[listed.row])


@pytest.mark.parametrize("method", ["kriging", "linear"])
def test_effects_are_what_the_attributes_are_really_worth(method):
    model = GeoKNNRegressor(method=method).fit(X, Y)
    table = model.explain(HOMES, top=8)
    listed = table.query("part == 'comparable'")
    worth = listed.value * (HOMES["size"].to_numpy()[listed.place] / listed["size"] - 1)
    assert np.polyfit(worth.astype(float), listed.size_effect, 1)[0] == pytest.approx(1, abs=0.2)
    assert listed.door_effect.abs().mean() < 0.15 * listed.size_effect.abs().mean()
    corrections = table.query("part == 'correction'").contribution / model.predict(HOMES)
    assert corrections.abs().median() < 0.03


def test_wrong_weights_would_not_add_up(monkeypatch):
    model = GeoKNNRegressor(method="kriging").fit(X, Y)
    estimates = model.predict(HOMES)
    method = type(model._model.method)
    monkeypatch.setattr(method, "terms", lambda _, block, values: (block.weight, 0.0))
    sums = model.explain(HOMES, top=3).groupby("place").contribution.sum()
    assert (sums / estimates - 1).abs().median() > 0.002


def test_an_attribute_may_have_the_name_of_a_result():
    parcels = pd.DataFrame({"lon": [2, 2.1, 2.2], "lat": 48, "weight": [5, 6, 7]})
    model = GeoKNNRegressor(2, kernel="uniform", scales="none").fit(parcels, [1, 2, 3])
    table = model.explain(parcels[:1], top=5)
    assert table.part.tolist() == ["comparable", "comparable", "correction"]
    assert table.weight_[:2].tolist() == [5, 6]
    assert table.contribution.tolist() == [0.5, 1, 0]


@pytest.mark.parametrize(
    "options", [{}, {"target": "log", "method": "linear"}, {"method": "median"}]
)
def test_crowded_spots_are_pooled_as_the_full_list_would_be(options):
    random = np.random.default_rng(0)
    places = np.array([[2.3, 48.8], [2.4, 48.8], [2.3, 48.9], [2.4, 48.9]]).repeat(30, axis=0)
    y, weights = random.lognormal(size=(2, 120))
    model = GeoKNNRegressor(3, **options).fit(places, y, weights, groups=np.arange(120) // 2)
    for asked in (None, random.uniform([2.3, 48.8], [2.4, 48.9], (5, 2))):
        short, full = model.explain(asked, top=2), model.explain(asked, top=120)
        full = full[full.part == "comparable"]
        is_heavy = full.groupby("place").cumcount() < 2
        assert short[short.part == "comparable"].row.tolist() == full[is_heavy].row.tolist()
        for column in ("weight", "contribution"):
            expected = full[~is_heavy].groupby("place")[column].sum()
            np.testing.assert_allclose(short[short.part == "others"][column], expected)
        np.testing.assert_allclose(short.groupby("place").contribution.sum(), model.predict(asked))


def test_a_list_past_the_limit_is_refused_and_its_heaviest_are_given():
    places = np.array([[2.3, 48.8], [2.4, 48.8], [2.3, 48.9], [2.4, 48.9]]).repeat(50_000, axis=0)
    model = GeoKNNRegressor(3).fit(places, np.arange(200_000) % 7)
    asked = np.random.default_rng(0).uniform([2.3, 48.8], [2.4, 48.9], (200, 2))
    with pytest.raises(GeoKNNError, match=r"would pass 20,000,000.*top=5"):
        model.explain(asked)
    assert len(model.explain(asked, top=5)) == 200 * 7
