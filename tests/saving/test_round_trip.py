"""A loaded model is the model that was saved."""

import pickle
import subprocess
import sys
import zipfile
from datetime import date
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyproj
import pytest
from brute_force import scatter
from pandas.testing import assert_frame_equal
from saved_cases import MODELS, homes, new_homes, results
from sklearn.exceptions import NotFittedError

import geoknn

pytestmark = pytest.mark.filterwarnings("ignore::geoknn.errors.GeoKNNWarning")

IN_A_NEW_PROCESS = """
import pickle, sys, warnings
from pathlib import Path
sys.path += sys.argv[2:]
warnings.simplefilter("ignore")
import geoknn
from saved_cases import new_homes, results
for file in Path(sys.argv[1]).glob("*.geoknn"):
    found = results(geoknn.load(file), new_homes())
    file.with_suffix(".pickle").write_bytes(pickle.dumps(found))
"""


def again(model, tmp_path):
    model.save(tmp_path / "model.geoknn")
    return geoknn.load(tmp_path / "model.geoknn")


def test_every_kind_gives_the_same_results_in_a_new_process(tmp_path):
    models = {name: fit() for name, fit in MODELS.items()}
    # The cases must hold the parts that are hardest to save.
    inner = models["regression_kriging"]._model
    assert inner.correction and inner.market and inner.index.metric.encoding.learned  # noqa: PT018
    assert models["regression_kriging"].suspect_.any()
    assert models["areas_with_attributes"].attributes_ == ["size"]
    for name, model in models.items():
        model.save(tmp_path / f"{name}.geoknn")
    command = [sys.executable, "-c", IN_A_NEW_PROCESS, tmp_path, *Path(__file__).parents[:2]]
    subprocess.run(command, check=True)
    for name, model in models.items():
        loaded = pickle.loads((tmp_path / f"{name}.pickle").read_bytes())
        for part, expected in results(model, new_homes()).items():
            assert_frame_equal(loaded[part], expected, rtol=1e-9, atol=0, obj=f"{name}: {part}")


@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_model_has_the_same_class_options_and_attributes(name, tmp_path):
    model = MODELS[name]()
    loaded = again(model, tmp_path)
    assert type(loaded) is type(model)
    assert loaded.get_params() == model.get_params()
    public = {key for key in vars(model) if key.endswith("_")} - {"feature_names_in_"}
    for key in public - {"training_", "classes_"}:
        assert repr(getattr(loaded, key)) == repr(getattr(model, key))
    first = (tmp_path / "model.geoknn").read_bytes()
    again(pickle.loads(pickle.dumps(loaded)), tmp_path)
    assert abs(len(first) - (tmp_path / "model.geoknn").stat().st_size) < 100


@pytest.mark.parametrize(
    "labels",
    [
        [True, False],
        [7, 2**62 + 1],
        [1.0, 2.0],
        ["007", "NA"],
        ["$date", "\ud7ff\n"],
        [date(2024, 1, 1), date(2025, 1, 1)],
        [Decimal("1.10"), Decimal("2")],
        list(pd.to_datetime(["2024-01-01", "2025-01-01"])),
        list(pd.cut([1, 2], 2)),
    ],
    ids=str,
)
def test_labels_keep_their_type(labels, tmp_path):
    places = [[2.35, 48.86], [4.84, 45.76], [3, 47]]
    model = geoknn.GeoKNNClassifier(1).fit(places, pd.Series([*labels, None], dtype=object))
    assert repr(again(model, tmp_path).predict(places)) == repr(model.predict(places))


def test_options_and_columns_of_any_type_come_back(tmp_path):
    east, north = pyproj.Transformer.from_crs(4326, 2154, always_xy=True).transform(
        *scatter("city", 40, 0).T
    )
    X = pd.DataFrame({"E": east, "N": north, 7: range(40), ("a", 1): [1, 2] * 20})
    model = geoknn.GeoKNNRegressor(
        np.int64(3),
        attributes=X.columns[2:],
        coordinates=("E", "N"),
        crs=pyproj.CRS(2154),
        scales={7: np.float32(2), ("a", 1): 50},
        max_distance=np.inf,
    ).fit(X, east)
    expected = model.predict(X)
    model.set_params(crs=None, max_distance=0)  # which only another fit would use
    np.testing.assert_array_equal(again(model, tmp_path).predict(X), expected)


def test_copied_columns_keep_their_types(tmp_path):
    paris = geoknn.datasets.load_paris()[:2]
    columns = {
        "text": ["007", None],
        "whole": pd.array([2**60 + 1, None]),
        "flag": [True, False],
        "rank": pd.Categorical(["low", "high"], ["low", "mid", "high"], ordered=True),
        "moment": pd.to_datetime(["2024-01-01", None]).tz_localize("Europe/Paris"),
        "list": [[1, 2], []],
    }
    model = geoknn.AreaSmoother().fit(paris, [1, 2], area_columns=pd.DataFrame(columns))
    assert_frame_equal(again(model, tmp_path).predict_frame(paris), model.predict_frame(paris))


def test_a_failed_geocode_is_still_no_place(tmp_path):
    places = scatter("city", 30, 0)
    loaded = again(geoknn.GeoKNNRegressor(3).fit(places, places[:, 0]), tmp_path)
    assert loaded.predict_frame([[0, 0], places[0]]).status.tolist() == ["no_place", "ok"]


def test_the_fitted_rows_come_back_and_are_recognised(tmp_path):
    X, y, deeds = homes(60, 0)
    loaded = again(geoknn.GeoKNNRegressor(3, scales="standard").fit(X, y, groups=deeds), tmp_path)
    data = loaded.fitted_data()
    placed = X.lon.notna()
    pd.testing.assert_series_equal(data.y, y.where(placed))
    assert data.groups[placed].tolist() == deeds[placed].tolist()
    np.testing.assert_array_equal(data.X.geometry.x, X.lon)
    assert data.X.kind[placed].tolist() == X.kind[placed].tolist()
    assert loaded.find_rows(X[10:13], groups=deeds[10:13]).tolist() == [10, 11, 12]


def test_a_file_holds_no_pickle_and_no_column_that_is_not_in_use(tmp_path):
    X, y, _ = homes(60, 0)
    X = X.assign(owner="Secret Owner", income=123456.789)
    areas = geoknn.datasets.load_paris()
    for model in (
        geoknn.GeoKNNRegressor(3, attributes=["size"]).fit(X, y),
        geoknn.AreaSmoother().fit(areas.assign(owner="Secret"), areas.population_2023, support=X),
    ):
        model.save(tmp_path / "model.geoknn")
        content = (tmp_path / "model.geoknn").read_bytes()
        for secret in (b"Secret", b"owner", np.float64(123456.789).tobytes(), b"geoknn."):
            assert secret not in content
        with zipfile.ZipFile(tmp_path / "model.geoknn") as archive:
            for name in set(archive.namelist()) - {"model.json"}:
                assert np.load(archive.open(name), allow_pickle=False).dtype != object


def test_a_failed_save_leaves_the_earlier_file(tmp_path):
    file = tmp_path / "model.geoknn"
    file.write_text("earlier")
    with pytest.raises(NotFittedError):
        geoknn.GeoKNNRegressor().save(file)
    with pytest.raises(geoknn.GeoKNNError, match="cannot hold"):
        geoknn.GeoKNNClassifier(1).fit([[2, 48]], pd.Series([frozenset()])).save(file)
    assert file.read_text() == "earlier"
