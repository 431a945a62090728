"""The support: the places over which an area's figure is a mean, or among which it is shared."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from geoknn.arrays import Floats, Integers, ratio, sums_by
from geoknn.errors import Column
from geoknn.geometry.antimeridian import wrap
from geoknn.neighbors._kernels.polygons import Edges, lattice
from geoknn.neighbors.positions import Positions
from geoknn.validation import as_numbers


class Support(NamedTuple):
    """Weighted places, each in an area."""

    area: Integers
    lon: Floats
    lat: Floats
    weight: Floats

    @classmethod
    def one_each(cls, lon: Floats, lat: Floats) -> Support:
        """One place for each area, in order."""
        return cls(np.arange(len(lon)), lon, lat, np.ones(len(lon)))

    @property
    def positions(self) -> Positions:
        """The places alone."""
        return Positions(self.lon, self.lat)

    def take(self, rows: np.ndarray | slice) -> Support:
        """Some of the places."""
        return Support(self.area[rows], self.lon[rows], self.lat[rows], self.weight[rows])

    def followed_by(self, other: Support) -> Support:
        """These places and then the other's."""
        return Support._make(map(np.concatenate, zip(self, other, strict=True)))

    def totals(self, areas: int, values: Floats | float = 1.0) -> Floats:
        """Each area's weighted sum of a value at each place."""
        return sums_by(self.area, self.weight * values, areas)

    def means(self, areas: int, values: Floats) -> Floats:
        """Each area's weighted mean of a value at each place."""
        return ratio(self.totals(areas, values), self.totals(areas))

    def typical(self, areas: int, column: pd.Series) -> pd.Series:
        """Each area's weighted mean of an attribute where known, or its commonest category."""
        known = column.notna().to_numpy()
        column = column[known]
        support = self.take(known)
        if pd.api.types.is_numeric_dtype(column):
            return pd.Series(support.means(areas, as_numbers(column, Column(column.name))))
        weights = pd.Series(support.weight).groupby([support.area, column.to_numpy()]).sum()
        return weights.unstack().idxmax(axis=1).reindex(range(areas))

    def thinned(self, middle_lons: Floats, side: int) -> Support:
        """The centres of `side` by `side` groups an area, of about equal weight, in area order.

        `middle_lons` is a longitude in each area. Groups that are empty have no weight.
        """
        east = wrap(self.lon - middle_lons[self.area])
        group = self._split(self._split(self.area, self.lat, side), east, side)
        area = np.repeat(np.arange(len(middle_lons)), side * side)
        groups = self._replace(area=group)
        lon, lat = (np.nan_to_num(groups.means(len(area), part)) for part in (east, self.lat))
        return Support(area, lon + middle_lons[area], lat, groups.totals(len(area)))

    def _split(self, group: Integers, degrees: Floats, parts: int) -> Integers:
        """Cut each group into parts along a coordinate. Ties stay together, in any order."""
        # One integer holds the group, then the coordinate to a centimetre. The 0.123 keeps round
        # coordinates away from the halves, where the last digit would decide the rounding.
        keys = group << 32 | np.rint((degrees + 180) * 1e7 + 0.123).astype(np.int64)
        keys, tie = np.unique(keys, return_inverse=True)
        weight = np.bincount(tie, self.weight)
        group = keys >> 32
        share = weight / np.bincount(group, weight)[group]
        # Each group's shares add up to 1, so the fraction is the share of the group so far.
        so_far = (np.cumsum(share) - share / 2) % 1
        return (group * parts + (so_far * parts * 0.99999).astype(np.int64))[tie]


def spread_over(edges: Edges, count: int = 89) -> Support:
    """Evenly spread points of equal weight inside each polygon that is not empty.

    The lattice is most even with a Fibonacci number of them.
    """
    lon, lat = lattice(edges, count)
    inside = np.isfinite(lon)
    return Support(inside.nonzero()[0].copy(), lon[inside], lat[inside], np.ones(inside.sum()))
