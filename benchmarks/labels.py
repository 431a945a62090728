"""Labelling speed beside pyproj and scikit-learn: ``python -m benchmarks.labels``.

Each model learns the 20 arrondissements of Paris from 16,000 places, then labels others from their
longitude and latitude. The peer projects them to Lambert-93 first. Best of three, on all cores.
"""

import timeit
import tracemalloc
from functools import partial

import numpy as np
import pyproj
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KernelDensity, KNeighborsClassifier, NearestCentroid

import geoknn
from benchmarks.kernel_cache import use_fresh_kernel_cache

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


def seconds(label, places):
    return min(timeit.repeat(partial(label, places), number=1, repeat=3))


def peak_megabytes(label, places):
    tracemalloc.start()
    label(places)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main():
    use_fresh_kernel_cache()
    areas = geoknn.datasets.load_paris()
    X, y = places_in(areas, 800, seed=0)
    asked, _ = places_in(areas, max(SIZES) // len(areas), seed=1)
    sizes = " | ".join(f"{size:,} places | Peer | Ratio" for size in SIZES)
    print(f"| Model | One place | {sizes} | Peak memory | Same label |")
    print("| --- " * (4 + 3 * len(SIZES)) + "|")
    for name, ours, peer in pairs():
        ours.fit(X, y)
        theirs = partial(peer_labels, peer.fit(projected(X), y))
        sample = asked[:DENSITY_SAMPLE]
        same = np.mean(ours.predict(sample) == theirs(sample))
        cells = [name, f"{seconds(ours.predict, asked[:1]) * 1e3:.2f} ms"]
        for size in SIZES:
            timed = min(size, DENSITY_SAMPLE) if isinstance(peer, DensityPeer) else size
            our_time = seconds(ours.predict, asked[:size])
            peer_time = seconds(theirs, asked[:timed]) * size / timed
            cells += [f"{our_time * 1e3:,.1f} ms", f"{peer_time * 1e3:,.1f} ms"]
            cells.append(f"{peer_time / our_time:,.1f}×")
        cells += [f"{peak_megabytes(ours.predict, asked):.0f} MB", f"{same:.1%}"]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
