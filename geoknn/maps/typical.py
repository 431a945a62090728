"""A model with attributes as a surface: its estimates for one typical home, put everywhere."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from geoknn.arrays import Floats, Integers
from geoknn.base import Footprint, SpatialModel
from geoknn.columns import find_column, folded, has_column
from geoknn.errors import GeoKNNError, Option, sample_of, suggestion, withheld_notices
from geoknn.geometry.crs import WGS84
from geoknn.geometry.places import Places, lonlat
from geoknn.maps.plane import Plane

_TYPICAL = Option("typical")
_FEWEST_SPOTS = 30  # to tell whether an attribute follows the place
# Adjacent homes differ this much less than any two, in a postcode or a distance to the centre.
_OF_THE_PLACE = 0.25


def as_points(lon: Floats, lat: Floats) -> gpd.GeoSeries:
    """WGS84 degrees in the one form that every model takes, whatever its own CRS."""
    return gpd.GeoSeries.from_xy(lon, lat, crs=WGS84)


class TypicalHome(SpatialModel):
    """A fitted `model`, with each attribute held at its median or its commonest category in X.

    An attribute that belongs to the place, such as a postcode, would be wrong nearly everywhere if
    it were held, so it is that of the nearest row.

    Parameters
    ----------
    places : ndarray of shape (n, 2)
        Where the rows of X are on the `plane`, with NaN for those that were not fitted.
    at : the places to estimate. If all have one date, the home has it too, and else the last in X.
    given : values to hold some attributes at instead.
    """

    def __init__(
        self,
        model: Any,
        X: Places,
        places: Floats,
        plane: Plane,
        at: Places | None,
        given: Mapping[Any, Any] | None,
    ) -> None:
        self.coordinates = "auto"
        self.crs = None
        self.n_jobs = model.n_jobs
        self.attributes_ = []
        self.bands_ = model.bands_
        are_labels = bool(model.bands_[0].labels)
        self.classes_ = model.classes_ if are_labels else None
        self._model = model
        self._plane = plane
        given = {_attribute(model, name): value for name, value in (given or {}).items()}
        usable = np.isfinite(places).all(axis=1)
        if not are_labels:
            usable &= ~model.suspect_
        table = pd.DataFrame(X)[model.attributes_].infer_objects()[usable]
        if (date := model.date_) is not None:
            table = model.as_of(table, given.pop(date, None) or _day(table[date], at))
        spots, first = np.unique(places[usable], axis=0, return_index=True)
        self._spots = KDTree(spots)
        self._table = table.iloc[first].reset_index(drop=True)
        given = {name: _as_in(table[name], value) for name, value in given.items()}
        self._held = self._usual_values(table) | given
        if given:  # so that the model refuses what it cannot read, and gives its notices
            self.predict_frame(self.footprint().points()[:1])

    @property
    def description(self) -> str:
        """The home's attributes, to follow "has"."""
        date = self._model.date_
        held = {name: value for name, value in self._held.items() if name != date}
        parts = [f"{_spoken(name)} {_written(value)}" for name, value in held.items()]
        if local := [_spoken(name) for name in self._table if name not in self._held]:
            parts.append(f"the {' and '.join(local)} of the nearest known place")
        parts = parts or ["no other attribute"]
        return ", ".join(parts + ([] if date is None else [f"as of {_written(self._held[date])}"]))

    def predict(self, X: Places) -> np.ndarray:
        """The estimate for the home at each place."""
        return self.predict_frame(X)["estimate"].to_numpy()

    def predict_frame(self, X: Places, interval: float | None = None) -> pd.DataFrame:
        """The model's results for the home at each place."""
        return self._model.predict_frame(self._homes(*lonlat(X)), interval)

    def _check_options(self) -> None:
        self._model.check_options()

    def _surface(self, lon: Floats, lat: Floats) -> Floats:
        with withheld_notices():
            results = self.predict_frame(np.c_[lon, lat])
        if self.classes_ is None:
            return results[["estimate"]].to_numpy()
        return np.c_[label_codes(self, results["estimate"]), results["probability"]]

    def _footprint(self) -> Footprint:
        return self._model.footprint()

    def _homes(self, lon: Floats, lat: Floats) -> gpd.GeoDataFrame:
        rows = np.zeros(len(lon), dtype=int)
        if len(self._held) < self._table.shape[1]:
            rows = self._spots.query(np.column_stack(self._plane.points(lon, lat)))[1]
        homes = self._table.iloc[rows].reset_index(drop=True)
        for name, value in self._held.items():
            homes[name] = value
        return gpd.GeoDataFrame(homes, geometry=as_points(lon, lat))

    def _usual_values(self, table: pd.DataFrame) -> dict[Any, Any]:
        """The usual value of each attribute that does not belong to the place."""
        declared = self._model.get_params().get("categories")
        declared = list(map(folded, declared)) if isinstance(declared, Mapping) else []
        nearest = self._spots.query(self._spots.data, k=2)[1][:, 1]
        found = {}
        for name, column in table.items():
            is_category = column.dtype.kind not in "iufmM" or folded(name) in declared
            if not _follows_the_place(self._table[name], nearest, is_category):
                found[name] = _usual(column.dropna(), is_category)
        return found


