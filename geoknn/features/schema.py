"""Which columns of X are the place and which are attributes, remembered from the fit."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import Any, ClassVar

import geopandas as gpd
import numpy as np
import pandas as pd
from sklearn.utils import check_array, column_or_1d

from geoknn.arrays import Floats
from geoknn.columns import as_list, find_column, has_column, listed
from geoknn.errors import GeoKNNError, Option, notify
from geoknn.features.attributes import (
    Attribute,
    Categories,
    as_dates,
    as_days,
    infer_attributes,
    read_attributes,
    with_sale_date,
)
from geoknn.geometry.crs import suggesting_crs
from geoknn.geometry.places import (
    Coordinates,
    Places,
    coordinates_in,
    crs_of,
    find_coordinates,
    lonlat,
    place_columns,
)
from geoknn.geometry.strays import FailedGeocodes
from geoknn.neighbors.positions import Positions
from geoknn.saving.records import Record, Recorded
from geoknn.validation import are_ordinary

type Table = pd.DataFrame | np.ndarray

_FEW_ROWS = 100
_UNDATED = "Places with no {!r}, estimated as of the last one, {:%Y-%m-%d}: {count}."


def as_table(X: Places | None) -> Table:
    """A DataFrame as it is, a GeoSeries as a GeoDataFrame, and anything else as a 2-D array."""
    if isinstance(X, gpd.GeoSeries):
        return gpd.GeoDataFrame(geometry=X)
    if isinstance(X, pd.DataFrame):
        return X
    if type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind == "f" and X.size:
        return X  # checking would cost more than estimating one place
    if type(X[0] if isinstance(X, list) and X else X) is dict:  # a sparse matrix may subclass it
        raise GeoKNNError("X must be a table. For one place, pass pandas.DataFrame([{...}]).")
    try:
        dtype = object if isinstance(X, list) and np.asarray(X).dtype.kind == "U" else None
        return check_array(X, dtype=dtype, ensure_all_finite=False, ensure_min_samples=0)
    except ValueError as error:
        raise GeoKNNError(f"X must be a table with a row for each place. {error}") from None


def as_targets(y: Any) -> np.ndarray:
    """y as a one-dimensional array, with its missing values and its whole numbers intact."""
    if y is None:
        raise GeoKNNError("This estimator requires y to be passed, but the target y is None.")
    if isinstance(y, pd.Series):
        return y.to_numpy(dtype=object if y.hasnans and y.dtype.kind != "f" else None)
    targets = np.asarray(y)
    if targets.dtype.kind == "U" and not isinstance(y, np.ndarray):
        targets = np.asarray(y, dtype=object)  # NumPy would turn a NaN among texts into "nan"
    if targets.ndim == 1 and targets.dtype.kind != "c":
        return targets
    try:
        return column_or_1d(targets, warn=True)
    except ValueError as error:
        raise GeoKNNError(str(error)) from None


class Schema(Recorded):
    """Reads any form of X into positions. `owner` is the estimator's name, for messages."""

    STORED: ClassVar = {"are_named": "was_named", "count": "width", "crs": "_fitted_crs"}

    _last_form: tuple[Any, list[int]] = (None, [])  # of an X, with its `_number_columns`

    def __init__(
        self,
        X: Table,
        names: Sequence[Hashable] | None,
        coordinates: Coordinates,
        crs: Any,
        owner: str,
    ) -> None:
        self.coordinates = coordinates
        self.crs = crs
        self.owner = owner
        self._fitted_crs = crs_of(X, crs)
        self.was_named = isinstance(X, pd.DataFrame)
        self.width = X.shape[1]
        self.attributes: list[Attribute] = []
        self.last_sale: pd.Timestamp | None = None  # for places that have no date
        self._failures: FailedGeocodes | None = None
        self.names = self._other_columns(X, coordinates)
        if names is not None:
            known = X.columns if isinstance(X, pd.DataFrame) else range(self.width)
            self.names = as_list([find_column(known, name) for name in as_list(names)])
        if coordinates is None and not self.names:
            message = "With {}, X needs at least one attribute column."
            raise GeoKNNError(message, Option("coordinates", None))

    def record(self) -> Record:
        failed = self._failures.remote_origins() if self._failures else []
        return super().record() | {"attributes": self.attributes, "failed_geocodes": failed}

    def rebuild(self, record: Record, coordinates: Coordinates, crs: Any, owner: str) -> None:
        self.coordinates = coordinates
        self.crs = crs
        self.owner = owner
        self.attributes = list(map(Attribute.from_record, record["attributes"]))
        self.names = [each.name for each in self.attributes]
        self.last_sale = None
        self._failures = FailedGeocodes.at(record["failed_geocodes"])

    def learn_types(self, X: Table, categories: Categories) -> None:
        """Decide how each attribute is read, from the rows that the fit uses."""
        if self.names or categories:
            table = self.attribute_table(X)
            self.attributes = with_sale_date(infer_attributes(table, categories), table)

    def positions(self, X: Table) -> Positions:
        """The places and the attributes of any X but the fit's."""
        if (numbers := self._plain_numbers(X)) is None:
            return self.with_attributes(self.places(X), X)
        attributes, degrees = numbers[:, : len(self.names)], numbers[:, len(self.names) :]
        return self.places(degrees if degrees.size else X).with_attributes(attributes)

    def places(self, X: Table) -> Positions:
        """The places of X alone. The first X must be the fit's."""
        if self.coordinates is None:
            return Positions(np.zeros(len(X)), np.zeros(len(X)), has_places=False)
        with suggesting_crs(lambda: [self._fitted_crs]):
            lon, lat = lonlat(X, coordinates_in(X, self.coordinates), self.crs)
        if self._failures is None:
            self._failures = FailedGeocodes(lon.copy(), lat.copy(), self._fitted_crs)
        return Positions(*self._failures.removed(lon, lat))

    def with_attributes(self, places: Positions, X: Table, fitting: bool = False) -> Positions:
        """The `places` of X, with its attributes."""
        if not self.names:
            return places
        values = read_attributes(self.attributes, *self._attribute_columns(X), fitting)
        for attribute, column in zip(self.attributes, values.T, strict=True):
            if attribute.dates_the_sale and self.last_sale and (blank := np.isnan(column)).any():
                notify(_UNDATED, blank.sum(), attribute.name, self.last_sale)
                column[blank] = as_days([self.last_sale])
        return places.with_attributes(values)

    def attribute_table(self, X: Table) -> pd.DataFrame:
        """The attribute columns, under the names of the fit."""
        table, columns = self._attribute_columns(X)
        return table[columns].set_axis(self.names, axis=1).infer_objects()

    def _attribute_columns(self, X: Table) -> tuple[pd.DataFrame, list[Any]]:
        """X, and its attributes: by name if it has names now and had them then, or by position."""
        if isinstance(X, pd.DataFrame) and self.was_named:
            X = self._dated(X)
            known = listed(X.columns)
            columns = [find_column(known, name) for name in self.names]
        elif isinstance(X, np.ndarray) and not self.was_named and X.shape[1] == self.width:
            columns = self.names
        else:
            columns = self._other_columns(X, coordinates_in(X, self.coordinates))
            if len(columns) != len(self.names):
                expected = X.shape[1] - len(columns) + len(self.names)
                raise GeoKNNError(
                    f"X has {X.shape[1]} features, but {self.owner} is expecting {expected} "
                    f"features as input, with the attributes {self.names} in that order."
                )
        return X if type(X) is pd.DataFrame else pd.DataFrame(X), columns

    def as_of(self, X: pd.DataFrame, date: pd.Timestamp) -> pd.DataFrame:
        """X with this as its sale's date. Dates that follow that one move with it."""
        (sale,) = (each for each in self.attributes if each.dates_the_sale)
        moved = X.copy(deep=False)
        column = find_column(X.columns, sale.name) if has_column(X, sale.name) else sale.name
        before = sale.read(X[column]) if column in X else np.full(len(X), np.nan)
        moved[column] = date
        for each in self.attributes:
            if each.since is not None and has_column(X, each.name):
                name = find_column(X.columns, each.name)
                lag = each.read(X[name]) - before
                moved[name] = as_dates(lag + as_days([date])).to_numpy()
        return moved

    def _plain_numbers(self, X: Table) -> Floats | None:
        """A few rows' attributes and then any columns of degrees, if all are ordinary numbers.

        Taking columns from pandas one by one would cost more than estimating those rows.
        """
        if len(X) > _FEW_ROWS or {each.kind for each in self.attributes} != {"number"}:
            return None
        form = type(X), X.shape[1] if isinstance(X, np.ndarray) else listed(X.columns)
        with suppress(TypeError, ValueError, OverflowError):  # the longer way names the fault
            known_form, columns = self._last_form
            if form != known_form:
                columns = self._number_columns(X)
                self._last_form = form, columns
            cells = X if isinstance(X, np.ndarray) else X.to_numpy()
            if cells.dtype.kind in "biufO":
                numbers = cells[:, columns].astype(np.float64, order="C")
                return numbers if are_ordinary(numbers) else None
        return None

    def _number_columns(self, X: Table) -> list[int]:
        """Where `_plain_numbers` finds its columns."""
        table, names = self._attribute_columns(X)
        if type(X) is pd.DataFrame and self.crs is None:
            degrees = find_coordinates(table.columns, coordinates_in(X, self.coordinates))
            names = [*names, *(degrees or ())]
        return list(map(listed(table.columns).index, names))

    def _dated(self, X: pd.DataFrame) -> pd.DataFrame:
        """X with the last sale's date, if it lacks that column."""
        lacking = [a for a in self.attributes if a.dates_the_sale and not has_column(X, a.name)]
        if not lacking or self.last_sale is None:
            return X
        notify(_UNDATED, len(X), lacking[0].name, self.last_sale)
        return self.as_of(X, self.last_sale)

    @staticmethod
    def _other_columns(X: Table, coordinates: Coordinates) -> list[Hashable]:
        if isinstance(X, np.ndarray):
            return list(range(0 if coordinates is None else 2, X.shape[1]))
        places = place_columns(X, coordinates)
        return [name for name in X.columns if name not in places]
