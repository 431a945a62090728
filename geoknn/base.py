"""The one interface of a fitted model. Commands, maps, rasters and Dask use nothing else.

Nothing here loads scikit-learn, which is slow to import and which `smooth` does without.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import wraps
from itertools import chain
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
import shapely
lazy from sklearn import metrics

from geoknn.arrays import Floats
from geoknn.errors import GeoKNNError, Option, notices_once, sample_of
from geoknn.geometry.crs import to_degrees
from geoknn.geometry.places import Coordinates, Places
from geoknn.geometry.polygons import hull
from geoknn.io.frames import taking_frames
from geoknn.parallel import using_threads
from geoknn.saving.models import Savable
from geoknn.validation import as_numbers, as_weights


def entry_point[Function: Callable[..., Any]](method: Function) -> Function:
    """Run a public method on any frame, on its object's `n_jobs` threads, with each notice once."""
    converting = taking_frames(method)

    @wraps(method)
    def run(self: Any, *args: Any, **keywords: Any) -> Any:
        with notices_once(), using_threads(self.n_jobs):
            return converting(self, *args, **keywords)

    return cast(Function, run)


def all_or_nothing[Function: Callable[..., Any]](fit: Function) -> Function:
    """Leave a model as it was if `fit` fails, and not half one fit and half another."""

    @wraps(fit)
    def run(self: Any, *args: Any, **keywords: Any) -> Any:
        before = dict(vars(self))
        try:
            return fit(self, *args, **keywords)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(Function, run)


class Band(NamedTuple):
    """What one column of a model's surface holds."""

    name: str
    unit: str = ""  # for counts, which become a density, such as "per km²"
    labels: Sequence[str] = ()  # if its values are positions in a list of labels
    is_summed: bool = False  # for counts whose support has a surface, so that any cell has a total


class Footprint(NamedTuple):
    """Where the rows of a fit are, in WGS84. A row that has no part in it is NaN, or empty."""

    lon: Floats
    lat: Floats
    polygons: np.ndarray | None = None  # one across the antimeridian runs past 180°

    @property
    def are_polygons(self) -> bool:
        """Whether all the rows that take part are polygons."""
        if self.polygons is None:
            return False
        return not shapely.is_empty(self.polygons[~np.isnan(self.lon)]).any()

    def points(self) -> Floats:
        """The longitude and latitude (n, 2) of the rows that take part."""
        return np.column_stack([self.lon, self.lat])[~np.isnan(self.lon + self.lat)]

    def outline(self) -> np.ndarray:
        """The land that the model speaks for: its polygons, and a hull if some rows are points."""
        if self.are_polygons:
            return cast(np.ndarray, self.polygons)
        around = np.array([hull(self.points())])
        return around if self.polygons is None else np.append(self.polygons, around)


class FittedData(NamedTuple):
    """The arguments of a `fit` to points."""

    X: pd.DataFrame
    y: pd.Series
    sample_weight: pd.Series | None
    groups: pd.Series | None


