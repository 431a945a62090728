"""Rows that are polygons: a place in one, or just outside, has its label whatever a model says."""

from functools import cached_property

import numpy as np
import pandas as pd
import shapely

from geoknn.arrays import Floats, Integers
from geoknn.features.groups import distinct_rows
from geoknn.features.training import TrainingSet
from geoknn.neighbors.index import Query
from geoknn.neighbors.polygons import Borders, PolygonIndex

_JUST_OUTSIDE = 0.1  # of the median polygon's width: a coarse coast, or a gap between neighbours


class LabelledPolygons:
    """The `shapes` of the training rows, which are empty for rows that are points."""

    def __init__(self, shapes: np.ndarray, training: TrainingSet) -> None:
        self.index = PolygonIndex(shapes)
        self._are_all_polygons = not shapely.is_empty(shapes).any()  # or a point may be nearer
        self.reach = _JUST_OUTSIDE * self.index.width
        self._groups = training.groups
        places = training.positions
        outline = distinct_rows(places.lon, places.lat, shapely.area(shapes))
        # One outline with several labels settles nothing. The last entry is for no polygon.
        labels = pd.Series(training.targets).groupby(outline).transform("nunique")
        self._settles = np.append(labels == 1, False)

    def holders(self, query: Query) -> tuple[Floats, Integers]:
        """For each place, the metres to the polygon that gives it its label, and its row or -1.

        The metres are over `reach` only where all the rows are polygons, and none is near.
        """
        places = query.positions.with_attributes(None)
        rows = self.index.locate(places.lon, places.lat)
        metres = np.zeros(len(rows))
        if self._are_all_polygons and (outside := rows < 0).any():
            metres[outside], rows[outside] = self._borders.nearest(places.take(outside))
        settled = self._settles[rows]
        if query.exclude is not None:
            settled &= (query.exclude < 0) | (self._groups[rows] != self._groups[query.exclude])
        return metres, np.where(settled, rows, -1)

    @cached_property
    def _borders(self) -> Borders:
        return Borders(self.index, self.reach)
