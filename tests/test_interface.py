"""Every fitted model answers in the same way, and every error says what it is about."""

import inspect
import pickle
from threading import Thread

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import geoknn
from geoknn import AreaSmoother, GeoKNNError, GeoKNNRegressor, datasets, smooth
from geoknn.cli import run
from geoknn.cli.flags import for_command_line

pytestmark = pytest.mark.filterwarnings("ignore::geoknn.errors.GeoKNNWarning")

PARIS = datasets.load_paris()
MIDDLES = PARIS.representative_point()
PLACES = pd.DataFrame(
    {"lon": [2.3, 2.38, 4.8, np.nan], "lat": [48.85, 48.87, 45.7, 1]}, list("wxyz")
)
SIDES = np.where(MIDDLES.x > 2.35, 7, 3)
MODELS = [
    (AreaSmoother(), PARIS, PARIS.population_change, ["raw", "estimate", "status"]),
    (GeoKNNRegressor(max_distance=9000), MIDDLES, PARIS.population_change, ["estimate", "status"]),
    *(
        (kind(max_distance=9000), MIDDLES, SIDES, ["estimate", "status", "probability"])
        for kind in (
            geoknn.GeoKNNClassifier,
            geoknn.CentroidClassifier,
            geoknn.GaussianClassifier,
            geoknn.KernelDensityClassifier,
        )
    ),
]


@pytest.mark.parametrize(
    ("model", "X", "y", "columns"), MODELS, ids=[type(m[0]).__name__ for m in MODELS]
)
def test_the_frame_the_surface_and_predict_agree(model, X, y, columns):
    frame = model.fit(X, y).predict_frame(PLACES)
    assert list(frame) == columns
    assert frame.index.equals(PLACES.index)
    assert frame.status.tolist()[2:] == ["too_far", "no_place"]
    assert frame.estimate.isna().tolist() == [False, False, True, True]
    assert frame.estimate.tolist()[:2] == model.predict(PLACES)[:2].tolist()
    surface = model.surface(PLACES.lon, PLACES.lat)
    assert surface.shape == (4, len(model.bands_))
    assert np.isnan(surface[2:]).all()
    if labels := model.bands_[0].labels:
        assert [labels[int(code)] for code in surface[:2, 0]] == ["3", "7"]
        assert_allclose(surface[:, 1], frame.probability)
    else:
        assert_allclose(surface[:, 0], frame.estimate)
    assert model.attributes_ == []
    assert_allclose(model.footprint().points(), MIDDLES.get_coordinates(), atol=1e-7)
    assert list(model.predict_frame(PLACES[:0])) == columns


def test_only_the_regressor_has_intervals():
    model = GeoKNNRegressor().fit(MIDDLES, PARIS.population_change)
    frame = model.predict_frame(PLACES, interval=0.5)
    assert frame.status.tolist() == ["ok", "ok", "extrapolated", "no_place"]
    assert_array_equal(frame[["estimate", "low", "high"]], model.predict_with_interval(PLACES, 0.5))
    with pytest.raises(GeoKNNError, match="interval"):
        geoknn.CentroidClassifier().fit(MIDDLES, SIDES).predict_frame(PLACES, interval=0.9)


def test_rows_left_out_of_a_fit_say_why():
    model = GeoKNNRegressor(1).fit([[0, 0], [1, 0], [2, 0], [np.nan, 0]], [1, 2, np.nan, 4])
    assert model.predict_frame().status.tolist() == ["ok", "ok", "no_value", "no_place"]


