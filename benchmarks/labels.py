"""Labelling speed beside pyproj and scikit-learn: ``python -m benchmarks.labels``.

Each model learns the 20 arrondissements of Paris from 16,000 places, then labels others from their
longitude and latitude. The peer projects them to Lambert-93 first. Best of three, on all cores.
"""

import tracemalloc
from functools import partial

import numpy as np
import pyproj
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KernelDensity, KNeighborsClassifier, NearestCentroid

import geoknn
from benchmarks.measuring import against, best_time, duration, run_parts, show

SIZES = (1_000, 1_000_000)
DENSITY_SAMPLE = 2_000  # scikit-learn's kernel density is timed on this many, and scaled up
BANDWIDTH, NEIGHBOURS = 60.0, 8
LAMBERT = pyproj.Transformer.from_crs(4326, 2154, always_xy=True)


class DensityPeer:
    """scikit-learn's kernel density for each class, held to about our tolerance."""

    def fit(self, X, y):
        self.classes, self.counts = np.unique(y, return_counts=True)
        self.densities = [
            KernelDensity(bandwidth=BANDWIDTH, rtol=1e-3).fit(X[y == label])
            for label in self.classes
        ]
        return self

    def predict(self, X):
        scores = np.column_stack([density.score_samples(X) for density in self.densities])
        return self.classes[(scores + np.log(self.counts)).argmax(axis=1)]


def pairs():
    """Each model's name, ours, and the peer."""
    return [
        ("k-NN", geoknn.GeoKNNClassifier(NEIGHBOURS), KNeighborsClassifier(NEIGHBOURS, n_jobs=-1)),
        ("Centroid", geoknn.CentroidClassifier(), NearestCentroid()),
        ("Naive Bayes", geoknn.GaussianClassifier("diagonal"), GaussianNB()),
        ("LDA", geoknn.GaussianClassifier("shared"), LinearDiscriminantAnalysis()),
        ("QDA", geoknn.GaussianClassifier("full"), QuadraticDiscriminantAnalysis()),
        ("Kernel density", geoknn.KernelDensityClassifier(BANDWIDTH), DensityPeer()),
    ]


def places_in(areas, each, seed):
    """Random places in each area, shuffled, and the areas' numbers."""
    places = areas.sample_points(each, rng=seed).get_coordinates().to_numpy()
    labels = np.arange(len(areas)).repeat(each)
    order = np.random.default_rng(seed).permutation(len(labels))
    return places[order], labels[order]


def projected(places):
    return np.column_stack(LAMBERT.transform(*places.T))


def peer_labels(peer, places):
    return peer.predict(projected(places))


def peak_megabytes(label, places):
    tracemalloc.start()
    label(places)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def labelling():
    areas = geoknn.datasets.load_paris()
    X, y = places_in(areas, 800, seed=0)
    asked, _ = places_in(areas, max(SIZES) // len(areas), seed=1)

    def row(name, ours, peer):
        ours.fit(X, y)
        theirs = partial(peer_labels, peer.fit(projected(X), y))
        sample = asked[:DENSITY_SAMPLE]
        same = np.mean(ours.predict(sample) == theirs(sample))
        cells = [name, duration(best_time(ours.predict, asked[:1], runs=100))]
        for size in SIZES:
            timed = min(size, DENSITY_SAMPLE) if isinstance(peer, DensityPeer) else size
            our_time = best_time(ours.predict, asked[:size])
            cells += [
                duration(our_time),
                against(our_time, best_time(theirs, asked[:timed]) * size / timed),
            ]
        return *cells, f"{peak_megabytes(ours.predict, asked):.0f} MB", f"{same:.1%}"

    sizes = [title for size in SIZES for title in (f"{size:,} places", "Peer")]
    show(
        ["Model", "One place", *sizes, "Peak memory", "Same label"],
        (row(*pair) for pair in pairs()),
    )


if __name__ == "__main__":
    run_parts(labelling)
