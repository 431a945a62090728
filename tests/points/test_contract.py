"""scikit-learn's contract, with places and without."""

import pickle

import numpy as np
import pytest
from brute_force import scatter
from numpy.testing import assert_array_equal
from sklearn.base import is_classifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from geoknn import (
    AreaSmoother,
    CentroidClassifier,
    GaussianClassifier,
    GeoKNNClassifier,
    GeoKNNRegressor,
    KernelDensityClassifier,
    NeighborFeatures,
    SpatialKFold,
)
from geoknn.classification.generative import GenerativeClassifier

COPIES = {
    "check_sample_weight_equivalence_on_dense_data": (
        "A weight is a row's pull. Copies of a row are one sale, which is left out as one."
    ),
}
NOT_PLACES = {
    **dict.fromkeys(
        ["check_fit_idempotent", "check_fit_check_is_fitted", "check_n_features_in"],
        "Its numbers are near 100, which is no latitude.",
    ),
    **dict.fromkeys(
        ["check_fit2d_1feature", "check_n_features_in_after_fitting", "check_classifiers_train"],
        "A place takes two columns, and the check wants other words for one that has fewer.",
    ),
    **dict.fromkeys(
        [
            "check_sample_weights_pandas_series",
            "check_regressor_data_not_an_array",
            "check_classifier_data_not_an_array",
        ],
        "A DataFrame's coordinates are found by name, and never by position.",
    ),
}
NO_PLACE_NO_LABEL = {"check_estimators_pickle": "It subtracts labels, and some rows get none."}
AREAS = {
    **dict.fromkeys(
        [
            "check_complex_data",
            "check_dtype_object",
            "check_estimator_sparse_array",
            "check_estimator_sparse_matrix",
            "check_estimators_empty_data_messages",
            "check_fit2d_predict1d",
            "check_requires_y_none",
            "check_sample_weights_not_an_array",
            "check_supervised_y_2d",
        ],
        "It is refused, but not in scikit-learn's words, which the area model does without.",
    ),
    "check_regressors_train": "The check's target depends on columns that are not the place.",
}


def cannot_apply(estimator):
    excused = {} if isinstance(estimator, GenerativeClassifier) else COPIES
    if estimator.coordinates is None:
        return excused
    labels = NO_PLACE_NO_LABEL if is_classifier(estimator) else {}
    return excused | NOT_PLACES | labels | (AREAS if isinstance(estimator, AreaSmoother) else {})


@pytest.mark.filterwarnings("ignore::geoknn.errors.GeoKNNWarning")
@parametrize_with_checks(
    [
        *(each(coordinates=None) for each in (GeoKNNRegressor, GeoKNNClassifier, NeighborFeatures)),
        GeoKNNRegressor(scales="standard"),
        GeoKNNClassifier(),
        CentroidClassifier(),
        GaussianClassifier(),
        KernelDensityClassifier(),
        NeighborFeatures(),
        AreaSmoother(),
    ],
    expected_failed_checks=cannot_apply,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_grid_search_over_spatial_folds_and_pickle():
    places = scatter("city", 400, 0)
    grid = {"geoknnregressor__n_neighbors": [3, 200]}
    search = GridSearchCV(make_pipeline(GeoKNNRegressor()), grid, cv=SpatialKFold(4))
    search.fit(places, np.sin(40 * places[:, 0]))
    assert search.best_params_ == {"geoknnregressor__n_neighbors": 3}
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(places), search.predict(places))
