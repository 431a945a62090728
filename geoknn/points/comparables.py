"""Listing the fitted rows behind each estimate."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from geoknn.arrays import Floats
from geoknn.geometry.crs import GEOD
from geoknn.metric.index import MetricIndex
from geoknn.neighbors.index import NeighborBlock, Query, Weighting


def list_neighbors(
    index: MetricIndex,
    query: Query,
    weighting: Weighting,
    describe: Callable[[NeighborBlock], Floats],
    width: int = 1,
) -> tuple[pd.DataFrame, Floats]:
    """A row for each of the query's places and each training row that is its neighbour.

    `describe` gives `width` columns for a block's entries. The first is the weight, which goes in
    the table, and the others come back beside it. Each place's nearest is first.
    """
    blocks = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0), np.empty((0, width)))]

    def keep(block: NeighborBlock) -> None:
        entries, rows, shares = block.rows()
        described = describe(block)[entries]
        described[:, 0] *= shares
        places = block.places[block.owners()[entries]]
        blocks.append((places, rows, block.distance[entries], described))

    index.visit(query, weighting, keep)
    columns = [np.concatenate(column) for column in zip(*blocks, strict=True)]
    order = np.lexsort((columns[1], columns[2], columns[0]))
    place, row, distance, described = (column[order] for column in columns)
    start = query.positions.with_attributes(None).take(place)
    end = index.training.positions.with_attributes(None).take(row)
    metres = GEOD.inv(start.lon, start.lat, end.lon, end.lat)[2] if end.has_places else np.nan
    table = pd.DataFrame({"place": place, "row": row, "metres": metres, "distance": distance})
    return table.assign(weight=described[:, 0]), described[:, 1:]
