"""Which rows are one sale: those that the user says are, and those that repeat a place and a value.

Grades, labels, counts and capped values repeat at a place by chance, and are separate observations.
Taking them for one would turn 90 ones and 10 zeros into a mean of 0.5.
"""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from geoknn.arrays import Flags, Floats, Integers, sums_by
from geoknn.errors import GeoKNNError, Option
from geoknn.features.training import TrainingSet
from geoknn.parallel import sort_on_threads

_COINCIDENCE = 0.02  # a repeat that is less likely than this by chance is no coincidence
_CHANCE_BLENDS = 1e-3  # among millions of rows, up to this share have another's blend by chance
_FEW_MIXED = 0.1  # as a share of the places that chance would give several values
_PLACEHOLDER = re.compile(
    r"(?i)\s*(0+(\.0)?|-1(\.0)?|-?9+|[-?.]*|n/?a|nan|none|null|unknown|missing)\s*"
)
_PLACEHOLDER_ROWS = 3  # times the usual group's
_LARGEST_GROUP = 5_000


def as_groups(groups: Any, rows: int) -> Integers:
    """A number for each row's group. A row with none is a group of its own."""
    if groups is None:
        return np.arange(rows)
    if np.ndim(groups) != 1 or len(groups) != rows:
        message = "{} needs one id for each of the {:,} rows, but has the shape {}."
        raise GeoKNNError(message, Option("groups"), rows, np.shape(groups))
    codes, ids = pd.factorize(without_placeholders(groups))
    return np.where(codes < 0, len(ids) + np.arange(rows), codes)


def without_placeholders(ids: Any) -> pd.Series:
    """Ids, with None for a blank, and for a word such as "unknown" that far too many rows share."""
    ids = pd.Series(np.asarray(ids, dtype=object))
    counts = ids.value_counts()
    common = counts.index[counts > _PLACEHOLDER_ROWS * counts.median()]
    unknown = [each for each in common if _PLACEHOLDER.fullmatch(str(each))]
    return ids.mask(ids.isin([*unknown, "", " "]), None)


def with_repeats_grouped(training: TrainingSet, are_labels: bool) -> TrainingSet:
    """The same rows, with those that repeat a place and a value joined into groups."""
    positions = training.positions
    if positions.has_places and _has_no_repeats(training):
        return training
    place = distinct_rows(positions.lon, positions.lat)
    site = distinct_rows(place, *positions.attributes.T) if training.attributes else place
    place = place if positions.has_places else site
    value = distinct_rows(training.targets)
    repeat = distinct_rows(place, value)
    is_rare = not are_labels and _chance_of_repeat(place, value, repeat) < _COINCIDENCE
    rows = len(training)
    sales = np.select(
        [is_rare | _are_copies(place, value), _are_copies(site, value)],
        [repeat, rows + site],
        2 * rows + np.arange(rows),
    )
    return replace(training, groups=joined(training.groups, sales))


def counted_once(training: TrainingSet) -> TrainingSet:
    """The rows with each group's weight shared among them, and exact copies merged into one."""
    if training.fewest_others == len(training) - 1:
        return training
    copy = distinct_rows(_group_sites(training), training.targets)
    merged = training.take(first_rows(copy))
    return replace(merged, weights=sums_by(copy, training.weights / training.group_sizes))


def check_group_sizes(training: TrainingSet) -> None:
    """Refuse a group so large that searching past it, for each of its rows, would take hours."""
    if len(training) - training.fewest_others <= _LARGEST_GROUP:
        return
    sizes = np.bincount(training.groups[first_rows(_group_sites(training))])
    if sizes.max() > _LARGEST_GROUP:
        row = training.rows[np.argmax(training.groups == sizes.argmax())] + 1
        raise GeoKNNError(
            f"Row {row} is in a group of {sizes.max():,} different rows, and the most is "
            f"{_LARGEST_GROUP:,}. An id should name one sale. Leave it empty where it is unknown.",
            row=int(row),
        )


def distinct_rows(*columns: np.ndarray) -> Integers:
    """A number for each combination of the columns' values, from 0 in order of appearance.

    >>> distinct_rows(np.array([7, 7, 7]), np.array([np.nan, 1, np.nan]))
    array([0, 1, 0])
    """
    numbers = pd.factorize(columns[0], use_na_sentinel=False)[0]
    for column in columns[1:]:
        codes, values = pd.factorize(column, use_na_sentinel=False)
        numbers = pd.factorize(numbers * len(values) + codes)[0]
    return numbers


def first_rows(numbers: Integers, count: int = 0) -> Integers:
    """The first row that has each number from 0, or -1; for at least `count` numbers."""
    rows = len(numbers)
    first = np.full(max(int(numbers.max()) + 1, count), rows)
    np.minimum.at(first, numbers, np.arange(rows))
    return np.where(first < rows, first, -1)


def _group_sites(training: TrainingSet) -> Integers:
    """A number for each group's rows that have the same place and attributes."""
    positions = training.positions
    return distinct_rows(training.groups, positions.lon, positions.lat, *positions.attributes.T)


def _has_no_repeats(training: TrainingSet) -> bool:
    """A quick proof that no two rows share a place and a value, by sorting a blend of the three."""
    lon, lat, y = training.positions.lon, training.positions.lat, training.targets

    def blends() -> Floats:
        return y * (np.e / (np.ptp(y) or 1)) + lon + np.pi * lat

    ordered = blends()
    sort_on_threads(ordered)
    shared = ordered[1:][ordered[1:] == ordered[:-1]]
    if not 0 < len(shared) <= _CHANCE_BLENDS * len(y):
        return not len(shared)
    rows = pd.Series(blends()).isin(shared).to_numpy()
    return bool(distinct_rows(lon[rows], lat[rows], y[rows]).max() + 1 == rows.sum())


def _are_copies(place: Integers, value: Integers) -> Flags:
    """The rows at places with one value, if chance would have given far more places several."""
    mixed = np.bincount(place, value != value[first_rows(place)][place]) > 0
    agreement = ((np.bincount(value) / len(value)) ** 2).sum()  # of two rows picked at random
    expected = (1 - agreement ** (np.bincount(place) - 1)).sum()
    return ~mixed[place] & (mixed.sum() < _FEW_MIXED * expected)


def _chance_of_repeat(place: Integers, value: Integers, repeat: Integers) -> np.ndarray:
    """For each row: the values at its place, times the share of those elsewhere that equal its."""
    first = first_rows(repeat)
    here = np.bincount(place[first])[place]
    elsewhere = len(first) - here
    equal = np.bincount(value[first])[value] - 1
    return np.where(elsewhere > 0, here * equal / np.maximum(elsewhere, 1), 1.0)


def joined(one: Integers, other: Integers) -> Integers:
    """Groups in which rows are together if they are so in either, directly or through others."""
    other = other + one.max() + 1
    links = coo_array((np.ones(len(one), dtype=bool), (one, other)), (other.max() + 1,) * 2)
    return distinct_rows(connected_components(links, directed=False)[1][one])
