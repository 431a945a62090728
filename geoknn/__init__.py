"""k-nearest neighbours as a spatial smoother.

Public names load on first use, so that ``import geoknn`` and ``geoknn --help`` are instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from geoknn import datasets
    from geoknn.areas.smoother import AreaSmoother
    from geoknn.classes.centroid import CentroidClassifier
    from geoknn.classes.density import KernelDensityClassifier
    from geoknn.classes.gaussian import GaussianClassifier
    from geoknn.errors import GeoKNNError, GeoKNNWarning
    from geoknn.io.joining import join, locate
    from geoknn.io.reading import read
    from geoknn.io.writing import write
    from geoknn.jobs.checking import check_smoothing
    from geoknn.jobs.evaluation import evaluate
    from geoknn.jobs.partitions import predict_partitions
    from geoknn.jobs.raster import write_raster
    from geoknn.jobs.regions import regions
    from geoknn.jobs.smoothing import smooth
    from geoknn.maps.compare import compare_map
    from geoknn.maps.estimate import estimate_map
    from geoknn.maps.region import region_map
    from geoknn.points.classifier import GeoKNNClassifier
    from geoknn.points.folds import SpatialKFold
    from geoknn.points.index import GeoIndex
    from geoknn.points.regressor import GeoKNNRegressor

__version__ = "0.1.0"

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
    "SpatialKFold",
    "check_smoothing",
    "compare_map",
    "datasets",
    "estimate_map",
    "evaluate",
    "join",
    "locate",
    "predict_partitions",
    "read",
    "region_map",
    "regions",
    "smooth",
    "write",
    "write_raster",
]

_HOMES = {
    "AreaSmoother": "areas.smoother",
    "CentroidClassifier": "classes.centroid",
    "GaussianClassifier": "classes.gaussian",
    "GeoIndex": "points.index",
    "GeoKNNClassifier": "points.classifier",
    "GeoKNNError": "errors",
    "GeoKNNRegressor": "points.regressor",
    "GeoKNNWarning": "errors",
    "KernelDensityClassifier": "classes.density",
    "SpatialKFold": "points.folds",
    "check_smoothing": "jobs.checking",
    "compare_map": "maps.compare",
    "estimate_map": "maps.estimate",
    "evaluate": "jobs.evaluation",
    "join": "io.joining",
    "locate": "io.joining",
    "predict_partitions": "jobs.partitions",
    "read": "io.reading",
    "region_map": "maps.region",
    "regions": "jobs.regions",
    "smooth": "jobs.smoothing",
    "write": "io.writing",
    "write_raster": "jobs.raster",
}


def __getattr__(name: str) -> object:
    if name == "datasets":
        return import_module("geoknn.datasets")
    if name not in _HOMES:
        raise AttributeError(f"module 'geoknn' has no attribute {name!r}")
    return getattr(import_module(f"geoknn.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
