"""The areal method: a smooth surface whose mean over each area is the published value.

On the scale that suits the figures, the *linear predictor* at a place is

    k-NN smooth of the nodes' (trend + offset of their area) + effects of the place's covariates
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from geoknn.areal.addresses import Addresses
from geoknn.areal.covariates import Covariate, between_share_by_chance
from geoknn.areal.density import DENSITY
from geoknn.areal.kriging import AreaKriging
from geoknn.areal.mesh import Mesh
from geoknn.areal.offsets import solve_offsets
from geoknn.areal.selection import FOR_A_DOUBTFUL_COVARIATE, FOR_DENSITY_ALONE, choose
from geoknn.areal.shape import lent_values, starting_values
from geoknn.arrays import Floats, Integers
from geoknn.features.target import Bounds
from geoknn.neighbors.positions import Positions
from geoknn.neighbors.sites import RowValues


class PycnophylacticSurface:
    """Fitted to `values`, which are NaN for areas that are not observed.

    The user's `addresses`, if any, are the first rows of the mesh's support. `bounds` gives the
    limits, once it is told whether attributes are in use and whether the figures are rough.

    Attributes
    ----------
    unexplained : (areas,), the values on their `scale`, less the covariates' effects.
    explained_within : the variance of those effects within areas.
    """

    keeps_means = True

    def __init__(
        self,
        mesh: Mesh,
        values: Floats,
        standard_errors: Floats,
        population: Floats,
        addresses: Addresses | None,
        bounds: Callable[[bool, bool], Bounds],
        try_density: bool,
    ) -> None:
        self._index = mesh.index
        self._weighting = mesh.weighting
        self._addresses = addresses
        self._effects: list[tuple[Covariate, Floats]] = []  # each with its features' slopes
        self._at_addresses: dict[Any, RowValues] = {}  # each attribute's effect
        self.explained_within = 0.0
        numbers = None
        if addresses is not None and (addresses.table is not None or try_density):
            numbers = addresses.as_numbers(addresses.table)
            if try_density:
                numbers[DENSITY.name] = addresses.density.at(addresses.support.positions)
            self._choose_effects(mesh, values, population, addresses, numbers)
            self._bare = addresses.support.totals(mesh.size) == 0
            numbers = numbers.reindex(range(len(mesh.support.area)))
        names = [covariate.name for covariate, _ in self._effects]
        self.uses_density = DENSITY.name in names
        self.attributes = [name for name in names if name is not DENSITY.name]
        kriging = AreaKriging(mesh, np.isfinite(values), population)
        if not self._effects:
            self.scale, _, _, self._own_variance = choose(kriging.contrasts(), values)
        self._bounds = bounds(bool(self._effects), self._own_variance > 0.5)
        self.highest = self._bounds.high + self._bounds.above

        scaled = self.scale.transform(values)
        spread = np.nanmax(scaled) - np.nanmin(scaled) or 1.0
        scaled -= sum(covariate.means @ slopes for covariate, slopes in self._effects)
        self.unexplained = lent = scaled
        if not self._effects and np.nanmin(values) > 0:  # a figure may be extreme only as a ratio
            logs = np.log(values)
            lent = self.scale.transform(values * np.exp(lent_values(logs, kriging.nearest) - logs))
        lent = lent_values(lent, kriging.nearest)
        start = starting_values(
            mesh,
            lent,
            kriging.trend(
                lent, _noise(lent, standard_errors / self.scale.slope(values), kriging.nearest)
            ),
            kriging.nearest,
            self._own_variance,
        )
        # The surface as it stands without offsets, from which to solve for them.
        self._at_sites = mesh.index.sites.means(start)
        self._steps = np.nan_to_num(scaled - lent)
        before = self._linear_predictor(mesh.support.positions, mesh.support.area, numbers)
        offsets, steps = solve_offsets(
            mesh, before, self._response, values, spread, self._steps != 0
        )
        self._steps += steps
        self._at_sites = mesh.index.sites.means(start + offsets[mesh.nodes.area])

    def predict(self, places: Positions, area: Integers, table: pd.DataFrame | None) -> Floats:
        """Estimates at places in or near an `area`. What `table` lacks comes from the support."""
        if table is not None and self._addresses is not None:
            table = self._addresses.as_numbers(table[table.columns.intersection(self.attributes)])
        return self._response(self._linear_predictor(places, area, table))[0]

    def _linear_predictor(
        self, places: Positions, area: Integers, numbers: pd.DataFrame | None
    ) -> Floats:
        predictor = self._index.mean(places, self._at_sites, self._weighting)[:, 0]
        predictor += self._steps[area]
        for covariate, slopes in self._effects:
            if numbers is not None and covariate.name in numbers:
                predictor += covariate.effect(numbers[covariate.name].to_numpy(), area, slopes)
                continue
            assert self._addresses is not None
            if covariate.name is DENSITY.name:
                effect = covariate.effect(self._addresses.density.at(places), area, slopes)
            else:
                effect = self._addresses.nearest(places, self._at_addresses[covariate.name])
            predictor += np.where(self._bare[area], (covariate.means @ slopes)[area], effect)
        return predictor

    def _response(self, predictor: Floats) -> tuple[Floats, Floats]:
        values = self.scale.inverse(predictor)
        bounded, slopes = self._bounds.apply(values)
        return bounded, slopes * self.scale.slope(values)

    def _choose_effects(
        self,
        mesh: Mesh,
        values: Floats,
        population: Floats,
        addresses: Addresses,
        numbers: pd.DataFrame,
    ) -> None:
        """Learn the covariates' slopes from the areas that have both a value and addresses."""
        support = addresses.support
        described = np.isfinite(values) & (support.totals(mesh.size) > 0)
        if not described.any():
            return
        attributes = addresses.attributes | {DENSITY.name: DENSITY}
        covariates = [
            Covariate(attributes[name], column.to_numpy(), support, mesh.centres.positions)
            for name, column in numbers.items()
        ]
        # One that is the same all over each area could only bring back the choropleth.
        covariates = [each for each in covariates if 0 < each.between_share < 0.999]
        contrasts = AreaKriging(mesh, described, population).contrasts()
        features = [covariate.means for covariate in covariates]
        given = numbers.drop(columns=DENSITY.name, errors="ignore")
        chance = between_share_by_chance(given, support) if given.shape[1] else 0.0
        penalties = [
            FOR_DENSITY_ALONE * (len(covariates) == 1)
            + FOR_A_DOUBTFUL_COVARIATE * (not addresses.is_weighted)
            if each.name is DENSITY.name
            else FOR_A_DOUBTFUL_COVARIATE * (each.between_share < 2 * chance)
            for each in covariates
        ]
        self.scale, slopes, _, self._own_variance = choose(contrasts, values, features, penalties)
        self._effects = [(covariates[i], each) for i, each in slopes.items()]
        total = np.zeros(len(support.area))
        for covariate, each in self._effects:
            effect = covariate.effect(numbers[covariate.name].to_numpy(), support.area, each)
            if covariate.name is not DENSITY.name:  # which is read at each place
                self._at_addresses[covariate.name] = RowValues(effect)
            total += effect
        within = total - support.means(mesh.size, total)[support.area]
        self.explained_within = float(np.average(within**2, weights=support.weight))


def _noise(values: Floats, standard_errors: Floats, nearest: Integers) -> Floats:
    """Each area's sampling variance, over the variance that an area's width of distance adds."""
    variances = np.nan_to_num(standard_errors) ** 2
    if not variances.any():
        return variances
    per_width = np.nanmean((values[nearest] - values[:, None]) ** 2)
    return variances / (per_width or 1)
