"""Arrow frames and columns of WKT or WKB give what the same DataFrame does."""

import dask.dataframe as dd
import duckdb
import geopandas as gpd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sales_examples import dated_sales
from sklearn.model_selection import cross_val_score

import geoknn

FRAMES = {
    "pyarrow": pa.table,
    "batch": pa.record_batch,
    "stream": lambda frame: pa.table(frame).to_reader(max_chunksize=7),
    "polars": pl.from_pandas,
    "duckdb": duckdb.from_df,
}
any_frame = pytest.mark.parametrize("convert", FRAMES.values(), ids=FRAMES)


@pytest.fixture
def sales():
    """With an attribute first, which by position would pass for the longitude."""
    X, y = dated_sales(80, 0)
    X.loc[3, "size"] = np.nan
    return X[["size", "kind", "lat", "date", "lon"]].astype({"kind": "category"}), y


def regressor(**options):
    return geoknn.GeoKNNRegressor(5, scales="standard", **options)


@any_frame
def test_columns_are_found_by_name(convert, sales):
    X, y = sales
    expected = regressor().fit(X, y)
    model = regressor().fit(convert(X), pl.Series("price", y), pa.array(np.ones(80)))
    assert list(model.feature_names_in_) == list(X)
    reordered = X[:9].iloc[:, ::-1]
    assert_frame_equal(
        model.predict_frame(convert(reordered), 0.5), expected.predict_frame(X[:9], 0.5)
    )
    assert_frame_equal(model.explain(convert(X[:2]), 2), expected.explain(X[:2], 2))
    assert model.score(convert(X), pa.chunked_array([y])) == expected.score(X, y)


@any_frame
def test_functions_take_them_too(convert, sales, tmp_path):
    X, y = sales
    places = X[["size", "lat", "lon"]]
    assert_allclose(
        geoknn.GeoIndex(convert(places)).query(convert(places), 2),
        geoknn.GeoIndex(places).query(places, 2),
    )
    folds = geoknn.SpatialKFold(2)
    assert next(folds.split(convert(places)))[1].tolist() == next(folds.split(places))[1].tolist()
    assert_frame_equal(
        *(geoknn.evaluate(regressor(), each, y, cv=2) for each in (convert(places), places))
    )
    geoknn.write(convert(places), tmp_path / "a.parquet")
    assert_frame_equal(pd.read_parquet(tmp_path / "a.parquet"), places)


def test_one_stream_can_be_both_the_support_and_the_places():
    paris = geoknn.datasets.load_paris()
    homes = paris.sample_points(5, rng=0).get_coordinates().reset_index(drop=True)
    stream = FRAMES["stream"](homes)
    found = geoknn.smooth(paris, "population_2023", stream, support=stream, kind="count")
    assert found.population_2023_estimate.sum() == pytest.approx(paris.population_2023.sum())


def test_polars_goes_through_cross_validation(sales):
    X, y = sales[0][["size", "lat", "lon"]], sales[1]
    model = geoknn.GeoKNNRegressor(5, attributes=[])
    assert_allclose(
        cross_val_score(model, pl.from_pandas(X), pl.Series(y)), cross_val_score(model, X, y)
    )


def as_geoparquet(areas, folder):
    areas.to_parquet(folder / "areas.parquet")
    return pq.read_table(folder / "areas.parquet")


@pytest.mark.parametrize(
    "convert",
    [
        lambda areas, _: areas.to_arrow(),
        lambda areas, _: areas.to_arrow(geometry_encoding="geoarrow"),
        lambda areas, _: pl.from_arrow(pa.table(areas.to_crs(4326).to_wkb())),
        as_geoparquet,
        lambda areas, _: pd.DataFrame(areas.to_crs(4326).to_wkt(rounding_precision=-1)),
        lambda areas, _: pd.DataFrame(areas.to_crs(4326).to_wkb(hex=True)).rename(
            columns={"geometry": "geom"}
        ),
        lambda areas, _: pd.DataFrame(areas).assign(
            geometry="SRID=2154;" + areas.geometry.to_wkt()
        ),
    ],
    ids=["wkb", "geoarrow", "polars", "geoparquet", "wkt", "hex", "ewkt"],
)
def test_geometry_and_its_crs_are_read(convert, tmp_path):
    areas = geoknn.datasets.load_paris().to_crs(2154)
    places = pd.DataFrame({"lon": [2.3, 2.35], "lat": [48.85, 48.87]})
    expected = geoknn.smooth(areas, "population_change", places)
    found = geoknn.smooth(convert(areas, tmp_path), "population_change", places)
    assert_frame_equal(found, expected, rtol=1e-6)


