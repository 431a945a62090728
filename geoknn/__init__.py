"""k-nearest neighbours as a spatial smoother.

Public names load on first use, so that ``import geoknn`` and ``geoknn --help`` are instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from geoknn import datasets as datasets
    from geoknn.addresses.locating import locate as locate
    from geoknn.areal.checking import check_smoothing as check_smoothing
    from geoknn.areal.estimator import AreaSmoother as AreaSmoother
    from geoknn.areal.smoothing import smooth as smooth
    from geoknn.classification.centroid import CentroidClassifier as CentroidClassifier
    from geoknn.classification.density import KernelDensityClassifier as KernelDensityClassifier
    from geoknn.classification.gaussian import GaussianClassifier as GaussianClassifier
    from geoknn.classification.knn import GeoKNNClassifier as GeoKNNClassifier
    from geoknn.errors import GeoKNNError as GeoKNNError
    from geoknn.errors import GeoKNNWarning as GeoKNNWarning
    from geoknn.export.cells import grid as grid
    from geoknn.export.partitions import predict_partitions as predict_partitions
    from geoknn.export.raster import write_raster as write_raster
    from geoknn.export.regions import regions as regions
    from geoknn.io.joining import join as join
    from geoknn.io.reading import read as read
    from geoknn.io.writing import write as write
    from geoknn.maps.compare import compare_map as compare_map
    from geoknn.maps.estimate import estimate_map as estimate_map
    from geoknn.maps.region import region_map as region_map
    from geoknn.model_selection.evaluation import evaluate as evaluate
    from geoknn.model_selection.folds import SpatialKFold as SpatialKFold
    from geoknn.neighbor_features import NeighborFeatures as NeighborFeatures
    from geoknn.neighbors.geo_index import GeoIndex as GeoIndex
    from geoknn.regression.estimator import GeoKNNRegressor as GeoKNNRegressor
    from geoknn.saving.models import load as load

__version__ = "0.2.0"

_MODULES = {
    "AreaSmoother": "areal.estimator",
    "CentroidClassifier": "classification.centroid",
    "GaussianClassifier": "classification.gaussian",
    "GeoIndex": "neighbors.geo_index",
    "GeoKNNClassifier": "classification.knn",
    "GeoKNNError": "errors",
    "GeoKNNRegressor": "regression.estimator",
    "GeoKNNWarning": "errors",
    "KernelDensityClassifier": "classification.density",
    "NeighborFeatures": "neighbor_features",
    "SpatialKFold": "model_selection.folds",
    "check_smoothing": "areal.checking",
    "compare_map": "maps.compare",
    "estimate_map": "maps.estimate",
    "evaluate": "model_selection.evaluation",
    "grid": "export.cells",
    "join": "io.joining",
    "load": "saving.models",
    "locate": "addresses.locating",
    "predict_partitions": "export.partitions",
    "read": "io.reading",
    "region_map": "maps.region",
    "regions": "export.regions",
    "smooth": "areal.smoothing",
    "write": "io.writing",
    "write_raster": "export.raster",
}
__all__ = [*_MODULES, "datasets"]


def __getattr__(name: str) -> object:
    if name == "datasets":
        return import_module("geoknn.datasets")
    if name not in _MODULES:
        raise AttributeError(f"module 'geoknn' has no attribute {name!r}")
    return getattr(import_module(f"geoknn.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
