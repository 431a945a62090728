"""The search beside its peers: ``python -m benchmarks.engine [PART...]``.

The parts are workloads, real_places, shapes and one_place.
Times are for fit plus predict from longitude and latitude, with inverse-distance weights.
"""

from functools import partial

import numpy as np
import shapely
from pykdtree.kdtree import KDTree
from scipy.spatial import cKDTree
from sklearn.neighbors import KNeighborsRegressor

import geoknn
from benchmarks.measuring import (
    against,
    best_time,
    best_times,
    data_folder,
    duration,
    run_parts,
    show,
)

SCIKIT_SAMPLE = 20_000  # its predictions are timed on this many places, and scaled up
random = np.random.default_rng(0)


def globe(count):
    return np.c_[
        random.uniform(-180, 180, count), np.degrees(np.arcsin(random.uniform(-1, 1, count)))
    ]


def paris(count):
    return random.uniform([2.22, 48.81], [2.47, 48.91], (count, 2))


def around(places, count, spread):
    return places[random.integers(0, len(places), count)] + random.normal(0, spread, (count, 2))


def california():
    places = geoknn.datasets.load_california().get_coordinates().to_numpy()
    return places + random.uniform(-0.005, 0.005, places.shape)


def earth_centred(places):
    """As a careful NumPy user would write it. Any further columns are attributes, in metres."""
    lon, lat = np.radians(places[:, :2].T)
    sine = np.sin(lat)
    normal = 6378137 / np.sqrt(1 - 0.00669437999014 * sine * sine)
    across = normal * np.cos(lat)
    axes = across * np.cos(lon), across * np.sin(lon), normal * 0.99330562000986 * sine
    return np.column_stack([*axes, places[:, 2:]])


def pykdtree(sources, places, k):
    return KDTree(earth_centred(sources)).query(earth_centred(places), k)


def ckdtree(sources, places, k):
    tree = cKDTree(earth_centred(sources), balanced_tree=False)
    return tree.query(earth_centred(places), k, workers=-1)


def weighted(search, sources, y, weights, places, k):
    metres, rows = (part.reshape(len(places), k) for part in search(sources, places, k))
    shares = weights.take(rows)
    shares /= np.maximum(metres, 1e-9, out=metres)
    return np.einsum("ij,ij->i", shares, y.take(rows)) / shares.sum(axis=1)


def ours(sources, y, weights, places, k):
    model = geoknn.GeoKNNRegressor(k, kernel="distance", power=1, scales="none")
    return model.fit(sources, y, weights).predict(places)


def scikit_time(sources, y, places, k):
    """Haversine k-NN; with attributes, which that metric cannot take, Euclidean."""
    plain = sources.shape[1] == 2
    model = KNeighborsRegressor(
        k, weights="distance", metric="haversine" if plain else "euclidean", n_jobs=-1
    )
    convert = (lambda points: np.radians(points[:, ::-1])) if plain else earth_centred
    sample = places[:SCIKIT_SAMPLE]
    fitting = best_time(lambda: model.fit(convert(sources), y))
    return fitting + best_time(lambda: model.predict(convert(sample))) * len(places) / len(sample)


def compare(name, sources, places, k, tuned=(pykdtree, ckdtree)):
    y, weights = random.normal(size=len(sources)), random.uniform(1, 5, len(sources))
    job = sources, y, weights, places, k
    ours(sources, y, weights, places[:100], k)
    runs = 5 if len(places) > 10_000 or sources.shape[1] > 2 else 50
    peers = (partial(weighted, search, *job) for search in tuned)
    our_time, *peer_times = best_times(partial(ours, *job), *peers, runs=runs)
    peer = min(peer_times)
    times = against(our_time, peer), against(our_time, scikit_time(sources, y, places, k))
    return name, f"{len(sources):,}", f"{len(places):,}", k, duration(our_time), *times


HEADER = ["Sources", "Places", "k", "geoknn", "Tuned peer", "scikit-learn"]


