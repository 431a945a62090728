"""Intervals for parts of areas, margins of error, and rare events."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from area_shapes import SIDE, addresses, by_home, rmse, squares
from numpy.testing import assert_allclose

import geoknn
from geoknn import AreaSmoother, GeoKNNError, smooth
from geoknn.cli import run

RANDOM = np.random.default_rng(0)
AREAS = squares(6, 6, v=RANDOM.uniform(200, 300, 36), people=RANDOM.integers(500, 900, 36), moe=10)
CELLS = squares(24, 24, side=SIDE / 4)


def boxes(*corners):
    """Zones from their corners, counted in areas."""
    return gpd.GeoSeries(shapely.box(*(np.array(corners) * SIDE + [2, 48] * 2).T), crs=4326)


def widths(model, places):
    return np.ptp(model.predict_interval(places), axis=1)


@pytest.mark.parametrize("kind", ["average", "count"])
@pytest.mark.parametrize("zone", [2, 5, 20])
@pytest.mark.parametrize("level", [0.6, 0.9])
def test_intervals_cover_on_a_brownian_surface(kind, zone, level):
    steps = np.fft.fftfreq(256)
    spectrum = np.hypot(*np.meshgrid(steps, steps)).clip(1 / 256) ** -1.5
    noise = np.fft.fft2(np.random.default_rng(zone).normal(size=(256, 256)))
    field = np.fft.ifft2(noise * spectrum).real[:128, :128]
    field = 1000 + 30 * field / field.std()

    def over(x, y, side):
        sums = np.array(
            [field[i : i + side, j : j + side].sum() for i, j in zip(x, y, strict=True)]
        )
        shapes = boxes(*np.c_[x, y, x + side, y + side] / 80)
        return shapes, sums if kind == "count" else sums / side**2

    model = AreaSmoother(kind=kind).fit(*over(*np.mgrid[:128:8, :128:8].reshape(2, -1), 8))
    zones, truth = over(*np.random.default_rng(0).integers(0, 128 - zone, (2, 800)), zone)
    low, high = model.predict_interval(zones, level).T
    assert np.mean((low <= truth) & (truth <= high)) == pytest.approx(level, abs=0.1)


@pytest.mark.parametrize("kind", ["average", "count"])
@pytest.mark.parametrize(
    "support", [None, addresses(AREAS, 50), CELLS], ids=["none", "points", "polygons"]
)
def test_an_interval_closes_on_whole_areas_unless_they_have_margins(kind, support):
    zones = boxes((1, 1, 1.3, 2), (1, 1, 1.9, 2), (1, 1, 2, 2), (1, 1, 3, 3))
    options = {"kind": kind, "support": support, "interval": 0.9, "density": False}
    exact = smooth(AREAS, "v", zones, **options)
    width = (exact.v_high - exact.v_low) / exact.v_estimate
    assert width[0] > 3 * width[1] > 0
    assert_allclose(exact[["v_low", "v_high"]][2:].T, [exact.v_raw[2:]] * 2)
    unsure = smooth(AREAS, "v", zones, margin="moe", **options)
    expected = [20, 40 if kind == "count" else 10]  # of one margin, and of four in quadrature
    assert_allclose((unsure.v_high - unsure.v_low)[2:], expected, rtol=0.01)


@pytest.mark.filterwarnings("ignore:1 area")
@pytest.mark.parametrize("method", ["areal", "centroids"])
def test_a_point_is_less_sure_in_a_filled_area_outside_and_for_a_smaller_circle(method):
    values = AREAS.v.mask(AREAS.index == 7)
    places = np.array([[3.5, 3.5], [1.5, 1.5], [-0.3, 3]]) * SIDE + [2, 48]
    model = AreaSmoother(method=method).fit(AREAS, values)
    inside, filled, outside = widths(model, places)
    assert min(filled, outside) > 1.05 * inside
    assert widths(model, boxes((-0.4, 3, -0.2, 3.1))) == pytest.approx(outside, rel=0.2)
    assert model.neighborhood_ == pytest.approx(162, abs=2)
    close = AreaSmoother(method=method, neighborhood=30).fit(AREAS, values)
    assert widths(close, places)[0] > 1.2 * inside


def test_attributes_that_explain_much_narrow_the_interval():
    homes = addresses(AREAS, 40)
    homes["rooms"] = RANDOM.uniform(2, 6, 36)[homes.home] + RANDOM.normal(0, 0.5, len(homes))
    values = by_home(homes, 100 * homes.rooms + RANDOM.normal(0, 20, len(homes)))
    plain, sharp = (
        AreaSmoother(attributes=a).fit(AREAS, values, support=homes) for a in (None, "rooms")
    )
    assert widths(sharp, homes).mean() < 0.3 * widths(plain, homes).mean()


def test_intervals_keep_within_the_bounds():
    found = smooth(AREAS.assign(share=np.arange(36) % 5 / 4), "share", CELLS, interval=0.99)
    assert (found.share_low.min(), found.share_high.max()) == (0, 1)
    found = smooth(AREAS, "v", CELLS, interval=0.99, bounds=(190, 310))
    assert (found.v_low.min(), found.v_high.max()) == (190, 310)


@pytest.mark.parametrize("method", ["areal", "centroids"])
def test_a_shaky_figure_pulls_less_on_its_neighbours(method):
    values = 200.0 + 10 * AREAS["column"]
    values[15] += 40
    beside = [[2 + 2.85 * SIDE, 48 + 2.5 * SIDE]]
    firm, shaky = (
        AreaSmoother(method=method)
        .fit(AREAS, values, margin=margin * (AREAS.index == 15))
        .predict(beside)
        for margin in (0, 80)
    )
    assert shaky < firm - 1


@pytest.mark.parametrize("code", [np.nan, -222222222])
def test_a_missing_margin_is_not_taken_for_none(code):
    areas = AREAS.assign(moe=AREAS.moe.mask(AREAS.index == 0, code))
    with pytest.warns(geoknn.GeoKNNWarning, match="given the median one: 1"):
        found = smooth(areas, "v", areas.geometry[:1], per="people", margin="moe", interval=0.9)
    assert found.v_per_people_high[0] > found.v_per_people_raw[0] * 1.02


def test_events_and_their_complement_have_mirrored_intervals_in_any_row_order():
    areas = AREAS.assign(people=20 + AREAS.index, yes=AREAS.index % 21)
    areas["no"] = areas.people - areas.yes
    places = [[2.005, 48.005], [1.999, 48.005], [2.025, 48.035]]
    options = {"per": "people", "interval": 0.9}
    yes, no = smooth(areas, "yes", places, **options), smooth(areas[::-1], "no", places, **options)
    assert_allclose(yes.yes_per_people_high, 1 - no.no_per_people_low, atol=0.1)
    assert_allclose(smooth(areas, "no", places, **options).no_per_people_low, no.no_per_people_low)


def rare_events():
    areas, random = squares(20, 20), np.random.default_rng(0)
    areas["truth"] = (8 + 4 * np.sin(areas["column"] / 3)) * random.gamma(20, 1 / 20, 400)
    areas["people"] = random.lognormal(9.5, 1.3, 400).round()
    areas["cases"] = random.poisson(areas.truth * areas.people / 1e5)
    areas.loc[0, ["cases", "people"]] = 1, 1532
    return areas


def test_rare_events_are_shrunk_by_their_poisson_noise():
    areas = rare_events()
    options = {"per": "people", "multiplier": 100_000, "interval": 0.9}
    found = smooth(areas, "cases", areas.geometry, shrink=True, **options)
    raw, estimate, _, low, high = (found[name] for name in found.columns[1:])
    assert raw[0] == pytest.approx(1e5 / 1532)
    assert estimate[0] < 13
    assert rmse(estimate - areas.truth) < 0.25 * rmse(raw - areas.truth)
    assert 0.8 < areas.truth.between(low, high).mean() < 0.97
    plain = smooth(areas, "cases", areas.geometry, **options)
    assert_allclose(plain.cases_per_people_high, raw, atol=1e-6)


def test_shrinking_does_as_well_as_marshalls_local_estimator(data):
    counties = gpd.read_parquet(data / "nested" / "us_homicide.parquet")
    people = counties.population.to_numpy()
    cases = (counties.value * people / 1e5).round().astype(int)
    half = np.random.default_rng(1).binomial(cases, 0.5)
    near, rate = geoknn.GeoIndex(counties).query(counties, 9)[1], half / people
    mean = half[near].sum(1) / people[near].sum(1)
    spread = np.average((rate[near] - mean[:, None]) ** 2, axis=1, weights=people[near])
    signal = np.maximum(spread - mean / people[near].mean(1), 0)
    marshall = mean + signal / (signal + mean / people + 1e-30) * (rate - mean)
    found = smooth(counties.assign(n=half), "n", counties.geometry, per="population", shrink=True)
    ours, theirs = (
        np.average((each - (cases - half) / people) ** 2, weights=people)
        for each in (found.n_per_population_estimate, marshall)
    )
    assert ours < theirs


def test_the_command_gives_what_python_does(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    areas = rare_events().assign(moe=1)
    homes = addresses(areas, 1)
    geoknn.write(areas, "a.gpkg")
    geoknn.write(homes, "h.csv")
    flags = "--per people --multiplier 100000 --margin moe --interval 0.8 --neighborhood 200"
    assert run(f"smooth a.gpkg --value cases {flags} --at h.csv -o o.csv".split()) == 0
    assert "within 200 m, not for one home" in capsys.readouterr().err
    options = {"multiplier": 1e5, "margin": "moe", "interval": 0.8, "neighborhood": 200}
    expected = smooth(areas, "cases", homes, per="people", **options)
    pd.testing.assert_frame_equal(pd.read_csv("o.csv"), expected, check_dtype=False)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"interval": 90}, "interval"),
        ({"margin": ["moe", "moe"]}, "one column for each value"),
        ({"margin": "negative"}, "negative or infinite"),
        ({"multiplier": 0}, "multiplier"),
        ({"neighborhood": -1}, "neighborhood"),
        ({"neighborhood": 2000}, "estimate for them as polygons"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(GeoKNNError, match=cause):
        smooth(AREAS.assign(negative=-1), "v", CELLS, **options)


def test_part_of_an_area_never_holds_more_than_its_count():
    areas = AREAS.assign(n=np.where(AREAS.index % 2, 1000, 10))
    half = smooth(areas, "n", boxes((0.1, 0.1, 0.6, 0.9)), kind="count", interval=0.99)
    assert half.n_estimate[0] < half.n_high[0] == 10
