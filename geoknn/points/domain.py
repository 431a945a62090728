"""Which places a fit may speak for: those with coordinates, and not too unlike its own."""

import math
from functools import cached_property

import numpy as np

from geoknn.arrays import Flags, Floats
from geoknn.errors import Option, notify
from geoknn.features.ranges import AttributeRanges
from geoknn.geometry.antimeridian import wrap
from geoknn.geometry.crs import METRES_PER_DEGREE
from geoknn.geometry.strays import in_bulk
from geoknn.neighbors.index import TIE, NeighborIndex
from geoknn.neighbors.polygons import PolygonIndex
from geoknn.neighbors.positions import Positions

STATUSES = ("ok", "suspect", "extrapolated", "too_far", "no_place", "no_value")
OK, SUSPECT, EXTRAPOLATED, TOO_FAR, NO_PLACE, NO_VALUE = range(len(STATUSES))

_NEVER_FAR = 1000.0  # metres, however close together the fitted places are
_FAR_OUT = 0.5  # of the range; any batch sets a few records, but this may be a wrong unit
_MAX_DISTANCE = Option("max_distance")


class ApplicabilityDomain:
    """Compares places with the fitted ones. Those with a status below `TOO_FAR` get an estimate."""

    def __init__(
        self,
        fitted: Positions,
        ranges: AttributeRanges,
        max_distance: float | None,
        covered: PolygonIndex | None,
    ) -> None:
        self.fitted = fitted.with_attributes(None)
        self.ranges = ranges
        self.covered = covered
        self.max_distance = max_distance
        kept = in_bulk(fitted.lon, fitted.lat)
        self._bulk = bulk = self.fitted if kept.all() else self.fitted.take(kept)
        self.straddles_180 = _straddles_180(bulk.lon)
        self.box = _with_margin(self._unbroken(bulk.lon)), _with_margin(bulk.lat)

    def reaches(self, places: Positions) -> Flags:
        """Which places get an estimate. Unlike `status`, this gives no notice."""
        if self.max_distance is None:
            return places.placed()
        return places.placed() & ~self._beyond(self.max_distance + TIE, places)

    def status(self, places: Positions) -> np.ndarray:
        """Each place's position in `STATUSES`."""
        status = np.zeros(places.size, np.int8)
        if self.max_distance is not None or not self._holds(places):
            self._mark_far(places, status)
        if self.ranges.attributes and not self.ranges.holds(places.attributes):
            status[self._out_of_range(places.attributes) & (status < TOO_FAR)] = EXTRAPOLATED
        return status

    def _holds(self, places: Positions) -> bool:
        """Whether all the places have coordinates in the box, as they mostly do."""
        ends = [
            [each.min(initial=np.inf), each.max(initial=-np.inf)]
            for each in (places.lon, places.lat)
        ]
        return not self.straddles_180 and all(
            low <= least and most <= high
            for (least, most), (low, high) in zip(ends, self.box, strict=True)
        )

    def _mark_far(self, places: Positions, status: np.ndarray) -> None:
        if (lost := ~self.reaches(places)).any():
            status[lost] = np.where(places.placed()[lost], TOO_FAR, NO_PLACE)
            message = "Rows with no place, left without an estimate: {count}."
            notify(message, (status == NO_PLACE).sum())
            message = "Places past {} ({:,.0f} m) from every fitted one, with no estimate: {count}."
            notify(message, (status == TOO_FAR).sum(), _MAX_DISTANCE, self.max_distance)
        if self.max_distance is None and (outside := self._outside_box(places) & ~lost).any():
            far = self._beyond(self._far, places.take(outside))
            status[outside] = np.where(far, EXTRAPOLATED, OK)
            message = (
                "Places over {:,.0f} km from every fitted place, whose estimates are "
                "extrapolations: {count}. Check the CRS and the columns, or set {}."
            )
            notify(message, (status == EXTRAPOLATED).sum(), self._far / 1000, _MAX_DISTANCE)

    def _out_of_range(self, attributes: Floats) -> Flags:
        excess = np.abs(self.ranges.excess(attributes))
        beyond = excess > self.ranges.margins
        counts = (beyond & (excess > _FAR_OUT)).sum(axis=0)
        message = "Places with {} far past the fitted range, and so extrapolated: {count}."
        for attribute, count in zip(self.ranges.attributes, counts, strict=True):
            notify(message, count, f"column {attribute.name!r}")
        return np.asarray(beyond.any(axis=1))

    @cached_property
    def _index(self) -> NeighborIndex:
        """The fitted places, indexed only once a place needs measuring."""
        return NeighborIndex(self.fitted)

    @cached_property
    def _far(self) -> float:
        """Metres past which an estimate is an extrapolation.

        That is a quarter of the fit's width, without strays; or if its places are few, three times
        their spacing.
        """
        width = float(np.linalg.norm(np.ptp(self._bulk.points(), axis=0)))
        return max(width * max(0.25, 3 / math.sqrt(len(self._index.sites))), _NEVER_FAR)

    def _beyond(self, metres: float, places: Positions) -> Flags:
        """Which places are that far from all fitted ones; surely so, if that far from their box."""
        places = places.with_attributes(None)
        box = self._index.sites.tree.boxes[0]
        points = places.points()
        beyond = np.linalg.norm(points - points.clip(*box), axis=1) > metres
        beyond[~beyond] = self._index.nearest(places.take(~beyond), 1)[0][:, 0] > metres
        if self.covered is not None:
            beyond &= self.covered.locate(places.lon, places.lat) < 0
        return beyond

    def _outside_box(self, places: Positions) -> Flags:
        """A quick test that spares most places a search."""
        lon, lat = self._unbroken(places.lon), places.lat
        (west, east), (south, north) = self.box
        return (lon < west) | (lon > east) | (lat < south) | (lat > north)

    def _unbroken(self, lon: Floats) -> Floats:
        return wrap(lon - 180) if self.straddles_180 else lon


def _straddles_180(lon: Floats) -> bool:
    """Whether longitudes span under half as much when they are measured from the antimeridian."""
    width = np.ptp(lon)
    # A few of them mostly show that they do not.
    return bool(width > 180) and all(np.ptp(wrap(x - 180)) < width / 2 for x in (lon[:100], lon))


def _with_margin(degrees: Floats) -> tuple[float, float]:
    """A range with a margin that is well short of the distance that counts as far."""
    low, high = degrees.min(), degrees.max()
    margin = max((high - low) / 16, _NEVER_FAR / 2 / METRES_PER_DEGREE)
    return low - margin, high + margin
