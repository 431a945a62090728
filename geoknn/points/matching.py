"""Recognising the fitted rows among other places, so that none is estimated from itself."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from geoknn.arrays import Integers
from geoknn.features.attributes import as_text
from geoknn.features.training import TrainingSet
from geoknn.neighbors.index import NeighborIndex
from geoknn.neighbors.positions import Positions

_SAME_PLACE = 0.2  # metres: more than the rounding of degrees to six decimals


class RowFinder:
    """Looks rows up among the `fitted` ones. `ids` has the user's group for each row of X."""

    def __init__(self, fitted: TrainingSet, ids: Any) -> None:
        self.fitted = fitted
        self._ids = None if ids is None else np.array(ids, dtype=object)

    def find(self, positions: Positions, y: Any, ids: Any) -> Integers:
        """For each place, the row of X there with its attributes and value, or its id; or -1."""
        spot = self._spots(positions)
        rows = np.full(positions.size, -1)
        if ids is not None and self._ids is not None:
            rows = _look_up(self._rows_by_id, spot, _as_key(ids))
        if y is not None:
            found = _look_up(self._rows_by_value, spot, _as_key(y), *positions.attributes.T)
            rows = np.where(found < 0, rows, found)
        return rows

    def _spots(self, positions: Positions) -> Integers:
        """The first fitted row at each place, or -1."""
        metres, rows = self._index.nearest(positions.with_attributes(None), 1)
        return np.where(metres[:, 0] <= _SAME_PLACE, rows[:, 0], -1)

    @cached_property
    def _index(self) -> NeighborIndex:
        return NeighborIndex(self.fitted.positions.with_attributes(None))

    @cached_property
    def _rows_by_value(self) -> pd.Series:
        return self._rows_by(_as_key(self.fitted.targets), *self.fitted.positions.attributes.T)

    @cached_property
    def _rows_by_id(self) -> pd.Series:
        ids = _as_key(self._ids)[self.fitted.rows]
        rows = self._rows_by(ids)
        return rows[rows.index.get_level_values(1).notna()]

    def _rows_by(self, *keys: np.ndarray) -> pd.Series:
        index = pd.MultiIndex.from_arrays([self._spots(self.fitted.positions), *keys])
        return pd.Series(self.fitted.rows, index)[~index.duplicated()]


def _look_up(rows: pd.Series, *keys: np.ndarray) -> Integers:
    return np.append(rows, -1)[rows.index.get_indexer(pd.MultiIndex.from_arrays(keys))]


def _as_key(values: Any) -> np.ndarray:
    """As text, since one file may have been read with 3 where another has 3.0 or "3"."""
    codes, distinct = pd.factorize(np.asarray(values, dtype=object))
    return np.array([*as_text(distinct), None], dtype=object)[codes]
