"""The folds of a check. No group of rows is ever on both sides of one."""

from dataclasses import replace
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import PredefinedSplit, check_cv

from geoknn.errors import GeoKNNError, Option
from geoknn.features.training import TrainingSet
from geoknn.model_selection.folds import SpatialKFold, Split
from geoknn.validation import check_number

_LATER_CUTS = (0.7, 0.8, 0.9, 1.0)  # each of the last three tenths is estimated from all before it


def default_splits(rows: TrainingSet, spatial: SpatialKFold) -> dict[str, list[Split]]:
    """Folds by name: of later sales if there are dates, at random, and of blocks of ground."""
    splits = {"later": _later(rows), "random": random_splits(rows, spatial.n_splits)}
    if (places := rows.positions).has_places:
        in_degrees = replace(spatial, coordinates="auto", crs=None)
        splits["spatial"] = list(in_degrees.split(np.column_stack([places.lon, places.lat])))
    return {name: _groups_apart(rows, folds) for name, folds in splits.items() if folds}


def given_splits(rows: TrainingSet, cv: Any, X: Any, y: np.ndarray, groups: Any) -> list[Split]:
    """A user's folds, which count among all of X, for its usable `rows`."""
    if isinstance(cv, Integral):
        check_number("cv", cv, "a splitter, a list of splits, or a number of folds from 2", 2)
        return random_splits(rows, int(cv))
    position = np.full(len(y), -1)
    position[rows.rows] = np.arange(len(rows))
    try:
        splits = [(position[a], position[b]) for a, b in check_cv(cv).split(X, y, groups)]
    except (ValueError, IndexError) as error:
        raise GeoKNNError("{} cannot split these rows. {}", Option("cv"), error) from None
    usable = [(train[train >= 0], test[test >= 0]) for train, test in splits]
    if groups is not None:
        usable = _groups_apart(replace(rows, groups=groups[rows.rows]), usable)
    return _groups_apart(rows, usable)


def random_splits(rows: TrainingSet, count: int) -> list[Split]:
    """Whole groups, dealt at random."""
    if rows.group_count < count:
        raise GeoKNNError(
            f"A check needs at least {count} usable rows or groups, not {rows.group_count}."
        )
    return list(PredefinedSplit(rows.random_folds(count)).split())


def _later(rows: TrainingSet) -> list[Split]:
    if (column := rows.ranges.sale_date) is None:
        return []
    days = rows.positions.attributes[:, column]
    days = np.where(days <= rows.ranges.high[column], days, np.nan)
    cuts = np.unique(np.nanquantile(days, _LATER_CUTS, method="lower"))
    if len(cuts) == 1 and (earlier := days[days < cuts[0]]).size:  # the last date has them all
        cuts = np.append(earlier.max(), cuts)
    return [
        (np.flatnonzero(days <= start), np.flatnonzero((days > start) & (days <= end)))
        for start, end in pairwise(cuts)
    ]


def _groups_apart(rows: TrainingSet, splits: list[Split]) -> list[Split]:
    groups = rows.groups
    apart = [(train[~np.isin(groups[train], groups[test])], test) for train, test in splits]
    return [(train, test) for train, test in apart if len(train) and len(test)]