def workloads():
    state = california()
    cases = [
        ("city", paris(1000), paris(1_000_000), 8),
        ("state", state, around(state, 2_000_000, 0.01), 16),
        ("world", globe(1_000_000), globe(1_000_000), 16),
        ("small", state, around(state, 5000, 0.01), 16),
    ]
    show(["Workload", *HEADER], (compare(*case) for case in cases))

    def query(name, sources, places, k):
        geoknn.GeoIndex(sources[:k]).query(places[:1], k)
        our_time = best_time(lambda: geoknn.GeoIndex(sources).query(places, k))
        return name, duration(our_time), against(our_time, best_time(pykdtree, sources, places, k))

    show(["Workload", "`GeoIndex.query`", "pykdtree"], (query(*case) for case in cases))


def real_places():
    def case(name, file, spread, k):
        sources = geoknn.read(data_folder() / file).get_coordinates().to_numpy()
        return name, sources, around(sources, 1_000_000, spread), k

    cases = [
        case("Paris's addresses", "downloads/adresses-75.csv.gz", 0.0003, 12),
        case("King County's sales", "points/king_county.csv", 0.002, 32),
        case("The world's cities", "points/world_cities.csv", 0.1, 5),
    ]
    show(["Around", *HEADER], (compare(*each) for each in cases))


def shapes():
    def road(count):
        along = random.uniform(0, 5, count)
        return np.c_[along, 45 + 0.3 * np.sin(3 * along)]

    def with_attributes(count, columns):
        return np.c_[paris(count), random.normal(0, 2000, (count, columns))]

    cities, state = np.array([[2.35, 48.86], [151.2, -33.87]]), california()
    cases = [
        ("heavy duplicates", around(paris(200), 100_000, 0), paris(100_000), 16),
        ("along a road", road(100_000), road(200_000), 16),
        ("two far clusters", around(cities, 20_000, 0.02), around(cities, 200_000, 0.02), 16),
        ("few over the globe", globe(200), globe(200_000), 8),
        ("far from all sources", paris(10_000), globe(100_000), 8),
        *((f"k = {k}", state, around(state, 200_000, 0.01), k) for k in (1, 64, 256)),
        *(
            (f"{n} attributes", with_attributes(20_000, n), with_attributes(10_000, n), 16)
            for n in (4, 20)
        ),
    ]
    show(["Shape", *HEADER], (compare(*case) for case in cases))
    show(["Shape", "geoknn: fit and predict", "geopandas: `sjoin` alone"], [long_borders()])


def long_borders():
    import geopandas as gpd

    angles = np.linspace(0, 2 * np.pi, 100_000, endpoint=False)
    ring = np.c_[np.cos(angles), np.sin(angles)] * (0.45 + 0.03 * np.sin(700 * angles))[:, None]
    areas = gpd.GeoDataFrame(
        geometry=[shapely.Polygon(ring + np.array([x, 45])) for x in range(9)], crs=4326
    )
    places = random.uniform([-0.5, 44.5], [8.5, 45.5], (200_000, 2))

    def smooth():
        geoknn.AreaSmoother().fit(areas, np.arange(9)).predict(places)

    def join():
        points = gpd.GeoDataFrame(geometry=gpd.points_from_xy(*places.T), crs=4326)
        points.sjoin(areas.copy(), predicate="within")  # which lets it prepare the polygons

    smooth()
    our_time = best_time(smooth)
    return (
        "9 polygons of 100,000 vertices, 200,000 places",
        duration(our_time),
        against(our_time, best_time(join)),
    )


def one_place():
    sources = california()
    y, place = random.normal(size=len(sources)), sources[:1] + 0.001
    model = geoknn.GeoKNNRegressor(16, kernel="distance", power=1).fit(sources, y)
    scikit = KNeighborsRegressor(16, weights="distance", metric="haversine")
    scikit.fit(np.radians(sources[:, ::-1]), y)
    tree = KDTree(earth_centred(sources))
    peer = partial(
        weighted, lambda _, at, k: tree.query(earth_centred(at), k), sources, y, y**2, place, 16
    )
    calls = partial(model.predict, place), peer, lambda: scikit.predict(np.radians(place[:, ::-1]))
    our_time, *others = (best_time(call, runs=300) for call in calls)
    row = "one place a call", duration(our_time), *(against(our_time, each) for each in others)
    show(["Shape", "geoknn", "Tuned peer", "scikit-learn"], [row])


if __name__ == "__main__":
    run_parts(workloads, real_places, shapes, one_place)
