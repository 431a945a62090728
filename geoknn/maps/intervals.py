"""How sure a map's estimates are: intervals at its places, and over its surface."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from geoknn.areal.model import AreaModel
from geoknn.arrays import Floats, ratio
from geoknn.base import SpatialModel
from geoknn.errors import GeoKNNError, Option, notify, withheld_notices
from geoknn.maps.options import MapOptions
from geoknn.maps.picture import Ends, Intervals, Picture
from geoknn.maps.scales import margin_scale
from geoknn.maps.typical import as_points

_SAMPLED_CELLS = 48  # along the land's side: enough to find the range of the margins


def level_for(model: SpatialModel, options: MapOptions, at: Any = None) -> float | None:
    """The level to ask a model for, or None if it has too few rows to vouch for such intervals.

    It is tried at the first of `at`, or else at a point where the model was fitted.
    """
    place = as_points(*model.footprint().points()[:1].T) if at is None else at[:1]
    with withheld_notices() as usual:
        model.predict_frame(place)
    with suppress(GeoKNNError), withheld_notices() as notices:
        model.predict_frame(place, options.level)
        # An area model's notices are about its bounds, and it raises if it has too few areas.
        if isinstance(model, AreaModel) or notices.keys() <= usual.keys():
            return options.level
    message = "There are too few rows for {}, so the map has no intervals."
    notify(message, options.interval is not None, Option("interval", options.interval))
    return None


def columns_in(results: pd.DataFrame, model: SpatialModel, kind: str) -> Floats:
    """One kind of column from `predict_frame`, such as "low", with shape (n, bands)."""
    names = [f"{band.name}_{kind}" for band in model.bands_]
    return results[names if set(names) <= set(results.columns) else [kind]].to_numpy(dtype=float)


@dataclass
class IntervalLayer:
    """A model's intervals at one `level`, for a picture whose values are `factors` times its own.

    If errors `are_relative`, as those of prices are, a margin is a percentage of its estimate.
    """

    model: SpatialModel
    level: float
    factors: Any = 1
    are_relative: bool = False

    def add_to_dots(
        self, picture: Picture, results: pd.DataFrame | None, notes: tuple[str, str] = ("", "")
    ) -> None:
        """Give each view its intervals, with those in the `predict_frame` of its dots, if any."""
        ends = None if results is None else self._ends(results)[1]
        for i, view in enumerate(picture.views):
            at_dots = ends and Ends(*(each[:, i] for each in ends))
            view.intervals = Intervals(f"{self._percent} interval", at_dots, notes=notes)

    def add_to_surface(self, picture: Picture) -> None:
        """After `add_to_dots`, give the picture intervals everywhere, and a scale for them."""
        picture.reaches = self._reaches
        sampled = picture.sampled(self._all_ends, _SAMPLED_CELLS)[1]
        name = f"Margin of error at {self._percent}"
        if self.are_relative:
            name += ", as a share of the estimate"
        for view, ends in zip(picture.views, np.split(sampled, len(picture.views)), strict=True):
            if (intervals := view.intervals) is None:
                continue
            low, high, margin = np.c_[ends.reshape(3, -1), intervals.at_dots or np.empty((3, 0))]
            intervals.scale = margin_scale(margin, name, None if self.are_relative else view.scale)
            lowest, highest = np.fmin.reduce(low), np.fmax.reduce(high)
            intervals.limits = 0 if lowest == 0 else None, highest if highest in (1, 100) else None

    @property
    def _percent(self) -> str:
        return f"{100 * self.level:g}%"

    def _ends(self, results: pd.DataFrame) -> tuple[Floats, Ends]:
        """The estimates and their intervals, each with shape (n, bands)."""
        kinds = "estimate", "low", "high"
        estimate, low, high = (self.factors * columns_in(results, self.model, k) for k in kinds)
        margin = np.maximum(estimate - low, high - estimate)
        if self.are_relative:
            margin = 100 * ratio(margin, estimate)
        return estimate, Ends(low, high, margin)

    def _at(self, lon: Floats, lat: Floats) -> tuple[Floats, Ends]:
        model = self.model
        takes_degrees = model.crs is None and model.coordinates == "auto"
        places = np.column_stack([lon, lat]) if takes_degrees else as_points(lon, lat)  # slower
        with withheld_notices():
            return self._ends(model.predict_frame(places, self.level))

    def _all_ends(self, lon: Floats, lat: Floats) -> Floats:
        return np.stack(self._at(lon, lat)[1], axis=2).reshape(len(lon), -1)

    def _reaches(self, lon: Floats, lat: Floats) -> Floats:
        """These vary less than the ends themselves, so a coarser grid holds them."""
        estimate, (low, high, margin) = self._at(lon, lat)
        return np.stack([estimate - low, high - estimate, margin], axis=2).reshape(len(lon), -1)
