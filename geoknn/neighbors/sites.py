"""How the fitted rows make up the sites that the search finds.

Rows at the same position form one *site*, which is searched once. To leave rows out, the search
swaps a site for its *remainder*: the same site less those rows.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from geoknn.arrays import Floats, Integers, ranges, sums_by
from geoknn.neighbors._kernels.passes import Swaps
from geoknn.neighbors._kernels.tree import Tree
from geoknn.parallel import take_rows


class Sites:
    """The sites of a tree, with their rows. Site i holds ``members[starts[i]:starts[i + 1]]``.

    Attributes
    ----------
    weights : (rows,)
    masses : (sites,), the summed weights of each site's rows.
    """

    def __init__(self, tree: Tree, members: Integers, starts: Integers, weights: Floats) -> None:
        self.tree = tree
        self.members = members
        self.starts = starts
        self.weights = weights
        self.masses = self.sums(weights)

    def __len__(self) -> int:
        return len(self.masses)

    @cached_property
    def site_of_row(self) -> Integers:
        """The site of each row."""
        sites = np.empty_like(self.members)
        sites[self.members] = np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))
        return sites

    @cached_property
    def heaviest_first(self) -> Integers:
        """`members`, with each site's in order of weight."""
        return np.lexsort((-self.weights, self.site_of_row))

    @cached_property
    def mean_weight(self) -> float:
        """The average row's weight."""
        return float(self.weights.mean())

    def sums(self, values: Floats) -> Floats:
        """Each site's sum of its rows' values, from (rows, ...) to (sites, ...)."""
        ordered = take_rows(values, self.members)
        has_duplicates = len(self.starts) <= len(ordered)
        return np.add.reduceat(ordered, self.starts[:-1]) if has_duplicates else ordered

    def means(self, values: Floats) -> Floats:
        """Each site's weighted mean, from (rows,) or (rows, V) to (sites, V)."""
        columns = values.reshape(len(values), -1)
        if len(self.starts) > len(values):  # every row is a site
            return take_rows(columns, self.members)
        return self.sums(columns * self.weights[:, None]) / self.masses[:, None]

    def whole(self, sites: Integers) -> Integers:
        """For each of these sites, the one that it is a remainder of, or else itself."""
        return sites

    def removed_from(self, remainders: Integers) -> tuple[Integers, Integers]:
        """For each row that one of these remainders lacks: which remainder, and the row."""
        return remainders[:0], remainders[:0]


class SitesWithRemainders(Sites):
    """The sites, and then a remainder for each *part*, a group's rows at a site, that is not all.

    Attributes
    ----------
    groups : (rows,), which rows are left out together.
    part_of_row : (rows,), with the parts in order of group.
    shared : the parts that have a remainder, in the remainders' order.
    swaps : the same facts, as the search takes them.
    """

    def __init__(self, sites: Sites, groups: Integers) -> None:
        self.groups = groups
        self.site_of_row = sites.site_of_row
        keys = groups * len(sites) + sites.site_of_row
        keys, self.part_of_row, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        group_of_part, site_of_part = np.divmod(keys, len(sites))
        self.shared = np.flatnonzero(sizes < sites.tree.rows[site_of_part])
        self._part_members = np.argsort(self.part_of_row, kind="stable")
        self._part_starts = np.append(0, np.cumsum(sizes))
        self._whole = np.append(np.arange(len(sites)), site_of_part[self.shared])
        rows = sites.tree.rows[self._whole]
        rows[len(sites) :] -= sizes[self.shared]
        remainders = np.full(len(keys), -1)
        remainders[self.shared] = np.arange(len(sites), len(rows))
        # One more group, with no parts, is for places that leave nothing out.
        first_part = np.searchsorted(group_of_part, np.arange(groups.max() + 3))
        self.swaps = Swaps(first_part, site_of_part, remainders)
        self.group_sizes = np.bincount(groups, minlength=len(first_part) - 1)
        tree = sites.tree._replace(rows=rows)
        super().__init__(tree, sites.members, sites.starts, sites.weights)

    def groups_of(self, rows: Integers) -> Integers:
        """The group of each row, and the empty group for -1."""
        return np.where(rows < 0, len(self.group_sizes) - 1, self.groups[rows])

    def sums(self, values: Floats) -> Floats:
        totals = super().sums(values)
        site = self.swaps.sites[self.shared]
        columns = values.reshape(len(values), -1).T
        by_part = np.column_stack([sums_by(self.part_of_row, column) for column in columns])
        parts = pd.DataFrame(by_part[self.shared])
        # Earlier parts plus later parts. Subtracting from the total would leave a trace of a
        # huge value in the very estimate that must not see it.
        others = np.zeros(parts.shape)
        for step in (1, -1):
            before = parts[::step].groupby(site[::step]).shift(fill_value=0.0)
            others[::step] += before.groupby(site[::step]).cumsum().to_numpy()
        return np.concatenate([totals, others.reshape(-1, *values.shape[1:])])

    def whole(self, sites: Integers) -> Integers:
        return self._whole[sites]

    def removed_from(self, remainders: Integers) -> tuple[Integers, Integers]:
        parts = self.shared[remainders - (len(self.starts) - 1)]
        which, members = ranges(self._part_starts[parts], self._part_starts[parts + 1])
        return which, self._part_members[members]


class RowValues:
    """A value for each fitted row, with summaries by site that are made once and not per block."""

    def __init__(self, rows: np.ndarray) -> None:
        self.rows = rows
        self._summaries: dict[object, tuple[Sites, Any]] = {}

    def by_site(self, sites: Sites, summarise: Callable[[Sites, Any], Any] = Sites.means) -> Any:
        """``summarise(sites, rows)``. Only the latest is kept, so that old trees can be freed."""
        key = summarise, type(sites)
        kept = self._summaries.get(key)
        if kept is None or kept[0] is not sites:
            kept = self._summaries[key] = sites, summarise(sites, self.rows)
        return kept[1]
