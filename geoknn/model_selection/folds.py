"""Folds made of whole blocks of ground, so that a test place has no fitted twin next door."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, Literal

import numpy as np
from sklearn.model_selection import BaseCrossValidator, GroupKFold

from geoknn.arrays import Integers
from geoknn.errors import GeoKNNError, Option
from geoknn.geometry.crs import METRES_PER_DEGREE
from geoknn.geometry.places import Coordinates, Places, lonlat
from geoknn.io.frames import taking_frames
from geoknn.neighbors.index import NeighborIndex
from geoknn.neighbors.positions import Positions
from geoknn.validation import check_number

Split = tuple[Integers, Integers]
"""The rows to train on, and the rows to test."""

_BLOCKS_PER_FOLD = 8  # enough to even out the folds, and few enough that blocks are large
_LARGEST_BLOCK = 4e6  # metres: about a continent
_OFF_GRID = 0.3183  # keeps block edges away from round coordinates, where rounding would decide


@dataclass(eq=False, repr=False)
class SpatialKFold(BaseCrossValidator):
    """Cross-validation that holds out square blocks, dealt so that folds have about equal rows.

    Parameters
    ----------
    n_splits : int, default 5
        The number of folds.
    block_size : float or "auto", default "auto"
        A block's side in metres. "auto" gives about eight blocks to a fold.
    buffer : float or "auto", default 0
        Rows within this many metres of a test row are not trained on. "auto" is a tenth of a block.
    coordinates : "auto" or (str, str), default "auto"
        The east and north columns of a DataFrame. Rows with no place are in no fold.
    crs : pyproj.CRS or its input, optional
        The CRS of places that carry none. By default, WGS84.

    Notes
    -----
    This is spatial block cross-validation [1]_: scikit-learn's `GroupKFold`, with the group
    ``(floor(north / size), floor(east / size))`` measured along each band of latitude.

    References
    ----------
    .. [1] spatialsample, "Spatial block cross-validation",
       https://search.r-project.org/CRAN/refmans/spatialsample/html/spatial_block_cv.html

    Examples
    --------
    >>> from sklearn.model_selection import cross_val_score
    >>> from geoknn import GeoKNNRegressor
    >>> places = np.random.default_rng(0).uniform(0, 1, (200, 2))
    >>> cross_val_score(GeoKNNRegressor(4), places, places[:, 0], cv=SpatialKFold(3)).shape
    (3,)
    """

    n_splits: int = 5
    _: KW_ONLY
    block_size: float | Literal["auto"] = "auto"
    buffer: float | Literal["auto"] = 0
    coordinates: Coordinates = "auto"
    crs: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.n_splits, Integral) or self.n_splits < 2:
            message = "{} must be a whole number of at least 2, not {!r}."
            raise GeoKNNError(message, Option("n_splits"), self.n_splits)
        if self.block_size != "auto":
            check_number("block_size", self.block_size, "'auto' or metres from 1", 1)
        if self.buffer != "auto":
            check_number("buffer", self.buffer, "'auto' or metres from 0", 0)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Give the number of folds.

        Parameters
        ----------
        X, y, groups : object
            Ignored. They are part of scikit-learn's interface.

        Returns
        -------
        int
            `n_splits`.

        Examples
        --------
        >>> SpatialKFold().get_n_splits()
        5
        """
        return self.n_splits

    @taking_frames
    def split(self, X: Places, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """Deal the rows into folds.

        Parameters
        ----------
        X : GeoDataFrame, GeoSeries, DataFrame or array-like
            The places.
        y, groups : object
            Ignored. They are part of scikit-learn's interface.

        Yields
        ------
        train, test : ndarray
            The positions in X of each fold's rows.

        Examples
        --------
        >>> places = [[0, 0], [0, 0.001], [1, 0], [1, 0.001]]
        >>> [test.tolist() for _, test in SpatialKFold(2, block_size=10_000).split(places)]
        [[0, 1], [2, 3]]
        """
        places = Positions(*lonlat(X, self.coordinates, self.crs))
        rows = np.flatnonzero(places.placed())
        places = places.take(rows)
        size, blocks = self._blocks(places)
        buffer = size / 10 if self.buffer == "auto" else self.buffer
        # Of equally large groups, GroupKFold deals the highest first. We deal from the south-west.
        for train, test in GroupKFold(self.n_splits).split(rows, groups=-blocks):
            if buffer:
                metres, _ = NeighborIndex(places.take(test)).nearest(places.take(train), 1)
                train = train[metres[:, 0] > buffer]
            if not len(train):
                option = Option("buffer", round(buffer))
                raise GeoKNNError("{} leaves nothing to fit. Lower it.", option)
            yield rows[train], rows[test]

    def _blocks(self, places: Positions) -> tuple[float, Integers]:
        """The blocks' size, and the block of each place."""
        size = _LARGEST_BLOCK if self.block_size == "auto" else self.block_size
        count, blocks = _blocks_of(places, size)
        if self.block_size == "auto":
            spots = max(_blocks_of(places, 1)[0], 1)
            wanted = min(_BLOCKS_PER_FOLD * self.n_splits, max(spots // 3, self.n_splits))
            while size > 1 and count < wanted:
                size *= 0.5 if count - 1 < wanted / 8 else 0.8  # more gently near the goal
                count, blocks = _blocks_of(places, size)
        if count < self.n_splits:
            message = "The places fall in {} block(s), too few for {} folds. Lower {} or {}."
            options = Option("block_size"), Option("n_splits")
            raise GeoKNNError(message, count, self.n_splits, *options)
        return size, blocks


def _blocks_of(places: Positions, size: float) -> tuple[int, Integers]:
    """The number of blocks, and each place's. Bands of latitude are cut into near squares."""
    side = size / METRES_PER_DEGREE
    band = np.floor(places.lat / side + _OFF_GRID)
    middle = np.radians((band + 0.5 - _OFF_GRID) * side)
    around = np.maximum(np.round(360 * np.cos(middle) / side), 1)
    along = np.floor(places.lon / 360 * around + _OFF_GRID) % around
    distinct, blocks = np.unique(band * np.ceil(360 / side + 1) + along, return_inverse=True)
    return len(distinct), blocks
