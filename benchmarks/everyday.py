"""The other jobs, each beside what an analyst would write without geoknn.

    GEOKNN_DATA=... python -m benchmarks.everyday [files] [models] [outputs]

Each is timed on a small input and on a large one. The peers do the least that gives a like result.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
from pyproj import Transformer
from rasterio.features import geometry_mask
from sklearn.model_selection import KFold, cross_validate
from sklearn.neighbors import KNeighborsRegressor, NearestNeighbors

import geoknn
from benchmarks.measuring import against, best_times, data_folder, duration, run_parts, show

WORK = TemporaryDirectory()
FOLDER = Path(WORK.name)
HEADER = ["Job", "Size", "geoknn", "Peer", "Its time"]
SIZES = (1_000, 150_000)


def row(job, size, ours, peer_name, peer):
    ours(), peer()
    our_time, peer_time = best_times(ours, peer, runs=3)
    return job, size, duration(our_time), peer_name, against(our_time, peer_time)


def addresses(rows):
    columns = ["id", "numero", "rep", "nom_voie", "code_postal", "lon", "lat"]
    table = pd.read_csv(data_folder() / "downloads/adresses-75.csv.gz", sep=";", usecols=columns)
    return table.sample(rows, random_state=0).reset_index(drop=True)


def with_points(table):
    return gpd.GeoDataFrame(table, geometry=gpd.points_from_xy(table.lon, table.lat, crs=4326))


def radians(table):
    return np.radians(table[["lat", "lon"]].to_numpy())


def haversine(estimator, k):
    return estimator(n_neighbors=k, metric="haversine", n_jobs=-1)


def files():
    def rows(size):
        table = addresses(size)
        frame = with_points(table)
        csv, package, parquet = (FOLDER / f"a.{each}" for each in ("csv", "gpkg", "parquet"))
        jobs = [
            ("Write CSV", table, csv, "pandas", lambda: table.to_csv(csv, index=False)),
            ("Write GeoPackage", frame, package, "geopandas", lambda: frame.to_file(package)),
            ("Write GeoParquet", frame, parquet, "geopandas", lambda: frame.to_parquet(parquet)),
        ]
        for job, data, path, *peer in jobs:
            yield row(job, f"{size:,} rows", lambda d=data, p=path: geoknn.write(d, p), *peer)
        jobs = [
            ("Read CSV, as points", csv, "pandas", lambda: with_points(pd.read_csv(csv))),
            ("Read GeoPackage", package, "geopandas", lambda: gpd.read_file(package)),
            ("Read GeoParquet", parquet, "geopandas", lambda: gpd.read_parquet(parquet)),
        ]
        for job, path, *peer in jobs:
            yield row(job, f"{size:,} rows", lambda p=path: geoknn.read(p), *peer)

    show(HEADER, (each for size in SIZES for each in rows(size)))


def models():
    def rows(size):
        table = addresses(size)
        X, y = table[["lon", "lat"]], np.sin(200 * table.lon) + table.lat

        def check():
            geoknn.evaluate(geoknn.GeoKNNRegressor(8), X, y, spatial_folds=None)

        def cross_validated():
            folds = KFold(5, shuffle=True, random_state=0)
            cross_validate(haversine(KNeighborsRegressor, 8), radians(X), y, cv=folds)

        def neighbor_means():
            metres, found = haversine(NearestNeighbors, 20).fit(radians(X)).kneighbors()
            values = y.to_numpy()[found]
            return [each[:, :k].mean(axis=1) for k in (5, 20) for each in (values, metres)]

        def features():
            return geoknn.NeighborFeatures((5, 20)).fit_transform(X, y)

        yield row("`evaluate`", f"{size:,} rows", check, "`cross_validate`", cross_validated)
        yield row("`NeighborFeatures`", f"{size:,} rows", features, "scikit-learn", neighbor_means)

    show(HEADER, (each for size in SIZES for each in rows(size)))


def outputs():
    paris = geoknn.read(data_folder() / "paris/quartiers.geojson")
    outline = paris.to_crs(2154).dissolve()
    known = addresses(16_000)
    y = np.sin(200 * known.lon)

    def raster(cell):
        west, south, east, north = outline.total_bounds
        shape = int((north - south) / cell), int((east - west) / cell)
        corner = rasterio.Affine(cell, 0, west, 0, -cell, north)

        def ours():
            model = geoknn.GeoKNNRegressor(8).fit(known[["lon", "lat"]], y)
            geoknn.write_raster(model, FOLDER / "r.tif", within=outline, cell_size=cell, crs=2154)

        def peer():
            inside = geometry_mask(outline.geometry, shape, corner, invert=True)
            row, column = np.nonzero(inside)
            to_degrees = Transformer.from_crs(2154, 4326, always_xy=True)
            lon, lat = to_degrees.transform(*(corner * (column + 0.5, row + 0.5)))
            band = np.full(shape, np.nan, np.float32)
            model = haversine(KNeighborsRegressor, 8).fit(radians(known), y)
            band[inside] = model.predict(np.radians(np.c_[lat, lon]))
            layout = {"count": 1, "dtype": "float32", "transform": corner, "compress": "deflate"}
            with rasterio.open(FOLDER / "p.tif", "w", "GTiff", *shape[::-1], **layout) as tiff:
                tiff.write(band, 1)

        return row("Fit and `write_raster`", f"{cell} m cells", ours, "scikit-learn", peer)

    def regions(size):
        table = addresses(size).drop_duplicates(["lon", "lat"])

        def ours():
            model = geoknn.GeoKNNClassifier(1).fit(table[["lon", "lat"]], table.code_postal)
            geoknn.regions(model, within=outline)

        def peer():
            points = with_points(table).to_crs(2154)
            cells = gpd.GeoDataFrame(
                geometry=points.voronoi_polygons(extend_to=outline.geometry[0])
            )
            cells.sjoin(points).dissolve("code_postal", method="coverage").clip(outline)

        return row("Fit and `regions`", f"{size:,} rows", ours, "Voronoi cells", peer)

    def page(size):
        at = with_points(addresses(size))[["geometry"]]

        def ours():
            geoknn.compare_map(paris, "managers_share", at=at).save(FOLDER / "m.html")

        def peer():
            joined = at.sjoin(paris[["managers_share", "geometry"]])
            drawn = paris.explore("managers_share")
            joined.explore("managers_share", m=drawn).save(FOLDER / "p.html")

        return row("`compare_map`", f"{size:,} places", ours, "`explore`, raw alone", peer)

    cases = [
        (raster, 200),
        (raster, 10),
        *((regions, n) for n in SIZES),
        (page, 1_000),
        (page, 30_000),
    ]
    show(HEADER, (job(size) for job, size in cases))


if __name__ == "__main__":
    run_parts(files, models, outputs)
