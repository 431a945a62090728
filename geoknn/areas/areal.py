"""The areal method: a smooth surface whose mean over each area is the published value.

On the link's scale, the level at a place is

    k-NN smooth of the nodes' (trend + offset of their area) + effects of the place's attributes
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from geoknn.areas.attributes import Attribute, scattered
from geoknn.areas.mesh import Mesh
from geoknn.areas.offsets import solve_offsets
from geoknn.areas.options import Options
from geoknn.areas.scale import limits_for
from geoknn.areas.selection import Choice, choose
from geoknn.areas.trend import Kriging
from geoknn.columns import Floats, Integers
from geoknn.neighbors.positions import Positions


class Effect(NamedTuple):
    """An attribute in use, with a slope for each of its features."""

    attribute: Attribute
    slopes: Floats


class ArealSurface:
    """Fitted to `values`, which are NaN for areas that lend nothing.

    `table` holds the attributes of the user's addresses, the first rows of the mesh's support.
    """

    def __init__(
        self,
        mesh: Mesh,
        values: Floats,
        population: Floats,
        table: pd.DataFrame | None,
        options: Options,
    ) -> None:
        self._sites, self._weighting = mesh.sites, mesh.weighting
        kriging = Kriging(mesh, np.isfinite(values), population)
        self._effects: list[Effect] = []
        choice = None
        if table is not None:
            choice, self._effects = _choose_effects(mesh, values, population, table)
            table = table.reset_index(drop=True).reindex(range(len(mesh.support.area)))
        if choice is None or not self._effects:
            choice = choose(kriging.contrasts(), values)
        self._link = choice.link
        self._limits = limits_for(values, options, attributes=bool(self._effects))
        levels = self._link.levels(values)
        reach = np.nanmax(levels) - np.nanmin(levels) or 1.0
        levels -= sum(attribute.means @ slopes for attribute, slopes in self._effects)

        # Each area starts at its own level, and takes only its shape from the trend.
        nodes, trend = mesh.nodes, kriging.trend(levels)
        expected = nodes.means(mesh.size, trend)
        start = np.where(np.isnan(levels), expected, levels)[nodes.area]
        start += mesh.trust * (trend - expected[nodes.area])
        self._set_levels(start, np.zeros(mesh.size))
        before = self._levels(mesh.support.positions, mesh.support.area, table)
        offsets, steps = solve_offsets(mesh, before, self._response, values, reach)
        self._set_levels(start + offsets[nodes.area], steps)

    @property
    def attributes(self) -> list[Any]:
        """The names of the attributes in use."""
        return [effect.attribute.name for effect in self._effects]

    def __call__(self, places: Positions, area: Integers, table: pd.DataFrame | None) -> Floats:
        """Estimates at places that are in or near an `area`, with their attributes if known."""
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
                levels += attribute.effect(table[attribute.name], area, slopes)
        return levels

    def _response(self, levels: Floats) -> tuple[Floats, Floats]:
        values, link_slopes = self._link.values(levels)
        limited, slopes = self._limits.apply(values)
        return limited, slopes * link_slopes


def _choose_effects(
    mesh: Mesh, values: Floats, population: Floats, table: pd.DataFrame
) -> tuple[Choice | None, list[Effect]]:
    """Learn the attributes' slopes from the areas that have both a value and addresses."""
    addresses = mesh.support.take(slice(len(table)))
    described = np.isfinite(values) & (addresses.totals(mesh.size) > 0)
    if not described.any():
        return None, []
    attributes = [Attribute(name, table[name], addresses, mesh.centres.positions) for name in table]
    # One that is the same all over each area could only bring back the choropleth.
    attributes = [attribute for attribute in attributes if 0 < attribute.between_share < 0.999]
    contrasts = Kriging(mesh, described, population).contrasts()
    features = [attribute.means for attribute in attributes]
    choice = choose(contrasts, values, features, scattered(attributes, table, addresses))
    return choice, [Effect(attributes[i], slopes) for i, slopes in choice.slopes.items()]
