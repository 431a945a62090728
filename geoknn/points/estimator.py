"""What every estimator on points shares: taking in rows, and answering for places."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import Tags

from geoknn.arrays import Floats, Integers, unmasked
from geoknn.base import (
    Band,
    FittedData,
    Footprint,
    SpatialModel,
    all_or_nothing,
    check_drawable,
    check_lengths,
    entry_point,
)
from geoknn.columns import has_column
from geoknn.errors import Column, GeoKNNError, Option, notify
from geoknn.features.attributes import as_dates, is_running_number, show_attributes
from geoknn.features.groups import as_groups
from geoknn.features.schema import Schema, as_table
from geoknn.features.training import TrainingSet, usable_rows
from geoknn.geometry.crs import WGS84
from geoknn.geometry.places import Coordinates, Places
from geoknn.io.frames import taking_frames
from geoknn.neighbors.index import Query
from geoknn.neighbors.polygons import PolygonIndex
from geoknn.neighbors.positions import Positions
from geoknn.points.domain import NO_PLACE, NO_VALUE, OK, STATUSES, TOO_FAR, ApplicabilityDomain
from geoknn.points.matching import RowFinder
from geoknn.saving.records import Record
from geoknn.validation import as_weights, check_limit, subject_of


@dataclass(eq=False, repr=False, kw_only=True)
class PointEstimator(SpatialModel, BaseEstimator):
    """An estimator whose X holds places, attributes or both."""

    attributes: Sequence[Hashable] | None = None
    coordinates: Coordinates = "auto"
    crs: Any = None
    max_distance: float | None = None
    n_jobs: int | None = -1

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _check_options(self) -> None:
        check_limit("max_distance", self.max_distance)

    @entry_point
    @all_or_nothing
    def fit(self, X: Places, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit to the rows, and tune whatever the options leave open.

        A row with no place, no target or a weight of 0 is left out.

        Parameters
        ----------
        X : GeoDataFrame, GeoSeries, DataFrame or array-like of shape (n, 2 + attributes)
            The places, with their attributes.
        y : array-like of shape (n,)
            The value or the label of each row.
        sample_weight : array-like of shape (n,), optional
            How hard each row pulls. Only their ratios matter.
        groups : array-like of shape (n,), optional
            An id for each row, such as its deed's. Rows that share one are left out together, as
            are rows that repeat a place and a value. A regressor counts them once.

        Returns
        -------
        self
            The fitted estimator.

        Examples
        --------
        >>> from geoknn import GeoKNNRegressor
        >>> GeoKNNRegressor(2).fit([[2.35, 48.86], [4.84, 45.76]], [10, 5], sample_weight=[4, 1])
        GeoKNNRegressor(n_neighbors=2)
        """
        self.check_options()
        self.training_ = given = self._take_rows(X, self._as_targets(y), sample_weight, groups)
        self._names = {"target": getattr(y, "name", None), "id": getattr(groups, "name", None)}
        self._fit(X)
        self._finish(given, groups)
        return self

    def fitted_data(self) -> FittedData:
        """Give back the rows of the fit, as a map of a loaded model needs them.

        Returns
        -------
        FittedData
            `X`, with places in WGS84 and the attributes, and the Series `y`, `sample_weight` and
            `groups`, which is None if there were none. Rows that took no part are empty.

        Examples
        --------
        >>> from geoknn import GeoKNNRegressor
        >>> GeoKNNRegressor(1).fit([[2.35, 48.86], [4.84, 45.76]], [10, 5]).fitted_data().X
                     geometry
        0  POINT (2.35 48.86)
        1  POINT (4.84 45.76)
        """
        self._check_fitted()
        given = self._finder.fitted
        shown = show_attributes(given.attributes, given.positions.attributes)
        X = pd.DataFrame(dict(zip(self.attributes_, shown, strict=True)), range(len(given)))
        if given.positions.has_places:
            X = gpd.GeoDataFrame(X, geometry=self._shapes(), crs=WGS84)
        y = pd.Series(given.targets, name=self._names["target"])
        if is_classifier(self):  # a nullable type, or an empty row would make whole labels floats
            y = y.convert_dtypes()
        rows = range(len(self.row_status_))
        X, y, weights = (
            t.set_axis(given.rows).reindex(rows) for t in (X, y, pd.Series(given.weights))
        )
        ids = self._finder.ids_as_text()
        return FittedData(X, y, weights, None if ids is None else ids.rename(self._names["id"]))

    @entry_point
    def find_rows(self, X: Places, y: Any = None, groups: Any = None) -> Integers:
        """Recognise the fitted rows among others, in any order or subset.

        A row is a fitted one if it has the same group nearby; or at the same place, the same value,
        or the same date and attributes. A label needs the same attributes too. The k-NN estimators
        take the result as `leave_out`.

        Parameters
        ----------
        X : GeoDataFrame, GeoSeries, DataFrame or array-like
            The places, with their attributes.
        y : array-like of shape (n,), optional
            Their values or labels, where known.
        groups : array-like of shape (n,), optional
            Their ids, if the fit was given some.

        Returns
        -------
        ndarray of shape (n,)
            Positions in the fitted X, with -1 for a new row.

        Examples
        --------
        >>> from geoknn import GeoKNNRegressor
        >>> model = GeoKNNRegressor(1).fit([[2.35, 48.86], [4.84, 45.76]], [10, 5])
        >>> model.find_rows([[4.84, 45.76], [2.35, 48.86]], [5, 12])
        array([ 1, -1])
        """
        positions = self._positions(X)
        for column in (y, groups):
            if column is not None and len(column) != positions.size:
                raise GeoKNNError(f"X has {positions.size:,} rows, but {len(column):,} go with it.")
        is_dated = self.date_ is not None and (
            not self._schema.was_named or has_column(X, self.date_)
        )
        return self._finder.find(positions, y, groups, is_dated)

    @taking_frames
    def as_of(self, X: pd.DataFrame, date: Any) -> pd.DataFrame:
        """Move some places to one date, to estimate them all as of that day.

        Parameters
        ----------
        X : GeoDataFrame or DataFrame
            The places, with their attributes. They need not have a date.
        date : str, date or Timestamp
            The day.

        Returns
        -------
        GeoDataFrame or DataFrame
            X with that day in the column `date_`. A date that follows the sale's, such as the
            listing's, keeps its distance from it.

        Examples
        --------
        >>> from geoknn import GeoKNNRegressor
        >>> sales = pd.DataFrame({"lon": [2, 3], "lat": 48, "sold": ["2024-01-31", "2025-01-31"]})
        >>> GeoKNNRegressor(1).fit(sales, [10, 11]).as_of(sales[:1], "2024-06-30")
           lon  lat       sold
        0    2   48 2024-06-30
        """
        self._check_fitted()
        if self.date_ is None or not isinstance(X, pd.DataFrame):
            raise GeoKNNError("This needs a table, and a date among the {}.", Option("attributes"))
        day = pd.to_datetime(date, format="ISO8601", errors="coerce")
        if not isinstance(day, pd.Timestamp):
            raise GeoKNNError("{!r} is not a date. Write it as 2024-12-31.", date)
        return self._schema.as_of(X, day.tz_localize(None))

    @abstractmethod
    def _as_targets(self, y: Any) -> np.ndarray:
        """y, checked."""

    @abstractmethod
    def _fit(self, X: Places) -> None:
        """Learn from `training_`, which was taken from X."""

    @abstractmethod
    def _learned(self) -> Record:
        """The record of what `_fit` learned."""

    @abstractmethod
    def _restore_learned(self, learned: Record) -> None:
        """In place of `_fit`, take what it learned from a record."""

    @abstractmethod
    def _bands(self) -> list[Band]:
        """What `_predict_bands` gives."""

    @abstractmethod
    def _predict_bands(self, query: Query) -> Floats:
        """The surface (n, bands), at places that all get an estimate."""

    def _covered(self) -> PolygonIndex | None:
        """Polygons within which no place is far from the fit."""
        return None

    def _finish(self, given: TrainingSet, groups: Any) -> None:
        """Set what follows from a fit to the `given` rows, whether it was made or loaded."""
        self._finder = RowFinder(given, groups, is_classifier(self))
        ranges = self.training_.ranges
        self._domain = ApplicabilityDomain(
            given.positions, ranges, self.max_distance, self._covered()
        )
        self.date_ = None
        if (column := ranges.sale_date) is not None:
            self.date_ = self.attributes_[column]
            self._schema.last_sale = as_dates(ranges.high[[column]])[0]
        self.n_samples_fit_ = len(self.training_)
        self.n_rows_fit_ = np.count_nonzero(self.row_status_ == OK)  # before copies are merged
        self.target_name_ = self._names["target"]
        self.id_name_ = self._names["id"]
        self.has_column_names_ = self._schema.was_named
        self.bands_ = self._bands()

    def _shapes(self) -> np.ndarray:
        """The geometry of each of the rows that take part."""
        places = self._domain.fitted
        return shapely.points(places.lon, places.lat)

    def _options(self) -> dict[str, Any]:
        # As they were at the fit, since a later `set_params` does not change its results.
        reading = {"coordinates": self._schema.coordinates, "crs": self._schema.crs}
        return super()._options() | reading | {"max_distance": self._domain.max_distance}

    def _record(self) -> Record:
        rows = {"status": self.row_status_, "id": self._finder.ids_as_text()}
        return {
            "columns": self._schema.record() | self._names,
            "rows": self._finder.fitted.record() | rows,
            "learned": self._learned(),
        }

    def _restore(self, record: Record) -> None:
        columns, rows = record["columns"], record["rows"]
        schema = Schema.from_record(columns, self.coordinates, self.crs, type(self).__name__)
        self._keep_schema(schema)
        self._names = {role: columns[role] for role in ("target", "id")}
        self.row_status_ = rows["status"]
        given = TrainingSet.from_record(rows, schema.attributes, self.coordinates is not None)
        self.training_ = given
        self._restore_learned(record["learned"])
        self._finish(given, rows["id"])

    def _take_rows(self, X: Places, y: np.ndarray, sample_weight: Any, groups: Any) -> TrainingSet:
        """Learn the form of X, and keep the rows that have a place, a target and a weight."""
        table = as_table(X)
        check_lengths(table, y)
        weights = as_weights(sample_weight, len(y), subject_of(sample_weight, "sample_weight"))
        schema = Schema(table, self.attributes, self.coordinates, self.crs, type(self).__name__)
        places = schema.places(table)
        complete = places.placed() & pd.notna(y)
        used = usable_rows(places, y, weights)
        notify("Rows with no place or no value, left out of the fit: {count}.", (~complete).sum())
        if sample_weight is not None:
            unweighted = pd.isna(np.asarray(sample_weight)) & complete
            notify("Rows with no weight, left out of the fit: {count}.", unweighted.sum())
        status = np.select([used, places.placed()], [OK, NO_VALUE], NO_PLACE)
        self.row_status_ = status.astype(np.int8)
        table = table if used.all() else table[used]
        # Indexing copies, so that the caller's later edits to X and y cannot reach the fit.
        places = places.take(used)
        y = y[used]
        if schema.names and (schema.was_named or places.has_places):
            _refuse_target_as_attribute(schema.attribute_table(table), y)
        is_one_of_several = places.has_places or len(schema.names) > 1
        if self.attributes is None and schema.was_named and is_one_of_several:
            _refuse_running_numbers(schema.attribute_table(table))
        schema.learn_types(table, getattr(self, "categories", None))
        self._keep_schema(schema)
        self.__dict__.pop("feature_names_in_", None)
        if isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns):
            self.feature_names_in_ = X.columns.to_numpy(dtype=object)
        positions = schema.with_attributes(places, table, fitting=True)
        columns = weights[used], np.flatnonzero(used), as_groups(groups, len(used))[used]
        return TrainingSet(schema.attributes, positions, y, *columns)

    def _keep_schema(self, schema: Schema) -> None:
        self._schema = schema
        self.attributes_ = schema.names
        self.attribute_types_ = {each.name: each.dtype for each in schema.attributes}
        self.n_features_in_ = schema.width

    def _positions(self, X: Places | None) -> Positions:
        """X, read as the fitted rows were."""
        self._check_fitted()
        return self._schema.positions(as_table(X))

    def _query(self, X: Places | None, leave_out: Any = None) -> tuple[Query, np.ndarray]:
        """The query for the rows of X that get an estimate, and the status of every row."""
        if leave_out is not None:
            raise GeoKNNError("Only the k-NN estimators take {}.", Option("leave_out"))
        positions = self._positions(X)
        status = self._domain.status(positions)
        return Query(positions.take(status < TOO_FAR) if status.any() else positions), status

    def _for_each_row(self, X: Places | None, compute: Callable[[Query], Floats]) -> Floats:
        """What `compute` gives for the rows of X, with NaN for those that get no estimate."""
        query, status = self._query(X)
        return unmasked(status < TOO_FAR, compute(query))

    def _frame(self, X: Any, status: np.ndarray, estimate: Any, **more: Floats) -> pd.DataFrame:
        """A result of `predict_frame`."""
        columns = {"estimate": estimate, "status": pd.Series(STATUSES).array.take(status), **more}
        return self._results(X, columns)

    def _surface(self, lon: Floats, lat: Floats) -> Floats:
        check_drawable(self)
        places = Positions(lon, lat)
        reached = self._domain.reaches(places)
        return unmasked(reached, self._predict_bands(Query(places.take(reached))))

    def _footprint(self) -> Footprint:
        check_drawable(self, as_surface=False)
        used = self.row_status_ < TOO_FAR
        positions = self._domain.fitted
        return Footprint(unmasked(used, positions.lon.copy()), unmasked(used, positions.lat.copy()))


def _refuse_target_as_attribute(table: pd.DataFrame, y: np.ndarray) -> None:
    if len(y) <= 2 or (y == y[0]).all():  # then a column may equal it by chance
        return
    for name, column in table.items():
        if column.notna().all() and (column.to_numpy() == y).all():
            message = "{} equals the target, so the fit would see its own answers. Leave it out."
            raise GeoKNNError(message, Column(name))


def _refuse_running_numbers(table: pd.DataFrame) -> None:
    for name, column in table.items():
        if is_running_number(column):
            message = "{} looks like a running number. Drop it, or to use it, name it in {}."
            raise GeoKNNError(message, Column(name), Option("attributes"))
