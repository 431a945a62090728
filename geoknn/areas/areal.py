"""The areal method: a smooth surface whose mean over each area is the published value.

On the link's scale, the level at a place is

    k-NN smooth of the nodes' (trend + offset of their area) + effects of the place's attributes
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from geoknn.areas.addresses import Addresses
from geoknn.areas.attributes import Features, scattered
from geoknn.areas.mesh import Mesh
from geoknn.areas.offsets import solve_offsets
from geoknn.areas.options import Options
from geoknn.areas.scale import limits_for
from geoknn.areas.selection import Choice, choose
from geoknn.areas.support import ratio
from geoknn.areas.trend import Kriging
from geoknn.columns import Floats, Integers
from geoknn.neighbors.positions import Positions

_USUAL_STRAYING = 0.05  # census figures stray from the trend by more, and smooth ones by far less


class Effect(NamedTuple):
    """An attribute in use, with a slope for each of its features."""

    attribute: Features
    slopes: Floats


class ArealSurface:
    """Fitted to `values`, which are NaN for areas that lend nothing.

    The user's `addresses`, if any, are the first rows of the mesh's support.
    """

    def __init__(
        self,
        mesh: Mesh,
        values: Floats,
        population: Floats,
        addresses: Addresses | None,
        options: Options,
    ) -> None:
        self._sites, self._weighting = mesh.sites, mesh.weighting
        kriging = Kriging(mesh, np.isfinite(values), population)
        self._effects: list[Effect] = []
        choice = table = None
        if addresses is not None and addresses.table is not None:
            choice, self._effects = _choose_effects(mesh, values, population, addresses)
            table = addresses.numbers.reindex(range(len(mesh.support.area)))
        if choice is None or not self._effects:
            choice = choose(kriging.contrasts(), values)
        self._link = choice.link
        self._limits = limits_for(values, options, attributes=bool(self._effects))
        levels = self._link.levels(values)
        reach = np.nanmax(levels) - np.nanmin(levels) or 1.0
        levels -= sum(attribute.means @ slopes for attribute, slopes in self._effects)

        start = _starting_levels(mesh, levels, kriging.trend(levels))
        self._set_levels(start, np.zeros(mesh.size))
        before = self._levels(mesh.support.positions, mesh.support.area, table)
        offsets, steps = solve_offsets(mesh, before, self._response, values, reach)
        self._set_levels(start + offsets[mesh.nodes.area], steps)

    @property
    def attributes(self) -> list[Any]:
        """The names of the attributes in use."""
        return [effect.attribute.name for effect in self._effects]

    def __call__(self, places: Positions, area: Integers, table: pd.DataFrame | None) -> Floats:
        """Estimates at places in or near an `area`, with their attributes as numbers if known."""
        return self._response(self._levels(places, area, table))[0]

    def _set_levels(self, at_nodes: Floats, steps: Floats) -> None:
        self._at_sites, self._steps = self._sites.site_means(at_nodes[:, None]), steps

    def _levels(self, places: Positions, area: Integers, table: pd.DataFrame | None) -> Floats:
        levels = self._sites.mean(places, self._at_sites, self._weighting)[0][:, 0]
        levels += self._steps[area]
        for attribute, slopes in self._effects:
            if table is None:
                levels += (attribute.means @ slopes)[area]
            else:
                levels += attribute.effect(table[attribute.name].to_numpy(), area, slopes)
        return levels

    def _response(self, levels: Floats) -> tuple[Floats, Floats]:
        values, link_slopes = self._link.values(levels)
        limited, slopes = self._limits.apply(values)
        return limited, slopes * link_slopes


def _starting_levels(mesh: Mesh, levels: Floats, trend: Floats) -> Floats:
    """At the nodes: each area's own level, and as much of the trend's shape as can be trusted.

    People who crowd into a corner pull their area's figure off the trend. So crowding casts
    doubt on the trend, but only as far as the figures do stray from it.
    """
    nodes = mesh.nodes
    expected = nodes.means(mesh.size, trend)
    shape = trend - expected[nodes.area]
    strays = ratio((levels - expected) ** 2, nodes.means(mesh.size, shape**2))
    straying = np.nanmedian(strays) if np.isfinite(strays).any() else 0
    doubt = mesh.crowding * min(straying / _USUAL_STRAYING, 1)
    return np.where(np.isnan(levels), expected, levels)[nodes.area] + shape / (1 + doubt)


def _choose_effects(
    mesh: Mesh, values: Floats, population: Floats, addresses: Addresses
) -> tuple[Choice | None, list[Effect]]:
    """Learn the attributes' slopes from the areas that have both a value and addresses."""
    support, table = addresses.support, addresses.numbers
    described = np.isfinite(values) & (support.totals(mesh.size) > 0)
    if not described.any():
        return None, []
    attributes = [
        Features(kind, table[name].to_numpy(), support, mesh.centres.positions)
        for name, kind in addresses.kinds.items()
    ]
    # One that is the same all over each area could only bring back the choropleth.
    attributes = [attribute for attribute in attributes if 0 < attribute.between_share < 0.999]
    contrasts = Kriging(mesh, described, population).contrasts()
    features = [attribute.means for attribute in attributes]
    choice = choose(contrasts, values, features, scattered(attributes, table, support))
    return choice, [Effect(attributes[i], slopes) for i, slopes in choice.slopes.items()]
