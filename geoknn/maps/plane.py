"""Web Mercator, cut where the data is not."""

import numpy as np
import pyproj
import shapely

from geoknn.arrays import Flags, Floats
from geoknn.geometry.antimeridian import widest_gap

MERCATOR = "EPSG:3857"
_LAST_LATITUDE = 85.0  # where web maps end


class Plane:
    """Projects places and shapes so that those on both sides of the antimeridian stay together."""

    def __init__(self, lon: Floats) -> None:
        middle, width = widest_gap(lon[np.isfinite(lon)].round(1))
        # Data all round the globe is cut where readers expect it to be.
        self.centre = middle % 360 - 180 if width > 60 else 0.0
        self._forward = pyproj.Transformer.from_crs(4326, MERCATOR, always_xy=True, force_over=True)

    def points(self, lon: Floats, lat: Floats) -> tuple[Floats, Floats]:
        """Metres east and north."""
        return self._project(lon + self._turns(lon), lat)

    def shapes(self, shapes: np.ndarray) -> np.ndarray:
        """Polygons, each part moved as a whole, so that none is torn."""
        parts, owner = shapely.get_parts(shapes, return_index=True)
        parts = shapely.segmentize(parts, 0.5)  # A side that is straight in degrees curves here.
        corners, part = shapely.get_coordinates(parts, return_index=True)
        turns = self._turns(shapely.bounds(parts)[:, ::2].mean(axis=1))
        moved = np.column_stack(self._project(corners[:, 0] + turns[part], corners[:, 1]))
        whole = np.full(len(shapes), shapely.MultiPolygon())
        parts = shapely.set_coordinates(parts, moved)
        return shapely.multipolygons(parts, indices=owner, out=whole)

    def _turns(self, lon: Floats) -> Floats:
        return 360 * np.round((self.centre - lon) / 360)

    def _project(self, lon: Floats, lat: Floats) -> tuple[Floats, Floats]:
        x, y = self._forward.transform(lon, np.clip(lat, -_LAST_LATITUDE, _LAST_LATITUDE))
        return np.asarray(x), np.asarray(y)


class LandIndex:
    """Tells which squares of the plane are worth sampling."""

    def __init__(self, land: np.ndarray) -> None:
        self._tree = shapely.STRtree(shapely.get_parts(land))
        shapely.prepare(self._tree.geometries)

    def meets(self, boxes: np.ndarray) -> Flags:
        """For each box, whether any land is in it."""
        box, part = self._tree.query(boxes)
        found = np.zeros(len(boxes), dtype=bool)
        found[box[shapely.intersects(self._tree.geometries[part], boxes[box])]] = True
        return found
