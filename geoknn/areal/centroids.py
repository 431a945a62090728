"""The classic method: the k-NN regressor, on one point an area."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd

from geoknn.arrays import Floats, Integers
from geoknn.errors import withheld_notices
from geoknn.features.target import Bounds, TargetScale
from geoknn.neighbors.positions import Positions
from geoknn.saving.models import model_from, record_of_model
from geoknn.saving.records import Record, Recorded
lazy from geoknn.regression.estimator import GeoKNNRegressor


class CentroidSurface(Recorded):
    """A population-weighted mean of the nearest centres. `table` holds the areas' attributes."""

    keeps_means = False
    uses_density = False
    explained_within = 0.0
    scale = TargetScale()

    STORED: ClassVar = {
        "attribute_values": "table",
        "bounds": "_bounds",
        "unexplained": "unexplained",
    }

    def __init__(
        self,
        centres: Positions,
        values: Floats,
        population: Floats,
        table: pd.DataFrame,
        bounds: Bounds,
        k: Any,
    ) -> None:
        # scikit-learn is slow to import, and the areal method does without it.
        self.table = table
        self._bounds = bounds
        self.highest = bounds.high + bounds.above
        self.unexplained = values
        observed = np.isfinite(values)
        # A published figure is no typo, however far it is from its neighbours'.
        model = GeoKNNRegressor(
            k, attributes=self.attributes, coordinates=("_lon", "_lat"), outliers="keep"
        )
        X = _frame(centres, table)
        self._regressor = model.fit(X[observed], values[observed], population[observed])

    @property
    def attributes(self) -> list[Any]:
        """The names of the areas' attributes."""
        return list(self.table.columns)

    @property
    def attribute_types(self) -> dict[Any, str]:
        """The type that a file's column is to be read as, for each of those."""
        return self._regressor.attribute_types_

    def record(self) -> Record:
        return super().record() | {"regression": record_of_model(self._regressor)}

    def rebuild(self, record: Record) -> None:
        self._bounds = Bounds(**record["bounds"])
        self._regressor = model_from(record["regression"])

    def predict(self, places: Positions, area: Integers, table: pd.DataFrame | None) -> Floats:
        """Estimates at places in or near an `area`. They have its attributes, or a `table`'s."""
        own = table
        table = self.table.iloc[area].reset_index(drop=True)
        if own is not None:
            for name in table.columns.intersection(own.columns):
                table[name] = own[name].array
        with withheld_notices():  # how far a place may be is for the areas to say
            return self._bounds.apply(self._regressor.predict(_frame(places, table)))[0]


def _frame(places: Positions, table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(_lon=places.lon, _lat=places.lat)
