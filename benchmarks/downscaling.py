"""How true, fast and lean area smoothing is. Prints Markdown tables.

    GEOKNN_DATA=... python -m benchmarks.downscaling [accuracy] [supports] [swapped] [noise]
                                                     [speed] [zones] [scaling]

Fine units with a known value are dissolved into districts, and each method estimates the units
from the districts alone. A score is its population-weighted RMSE over the district value's own.
"""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import shapely

import geoknn
from benchmarks.measuring import best_time, data_folder, run_parts, show

NESTED = [
    "paris_managers",
    "paris_income",
    "chicago_income",
    "california_home_value",
    "us_homicide",
    "london_electricity",
    "london_income_msoa",
    "netherlands_home_value",
    "toronto_income",
]
POINTS_PER_UNIT = 12
CELLS = 60_000


class Case(NamedTuple):
    """Districts with a `value`, and places with their unit's `truth`, `weight` and `raw` value."""

    districts: gpd.GeoDataFrame
    places: gpd.GeoDataFrame
    attributes: list

    @classmethod
    def of(cls, outlines, places, attributes):
        sums = places.assign(total=places.truth * places.weight).groupby("district")
        sums = sums[["total", "weight"]].sum()
        districts = gpd.GeoDataFrame(
            {"value": sums.total / sums.weight, "population": sums.weight},
            geometry=outlines[sums.index],
        )
        return cls(districts, places.assign(raw=places.district.map(districts.value)), attributes)

    def score(self, estimates):
        places = self.places.assign(estimate=estimates).groupby("unit")
        units = places[["estimate", "raw", "truth", "weight"]].mean()
        errors = units[["estimate", "raw"]].sub(units.truth, axis=0) ** 2
        ours, raw = np.average(errors, weights=units.weight, axis=0)
        return (ours / raw) ** 0.5


def data(path):
    return data_folder() / path


def nested(name):
    return in_districts(gpd.read_parquet(data(f"nested/{name}.parquet")))


def in_districts(units):
    """A case whose units are polygons, each with its `district`, `value` and `population`."""
    attributes = list(units.columns.drop(["district", "value", "population", "geometry"]))
    peopled = units[units.population > 0]
    places = peopled.set_geometry(peopled.sample_points(POINTS_PER_UNIT, rng=0)).explode()
    places = places.rename(columns={"value": "truth"}).reset_index(names="unit")
    places["weight"] = places.population / POINTS_PER_UNIT
    return Case.of(units.dissolve("district").geometry, places, attributes)


def points_in(outlines, points, value, weight, attributes):
    """A case whose units are points."""
    places = points.sjoin(gpd.GeoDataFrame(geometry=outlines.rename_axis("district")))
    places = places.assign(truth=places[value], weight=places.get(weight, 1.0))
    return Case.of(outlines, places.reset_index(names="unit"), attributes)


