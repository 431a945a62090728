"""Estimates for the places that a user asks about, which may be points or polygons."""

from functools import cached_property

import numpy as np

from geoknn.areas.addresses import MISPLACED
from geoknn.areas.model import NO_PLACE, OUTSIDE, TOO_FAR, AreaModel, Reading
from geoknn.areas.shapes import geometries_of, is_polygon, repaired
from geoknn.areas.zones import Zones
from geoknn.errors import GeoKNNError, notify
from geoknn.neighbors.positions import Positions
from geoknn.places import Places, lonlat


class Reader:
    """Reads a fitted model. No place's result depends on the others that are asked for."""

    def __init__(self, model: AreaModel) -> None:
        self.model = model

    def read(self, places: Places) -> Reading:
        """Each point's estimate or share of a count, and each polygon's mean or sum."""
        geometries = geometries_of(places)
        if geometries is None or not (polygon := is_polygon(geometries)).any():
            reading = self._at_points(places)
        else:
            reading = self._zones.read(repaired(geometries.where(polygon)))
            others = ~polygon & ~(geometries.isna() | geometries.is_empty).to_numpy()
            if others.any():
                for whole, part in zip(reading, self._at_points(places[others]), strict=True):
                    whole[others] = part
        counts = np.bincount(reading.status[:, 0], minlength=NO_PLACE + 1)
        notify("{count} place(s) have no coordinates, and so no estimate.", counts[NO_PLACE])
        notify(
            f"{{count}} place(s) are over {self.model.areas.max_distance:,.0f} m from every area, "
            "and have no estimate. Raise max_distance to reach them.",
            counts[TOO_FAR],
        )
        notify(
            "{count} place(s) lie in no area, and so have no share of any count.",
            counts[OUTSIDE] * self.model.counts,
        )
        return reading

    def _at_points(self, places: Places) -> Reading:
        model, (lon, lat) = self.model, lonlat(places)
        if not model.counts:
            return model.read(lon, lat, places)
        if model.addresses is None:
            raise GeoKNNError(
                "To give points their share of a count, say which places share it: pass all the "
                "addresses as support. Polygons need none."
            )
        reading = model.read(lon, lat, places)
        weights = model.addresses.weights_at(Positions(lon, lat), places)
        factors = np.where(reading.area[:, None] < 0, np.nan, model.share_factors[reading.area])
        return reading._replace(estimate=reading.estimate * factors * weights[:, None])

    @cached_property
    def _zones(self) -> Zones:
        return Zones(self.model)


def refuse_if_none_estimated(places: int, estimated: int) -> None:
    """Refuse a whole job in which there were `places`, but none could be `estimated`."""
    if places and not estimated:
        raise GeoKNNError(f"None of the {places:,} place(s) could be estimated. {MISPLACED}")