def test_wkt_is_the_place_and_no_attribute(sales):
    X, y = sales
    points = gpd.GeoSeries.from_xy(X.lon, X.lat, crs=4326).to_crs(2154)
    frame = X[["size"]].assign(where=points.to_wkt(rounding_precision=-1))
    expected = regressor().fit(X[["size", "lon", "lat"]], y).predict()
    model = regressor(crs=2154).fit(frame, y)
    assert model.attributes_ == ["size"]
    assert_allclose(model.predict(), expected)
    assert pd.api.types.is_string_dtype(frame["where"])

    two = frame.assign(office="POINT (0 0)")
    with pytest.raises(geoknn.GeoKNNError, match="Any of 'where', 'office' could be the geometry"):
        regressor(crs=2154).fit(two, y)
    model = regressor(crs=2154, coordinates="where", attributes=["size"]).fit(two, y)
    assert_allclose(model.predict(X), model.predict(two))


def test_wkb_gives_way_to_coordinates_and_bad_wkt_is_counted():
    model = geoknn.GeoKNNRegressor(1).fit([[2, 48], [4, 45]], [10, 5])
    copy = shapely.to_wkb(shapely.Point(650_000, 6_860_000))
    assert model.predict(pd.DataFrame({"lon": [4], "lat": [45], "shape": [copy]})) == 5
    with pytest.warns(geoknn.GeoKNNWarning) as notices:
        found = model.predict(pd.Series(["POINT (2 48)", "POINT (4 45)", "POINT (4"], name="wkt"))
    assert_allclose(found, [10, 5, np.nan])
    assert "1 row(s) have no place, as 'wkt' could not be read" in str(notices[0].message)


@pytest.mark.parametrize("labels", [["a", "b"], [1, 2], [True, False]])
def test_labels_from_dask_can_be_saved(labels, sales, tmp_path):
    X = sales[0][["lon", "lat"]]
    homes = dd.from_pandas(X, npartitions=2)
    homes["label"] = geoknn.predict_partitions(
        geoknn.GeoKNNClassifier(1).fit(X, labels * 40), homes
    )
    homes.to_parquet(tmp_path)
    assert pd.read_parquet(tmp_path).label.tolist() == labels * 40


def test_bins_are_labels_too(sales):
    X = sales[0][["lon", "lat"]]
    model = geoknn.GeoKNNClassifier(1).fit(X, pd.cut(X.lon, 2))
    assert model.score(X, pd.cut(X.lon, 2)) == 1
    assert model.score(X, pd.cut(X.lon, 3)) == 0


def test_what_cannot_be_converted_is_named(sales):
    frame = pl.from_pandas(sales[0])
    with pytest.raises(geoknn.GeoKNNError, match=r"X is a lazy frame. Call its collect\(\)"):
        regressor().fit(frame.lazy(), sales[1])
    with pytest.raises(geoknn.GeoKNNError, match="a type that Arrow lacks"):
        regressor().fit(frame.with_columns(big=pl.lit(1, pl.Int128)), sales[1])


@any_frame
def test_joining_and_locating(convert):
    register = pd.DataFrame(
        {"number": [1, 3], "street": "Rue Haute", "lon": [2.0, 2.1], "lat": 48.0}
    )
    typed = pd.DataFrame({"address": ["3 rue haute"], "ref": ["a"]})
    found = geoknn.locate(convert(typed), convert(register), "address=number+street")
    assert found.longitude.tolist() == [2.1]
    assert (
        geoknn.join(convert(typed), convert(typed.assign(n=7)[["ref", "n"]]), "ref=ref").n[0] == 7
    )
