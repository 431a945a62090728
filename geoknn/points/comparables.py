"""Listing the fitted rows behind each estimate."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from geoknn.arrays import Floats, sums_by
from geoknn.errors import GeoKNNError, Option
from geoknn.geometry.crs import GEOD
from geoknn.metric.index import MetricIndex
from geoknn.neighbors.index import NeighborBlock, Query, Weighting
from geoknn.neighbors.sites import RowValues

MOST_SHARED = 20_000_000
"""Rows of a listing beyond the first at each spot."""

_TOO_MANY = (
    "The neighbours share their spots with so many rows that the list would pass {:,}. Ask about "
    "fewer places at a time or, for numbers, list only the heaviest, as with {}."
)


def list_neighbors(
    index: MetricIndex,
    query: Query,
    weighting: Weighting,
    describe: Callable[[NeighborBlock], Floats],
    width: int,
    values: RowValues,
    most: int | None = None,
) -> tuple[pd.DataFrame, Floats, Floats]:
    """A row for each of the query's places and each training row that is its neighbour.

    `describe` gives `width` columns for a block's entries. The first is the weight, which goes in
    the table. The others come back beside it, and then the rows' `values`. Each place's nearest is
    first. Past the `most` heaviest rows on one spot, the rest are one row -1, with their means.
    """
    none = np.empty(0, np.int64)
    blocks = [(none, none, np.empty(0), np.empty((0, width)), values.rows[:0])]
    shared = []

    def keep(block: NeighborBlock) -> None:
        counts = block.row_counts()
        shared.append(0 if most else (counts - 1).sum())
        if sum(shared) > MOST_SHARED:
            raise GeoKNNError(_TOO_MANY, MOST_SHARED, Option("top", 5))
        entries, rows, shares = block.rows(most)
        found = values.rows[rows]
        if len(cut := np.flatnonzero(np.bincount(entries, minlength=len(counts)) < counts)):
            sums = np.column_stack([sums_by(entries, shares * each) for each in found.T])[cut]
            rest = 1 - sums_by(entries, shares)[cut]
            whole = values.by_site(block.sites)[block.site[cut]]
            means = (whole - sums) / rest.clip(1e-300)[:, None]
            entries, rows = np.append(entries, cut), np.append(rows, np.full(len(cut), -1))
            shares, found = np.append(shares, rest), np.vstack([found, means])
        described = describe(block)[entries]
        described[:, 0] *= shares
        places = block.places[block.owners()[entries]]
        blocks.append((places, rows, block.distance[entries], described, found))

    index.visit(query, weighting, keep)
    columns = [np.concatenate(column) for column in zip(*blocks, strict=True)]
    blocks.clear()
    order = np.lexsort((columns[1], columns[2], columns[0]))
    place, row, distance, described, found = (column[order] for column in columns)
    start = query.positions.with_attributes(None).take(place)
    end = index.training.positions.with_attributes(None).take(row)
    metres = GEOD.inv(start.lon, start.lat, end.lon, end.lat)[2] if end.has_places else np.nan
    table = pd.DataFrame({"place": place, "row": row, "metres": metres, "distance": distance})
    return table.assign(weight=described[:, 0]), described[:, 1:], found
