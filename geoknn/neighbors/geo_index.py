"""Exact geodesic neighbours, with nothing estimated."""

from typing import Any

import numpy as np

from geoknn.arrays import Floats, Integers
from geoknn.errors import GeoKNNError, notify
from geoknn.geometry.places import Coordinates, Places, lonlat
from geoknn.io.frames import taking_frames
from geoknn.neighbors.index import NeighborBlock, NeighborIndex, Query, Weighting
from geoknn.neighbors.positions import Positions
from geoknn.parallel import using_threads
from geoknn.validation import check_count, check_number


class GeoIndex:
    """Find the nearest of a set of places, by WGS84 geodesic distance.

    Parameters
    ----------
    places : GeoDataFrame, GeoSeries, DataFrame or array-like of shape (n, 2)
        Rows with no place are never found, and the others keep their row numbers.
    coordinates : "auto" or (str, str), default "auto"
        The east and north columns of a DataFrame.
    crs : pyproj.CRS or its input, optional
        The CRS of places that carry none. By default, WGS84.
    n_jobs : int, default -1
        Threads to use; -1 is every core.

    Notes
    -----
    Places are Earth-centred points in a tree of boxes. The search prunes by the chord ``c``, which
    never exceeds the geodesic. Up to 200 km the geodesic is the arc ``2 R asin(c / 2 R)``, with
    ``R`` the ellipsoid's radius of curvature along it; beyond, it is Vincenty's series [1]_.

    References
    ----------
    .. [1] "Vincenty's formulae", https://infogalactic.com/info/Vincenty%27s_formulae

    Examples
    --------
    >>> index = GeoIndex([[4.8357, 45.7640], [5.3698, 43.2965]])
    >>> metres, rows = index.query([[2.3522, 48.8566]], k=1)
    >>> metres.round(1), rows
    (array([[391712.7]]), array([[0]]))
    """

    @taking_frames
    def __init__(
        self,
        places: Places,
        *,
        coordinates: Coordinates = "auto",
        crs: Any = None,
        n_jobs: int = -1,
    ) -> None:
        self.coordinates = coordinates
        self.crs = crs
        self.n_jobs = n_jobs
        positions = self._positions(places)
        placed = positions.placed()
        if not placed.any():
            raise GeoKNNError("No row has a place. Check the coordinate columns.")
        notify("Rows with no place, left out of the index: {count}.", (~placed).sum())
        # The last entry turns the search's -1 for "nothing found" into -1 again.
        self._rows = None if placed.all() else np.append(np.flatnonzero(placed), -1)
        with using_threads(n_jobs):
            self._index = NeighborIndex(positions if self._rows is None else positions.take(placed))

    @taking_frames
    def query(self, places: Places, k: int = 1) -> tuple[Floats, Integers]:
        """Find each place's `k` nearest rows. Of rows equally far, the earlier comes first.

        Parameters
        ----------
        places : GeoDataFrame, GeoSeries, DataFrame or array-like of shape (n, 2)
            Where to search from.
        k : int, default 1
            How many rows to find, up to 5,000.

        Returns
        -------
        metres : ndarray of shape (n, k)
            Nearest first, and NaN for a missing place.
        rows : ndarray of shape (n, k)
            Positions among the indexed places, and -1 for a missing place.

        Examples
        --------
        >>> GeoIndex([[0, 0], [1, 0], [5, 0]]).query([[4, 0]], k=2)[1]
        array([[2, 1]])
        """
        k = check_count("k", k, self._index.positions.size)
        positions = self._positions(places)
        with using_threads(self.n_jobs):
            metres, rows = self._index.nearest(positions, k)
        return metres, self._as_given(rows)

    @taking_frames
    def query_radius(self, places: Places, metres: float) -> tuple[list[Floats], list[Integers]]:
        """Find all the rows within a distance of each place.

        Parameters
        ----------
        places : GeoDataFrame, GeoSeries, DataFrame or array-like of shape (n, 2)
            Where to search from.
        metres : float
            The radius.

        Returns
        -------
        distances : list of ndarray
            The metres to each place's rows, nearest first.
        rows : list of ndarray
            Their positions among the indexed places.

        Examples
        --------
        >>> GeoIndex([[0, 0], [1, 0], [5, 0]]).query_radius([[0.9, 0]], 200_000)[1]
        [array([1, 0])]
        """
        within = Weighting(1, "uniform", radius=check_number("metres", metres, "0 or more"))
        positions = self._positions(places)
        distances = [np.empty(0)] * positions.size
        found = [np.empty(0, dtype=np.int64)] * positions.size

        def keep(block: NeighborBlock) -> None:
            entries, rows, _ = block.rows()
            owners = block.owners()[entries]
            apart = block.distance[entries]
            order = np.lexsort((rows, apart, owners))
            apart = apart[order]
            rows = self._as_given(rows[order])
            edges = np.searchsorted(owners, np.arange(len(block.places) + 1)).tolist()
            for place, start, end in zip(block.places.tolist(), edges, edges[1:], strict=False):
                distances[place], found[place] = apart[start:end], rows[start:end]

        with using_threads(self.n_jobs):
            self._index.visit(Query(positions), within, keep)
        return distances, found

    def _positions(self, places: Places) -> Positions:
        with using_threads(self.n_jobs):
            return Positions(*lonlat(places, self.coordinates, self.crs))

    def _as_given(self, rows: Integers) -> Integers:
        return rows if self._rows is None else self._rows[rows]