def watched():
    """Cases that the defaults were not chosen on, but that were checked along the way."""
    sales = geoknn.read(data("points/king_county.csv")).to_crs(32610)
    corners = np.unique(shapely.get_coordinates(sales.geometry) // 4000 * 4000, axis=0)
    squares = gpd.GeoSeries(shapely.box(*corners.T, *(corners + 4000).T), crs=sales.crs)
    known = ["sqft_living", "grade", "yr_built"]
    yield "king_county_sales", points_in(squares, sales, "price", None, known)
    blocks = geoknn.read(data("bundle/california_housing.csv"))
    counties = geoknn.datasets.load_california_counties().geometry
    known = ["median_income", "housing_median_age"]
    yield (
        "california_1990_value",
        points_in(counties, blocks, "median_house_value", "population", known),
    )


def unseen():
    """Cases first scored once the defaults were fixed. Each value is the other's attribute."""
    groups = geoknn.datasets.load_san_francisco()
    groups["district"] = groups.pop("code").str[:11]  # the tract
    for name, value in (("home_value", "median_house_value"), ("rent", "median_rent")):
        units = groups.drop(columns="households").rename(columns={value: "value"})
        units["population"] = units.population.where(units.value.notna(), 0)
        yield f"san_francisco_{name}", in_districts(units)


def ours(case, support=True, **options):
    districts, places = case.districts, case.places
    smoother = geoknn.AreaSmoother(max_distance=None, **options)
    given = {"support": places, "support_weight": "weight"} if support else {}
    return smoother.fit(districts, districts.value, districts.population, **given).predict(places)


def planar(districts):
    """The districts on an equal-area plane, and the side of the grid's cells there."""
    lon, lat = districts.to_crs(4326).total_bounds.reshape(2, 2).mean(axis=0)
    districts = districts.to_crs(f"+proj=laea +lon_0={lon} +lat_0={lat}").reset_index(drop=True)
    west, south, east, north = districts.total_bounds
    return districts, ((east - west) * (north - south) / CELLS) ** 0.5


def pycno_grid(districts, side, handle_null=True):
    """tobler's pycnophylactic surface, with each district's value as the mean of its cells."""
    from rasterio.features import rasterize
    from rasterio.transform import from_origin
    from tobler.pycno.pycno import pycno

    west, south, east, north = districts.total_bounds
    shape = int((north - south) / side), int((east - west) / side)
    numbered = zip(districts.geometry, districts.index + 1, strict=True)
    owners = rasterize(numbered, shape, transform=from_origin(west, north, side, side))
    cells = np.bincount(owners.ravel(), minlength=len(districts) + 1)[1:]
    totals = districts.assign(total=districts.value * cells)
    return pycno(totals, "total", side, handle_null=handle_null, verbose=False)[:2]


def tobler(case):
    districts, side = planar(case.districts)
    grid, transform = pycno_grid(districts, side)
    column, row = ~transform * shapely.get_coordinates(case.places.to_crs(districts.crs).geometry).T
    found = grid[
        row.astype(int).clip(0, len(grid) - 1), column.astype(int).clip(0, grid.shape[1] - 1)
    ]
    # tobler reads a polygon's cells, so a place whose cell is off the map keeps the raw value.
    return np.where(np.isnan(found), case.places.raw, found)


def centroid_knn(case):
    from sklearn.neighbors import KNeighborsRegressor

    districts, _ = planar(case.districts)
    centres = shapely.get_coordinates(districts.centroid)
    places = shapely.get_coordinates(case.places.to_crs(districts.crs).geometry)
    return KNeighborsRegressor(5).fit(centres, districts.value).predict(places)


METHODS = {
    "5 nearest centroids": centroid_knn,
    "tobler pycno": tobler,
    '`method="centroids"`': lambda case: ours(case, support=False, method="centroids"),
    "Areal, no support": lambda case: ours(case, support=False),
    "Areal": ours,
    "Areal with attributes": lambda case: ours(case, attributes=case.attributes),
}


def scores_of(cases, without=None):
    return {
        name: [np.nan if run is without else case.score(run(case)) for run in METHODS.values()]
        for name, case in cases
    }


def geometric_mean(scores):
    return np.exp(np.log(list(scores.values())).mean(axis=0))


def show_scores(title, scores):
    rows = [
        [name, *("" if np.isnan(score) else f"{score:.3f}" for score in row)]
        for name, row in scores.items()
    ]
    show([title, *METHODS], rows)


def accuracy():
    groups = {
        "Defaults chosen on": scores_of((name, nested(name)) for name in NESTED),
        "Checked along the way": scores_of(watched()),
        # tobler had not finished on San Francisco after ten minutes.
        "Scored once, afterwards": scores_of(unseen(), without=tobler),
    }
    every = {name: row for scores in groups.values() for name, row in scores.items()}
    complete = {name: row for name, row in every.items() if np.isfinite(row).all()}
    means = {f"{title}: {len(scores)}": geometric_mean(scores) for title, scores in groups.items()}
    overall = {
        f"All {len(every)}": geometric_mean(every),
        f"All but San Francisco: {len(complete)}": geometric_mean(complete),
    }
    show_scores("Data sets", overall | means)
    for title, scores in groups.items():
        show_scores(title, scores)


def over_units(name, support=None):
    """The score with the units' polygons as `at` and, unless another is given, as the support."""
    units = gpd.read_parquet(data(f"nested/{name}.parquet"))
    given = (
        {"support": units, "support_weight": "population"}
        if support is None
        else {"support": support}
    )
    districts = nested(name).districts
    smoother = geoknn.AreaSmoother(max_distance=None)
    smoother.fit(districts, districts.value, districts.population, **given)
    units = units[units.population > 0]
    errors = (
        np.c_[smoother.predict(units), units.district.map(districts.value)].T - units.value.values
    )
    ours, raw = np.average(errors**2, weights=units.population, axis=1)
    return (ours / raw) ** 0.5


def supports():
    others = {
        "paris_income": ("Paris addresses", geoknn.read(data("downloads/adresses-75.csv.gz"))),
        "netherlands_home_value": ("1 km raster", data("rasters/netherlands_1km.tif")),
        "us_homicide": ("5-minute raster", data("rasters/us_5min.tif")),
    }
    rows, scores = [], []
    for name in NESTED:
        scores.append([(case := nested(name)).score(ours(case, density=False)), over_units(name)])
        kind, support = others.get(name, (None, None))
        other = f"{over_units(name, support):.3f}, {kind}" if kind else ""
        rows.append([name, *(f"{score:.3f}" for score in scores[-1]), other])
    rows.append(["geometric mean", *(f"{s:.3f}" for s in np.exp(np.log(scores).mean(axis=0))), ""])
    show(["Support", "Points, `density=False`", "The units' polygons", "Another"], rows)


def swapped():
    """Each attribute in turn as the value, with the value among the attributes."""
    methods, rows = [name for name in METHODS if name.startswith("Areal")], []
    for name in NESTED[1:]:  # The two Paris sets have the same columns.
        case = nested(name)
        for column in case.attributes:
            truth = case.places[column].astype(float).fillna(case.places[column].median())
            places = case.places.assign(truth=truth, value=case.places.truth)
            known = [other for other in ("value", *case.attributes) if other != column]
            other = Case.of(case.districts.geometry, places, known)
            scores = [f"{other.score(METHODS[method](other)):.3f}" for method in methods]
            rows.append([f"{name}: {column}", *scores])
    show(["Other columns", *methods], rows)


def noise():
    rows = []
    for name in NESTED:
        case = nested(name)
        plain, changes = case.score(ours(case)), []
        for seed in range(20):
            draws = np.random.default_rng(seed).normal(size=(3, case.places.unit.max() + 1))
            columns = dict(zip("abc", draws[:, case.places.unit], strict=True))
            noisy = case._replace(places=case.places.assign(**columns))
            changes.append(abs(case.score(ours(noisy, attributes=list(columns))) - plain))
        rows.append([name, sum(change > 1e-9 for change in changes), f"{max(changes):.3f}"])
    show(
        ["Three noise attributes, 20 seeds", "Seeds that used any", "Largest change of score"], rows
    )


def speed():
    rows = []
    for name in ("paris_managers", "us_homicide"):
        districts, side = planar(nested(name).districts)
        west, south, east, north = districts.total_bounds
        x, y = np.mgrid[west + side / 2 : east : side, south + side / 2 : north : side]
        cells = gpd.GeoSeries.from_xy(x.ravel(), y.ravel(), crs=districts.crs)
        case = Case(districts, cells, [])
        ours_, default, bare = (
            best_time(ours, case, False),
            best_time(pycno_grid, districts, side, True, runs=1),
            best_time(pycno_grid, districts, side, False, runs=1),
        )
        times = [f"{seconds:.2f} s" for seconds in (ours_, default, bare)]
        rows.append([name, *times, f"{min(default, bare) / ours_:.0f}×"])
    show(
        [f"{CELLS:,} cells", "geoknn", "pycno", "pycno, `handle_null=False`", "Times the faster"],
        rows,
    )


def zones():
    """Counts from London's 4,835 neighbourhoods to a grid, and to circles around some of them."""
    from tobler.area_weighted import area_interpolate

    units = gpd.read_parquet(data("nested/london_income_msoa.parquet")).to_crs(27700)
    units = units[["population", "geometry"]].assign(geometry=units.make_valid())
    cells = geoknn.grid(gpd.GeoSeries([shapely.box(*units.total_bounds)], crs=27700), 250, "square")
    circles = units.centroid.sample(300, random_state=0).buffer(2000).to_frame("geometry")

    def fit():
        return geoknn.AreaSmoother(kind="count").fit(units, units.population)

    rows = []
    for name, at in (("250 m grid", cells), ("Circles of 2 km", circles)):
        fit().predict(at)
        first = min(best_time(fit().predict, at, runs=1) for _ in range(3))
        whole = best_time(lambda at=at: fit().predict(at))
        peer = best_time(area_interpolate, units, at, ["population"])
        times = (f"{seconds:.2f} s" for seconds in (first, whole, peer))
        rows.append([f"{name}, {len(at):,}", *times, f"{peer / first:.1f}×"])
    show(["Zones", "First `predict`", "With `fit`", "tobler", "`predict` is faster by"], rows)


def scaling():
    rows = []
    for count, vertices in ((3500, 90), (35_000, 90), (350_000, 30), (350_000, 90)):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            seconds, peak = fresh.submit(fit_communes, count, vertices).result()
        rows.append(
            [
                f"{count:,}",
                vertices,
                f"{seconds:.1f} s",
                f"{seconds / count * 1e3:.2f} ms",
                f"{peak:,.0f} MB",
            ]
        )
    show(["Areas", "Vertices each", "Fit", "Per area", "Peak memory of the process"], rows)


def fit_communes(count, vertices):
    """Time a fit on Voronoi cells of a French commune's size, with about so many vertices each."""
    rng, side = np.random.default_rng(0), 8 * (count / 35_000) ** 0.5
    lon, lat = rng.uniform(0, side, (2, count))
    cells = shapely.get_parts(
        shapely.voronoi_polygons(shapely.multipoints(np.c_[lon, lat]), ordered=True)
    )
    areas = gpd.GeoSeries(
        shapely.segmentize(cells & shapely.box(0, 0, side, side), 0.18 / vertices), crs=4326
    )
    values = np.exp(np.sin(5 * lon) + np.cos(3 * lat) + rng.normal(0, 0.3, count))
    geoknn.AreaSmoother().fit(areas[:50], values[:50])
    seconds = best_time(
        geoknn.AreaSmoother().fit, areas, values, rng.lognormal(6, 1.3, count), runs=1
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)


if __name__ == "__main__":
    run_parts(accuracy, supports, swapped, noise, speed, zones, scaling)
