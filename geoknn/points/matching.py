"""Recognising the fitted rows among other places, so that none is estimated from itself."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from geoknn.arrays import Floats, Integers
from geoknn.features.attributes import as_text
from geoknn.features.groups import without_placeholders
from geoknn.features.training import TrainingSet
from geoknn.neighbors.index import NeighborIndex
from geoknn.neighbors.positions import Positions

_SAME_PLACE = 1.5  # metres: more than the rounding to five decimals, or to whole metres
_SAME_GROUP = 1_000


class RowFinder:
    """Looks rows up among the `fitted` ones. `ids` has the user's group for each row of X."""

    def __init__(self, fitted: TrainingSet, ids: Any, are_labels: bool) -> None:
        self.fitted = fitted
        self.ids = None if ids is None else np.array(ids, dtype=object)
        self._are_labels = are_labels
        self._lookups: dict[tuple[bool, bool], pd.Series] = {}

    def find(self, positions: Positions, y: Any, ids: Any, is_dated: bool) -> Integers:
        """For each place, its row of X or -1. `is_dated` is whether they have their own dates."""
        rows = np.full(positions.size, -1)
        if ids is not None and self.ids is not None:
            rows = self._with_id(positions, ids)
        spot = self._spots(positions)
        # Whether the value and the attributes must match, from the weakest sign to the surest.
        signs = [(False, True)] if is_dated else []
        if y is not None:
            by_value_alone = positions.has_places and not self._are_labels
            signs += [(True, False), (True, True)] if by_value_alone else [(True, True)]
        for sign in signs:
            if sign not in self._lookups:
                fitted = self.fitted.positions
                keys = _keys(sign, self._spots(fitted), self.fitted.targets, fitted)
                self._lookups[sign] = pd.Series(np.arange(len(keys)), keys)[~keys.duplicated()]
            known = self._lookups[sign]
            found = np.append(known, -1)[known.index.get_indexer(_keys(sign, spot, y, positions))]
            if sign == (False, True) and y is not None:  # with another value, it is another sale
                found[pd.notna(np.asarray(y))] = -1
            rows = np.where(found < 0, rows, found)
        return np.append(self.fitted.rows, -1)[rows]

    def ids_as_text(self) -> pd.Series | None:
        """The ids of the rows of X, with None for those that took no part."""
        if self.ids is None:
            return None
        rows = self.fitted.rows
        return pd.Series(_as_key(self.ids[rows]), rows, object).reindex(range(len(self.ids)))

    def _with_id(self, positions: Positions, ids: Any) -> Integers:
        """A fitted row with each place's id, if it is near. Two files may both count from 1."""
        known = self._rows_by_id
        rows = np.append(known, -1)[known.index.get_indexer(_as_key(ids))]
        asked = np.flatnonzero(rows >= 0)
        places = positions.with_attributes(None).take(asked)
        # A group's rows may lie far apart, so it is one more axis of the search.
        keyed = places.with_attributes(self._group_axis[rows[asked]])
        metres, nearest = self._index_by_group.nearest(keyed, 1)
        rows[asked] = np.where(metres[:, 0] < _SAME_GROUP, nearest[:, 0], -1)
        return rows

    def _spots(self, positions: Positions) -> Integers:
        """The first fitted row at each place, or -1."""
        metres, rows = self._index.nearest(positions.with_attributes(None), 1)
        return np.where(metres[:, 0] <= _SAME_PLACE, rows[:, 0], -1)

    @cached_property
    def _index(self) -> NeighborIndex:
        return NeighborIndex(self.fitted.positions.with_attributes(None))

    @cached_property
    def _index_by_group(self) -> NeighborIndex:
        return NeighborIndex(self.fitted.positions.with_attributes(self._group_axis))

    @cached_property
    def _group_axis(self) -> Floats:
        return (2 * _SAME_GROUP * self.fitted.groups[:, None]).astype(np.float64)

    @cached_property
    def _rows_by_id(self) -> pd.Series:
        ids = pd.Index(_as_key(without_placeholders(self.ids))[self.fitted.rows], dtype=object)
        return pd.Series(np.arange(len(ids)), ids)[ids.notna() & ~ids.duplicated()]


def _keys(sign: tuple[bool, bool], spot: Integers, y: Any, positions: Positions) -> pd.MultiIndex:
    by_value, by_attributes = sign
    values = [_as_key(y)] if by_value else []
    return pd.MultiIndex.from_arrays(
        [spot, *values, *(positions.attributes.T if by_attributes else [])]
    )


def _as_key(values: Any) -> np.ndarray:
    """As text, since one file may have been read with 3 where another has 3.0 or "3"."""
    codes, distinct = pd.factorize(np.asarray(values, dtype=object))
    return np.array([*as_text(distinct), None], dtype=object)[codes]
