"""Saving and loading whole models."""

from dataclasses import fields
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
lazy from sklearn.exceptions import NotFittedError

import geoknn
from geoknn.errors import withheld_notices
from geoknn.parallel import using_threads
from geoknn.saving.archive import read_record, refusing_damage, write_record
from geoknn.saving.records import Record

_CLASSES = {
    "regression": "GeoKNNRegressor",
    "labels_by_neighbors": "GeoKNNClassifier",
    "labels_by_centroid": "CentroidClassifier",
    "labels_by_gaussian": "GaussianClassifier",
    "labels_by_density": "KernelDensityClassifier",
    "areas": "AreaSmoother",
    "neighbor_features": "NeighborFeatures",
}


class Savable:
    """An estimator that can be saved. It is a dataclass, whose fields are its options."""

    _KIND: ClassVar[str]
    n_jobs: int | None

    def save(self, path: str | Path) -> None:
        """Write the fitted model to a file, which every later release of geoknn can `load`.

        The file holds the rows of the fit, in the columns that the model uses. Share it only as
        you would share those.

        Parameters
        ----------
        path : str or Path
            By custom its name ends in .geoknn. An earlier file is replaced only by a whole one.

        Examples
        --------
        >>> from tempfile import mkdtemp
        >>> model = geoknn.GeoKNNRegressor(1).fit([[2.35, 48.86], [4.84, 45.76]], [10, 5])
        >>> model.save(Path(mkdtemp(), "prices.geoknn"))
        """
        save(self, path)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def __sklearn_is_fitted__(self) -> bool:
        raise NotImplementedError

    def _options(self: Any) -> dict[str, Any]:
        """The options that a file holds."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _finish_learning(self) -> None:
        """Learn now what is otherwise put off until needed, since a file is never refitted."""

    def _record(self) -> Record:
        """What a file holds of the fit."""
        raise NotImplementedError

    def _restore(self, record: Record) -> None:
        """Become fitted, from a `_record`."""
        raise NotImplementedError


def load(path: str | Path) -> Any:
    """Open a saved model. Unlike a pickle, the file cannot run code.

    Parameters
    ----------
    path : str or Path
        A file from an estimator's `save`, or from a command's ``--save``.

    Returns
    -------
    estimator
        Fitted, of the class that was saved, and giving the same results.

    Raises
    ------
    GeoKNNError
        If the file is not a model, is damaged, or is from a release with a newer format.

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> file = Path(mkdtemp(), "prices.geoknn")
    >>> geoknn.GeoKNNRegressor(1).fit([[2.35, 48.86], [4.84, 45.76]], [10, 5]).save(file)
    >>> load(file).predict([[2.3, 48.8]])
    array([10.])
    """
    record = read_record(path)
    with refusing_damage(path):
        return model_from(record)


def save(model: Savable, path: str | Path, options: Record | None = None, **more: Any) -> None:
    """Write a model, with any other `options`, and `more` entries that its caller wants back."""
    model._check_fitted()
    with withheld_notices(), using_threads(model.n_jobs):
        model._finish_learning()
        record = record_of_model(model) | more
        record["options"] |= options or {}
        write_record(record, path)


def record_of_model(model: Any) -> Record:
    """A fitted model's kind, its options, and its fit."""
    options = {name: _plain(value) for name, value in model._options().items()}
    return {"kind": model._KIND, "options": options, **model._record()}


def model_from(record: Record, cls: Any = None) -> Any:
    """The reverse of `record_of_model`. By default, the class is the public one of its kind."""
    model = (cls or getattr(geoknn, _CLASSES[record["kind"]]))(**record["options"])
    with withheld_notices(), using_threads(model.n_jobs):
        model._restore(record)
    return model


def _plain(option: Any) -> Any:
    """An option with lists and dicts in place of its arrays and Series."""
    if isinstance(option, dict | pd.Series):
        return {key: _plain(value) for key, value in option.items()}
    if isinstance(option, np.ndarray | pd.Index | pd.api.extensions.ExtensionArray):
        return option.tolist()
    return list(option) if isinstance(option, range | set | type({}.keys())) else option
