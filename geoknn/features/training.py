"""The rows of a fit, and samples of them that do not depend on the order that they came in."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from geoknn.arrays import Flags, Floats, Integers
from geoknn.errors import GeoKNNError, notify
from geoknn.features.attributes import Attribute
from geoknn.features.ranges import AttributeRanges
from geoknn.neighbors.index import Query
from geoknn.neighbors.positions import Positions
from geoknn.saving.records import Record, Recorded, require

FOLDS = 5
"""For whatever is learned from the targets, and so must be judged on rows that it has not seen."""

_NEARLY_ALL = 0.8
_LEARNING_ROWS = 60_000  # more hardly change the learned scales, so the cost levels off here
_SAMPLED_PER_GROUP = 20  # more of one group's rows would teach little, and slow the search


@dataclass(frozen=True, eq=False)
class TrainingSet(Recorded):
    """The rows that take part in a fit: those with a place, a target and a positive weight."""

    attributes: list[Attribute]
    positions: Positions  # with attributes as `Attribute.read` gives them
    targets: np.ndarray  # numbers, or positions in `classes_`
    weights: Floats
    rows: Integers  # where they stood in X
    groups: Integers  # rows with the same number are left out together

    STORED: ClassVar = {"row": "rows", "weight": "weights", "group": "groups"}

    def record(self) -> Record:
        places = self.positions
        columns = {"longitude": places.lon, "latitude": places.lat, "attributes": places.attributes}
        return super().record() | columns | {"target": pd.Series(self.targets)}

    def rebuild(self, record: Record, attributes: list[Attribute], has_places: bool) -> None:
        columns = record["longitude"], record["latitude"], record["attributes"]
        targets = record["target"].to_numpy(copy=True)
        every = (*columns, targets, self.rows, self.weights, self.groups)
        require(len(set(map(len, every))) == 1, "the rows' columns")
        require(columns[2].shape[1:] == (len(attributes),), "the rows and their attributes")
        require(0 <= self.groups.min() <= self.groups.max() < 2**31, "the groups")
        positions = Positions(*columns, has_places)
        vars(self).update(attributes=attributes, positions=positions, targets=targets)

    def record_within(self, whole: TrainingSet) -> Record:
        """The record of these rows as some of the `whole`'s, with the order of their samples."""
        chosen = np.searchsorted(whole.rows, self.rows)
        return {"position": chosen, "weight": self.weights, "sampling_order": self._shuffled}

    def part(self, record: Record) -> TrainingSet:
        """The rows that `record_within` recorded."""
        part = replace(self.take(record["position"]), weights=record["weight"])
        order = vars(part)["_shuffled"] = record["sampling_order"]
        require(len(part) == len(part.weights) == len(order), "the fitted rows' columns")
        return part

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Integers) -> TrainingSet:
        """Some of the rows."""
        columns = self.targets[rows], self.weights[rows], self.rows[rows], self.groups[rows]
        return TrainingSet(self.attributes, self.positions.take(rows), *columns)

    def leave_one_out(self, rows: Integers) -> Query:
        """A query for some of the rows, each without its group."""
        return Query(self.positions.take(rows), exclude=rows)

    def for_groups(self, rows: Integers, values: Floats) -> Floats:
        """For each row, the value of the one of `rows` in its group, or 0. Index -1 gives 0."""
        by_group = np.zeros(self.groups.max() + 1)
        by_group[self.groups[rows]] = values
        return np.append(by_group[self.groups], 0)

    @property
    def coded(self) -> Flags:
        """Which attributes are unordered categories."""
        return np.array([each.is_coded for each in self.attributes], dtype=bool)

    @cached_property
    def ranges(self) -> AttributeRanges:
        """The range of each attribute."""
        return AttributeRanges(self.attributes, self.positions.attributes)

    @cached_property
    def group_count(self) -> int:
        """How many groups the rows make."""
        return int(np.count_nonzero(np.bincount(self.groups)))

    @property
    def group_sizes(self) -> Integers:
        """For each row, how many rows its group has."""
        return np.bincount(self.groups)[self.groups]

    @cached_property
    def fewest_others(self) -> int:
        """How many rows remain when the largest group is left out."""
        return len(self) - int(np.bincount(self.groups).max())

    @property
    def learning_rows(self) -> Integers:
        """The sample that scales are learned from."""
        return self._sampled[:_LEARNING_ROWS]

    @cached_property
    def validation_rows(self) -> Integers:
        """A shuffled row of each group, those that learning never sees first; then further rows."""
        firsts, further = np.split(self._sampled, [self.group_count])
        return np.concatenate([firsts[_LEARNING_ROWS:], firsts[:_LEARNING_ROWS], further])

    @cached_property
    def folds(self) -> Integers:
        """The fold of each row whose group learning sees, and -1 for the others."""
        rank = _group_ranks(self._shuffled, self.groups)
        return np.where(rank < _LEARNING_ROWS, rank % FOLDS, -1)

    def random_folds(self, count: int) -> Integers:
        """Each row's fold, which is the same whatever order, CRS and units the rows came in."""
        return _group_ranks(self._shuffled, self.groups) % count

    @cached_property
    def _shuffled(self) -> Integers:
        return _shuffled_rows(self.positions, self.targets.astype(np.float64), self.weights)

    @cached_property
    def _sampled(self) -> Integers:
        """The first shuffled row of each group, then the second of each, and so on for a while."""
        if self.group_count == len(self):
            return self._shuffled
        groups = pd.Series(self.groups[self._shuffled])
        turn = groups.groupby(groups).cumcount().to_numpy()
        order = np.argsort(turn, kind="stable")
        return self._shuffled[order[turn[order] < _SAMPLED_PER_GROUP]]


def usable_rows(places: Positions, y: np.ndarray, weights: Floats) -> Flags:
    """Which rows can take part in a fit. Some must."""
    usable = places.placed() & pd.notna(y) & (weights > 0)
    if not usable.any():
        raise GeoKNNError("No row has a place, a value and a positive weight.")
    return usable


def notify_of_lone_labels(rows: TrainingSet) -> None:
    """Before rows are labelled from each other, say if nearly none can be. Targets are codes."""
    count = rows.targets.max() + 1
    groups_with = np.bincount(np.unique(rows.groups * count + rows.targets) % count)
    lone = int((groups_with[rows.targets] == 1).sum())
    message = (
        "{:,} of the {:,} rows have a label that no other has. Each is labelled from the others, "
        "and so wrongly. Label new places instead, or draw the regions."
    )
    notify(message, lone >= _NEARLY_ALL * len(rows), lone, len(rows))


def _group_ranks(order: Integers, groups: Integers) -> Integers:
    """For each row, how many groups come before its own when the rows are in this order."""
    ranks = np.empty_like(order)
    ranks[order] = pd.factorize(groups[order])[0]
    return ranks


def _shuffled_rows(positions: Positions, *columns: Floats) -> Integers:
    # The rows are first put in an order of their own. Sorting on a random blend of standardised
    # columns does that as well as sorting on them all.
    random = np.random.default_rng(0)
    blend = np.zeros(positions.size)
    for column in (*positions.points().T, *columns):
        share = random.uniform(1, 2)
        missing = np.isnan(column)
        known = column[~missing]
        if len(known) and np.ptp(known) > 1e-9 * np.abs(known).max() and known.std():
            blend += share * np.where(missing, share, (column - known.mean()) / known.std())
    return np.argsort(blend, kind="stable")[random.permutation(positions.size)]
