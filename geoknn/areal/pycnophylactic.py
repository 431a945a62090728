"""The areal method: a smooth surface whose mean over each area is the published value.

On the scale that suits the figures, the *linear predictor* at a place is

    k-NN smooth of the nodes' (trend + offset of their area) + effects of the place's covariates
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar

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
from geoknn.arrays import Flags, Floats, Integers
from geoknn.features.target import Bounds, TargetScale
from geoknn.neighbors.index import NeighborIndex, Weighting
from geoknn.neighbors.positions import Positions
from geoknn.neighbors.sites import RowValues
from geoknn.saving.records import Record, Recorded, require


class PycnophylacticSurface(Recorded):
    """Fitted to `values`, which are NaN for areas that are not observed.

    The user's `addresses`, if any, are the first rows of the mesh's support. `bounds` gives the
    limits, once it is told whether attributes are in use and whether the figures are rough.

    Attributes
    ----------
    unexplained : (areas,), the values on their `scale`, less the covariates' effects.
    explained_within : the variance of those effects within areas.
    """

    keeps_means = True

    STORED: ClassVar = {
        "scale": "scale",
        "bounds": "_bounds",
        "steps": "_steps",
        "unexplained": "unexplained",
        "explained_within": "explained_within",
    }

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
        self._attach(mesh.index, mesh.weighting, addresses)
        self.explained_within = 0.0
        numbers = None
        if addresses is not None and (addresses.table is not None or try_density):
            numbers = addresses.as_numbers(addresses.table)
            if try_density:
                numbers[DENSITY.name] = addresses.density.at(addresses.support.positions)
            self._choose_effects(mesh, values, population, addresses, numbers)
            numbers = numbers.reindex(range(len(mesh.support.area)))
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

    @property
    def uses_density(self) -> bool:
        """Whether one of its covariates is how densely people live."""
        return any(covariate.name is DENSITY.name for covariate, _ in self._effects)

    @property
    def attributes(self) -> list[Any]:
        """The names of its other covariates."""
        return [each.name for each, _ in self._effects if each.name is not DENSITY.name]

    @property
    def attribute_types(self) -> dict[Any, str]:
        """The type that a file's column is to be read as, for each of those."""
        known = self._addresses.attributes if self._addresses else {}
        return {name: known[name].dtype for name in self.attributes}

    def nodes_record(self) -> Record:
        """What all the surfaces on one mesh share."""
        nodes = self._index.positions
        places = {"longitude": nodes.lon, "latitude": nodes.lat}
        return places | {"weight": self._index.sites.weights, "neighbors": self._weighting}

    def record(self) -> Record:
        effects = [
            each.record()
            | {"attribute": None if each.name is DENSITY.name else each.name, "slopes": slopes}
            for each, slopes in self._effects
        ]
        at_nodes = self._at_sites[self._index.sites.site_of_row, 0]
        return super().record() | {"at_nodes": at_nodes, "effects": effects}

    @classmethod
    def all_from(
        cls, records: list[Record], nodes: Record, addresses: Addresses | None
    ) -> list[PycnophylacticSurface]:
        """The surfaces with these records, on the nodes of a `nodes_record`."""
        index = NeighborIndex(Positions(nodes["longitude"], nodes["latitude"]), nodes["weight"])
        weighting = Weighting(**nodes["neighbors"])
        require(0 < weighting.k <= len(index.sites), "k and the nodes")
        return [cls.from_record(each, index, weighting, addresses) for each in records]

    def rebuild(
        self,
        record: Record,
        index: NeighborIndex,
        weighting: Weighting,
        addresses: Addresses | None,
    ) -> None:
        self._attach(index, weighting, addresses)
        self.scale = TargetScale(**record["scale"])
        self._bounds = Bounds(**record["bounds"])
        self._at_sites = index.sites.means(record["at_nodes"])
        for effect in record["effects"]:
            covariate = Covariate.from_record(effect)
            covariate.name = DENSITY.name if effect["attribute"] is None else effect["attribute"]
            self._effects.append((covariate, effect["slopes"]))

    def predict(self, places: Positions, area: Integers, table: pd.DataFrame | None) -> Floats:
        """Estimates at places in or near an `area`. What `table` lacks comes from the support."""
        if table is not None and self._addresses is not None:
            table = self._addresses.as_numbers(table[table.columns.intersection(self.attributes)])
        return self._response(self._linear_predictor(places, area, table))[0]

    def _attach(
        self, index: NeighborIndex, weighting: Weighting, addresses: Addresses | None
    ) -> None:
        self._index = index
        self._weighting = weighting
        self._addresses = addresses
        self._effects: list[tuple[Covariate, Floats]] = []  # each with its features' slopes

    @cached_property
    def _at_addresses(self) -> dict[Any, RowValues]:
        """Each attribute's effect at the places of the support."""
        addresses = self._addresses
        assert addresses is not None
        numbers = addresses.as_numbers(addresses.table)
        area = addresses.support.area
        return {
            each.name: RowValues(each.effect(numbers[each.name].to_numpy(), area, slopes))
            for each, slopes in self._effects
            if each.name is not DENSITY.name  # which is read at each place
        }

    @cached_property
    def _bare(self) -> Flags:
        """The areas that hold none of the addresses."""
        assert self._addresses is not None
        return self._addresses.support.totals(len(self._steps)) == 0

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
            total += covariate.effect(numbers[covariate.name].to_numpy(), support.area, each)
        within = total - support.means(mesh.size, total)[support.area]
        self.explained_within = float(np.average(within**2, weights=support.weight))


def _noise(values: Floats, standard_errors: Floats, nearest: Integers) -> Floats:
    """Each area's sampling variance, over the variance that an area's width of distance adds."""
    variances = np.nan_to_num(standard_errors) ** 2
    if not variances.any():
        return variances
    per_width = np.nanmean((values[nearest] - values[:, None]) ** 2)
    return variances / (per_width or 1)