def label_codes(classifier: Any, labels: Any) -> Floats:
    """Each label's position in `classes_`, or NaN."""
    codes = pd.Index(classifier.classes_).get_indexer(np.asarray(labels, dtype=object))
    return np.where(codes < 0, np.nan, codes)


def _attribute(model: SpatialModel, name: Any) -> Any:
    if folded(name) not in map(folded, model.attributes_):
        message = "{} names {!r}, but the model's attributes are {}."
        raise GeoKNNError(message, _TYPICAL, name, sample_of(model.attributes_))
    return find_column(model.attributes_, name)


def _as_in(column: pd.Series, value: Any) -> Any:
    """A given value, which may have been typed, as the column holds it."""
    if column.dtype.kind in "iufmM":
        with suppress(ValueError):
            return float(value) if isinstance(value, str) else value
        return value
    seen = {str(each): each for each in column.dropna().unique()}
    text = str(value).capitalize() if column.dtype.kind == "b" else str(value)
    if text not in seen:
        message = "In {}, no row has {!r} as its {!r}. {}"
        raise GeoKNNError(message, _TYPICAL, value, column.name, suggestion(value, sorted(seen)))
    return seen[text]


def _day(fitted: pd.Series, at: Any) -> pd.Timestamp:
    """The one date that all the places to estimate have, or else the last that was fitted."""
    dates = fitted
    if has_column(at, fitted.name):
        asked = at[find_column(at.columns, fitted.name)]
        dates = asked if asked.notna().all() and asked.nunique() == 1 else fitted
    if isinstance(dates.dtype, pd.DatetimeTZDtype):  # a day is the one on its own clock
        dates = dates.dt.tz_localize(None)
    return pd.to_datetime(dates, utc=True, format="ISO8601", errors="coerce").max().normalize()


def _follows_the_place(column: pd.Series, nearest: Integers, is_category: bool) -> bool:
    """Whether rows differ far less from their `nearest` than two rows drawn at random do."""
    if column.count() < _FEWEST_SPOTS or column.nunique() < 2:
        return False
    shares = column.value_counts(normalize=True)
    if is_category:
        codes = np.where(column.isna(), np.nan, pd.factorize(column)[0])
        gaps = np.abs(codes - codes[nearest]).clip(max=1)
        by_chance = 1 - (shares**2).sum()
    else:
        ranks = column.rank(pct=True).to_numpy(dtype=float, na_value=np.nan)
        gaps = np.abs(ranks - ranks[nearest])
        by_chance = (1 - (shares**3).sum()) / 3
    return bool(pd.Series(gaps).mean() < _OF_THE_PLACE * by_chance)


def _usual(values: pd.Series, is_category: bool) -> Any:
    """The commonest category, or the median to the digits that are written."""
    if values.empty:
        return np.nan
    if is_category:
        return values.astype(object).value_counts(sort=False).sort_index(key=_as_text).idxmax()
    median = values.sort_values().iloc[len(values) // 2]
    return float(f"{median:.3g}") if values.dtype.kind == "f" and median % 1 else median


def _as_text(index: pd.Index) -> pd.Index:
    return index.astype(str)


def _spoken(name: Any) -> str:
    return name.replace("_", " ") if isinstance(name, str) else f"column {name}"


def _written(value: Any) -> str:
    """A value in a sentence. A number takes no commas, as it may be a year or a postcode.

    >>> _written(1975.0), _written(12000), _written(pd.Timestamp("2025-06-30")), _written("flat")
    ('1975', '12000', '2025-06-30', 'flat')
    """
    if pd.isna(value):
        return "unknown"
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m-%d}"
    if isinstance(value, int | float | np.number) and not isinstance(value, bool):
        return f"{value:.10g}"
    return str(value)
