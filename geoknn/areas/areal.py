"""The areal method: a smooth surface whose mean over each area is the published value."""

from typing import Any

import numpy as np
import pandas as pd

from geoknn.areas.attributes import Attribute, is_scattered
from geoknn.areas.mesh import Mesh
from geoknn.areas.offsets import solve_offsets
from geoknn.areas.options import Options
from geoknn.areas.scale import limits_for
from geoknn.areas.selection import choose
from geoknn.areas.trend import Kriging
from geoknn.columns import Floats, Integers
from geoknn.neighbors.sites import Positions


class ArealSurface:
    """A trend, the attributes' effects and an offset an area, which keep each area's mean.

    `values` is NaN for areas that lend nothing. `table` holds the attributes of the user's
    addresses, which are the first rows of the mesh's support.
    """

    def __init__(
        self,
        mesh: Mesh,
        values: Floats,
        population: Floats,
        table: pd.DataFrame | None,
        options: Options,
    ) -> None:
        self._mesh = mesh
        table = pd.DataFrame() if table is None else table.reset_index(drop=True)
        lending = np.isfinite(values)
        kriging = Kriging(mesh, lending, population)
        nugget = self._choose(kriging, values, population, table)
        self._limits = limits_for(
            values, options.bounds, attributes=bool(self._effects), density=options.kind == "count"
        )
        levels = self._link.levels(values)
        reach = np.ptp(levels[lending]) or 1.0
        for attribute, slopes in self._effects:
            levels = levels - attribute.means @ slopes
        support, nodes = mesh.support, mesh.nodes
        trend = kriging.trend(levels, nugget)
        # Each area starts at its own level, and takes from the trend only its shape.
        start = np.where(lending, levels, nodes.means(mesh.size, trend))
        shape = trend - nodes.means(mesh.size, trend)[nodes.area]
        self._set_nodes(start[nodes.area] + mesh.trust * shape, np.zeros(mesh.size))
        before = self._levels(
            support.positions, support.area, table.reindex(range(len(support.area)))
        )
        offsets, steps = solve_offsets(mesh, before, self._response, values, reach)
        self._set_nodes((start + offsets)[nodes.area] + mesh.trust * shape, steps)

    @property
    def attributes(self) -> list[Any]:
        """The attributes that are in use."""
        return [attribute.name for attribute, _ in self._effects]

    def __call__(self, places: Positions, area: Integers, table: pd.DataFrame | None) -> Floats:
        """Estimates at places that are in or near an `area`, with their attributes if known."""
        return self._response(self._levels(places, area, table))[0]

    def _choose(
        self, kriging: Kriging, values: Floats, population: Floats, table: pd.DataFrame
    ) -> float:
        mesh = self._mesh
        addresses = mesh.support.take(slice(len(table)))
        attributes = [Attribute(name, table[name], addresses, mesh.centres) for name in table]
        scattered = np.array([is_scattered(each, table, addresses) for each in attributes], bool)
        described = np.isfinite(values) & (addresses.totals(mesh.size) > 0)
        if attributes and described.any():
            kriging = Kriging(mesh, described, population)
        features = np.column_stack([np.empty((mesh.size, 0)), *(a.means for a in attributes)])
        widths = [attribute.means.shape[1] for attribute in attributes]
        attribute_of = np.repeat(np.arange(len(attributes)), widths)
        choice = choose(kriging.contrasts(), values, features, attribute_of, scattered)
        self._link = choice.link
        effects = ((each, choice.slopes[attribute_of == i]) for i, each in enumerate(attributes))
        self._effects = [(attribute, slopes) for attribute, slopes in effects if slopes.any()]
        return choice.nugget

    def _set_nodes(self, levels: Floats, steps: Floats) -> None:
        self._site_levels, self._steps = self._mesh.sites.site_means(levels[:, None]), steps

    def _levels(self, places: Positions, area: Integers, table: pd.DataFrame | None) -> Floats:
        levels = self._mesh.smooth(self._site_levels, places) + self._steps[area]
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
