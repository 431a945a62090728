"""k-nearest neighbours as a spatial smoother.

Start with `read`, for a file as it was published. Then:

- `smooth` turns figures per area into an estimate at each address, and `compare_map` draws it.
- `GeoKNNRegressor` estimates a value such as a price from known points; see `estimate_map`.
- `GeoKNNClassifier` labels places, and `regions` and `region_map` draw the labels' borders.

`write` saves a table, and `datasets` has data to try.

Public names load on first use, so that ``import geoknn`` and ``geoknn --help`` are instant.
"""

lazy from geoknn import datasets
lazy from geoknn.addresses.locating import locate
lazy from geoknn.areal.checking import check_smoothing
lazy from geoknn.areal.estimator import AreaSmoother
lazy from geoknn.areal.smoothing import smooth
lazy from geoknn.classification.centroid import CentroidClassifier
lazy from geoknn.classification.density import KernelDensityClassifier
lazy from geoknn.classification.gaussian import GaussianClassifier
lazy from geoknn.classification.knn import GeoKNNClassifier
lazy from geoknn.errors import GeoKNNError, GeoKNNWarning
lazy from geoknn.export.cells import grid
lazy from geoknn.export.partitions import predict_partitions
lazy from geoknn.export.raster import write_raster
lazy from geoknn.export.regions import regions
lazy from geoknn.io.joining import join
lazy from geoknn.io.reading import read
lazy from geoknn.io.writing import write
lazy from geoknn.maps.compare import compare_map
lazy from geoknn.maps.estimate import estimate_map
lazy from geoknn.maps.region import region_map
lazy from geoknn.model_selection.evaluation import evaluate
lazy from geoknn.model_selection.folds import SpatialKFold
lazy from geoknn.neighbor_features import NeighborFeatures
lazy from geoknn.neighbors.geo_index import GeoIndex
lazy from geoknn.regression.estimator import GeoKNNRegressor
lazy from geoknn.saving.models import load

__version__ = "0.2.0"

__all__ = [
    "AreaSmoother",
    "CentroidClassifier",
    "GaussianClassifier",
    "GeoIndex",
    "GeoKNNClassifier",
    "GeoKNNError",
    "GeoKNNRegressor",
    "GeoKNNWarning",
    "KernelDensityClassifier",
    "NeighborFeatures",
    "SpatialKFold",
    "check_smoothing",
    "compare_map",
    "datasets",
    "estimate_map",
    "evaluate",
    "grid",
    "join",
    "load",
    "locate",
    "predict_partitions",
    "read",
    "region_map",
    "regions",
    "smooth",
    "write",
    "write_raster",
]
