"""Which places a fit may speak for: those with coordinates, and not too far from its own."""

import math
from functools import cached_property

import numpy as np

from geoknn.columns import Flags, Floats
from geoknn.errors import GeoKNNError, notify
from geoknn.neighbors.positions import Positions
from geoknn.neighbors.sites import Sites

_METRES_PER_DEGREE = 111_700  # at its longest


class Reach:
    """Judges places against the fitted ones, and gives the notices."""

    def __init__(self, lon: Floats, lat: Floats, max_distance: float | None) -> None:
        if max_distance is not None and not (np.isreal(max_distance) and max_distance >= 0):
            raise GeoKNNError(f"max_distance must be metres, 0 or more, not {max_distance!r}.")
        self.fitted, self.max_distance = Positions(lon, lat), max_distance
        self.box = np.array([lon.min(), lat.min()]), np.array([lon.max(), lat.max()])

    @cached_property
    def sites(self) -> Sites:
        """The fitted places, indexed only once a place needs measuring."""
        return Sites(self.fitted)

    @cached_property
    def far(self) -> float:
        """Metres past which an estimate is an extrapolation: a quarter of the fit's width."""
        root = self.sites.tree.nodes[0]
        width = math.dist(root["low"], root["high"])
        return max(width * max(0.25, 3 / math.sqrt(len(self.sites))), 1000.0)

    def admits(self, asked: Positions, n_jobs: int | None) -> Flags:
        """Which places get an estimate."""
        admitted = asked.placed()
        notify("Rows with no place, left without an estimate: {count}.", int((~admitted).sum()))
        if self.max_distance is not None:
            beyond = self._metres(asked, n_jobs) > self.max_distance + self.sites.tie
            notify(
                f"Places farther than max_distance ({self.max_distance:,.0f} m) from every fitted "
                "place, left without an estimate: {count}.",
                int(beyond.sum()),
            )
            return admitted & ~beyond
        if (outside := self._well_outside_box(asked)).any():
            notify(
                f"Places over {self.far / 1000:,.0f} km from every fitted place, whose estimates "
                "are extrapolations: {count}. Check their CRS and column order, or set max_distance.",
                int((self._metres(asked.take(outside), n_jobs) > self.far).sum()),
            )
        return admitted

    def _metres(self, asked: Positions, n_jobs: int | None) -> Floats:
        return self.sites.nearest(Positions(asked.lon, asked.lat), 1, n_jobs)[0][:, 0]

    def _well_outside_box(self, asked: Positions) -> Flags:
        outside = np.zeros(asked.size, dtype=bool)
        for degrees, low, high in zip(asked[:2], *self.box, strict=True):
            margin = max((high - low) / 16, 500 / _METRES_PER_DEGREE)
            outside |= (degrees < low - margin) | (degrees > high + margin)
        return outside