def test_areas_take_a_crs_and_coordinates_for_whatever_lacks_them():
    homes = PARIS.sample_points(30, rng=0).explode(ignore_index=True)
    expected = smooth(PARIS, "population_change", homes, support=homes).population_change_estimate
    table = homes.to_crs(2154).get_coordinates().set_axis(["E", "N"], axis=1)
    bare = PARIS.to_crs(2154).set_crs(None, allow_override=True)
    options = {"coordinates": ("E", "N"), "crs": 2154}
    for areas, support, at in [
        (PARIS, table, table),
        (bare, homes, table),
        (PARIS, table, homes.get_coordinates().set_axis(["lon", "lat"], axis=1)),
    ]:
        found = smooth(areas, "population_change", at, support=support, **options)
        assert_allclose(found.population_change_estimate, expected, atol=1e-6)
    smoother = AreaSmoother(crs=2154).fit(bare, PARIS.population_change, support=table.to_numpy())
    assert_allclose(smoother.predict(table.to_numpy()), expected, atol=1e-6)
    assert_allclose(smoother.predict(bare), PARIS.population_change, atol=1e-6)
    with pytest.raises(GeoKNNError, match="no column 'east'"):
        smooth(PARIS, "population_change", PLACES, coordinates=("east", "north"))


@pytest.mark.parametrize(("n_jobs", "threaded"), [(1, False), (2, True)])
def test_areas_take_n_jobs(monkeypatch, n_jobs, threaded):
    started, start = [], Thread.start
    monkeypatch.setattr(Thread, "start", lambda thread: started.append(thread) or start(thread))
    smooth(PARIS, "population_change", np.tile([2.35, 48.86], (2000, 1)), n_jobs=n_jobs)
    assert bool(started) == threaded


def test_several_figures_are_fitted_at_once_as_they_are_alone():
    names = ["population_change", "population_2023"]
    alone = [AreaSmoother().fit(PARIS, PARIS[name]).predict(PLACES) for name in names]
    assert_array_equal(AreaSmoother().fit(PARIS, PARIS[names]).predict(PLACES).T, alone)


def test_a_fitted_smoother_is_drawn_as_it_is():
    def drawn(value, smoother, **options):
        page = geoknn.compare_map(PARIS, value, at=PLACES[:2], smoother=smoother, **options)
        return page.picture.views[0].right.values

    weighted = AreaSmoother().fit(PARIS, PARIS.population_change, PARIS.population_2017)
    assert_array_equal(drawn("population_change", weighted), weighted.predict(PLACES[:2]))
    assert_array_equal(drawn("population_2023", weighted), drawn("population_2023", None))
    refitted = drawn("population_change", weighted, n_neighbors=5)
    assert_array_equal(refitted, drawn("population_change", None, n_neighbors=5))


def test_options_are_listed_and_a_misspelt_one_is_named():
    assert {"kind", "crs", "coordinates", "n_jobs"} < set(inspect.signature(smooth).parameters)
    with pytest.raises(GeoKNNError, match="Did you mean 'bounds'"):
        smooth(PARIS, "population_change", PLACES, bound=None)


def test_an_error_carries_its_option_column_row_and_file(tmp_path):
    (tmp_path / "a.csv").write_text("name;{size}\na;\nb;1,234\n")
    with pytest.raises(GeoKNNError) as caught:
        geoknn.read(tmp_path / "a.csv")
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert (error.option, error.column, error.row) == ("decimal", "{size}", 2)
        assert error.file == str(tmp_path / "a.csv")
        assert str(error).endswith("Set decimal='.' or decimal=','.")
        assert for_command_line(error).endswith("Set --decimal '.' or --decimal ','.")
    with pytest.raises(GeoKNNError) as caught:
        smooth(PARIS.assign(people=np.arange(20) - 1), "population_change", PLACES, per="people")
    assert (caught.value.column, caught.value.row, caught.value.file) == ("people", 1, None)


def test_a_users_text_is_never_taken_for_an_option(tmp_path, capsys):
    geoknn.write(gpd.GeoDataFrame({"v": [1]}, geometry=MIDDLES[:1]), tmp_path / "max_distance.csv")
    assert (
        run(["predict", str(tmp_path / "max_distance.csv"), "--value", "n_jobs {}", "--check"]) == 2
    )
    assert "max_distance.csv: There is no column 'n_jobs {}'" in capsys.readouterr().err


