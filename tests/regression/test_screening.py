"""Wild values lend nothing, and real extremes and honest noise stay."""

import numpy as np
import pandas as pd
import pytest
from brute_force import scatter
from numpy.testing import assert_allclose, assert_array_equal
from sales_examples import sales

import geoknn
from geoknn import GeoKNNRegressor, GeoKNNWarning
from geoknn.cli import run
from geoknn.regression.screening import _placeholders

pytestmark = pytest.mark.filterwarnings("ignore::geoknn.errors.GeoKNNWarning")


def suspects(X, y, **options):
    quick = GeoKNNRegressor(scales="standard", method="mean", target="identity", **options)
    return np.flatnonzero(quick.fit(X, y).suspect_).tolist()


@pytest.mark.parametrize("rows", [1, 25, 150])
@pytest.mark.parametrize("factor", [1000, 10, 0.1, 1e-6, 0])
def test_wild_prices_are_the_suspects(rows, factor):
    X, y = sales(1000, 0)
    y[:rows] *= factor
    found = suspects(X, y)
    assert set(found) <= set(range(rows))
    assert len(found) >= 0.98 * rows  # where so many are wild, a few may vouch for each other


def test_the_fit_is_that_of_the_file_without_them():
    (X, y), (homes, _) = sales(600, 0), sales(50, 1)
    y[:6] *= [1000, 20, 20, 1e-6, 1e-6, 0]
    with pytest.warns(GeoKNNWarning, match="suspect.*: 6. To fit them, use outliers='keep'"):
        dirty = GeoKNNRegressor().fit(X, y)
    clean = GeoKNNRegressor().fit(X[6:], y[6:])
    assert (dirty.target_, dirty.n_samples_fit_) == ("log", 594)
    assert_allclose(dirty.predict(homes), clean.predict(homes))
    assert_allclose(dirty.predict(), np.r_[clean.predict(X[:6]), clean.predict()])
    assert dirty.predict_frame().status.tolist() == ["suspect"] * 6 + ["ok"] * 594
    comparables = dirty.explain()
    assert (comparables.row.min(), comparables.place.nunique()) == (6, 600)
    assert (comparables.row != comparables.place).all()


def test_flags_are_for_the_rows_of_x_in_any_order_and_unit():
    X, y = sales(400, 0)
    y[0] = np.nan
    X.loc[1, "lon"] = np.nan
    y[7] *= 50
    assert suspects(X, y) == suspects(X, y / 1e6) == [7]
    assert suspects(X[::-1], y[::-1]) == [392]
    assert_array_equal(GeoKNNRegressor(attributes=[]).fit(X, y).footprint().lon[2:], X.lon[2:])


def test_a_portfolio_is_no_witness_for_itself():
    X, y = sales(600, 0)
    X.loc[:59, ["lon", "lat"]] = X.loc[0, ["lon", "lat"]].to_numpy(float)
    X.loc[:59, "lon"] += 1e-5 * (np.arange(60) % 10)  # on ten parcels
    y[:60] = y[:60].sum()
    assert suspects(X, y) == [*range(60)]


def test_nothing_is_set_aside_if_asked_or_if_nothing_is_tuned():
    X, y = sales(300, 0)
    y[0] *= 1000
    assert suspects(X, y) == [0]
    assert suspects(X, y, outliers="keep") == suspects(X, y, n_neighbors=8) == []


def test_extremes_that_attributes_or_neighbours_bear_out_stay():
    X, y = sales(1000, 0)
    X.loc[0, "size"] *= 30
    y[0] *= 30
    X.loc[1:8, "kind"] = "castle"
    y[1:9] *= 8
    on_the_bank = range(500, 506)
    X.loc[on_the_bank, "lon"] = X.lon[500] + 1e-4 * np.arange(6)
    X.loc[on_the_bank, "lat"] = X.lat[500]
    y[on_the_bank] *= 10
    assert suspects(X, y) == []


NOISE = {
    "signed": lambda random, n: random.normal(0, 1, n),
    "near zero": lambda random, n: random.normal(10, 3, n),
    "even": lambda random, n: random.uniform(1e5, 9e5, n),
    "shares": lambda random, n: random.beta(4, 2, n),
    "lognormal": lambda random, n: random.lognormal(0, 1, n),
    "towns": lambda random, n: 5000 * (1 + random.pareto(1.2, n)),
    "exponential": lambda random, n: random.exponential(1, n),
    "rain": lambda random, n: random.gamma(1.5, 4, n) * (random.random(n) > 0.3),
    "counts": lambda random, n: random.poisson(4, n),
    "profits": lambda random, n: random.lognormal(0, 1, n) - random.lognormal(0, 0.5, n),
    "rare events": lambda random, n: random.exponential(1, n) * (random.random(n) > 0.8),
}


