"""Applying a fitted model to a Dask frame."""

from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from geoknn.errors import Message, import_extra, notify, withheld_notices
from geoknn.parallel import using_threads


def predict_partitions(estimator: Any, dask_frame: Any) -> Any:
    """Apply a fitted model to a Dask or dask-geopandas frame, lazily.

    The model is one task in the graph, so each worker receives it once. A worker gives each kind
    of notice once, with the count in the partition where it first arose.

    Parameters
    ----------
    estimator : estimator or Pipeline
        Any fitted model.
    dask_frame : dask.dataframe.DataFrame
        The places, with their attributes.

    Returns
    -------
    dask.dataframe.Series
        The estimates, with the frame's index.

    Examples
    --------
    >>> import dask.dataframe as dd
    >>> from geoknn import GeoKNNRegressor
    >>> model = GeoKNNRegressor(1).fit([[2.35, 48.86], [4.84, 45.76]], [10, 5])
    >>> places = dd.from_dict({"lon": [2.3, 4.8], "lat": [48.8, 45.7]}, npartitions=2)
    >>> predict_partitions(model, places).compute().tolist()
    [10.0, 5.0]
    """
    dask = import_extra("dask", "dask")
    check_is_fitted(estimator)
    # A nullable type, so that it is the same in a partition where some place gets no label.
    found = pd.Series(estimator.classes_).convert_dtypes() if is_classifier(estimator) else None
    empty = pd.Series(name="estimate", dtype=np.float64 if found is None else found.dtype)
    predictor = dask.delayed(_Predictor(estimator, empty), name=f"model-{uuid4().hex}")
    return dask_frame.map_partitions(_predict, predictor, meta=(empty.name, empty.dtype))


class _Predictor:
    def __init__(self, estimator: Any, empty: pd.Series) -> None:
        self.estimator = estimator
        self.empty = empty
        self.noticed: set[Message] = set()


def _predict(partition: pd.DataFrame, predictor: _Predictor) -> pd.Series:
    # Dask already runs a partition on every core.
    with withheld_notices() as tally, using_threads(1):
        estimates = predictor.estimator.predict(partition) if len(partition) else []
    for message in tally.keys() - predictor.noticed:
        predictor.noticed.add(message)
        template = f"In one partition, and perhaps in others: {message.template}"
        notify(template, tally[message], *message.parts)
    return pd.Series(estimates, partition.index, predictor.empty.dtype, predictor.empty.name)
