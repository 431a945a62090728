"""Giving each figure its surface, by either method and within its bounds."""

from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd

from geoknn.areal.addresses import columns_of
from geoknn.areal.areas import PolygonAreas
from geoknn.areal.bounds import (
    BoundsOption,
    bounds_for,
    ceiling_of,
    is_share,
    limits_of,
    refuse_if_past_ceiling,
)
from geoknn.areal.centroids import CentroidSurface
from geoknn.areal.figures import Figures
from geoknn.areal.mesh import Mesh
from geoknn.areal.pycnophylactic import PycnophylacticSurface
from geoknn.columns import has_column
from geoknn.errors import Option, notify, sample_of
from geoknn.geometry.places import Places

_UNUSED = "Unused attribute(s), which explain nothing more of {!r} here: {}."
_BY_DENSITY = "How densely people live explains part of {!r}, and was used. To ignore it, set {}."


class SurfaceFitter:
    """Sets the `surfaces` of some `figures`, which have these `names`."""

    def __init__(
        self, figures: Figures, names: list[str], attributes: list[Any], bounds: BoundsOption
    ) -> None:
        self._figures = figures
        self._names = names
        self._attributes = attributes
        self._bounds = bounds
        self._are_shares = [
            not figures.are_counts and is_share(name, y, figures.multiplier, bool(attributes))
            for name, y in zip(names, figures.targets.T, strict=True)
        ]

    def fit_areal(self, n_neighbors: int | str, try_density: bool) -> None:
        """Surfaces that keep each polygon's mean."""
        figures = self._figures
        addresses = figures.addresses
        support = addresses.support if addresses else None
        mesh = Mesh(cast(PolygonAreas, figures.areas), support, figures.population, n_neighbors)
        figures.support = figures.support if addresses else mesh.support
        figures.surfaces = [
            PycnophylacticSurface(mesh, y, errors, figures.weights, addresses, bounds, try_density)
            for y, errors, bounds in self._columns()
        ]
        self._review()

    def fit_centroids(self, n_neighbors: int | str, areas: Places) -> None:
        """Surfaces through a point in each area, with its own attributes or its support's."""
        figures = self._figures
        addresses = figures.addresses
        table = pd.DataFrame(index=range(figures.size))
        for name in self._attributes:
            if addresses is None or addresses.table is None or has_column(areas, name):
                table[name] = columns_of(areas, [name], "areas")[name]
            else:
                table[name] = addresses.support.typical(figures.size, addresses.table[name])
        centres = figures.areas.centres.positions
        figures.surfaces = []
        for y, errors, bounds in self._columns():
            weights = figures.weights / (1 + errors**2 / (np.nanvar(y) or np.inf))
            within = bounds(bool(self._attributes))
            figures.surfaces.append(
                CentroidSurface(centres, y, weights, table, within, n_neighbors)
            )
        self._review()

    def limits(self) -> list[tuple[float, float]]:
        """For each figure, what no true value can pass."""
        columns = zip(self._figures.targets.T, self._are_shares, strict=True)
        return [limits_of(y, self._bounds, is_capped) for y, is_capped in columns]

    def _columns(self) -> list[tuple[Any, Any, Any]]:
        """For each figure: its targets, their standard errors, and what gives its bounds."""
        figures = self._figures
        columns = zip(figures.targets.T, figures.standard_errors.T, self._are_shares, strict=True)
        return [
            (y, errors, partial(bounds_for, y, self._bounds, figures.are_counts, is_capped))
            for y, errors, is_capped in columns
        ]

    def _review(self) -> None:
        """Say what each surface draws on, and refuse one that may have passed a ceiling."""
        figures = self._figures
        may_be_shares = not figures.are_counts and figures.multiplier is None
        for column, (name, surface) in enumerate(zip(self._names, figures.surfaces, strict=True)):
            unused = [each for each in self._attributes if each not in surface.attributes]
            notify(_UNUSED, len(unused), name, sample_of(unused))
            notify(_BY_DENSITY, surface.uses_density, name, Option("density", False))
            values = figures.targets[:, column]
            if (
                may_be_shares
                and isinstance(self._bounds, str)
                and surface.highest > ceiling_of(values)
            ):
                estimates = figures.at_support[:, column]
                refuse_if_past_ceiling(name, values, estimates, figures.support.weight)
