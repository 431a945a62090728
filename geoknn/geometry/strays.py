"""Places that are not where the data is: stray rows, and geocodes that failed."""

from typing import Any

import numpy as np

from geoknn.arrays import Flags, Floats
from geoknn.errors import notify
from geoknn.geometry.antimeridian import mean_longitude, wrap
from geoknn.geometry.crs import GEOD, as_crs, unproject

_TAIL = 0.05  # the most rows, on each side, that can be strays
_STRAY_WIDTHS = 5  # a stray is this many times the others' width away from them
_SAMPLE = 400

_FEWEST_OTHERS = 5
_NEAREST_FAILURE = 50_000  # metres; nearer to other places, 0,0 may be a place too
_FAILURE_GAPS = 5  # and so it may within this many of the gaps that their spread would leave


def in_bulk(lon: Floats, lat: Floats, tail: float = _TAIL) -> Flags:
    """Which places lie with most of the others, and so may say how wide the data is."""
    if len(lon) > _SAMPLE:  # most data is so compact, or so wide, that a sample shows no strays
        across, up = (_STRAY_WIDTHS * _middle_width(each) for each in (lon, lat))
        if up > 180 or max(np.ptp(lon), np.ptp(lat)) < min(across, 180):
            return np.ones(len(lon), dtype=bool)
    if np.ptp(lon) > 180:  # then it may cross the antimeridian
        lon = wrap(lon - mean_longitude(lon))
    places = np.stack([lon, lat])
    skipped = min(int(np.ceil(tail * len(lon))), (len(lon) - 1) // 4)
    ends = [skipped, len(lon) - 1 - skipped]
    low, high = np.partition(places, ends)[:, ends].T[:, :, None]
    reach = _STRAY_WIDTHS * (high - low).max() or np.inf
    return ((places >= low - reach) & (places <= high + reach)).all(axis=0)


def _middle_width(degrees: Floats) -> float:
    """About the interquartile range."""
    sample = np.sort(degrees[:: len(degrees) // _SAMPLE])
    return sample[-len(sample) // 4] - sample[len(sample) // 4]


class FailedGeocodes:
    """Recognises 0,0, in degrees or in the data's `crs`, where it is far from all other places."""

    def __init__(self, lon: Floats, lat: Floats, crs: Any) -> None:
        self._lon, self._lat = lon, lat
        self._known_remote: list[tuple[float, float]] = []
        self._origins = [(0.0, 0.0)]
        if crs is not None and as_crs(crs).is_projected:
            east, north = unproject(np.zeros(1), np.zeros(1), crs)
            self._origins.append((east[0], north[0]))

    @classmethod
    def at(cls, origins: list[tuple[float, float]]) -> FailedGeocodes:
        """For data whose `remote_origins` are known."""
        self = cls(np.empty(0), np.empty(0), None)
        self._origins = self._known_remote = origins
        return self

    def remote_origins(self) -> list[tuple[float, float]]:
        """The places that are taken for failures."""
        return list(filter(self._is_remote, self._origins))

    def removed(self, lon: Floats, lat: Floats) -> tuple[Floats, Floats]:
        """These places, with NaN for the failed geocodes."""
        for origin in self._origins:
            if (there := _is_at(origin, lon, lat)).any() and self._is_remote(origin):
                message = "Rows at 0,0, far from all others, taken as having no place: {count}."
                notify(message, there.sum())
                lon, lat = np.where(there, np.nan, lon), np.where(there, np.nan, lat)
        return lon, lat

    def _is_remote(self, origin: tuple[float, float]) -> bool:
        if origin in self._known_remote:
            return True
        others = ~_is_at(origin, self._lon, self._lat) & ~np.isnan(self._lon + self._lat)
        spots = np.unique(self._lon[others] + 1j * self._lat[others])
        if len(spots) < _FEWEST_OTHERS:
            return False

        def metres_from(lon: float, lat: float) -> Floats:
            starts = np.full(len(spots), lon), np.full(len(spots), lat)
            return GEOD.inv(*starts, spots.real, spots.imag)[2]

        metres = metres_from(*origin)
        # Strays are no company, so it is the nearest of the others that counts.
        nearest = np.where(in_bulk(spots.real, spots.imag), metres, np.inf).argmin()
        spread = np.median(metres_from(spots[nearest].real, spots[nearest].imag))
        gap = spread / np.sqrt(len(spots))
        return bool(metres[nearest] > max(_NEAREST_FAILURE, _FAILURE_GAPS * gap))


def _is_at(origin: tuple[float, float], lon: Floats, lat: Floats) -> Flags:
    there = lat == origin[1]
    return there & (lon == origin[0]) if there.any() else there
