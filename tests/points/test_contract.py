"""scikit-learn's contract, for the two k-NN estimators."""

import pickle

import numpy as np
import pytest
from brute_force import scatter
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from geoknn import GeoKNNClassifier, GeoKNNRegressor, SpatialKFold

CANNOT_APPLY = {
    "check_sample_weight_equivalence_on_dense_data": (
        "A weight is a row's pull. Copies of a row would also be each other's neighbours in "
        "leave-one-out tuning."
    ),
}


@pytest.mark.filterwarnings("ignore::geoknn.errors.GeoKNNWarning")
@parametrize_with_checks(
    [GeoKNNRegressor(coordinates=None), GeoKNNClassifier(coordinates=None)],
    expected_failed_checks=lambda _: CANNOT_APPLY,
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
