"""The training rows under one metric, to be searched with attributes as they were read."""

from collections.abc import Iterator

import numpy as np

from geoknn.arrays import Floats, Integers
from geoknn.features.encoding import ALL_FOLDS
from geoknn.features.training import TrainingSet
from geoknn.metric.metric import Metric
from geoknn.neighbors.index import Combine, NeighborBlock, NeighborIndex, Query, Weighting
from geoknn.neighbors.positions import Positions

_FEW_PLACES = 100
_MOST_ROWS_CACHED = 200_000  # past this, a tree for each fold takes too much memory to keep


class MetricIndex(NeighborIndex):
    """A `NeighborIndex` whose `mean`, `visit` and `gather` put each query into its metric first.

    Where categories are target-encoded, a row that is left out is searched for in a tree of its
    fold's own, whose encoding has never seen that row's target.
    """

    def __init__(self, training: TrainingSet, metric: Metric) -> None:
        super().__init__(**metric.index_arguments(training, ALL_FOLDS))
        self.training = training
        self.metric = metric
        self._last_asked = training.positions, self.positions
        self._by_fold: dict[int, NeighborIndex] = {}

    def in_metres(self, query: Query) -> Floats:
        """The query's attributes (n, axes) as the search measures them."""
        axes = np.empty((query.positions.size, len(self.metric.rates)))
        for _, places, part in self._split(query):
            axes[places] = part.positions.attributes
        return axes

    def mean(self, positions: Positions, site_values: Floats, weighting: Weighting) -> Floats:
        return super().mean(self.metric.apply(positions), site_values, weighting)

    def visit(self, query: Query, weighting: Weighting, combine: Combine) -> None:
        for fold, places, part in self._split(query):

            def renumbered(block: NeighborBlock, places: Integers = places) -> None:
                combine(block._replace(places=places[block.places]))

            NeighborIndex.visit(self._index_without(fold), part, weighting, renumbered)

    def _split(self, query: Query) -> Iterator[tuple[int, Integers, Query]]:
        """Each fold in the query, where its places stand, and those places in metres."""
        if query.exclude is None or not self.metric.encoding.learned:
            in_metres = query._replace(positions=self._applied(query.positions))
            yield ALL_FOLDS, np.arange(query.positions.size), in_metres
            return
        folds = np.where(query.exclude < 0, ALL_FOLDS, self.training.folds[query.exclude])
        for fold in np.unique(folds).tolist():
            places = np.flatnonzero(folds == fold)
            positions, exclude = query.take(places)
            yield fold, places, Query(self.metric.apply(positions, fold), exclude)

    def _applied(self, positions: Positions) -> Positions:
        """`metric.apply`, of which an estimate needs two: for its neighbours and its correction."""
        asked, applied = self._last_asked
        if asked is not positions:
            applied = self.metric.apply(positions)
        if positions.size <= _FEW_PLACES:  # more are not worth their memory
            self._last_asked = positions, applied
        return applied

    def _index_without(self, fold: int) -> NeighborIndex:
        if fold == ALL_FOLDS:
            return self
        training = self.training
        index = self._by_fold.get(fold)
        index = index or self.metric.index(training, fold)
        if len(training) <= _MOST_ROWS_CACHED:
            self._by_fold[fold] = index
        return index