@pytest.mark.parametrize("kind", NOISE)
def test_honest_noise_of_any_shape_all_but_stays(kind):
    y = NOISE[kind](np.random.default_rng(0), 3000)
    flagged = suspects(scatter("city", 3000, 0), y)
    assert len(flagged) < 45
    assert abs(np.delete(y, flagged).mean() - y.mean()) < 0.05 * y.std()


def test_values_that_scatter_widely_in_some_places_stay_and_typos_do_not():
    random = np.random.default_rng(0)
    places = random.uniform([2.2, 48.8], [2.5, 48.9], (3000, 2))
    y = 500 * np.exp(random.normal(size=3000) * np.where(places[:, 0] > 2.42, 1.0, 0.15))
    typos = np.flatnonzero(places[:, 0] < 2.4)[:10]
    y[typos] *= 100
    found = suspects(places, y)
    assert set(found) >= set(typos)
    assert len(found) < len(typos) + 0.003 * len(y)


def test_a_sentinel_among_signed_values_and_data_with_no_places():
    places = scatter("city", 500, 0)
    y = np.sin(40 * places[:, 0]) + np.random.default_rng(0).normal(0, 0.2, 500)
    y[:20] = -9999
    assert suspects(places, y) == [*range(20)]
    X, y = sales(500, 0)
    y[3] *= 100
    assert suspects(X[["size", "kind"]], y, coordinates=None) == [3]


def test_the_command_marks_them_and_maps_them(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y = sales(300, 0)
    y[0] = 0
    X.assign(price=y).to_csv("s.csv", index=False)
    line = ["predict", "s.csv", "--value", "price", "-o", "o.csv"]
    assert run([*line, "--map", "m.html"]) == 0
    assert "To fit them, use --outliers keep." in capsys.readouterr().err
    first = pd.read_csv("o.csv").iloc[0]
    assert (first.price, first.price_status) == (0, "suspect")
    assert first.price_estimate > 20
    assert run([*line, "--outliers", "keep"]) == 0
    assert set(pd.read_csv("o.csv").price_status) == {"ok"}


def test_published_figures_are_never_set_aside():
    X, y = sales(300, 0)
    y[0] *= 100
    plain = GeoKNNRegressor(attributes=[], outliers="keep").fit(X, y).predict(X[:1])
    assert_allclose(geoknn.smooth(X.assign(v=y), "v", X[:1]).v_estimate, plain)


def test_suspects_do_not_stretch_the_colours_of_a_map():
    X, y = sales(300, 0)
    y[:30] *= 1000
    page = geoknn.estimate_map(GeoKNNRegressor(scales="standard"), X, y)
    assert page.picture.views[0].scale.edges[-1] < 2 * y[30:].max()


@pytest.mark.filterwarnings("ignore:Rows set aside")
@pytest.mark.parametrize(
    ("share", "spoil"),
    [
        (0.03, lambda y: -9999),
        (0.1, lambda y: -1),
        (0.45, lambda y: 0),
        (0.3, lambda y: y / 1000),
        (0.1, lambda y: 3 * y),
    ],
    ids=["-9999", "-1", "zeros", "in thousands", "trebled"],
)
def test_much_dirt_of_one_kind_is_set_aside(share, spoil):
    X, y = sales(800, 0)
    dirty = np.random.default_rng(3).random(800) < share
    model = GeoKNNRegressor(scales="standard").fit(X, (1000 * y).mask(dirty, spoil(1000 * y)))
    assert model.suspect_[dirty].mean() > 0.9
    assert model.suspect_[~dirty].mean() < 0.01


@pytest.mark.parametrize("mean", [0, 1, 1.5, 2, 3])
def test_values_that_cross_zero_are_no_placeholders(mean):
    for seed in range(20):
        y = np.random.default_rng(seed).normal(mean, 1, 60)
        rows = GeoKNNRegressor(3, outliers="keep").fit(scatter("city", 60, seed), y).training_
        assert not _placeholders(rows).any()
