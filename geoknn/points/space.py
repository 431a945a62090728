"""The fitted rows under one metric, ready to be asked about new places or about themselves."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from geoknn.columns import Floats, Integers
from geoknn.distance.encoding import Encoding, split_by_fold
from geoknn.distance.metric import Metric
from geoknn.neighbors.positions import Positions
from geoknn.neighbors.sites import Neighbours, Sites, Weighting

Asked = Positions | Integers
"""New places with their attributes as read, or fitted rows, each to be left out of its own list."""

_BATCH = 250_000
_MOST_ROWS_CACHED = 200_000


def size_of(asked: Asked) -> int:
    """How many places are asked about."""
    return asked.size if isinstance(asked, Positions) else len(asked)


def in_batches(compute: Callable[[Asked], Floats], asked: Asked) -> Floats:
    """Stack the results for a batch at a time, so that working arrays stay small."""
    starts = range(0, max(size_of(asked), 1), _BATCH)
    batches = (slice(start, start + _BATCH) for start in starts)
    take = asked.take if isinstance(asked, Positions) else asked.__getitem__
    return np.concatenate([compute(take(batch)) for batch in batches])


class Found(NamedTuple):
    """A block of neighbours, and what they were found for."""

    block: Neighbours
    sites: Sites
    asked: Asked  # in metres; `block.places` counts in it
    places: Integers  # where the block's places stand among all those asked about

    @property
    def own_rows(self) -> Integers | None:
        """The rows left out, if it is fitted rows that were asked about."""
        return None if isinstance(self.asked, Positions) else self.asked

    def origins(self) -> Positions:
        """Where the block's places are."""
        if isinstance(self.asked, Positions):
            return self.asked.take(self.block.places)
        return self.sites.positions.take(self.asked[self.block.places])

    def masses(self) -> Floats:
        """Each entry's summed row weights, in units of the average row's."""
        table = self.sites.masses if self.own_rows is None else self.sites.stand_ins.masses
        return table[self.block.sites] / self.sites.mean_weight

    def offsets(self) -> Floats:
        """Each entry's position less its place's, with shape (entries, axes)."""
        sites, tree = self.block.sites, self.sites.tree
        real = np.minimum(sites, len(self.sites) - 1)
        places = tree.sites.view(np.float64).reshape(-1, 4).take(real, axis=0)[:, :3]
        offsets = np.hstack([places, tree.attributes.take(real, axis=0)])
        offsets -= self.origins().points().repeat(np.diff(self.block.starts), axis=0)
        offsets[sites != real] = 0  # a stand-in lies where its row does
        return offsets


Combine = Callable[[Found], np.ndarray]
"""Gives a row of results for each of a block's places."""


class Space:
    """Fitted rows, their metric, and the search over them."""

    def __init__(
        self,
        rows: Positions,
        weights: Floats,
        metric: Metric,
        n_jobs: int | None,
        folds: Integers | None = None,
    ) -> None:
        self.rows, self.weights, self.metric, self.n_jobs = rows, weights, metric, n_jobs
        self.folds = folds
        self.sites = self._arrange(None)
        self._blind: dict[int, Sites] = {}

    def attributes_of(self, asked: Asked) -> Floats:
        """The attributes in metres, with a fitted row's levels placed blind to its own target."""
        if isinstance(asked, Positions):
            return self.metric.apply(asked).points()[:, 3:]
        axes = np.empty((len(asked), len(self.metric.rates)))
        for fold, part in split_by_fold(self.folds, asked):
            axes[part] = self.metric.apply(self.rows.take(asked[part]), fold).attributes
        return axes

    @cached_property
    def ground(self) -> "Space":
        """The same rows by location alone."""
        places = Positions(self.rows.lon, self.rows.lat)
        return Space(places, self.weights, Metric(Encoding([], places), np.empty(0)), self.n_jobs)

    def gather(
        self,
        asked: Asked,
        weighting: Weighting,
        prepare: Callable[[Sites, bool], Combine],
        width: int,
    ) -> Floats:
        """An (n, width) array of combined neighbours.

        `prepare` gets the sites and whether rows are left out, and gives the function to combine.
        """
        results = np.full((size_of(asked), width), np.nan)
        if not isinstance(asked, Positions):
            if self.rows.size == 1:
                return results
            weighting = weighting._replace(k=min(weighting.k, self.rows.size - 1))
        for sites, part, positions in self._views(asked):
            combine = prepare(sites, not isinstance(part, Positions))

            def keep(block: Neighbours) -> None:
                places = positions[block.places]  # noqa: B023
                results[places] = combine(Found(block, sites, part, places))  # noqa: B023

            sites.visit(part, weighting, keep, self.n_jobs)
        return results

    def _views(self, asked: Asked) -> Iterator[tuple[Sites, Asked, Integers]]:
        """The sites to search, what to ask them, and where that stands in `asked`."""
        if isinstance(asked, Positions):
            yield self.sites, self.metric.apply(asked), np.arange(asked.size)
            return
        for fold, positions in split_by_fold(self.folds, asked):
            sites = self.sites if fold is None else self._blind.get(fold) or self._arrange(fold)
            if fold is not None and self.rows.size <= _MOST_ROWS_CACHED:
                self._blind[fold] = sites
            yield sites, asked[positions], positions

    def _arrange(self, fold: int | None) -> Sites:
        manhattan = self.metric.norm == "manhattan"
        positions = self.metric.apply(self.rows, fold)
        return Sites(positions, self.weights, caps=self.metric.caps, manhattan=manhattan)