class SpatialModel(Savable, ABC):
    """A model that gives an estimate at any place.

    Attributes
    ----------
    attributes_ : list
        The columns that it reads at each place.
    attribute_types_ : dict
        For each of those, the pandas type that a file's column is to be read as.
    bands_ : list of Band
        What each column of that surface holds.
    """

    coordinates: Coordinates
    crs: Any
    attributes_: list[Any]
    attribute_types_: dict[Any, str]
    bands_: list[Band]

    @abstractmethod
    def predict(self, X: Places) -> np.ndarray:
        """The estimate at each place."""

    @abstractmethod
    def predict_frame(self, X: Places, interval: float | None = None) -> pd.DataFrame:
        """Each place's estimate, its status, and whatever else the model knows of it."""

    @abstractmethod
    def _check_options(self) -> None: ...

    @abstractmethod
    def _surface(self, lon: Floats, lat: Floats) -> Floats: ...

    @abstractmethod
    def _footprint(self) -> Footprint: ...

    @property
    def needs_attributes(self) -> bool:
        """Whether a place must come with attributes. If not, the model has a surface."""
        return bool(self.attributes_)

    def check_options(self) -> None:
        """Refuse options that no data could make right. `fit` does this first.

        Raises
        ------
        GeoKNNError
            With the option's name in its `option`.

        Examples
        --------
        >>> from geoknn import GeoKNNRegressor
        >>> GeoKNNRegressor(method="krige").check_options()
        Traceback (most recent call last):
        geoknn.errors.GeoKNNError: method cannot be 'krige'. Did you mean 'kriging'?
        """
        self._check_options()

    @entry_point
    def surface(self, lon: Floats, lat: Floats) -> Floats:
        """Read the model as a surface, with no notices. Rasters, maps and regions are made of it.

        Parameters
        ----------
        lon, lat : ndarray of shape (n,)
            Degrees in WGS84.

        Returns
        -------
        ndarray of shape (n, bands)
            A column for each of `bands_`, with NaN where there is no estimate. A classifier gives
            the label's position in `classes_`, and its probability. A count is a density.

        Examples
        --------
        >>> from geoknn import GeoKNNRegressor
        >>> model = GeoKNNRegressor(1).fit([[2.35, 48.86], [4.84, 45.76]], [10, 5])
        >>> model.surface(np.array([2.3]), np.array([48.8]))
        array([[10.]])
        """
        self._check_fitted()
        return self._surface(*as_degrees(lon, lat))

    def footprint(self) -> Footprint:
        """Say where the model was fitted.

        Returns
        -------
        Footprint
            `lon` and `lat` for each row of the fit, and for areas their `polygons`.

        Examples
        --------
        >>> from geoknn import GeoKNNRegressor
        >>> GeoKNNRegressor(1).fit([[2.35, 48.86], [4.84, 45.76]], [10, 5]).footprint().lon
        array([2.35, 4.84])
        """
        self._check_fitted()
        return self._footprint()

    def _results(self, X: object, columns: dict[Any, Any]) -> pd.DataFrame:
        """A result of `predict_frame`, with the places' index if they have one."""
        index = X.index if isinstance(X, pd.DataFrame | pd.Series) else None
        return pd.DataFrame(columns, index, copy=False)

    def __sklearn_is_fitted__(self) -> bool:
        return is_fitted(self)

    def _check_no_interval(self, interval: float | None) -> None:
        if interval is not None:
            raise GeoKNNError("A label has a probability, and no {}.", Option("interval"))

    def _score(self, metric: str, X: Places, y: np.ndarray, sample_weight: Any) -> float:
        """One of scikit-learn's metrics, over the rows that have a target and get an estimate."""
        estimates = self.predict(X)
        check_lengths(estimates, y)
        if estimates.size != y.size:
            raise GeoKNNError("A score is for one figure, but this model is fitted to several.")
        estimates = estimates.ravel()
        scored = pd.notna(y) & pd.notna(estimates)
        if not scored.any():
            raise GeoKNNError("No row has both a target and an estimate, so there is no score.")
        weights = as_weights(sample_weight, len(y))[scored]
        pairs: Any = y[scored].tolist(), estimates[scored].tolist()
        if metric == "accuracy_score":  # scikit-learn takes only some types for labels
            pairs = np.split(pd.factorize(np.fromiter(chain(*pairs), object))[0], 2)
        return float(getattr(metrics, metric)(*pairs, sample_weight=weights))


def is_fitted(model: object) -> bool:
    """Whether something is a model of ours that has been fitted."""
    return isinstance(model, SpatialModel) and "bands_" in vars(model)


def check_drawable(model: Any, *, as_surface: bool = True) -> None:
    """Refuse a model that has no places or, if it is to be drawn `as_surface`, needs attributes."""
    if not is_fitted(model):
        raise GeoKNNError("This needs one of geoknn's models, fitted. Call fit first.")
    if model.coordinates is None:
        raise GeoKNNError("With {}, a model has no places to draw.", Option("coordinates", None))
    if as_surface and model.needs_attributes:
        raise GeoKNNError(
            f"This model needs {sample_of(model.attributes_)} at each place, so it has no surface "
            "and cannot be drawn from location alone. Fit one with no attributes."
        )


def as_degrees(lon: Any, lat: Any) -> tuple[Floats, Floats]:
    """Longitudes and latitudes, checked: two lists of one length, or the numbers of one place."""
    lon = np.atleast_1d(as_numbers(lon, "lon"))
    lat = np.atleast_1d(as_numbers(lat, "lat"))
    if lon.ndim > 1 or lon.shape != lat.shape:
        raise GeoKNNError(f"lon and lat have shapes {lon.shape} and {lat.shape}; both need (n,).")
    return to_degrees(lon, lat, None)


def check_lengths(X: Any, y: Any) -> None:
    """Refuse targets that do not pair off with the rows."""
    if len(X) != len(y) or not len(y):
        raise GeoKNNError(f"X has {len(X):,} rows and y has {len(y):,}; each row needs one y.")