@pytest.mark.parametrize(("model", "X", "y", "columns"), MODELS)
def test_a_refused_refit_leaves_the_earlier_fit_whole(model, X, y, columns):
    model = clone(model).fit(X, y)
    before = model.predict_frame(PLACES), model.footprint().lon
    is_areal = isinstance(model, AreaSmoother)
    fractions = np.array([0.5, 1.5, 2.5])
    model.set_params(**{"bounds": (0, 1)} if is_areal else {})
    model.set_params(**{"n_neighbors": 5} if isinstance(model, GeoKNNRegressor) else {})
    with pytest.raises(GeoKNNError, match=r"outside the bounds|rows that can be used|continuous"):
        model.fit(X[:3], fractions)
    pd.testing.assert_frame_equal(model.predict_frame(PLACES), before[0])
    assert_array_equal(model.footprint().lon, before[1])


def test_a_surface_takes_one_place_or_two_lists_of_one_length():
    model = AreaSmoother().fit(PARIS, PARIS.population_change)
    assert model.surface(2.3, 48.85) == model.predict([[2.3, 48.85]])
    for lon, lat in (np.meshgrid([2.3, 2.4], [48.8, 48.9]), ([2.3, 2.4], [48.8])):
        for method in (model.surface, model.locate):
            with pytest.raises(GeoKNNError, match="both need"):
                method(lon, lat)


def test_a_copied_column_never_overwrites_a_result():
    areas = PARIS.assign(v=PARIS.population_change, v_estimate=-1.0, status="mine")
    places = PLACES[:2]
    found = smooth(areas, "v", places, area_columns="v_estimate")
    assert_array_equal(found.v_estimate, smooth(areas, "v", places).v_estimate)
    assert found.area_v_estimate.tolist() == [-1, -1]
    model = AreaSmoother().fit(areas, areas.v, area_columns=areas[["status"]])
    statuses = model.predict_frame(places)[["status", "area_status"]]
    assert statuses.iloc[0].tolist() == ["inside", "mine"]
    for wrong in (["status"], areas[["status"]][:3]):
        with pytest.raises(GeoKNNError, match="a row for each"):
            model.fit(areas, areas.v, area_columns=wrong)


def test_a_score_is_for_one_figure():
    y = PARIS.population_change
    assert AreaSmoother().fit(PARIS, y.to_frame()).score(PARIS, y) > 0.99
    with pytest.raises(GeoKNNError, match="fitted to several"):
        AreaSmoother().fit(PARIS, pd.DataFrame({"a": y, "b": -y})).score(PARIS, y)
    with pytest.raises(GeoKNNError, match="no columns"):
        AreaSmoother().fit(PARIS, PARIS[[]])


def test_a_smoother_knows_what_it_is_fitted_to():
    y = PARIS.population_change
    model = pickle.loads(pickle.dumps(AreaSmoother().fit(PARIS, y)))
    assert model.is_fitted_to(PARIS, y)
    assert not model.is_fitted_to(PARIS.translate(0.01), y)
    assert not model.is_fitted_to(MIDDLES, y)
    assert not model.is_fitted_to(PARIS[:5], y[:5])
    assert not model.set_params(method="centroids").is_fitted_to(PARIS, y)


def test_errors_call_values_and_weights_by_their_columns():
    table = pd.DataFrame({"price": [1.0, -2.0], "people": [1, -1]})
    with pytest.raises(GeoKNNError, match="Column 'price' is not positive"):
        GeoKNNRegressor(target="log").fit(PLACES[:2], table.price)
    with pytest.raises(GeoKNNError, match="Column 'people' is negative"):
        GeoKNNRegressor().fit(PLACES[:2], table.price, table.people)


def test_a_refit_on_an_array_forgets_the_names_of_columns():
    model = GeoKNNRegressor(1).fit(PLACES[:2], [1, 2]).fit(PLACES[:2].to_numpy(), [1, 2])
    assert not hasattr(model, "feature_names_in_")


def test_power_leaves_the_gaussian_kernel_alone():
    models = (GeoKNNRegressor(5, kernel="gaussian", power=power) for power in (0, 2))
    assert_array_equal(*(m.fit(MIDDLES, PARIS.population_change).predict() for m in models))
