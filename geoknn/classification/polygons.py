"""Rows that are polygons: a place inside one has its label, whatever a model would guess."""

import numpy as np
import pandas as pd
import shapely

from geoknn.arrays import Integers
from geoknn.features.groups import distinct_rows
from geoknn.features.training import TrainingSet
from geoknn.neighbors.index import Query
from geoknn.neighbors.polygons import PolygonIndex


class LabelledPolygons:
    """The `shapes` of the training rows, which are empty for rows that are points."""

    def __init__(self, shapes: np.ndarray, training: TrainingSet) -> None:
        self.shapes = shapes
        self.index = PolygonIndex(shapes)
        self._groups = training.groups
        places = training.positions
        outline = distinct_rows(places.lon, places.lat, shapely.area(shapes))
        # One outline with several labels settles nothing. The last entry is for no polygon.
        labels = pd.Series(training.targets).groupby(outline).transform("nunique")
        self._settles = np.append(labels == 1, False)

    def holders(self, query: Query) -> Integers:
        """The training row whose polygon gives each place its label, or -1."""
        rows = self.index.locate(query.positions.lon, query.positions.lat)
        settled = self._settles[rows]
        if query.exclude is not None:
            settled &= (query.exclude < 0) | (self._groups[rows] != self._groups[query.exclude])
        return np.where(settled, rows, -1)
