"""The support that a user gives: the places where people live, with weights and attributes."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from geoknn.areal.areas import Areas, PolygonAreas
from geoknn.areal.density import Density
from geoknn.areal.overlay import Points
from geoknn.areal.pieces import Pieces
from geoknn.areal.support import Support
from geoknn.arrays import Floats, Integers
from geoknn.columns import find_column, has_column
from geoknn.errors import Column, GeoKNNError, Option, notify
from geoknn.features.attributes import Attribute, infer_attributes
from geoknn.features.groups import first_rows
from geoknn.geometry.antimeridian import wrap
from geoknn.geometry.places import Places
from geoknn.neighbors.index import NeighborIndex, Weighting
from geoknn.neighbors.positions import Positions
from geoknn.neighbors.sites import RowValues
from geoknn.saving.records import Record, Recorded, require
from geoknn.validation import as_values, as_weights, refuse_rows

MISPLACED = "Are longitude and latitude swapped, or is the CRS of one of the inputs wrong?"
_NEAREST = Weighting(1, "uniform")


class Addresses(Recorded):
    """The `support` is those that lie in an area and have a weight; `table` is their attributes.

    Polygons among the `places` become `pieces`, and each piece some points of the support.
    """

    are_cells = False  # of a raster

    STORED: ClassVar = {
        "are_raster_cells": "are_cells",
        "is_weighted": "is_weighted",
        "weight_column": "weight_column",
        "unit": "unit",
        "places": "_located",
        "given_weight": "_given_weights",
        "piece": "_piece",
        "pieces": "pieces",
    }

    def __init__(
        self,
        areas: Areas,
        places: Places,
        at: Positions,
        shapes: np.ndarray | None,
        weights: Any,
        attributes: list[Any],
    ) -> None:
        """`at` is where the points are, and NaN for the rows whose `shapes` are polygons."""
        self._areas = areas
        self.is_weighted = weights is not None
        self.weight_column = weights if isinstance(weights, str) else None
        if self.weight_column is not None:
            weights = columns_of(places, [weights], "support")[weights]
        if weights is not None:
            notify(
                "Support places with no weight, taken as empty: {count}.",
                pd.isna(np.asarray(weights)).sum(),
            )
        weights = as_weights(weights, at.size, Option("support_weight"), relative=False)
        every = Support(areas.locate(at.lon, at.lat), at.lon, at.lat, weights)
        row = np.arange(at.size)
        self.pieces = None
        piece = np.full(at.size, -1)
        if shapes is not None:
            self.pieces = Pieces(areas, shapes, weights)
            points = self.pieces.points()
            piece = np.append(piece, points.area)
            row = np.append(row, self.pieces.row[points.area])
            is_cut = isinstance(areas, PolygonAreas)
            area = self.pieces.area[points.area] if is_cut else areas.locate(points.lon, points.lat)
            every = every.followed_by(points._replace(area=area))
        located = every.area >= 0
        if not located.any():
            raise GeoKNNError(f"No support place lies in any area. {MISPLACED}")
        self.outside = at.size - int(np.count_nonzero(np.bincount(row[located])))
        used = located & (every.weight > 0)
        if not used.any():
            raise GeoKNNError("{} is zero at every place in an area.", Option("support_weight"))
        self._keep(every.take(located))
        self._given_weights = weights[row[located]]
        self._piece = piece[used]
        self.table = None
        if attributes:
            self.table = columns_of(places, attributes, "support").iloc[row[used]]
        by_weight = f"per unit of {self.weight_column or 'support weight'}"
        by_place = "per address" if shapes is None else "per support polygon"
        self.unit = by_weight if self.is_weighted else by_place

    def record_with(self, names: list[Any]) -> Record:
        """Its record, with those of its attributes that have these names."""
        used = [each for name, each in self.attributes.items() if name in names]
        table = (
            self.table[[each.name for each in used]] if self.table is not None and used else None
        )
        return self.record() | {"attributes": used, "attribute_values": table}

    def rebuild(self, record: Record, areas: Areas) -> None:
        self._areas = areas
        self._keep(Support(**record["places"]))
        area = self._located.area
        require(0 <= area.min() <= area.max() < len(areas.placed), "the support and the areas")
        self.pieces = record["pieces"] and Pieces.from_record(record["pieces"], areas)
        self.table = record["attribute_values"]
        self.attributes = {
            each["name"]: Attribute.from_record(each) for each in record["attributes"]
        }

    def _keep(self, located: Support) -> None:
        """Keep the places that are in an area. One with no weight says that nobody is there."""
        self._located = located
        self.support = located if located.weight.all() else located.take(located.weight > 0)

    @cached_property
    def attributes(self) -> dict[Any, Attribute]:
        """How each column of `table` is read."""
        if self.table is None:
            return {}
        # `infer_attributes` refuses text that differs in every row. Here such a column should
        # merely go unused, so one row is repeated.
        table = pd.concat([self.table, self.table[:1]])
        return {each.name: each for each in infer_attributes(table)}

    def as_numbers(self, table: pd.DataFrame | None) -> pd.DataFrame:
        """Some places' attributes as numbers or codes, with NaN where they are missing."""
        columns = () if table is None else table.items()
        return pd.DataFrame({name: self.attributes[name].read(each) for name, each in columns})

    @cached_property
    def density(self) -> Density:
        """How densely its people live."""
        return Density(self.support, np.nan_to_num(self._areas.centres.lon))

    def nearest(self, places: Positions, values: RowValues) -> Floats:
        """Of `values` for the support, that of the piece that holds each place, or the nearest."""
        found = np.full(places.size, np.nan)
        if self.pieces is not None:
            row = self._row_of_piece[self.pieces.locate(places.lon, places.lat)]
            found[row >= 0] = values.rows[row[row >= 0]]
        rest = np.isnan(found)
        by_site = values.by_site(self._index.sites)
        found[rest] = self._index.mean(places.take(rest), by_site, _NEAREST)[:, 0]
        return found

    def weights_at(self, at: Positions, places: Places) -> Floats:
        """The places' own weights if they have the column, or else the support's there."""
        name = self.weight_column
        if not self.is_weighted:
            return np.ones(at.size)
        if name is not None and has_column(places, name):
            column = columns_of(places, [name], "places")[name]
            own = as_values(column, at.size, Column(name), fitting=False)
            refuse_rows(own < 0, Column(name), "is negative", "Weights must be 0 or more.")
            return np.nan_to_num(own)
        if self.are_cells:
            message = (
                "A raster does not say what share of a cell one point has. "
                "Give all the addresses as {}, or estimate for polygons."
            )
            raise GeoKNNError(message, Option("support"))
        index, weights = self._weights_by_site
        nearest = index.mean(at, weights, _NEAREST)[:, 0]
        if self.pieces is None:
            return nearest
        piece = self.pieces.locate(at.lon, at.lat)
        return np.where(piece < 0, nearest, self.pieces.whole_weight[piece])

    def points(self, values: Callable[[], Floats]) -> Points | None:
        """The support's own points, if any, with their weights and their weighted `values`."""
        chosen = (self._piece < 0) | (not isinstance(self._areas, PolygonAreas))
        if not chosen.any():
            return None
        # Moved by a hair into its own area, and by less than that askew, a place on a border is in
        # exactly one of two zones.
        area, lon, lat, weight = self.support.take(chosen)
        centres = self._areas.centres
        lon = wrap(lon + 1e-6 * wrap(centres.lon[area] - lon) + 1.0e-11)
        lat = lat + 1e-6 * (centres.lat[area] - lat) + 1.6e-11
        return Points(area, lon, lat, np.column_stack([weight, weight[:, None] * values()[chosen]]))

    @cached_property
    def _index(self) -> NeighborIndex:
        return NeighborIndex(self.support.positions, self.support.weight)

    @cached_property
    def _row_of_piece(self) -> Integers:
        """A row of the support in each piece, or -1; and a last -1 for no piece."""
        assert self.pieces is not None
        return np.append(first_rows(self._piece + 1, len(self.pieces.area) + 1)[1:], -1)

    @cached_property
    def _weights_by_site(self) -> tuple[NeighborIndex, Floats]:
        index = NeighborIndex(self._located.positions)
        return index, index.sites.means(self._given_weights)


def columns_of(places: object, names: list[Any], role: str) -> pd.DataFrame:
    """The named columns of a table, under those names. `role` says which table, for the error."""
    if not isinstance(places, pd.DataFrame):
        raise GeoKNNError(f"The {role} must be a table with {names[0]!r}.", column=names[0])
    try:
        found = [find_column(places.columns, name) for name in names]
    except GeoKNNError as error:
        raise GeoKNNError(f"In the {role}: {error}", column=error.column) from None
    return pd.DataFrame(places[found]).set_axis(names, axis=1).reset_index(drop=True)
