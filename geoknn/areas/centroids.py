"""The classic method: the k-NN regressor, on one point an area."""

import numpy as np
import pandas as pd

from geoknn.areas.options import Options
from geoknn.areas.scale import limits_for
from geoknn.columns import Floats, Integers
from geoknn.errors import withheld_notices
from geoknn.neighbors.positions import Positions


class CentroidSurface:
    """A population-weighted mean of the nearest centres. `table` holds the areas' attributes."""

    def __init__(
        self,
        centres: Positions,
        values: Floats,
        population: Floats,
        table: pd.DataFrame,
        options: Options,
    ) -> None:
        # scikit-learn is slow to import, and the areal method does without it.
        from geoknn.points.regressor import GeoKNNRegressor

        self.attributes, self.table = list(table.columns), table
        self._limits = limits_for(values, options, attributes=bool(self.attributes))
        lends = np.isfinite(values)
        self._regressor = GeoKNNRegressor(
            options.n_neighbors, attributes=self.attributes, coordinates=("_lon", "_lat")
        ).fit(_frame(centres, table)[lends], values[lends], population[lends])

    def __call__(self, places: Positions, area: Integers, table: pd.DataFrame | None) -> Floats:
        """Estimates at places that are in or near an `area`, with their attributes if known."""
        table = self.table.iloc[area] if table is None else table[self.attributes]
        with withheld_notices():  # How far a place may be is for the areas to say.
            return self._limits.apply(self._regressor.predict(_frame(places, table)))[0]


def _frame(places: Positions, table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(_lon=places.lon, _lat=places.lat)
