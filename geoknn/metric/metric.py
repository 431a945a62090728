"""What each attribute is worth in metres."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from geoknn.arrays import Floats
from geoknn.columns import find_column
from geoknn.errors import GeoKNNError, Option
from geoknn.features.attributes import Attribute
from geoknn.features.encoding import ALL_FOLDS, Encoding
from geoknn.features.training import TrainingSet
from geoknn.metric.warps import Curve
from geoknn.neighbors.index import NeighborIndex
from geoknn.neighbors.positions import Positions
from geoknn.saving.records import Record, Recorded
from geoknn.validation import LARGEST, as_values

SCALES = ("learn", "standard", "minmax", "none")
NORMS = ("euclidean", "manhattan", "cosine")
ONE_SPOT = 1e-3
"""Places that spread over fewer metres than this cannot give attributes a unit."""


@dataclass(frozen=True)
class Metric(Recorded):
    """Puts attributes on axes measured in metres, beside the place."""

    encoding: Encoding
    rates: Floats  # (axes,): metres for one unit of the axis, after any curve
    origin: Floats | float = 0.0
    curves: tuple[Curve, ...] = ()
    norm: str = "euclidean"
    length: float = 1.0  # for cosine, the radius of the sphere that rows are put on

    STORED: ClassVar = {
        "encoding": "encoding",
        "metres_per_unit": "rates",
        "origin": "origin",
        "curves": "curves",
        "norm": "norm",
        "radius": "length",
    }

    def rebuild(self, record: Record, attributes: list[Attribute]) -> None:
        vars(self)["encoding"] = Encoding.from_record(record["encoding"], attributes)

    @property
    def caps(self) -> Floats:
        """The most that a difference counts on each axis: one step, between categories."""
        return np.where(self.encoding.coded, self.rates, np.inf)

    def apply(self, rows: Positions, fold: int = ALL_FOLDS) -> Positions:
        """The rows with their attributes in metres."""
        if not len(self.rates):
            return rows
        axes = self._scaled(rows.attributes, fold)
        if self.norm == "cosine":
            numeric = ~self.encoding.coded
            lengths = np.linalg.norm(axes[:, numeric], axis=1, keepdims=True)
            axes[:, numeric] *= self.length / np.where(lengths > 0, lengths, 1)
        return rows.with_attributes(axes)

    def index(self, training: TrainingSet, fold: int) -> NeighborIndex:
        """The rows, arranged for search under this metric."""
        return NeighborIndex(**self.index_arguments(training, fold))

    def index_arguments(self, training: TrainingSet, fold: int) -> dict[str, Any]:
        """What a `NeighborIndex` of the rows takes."""
        return {
            "positions": self.apply(training.positions, fold),
            "weights": training.weights,
            "groups": training.groups,
            "caps": self.caps,
            "manhattan": self.norm == "manhattan",
        }

    def table(self, values: Floats) -> pd.DataFrame:
        """For each attribute, a typical difference among `values`, and its worth in metres."""
        records = {}
        for i, attribute in enumerate(self.encoding.attributes):
            if attribute.is_coded:
                effects = self._scaled(values)[:, self.encoding.owners == i][:, 1:]
                # Two random rows differ, in variance, by twice that of one.
                metres = np.sqrt(self.rates[i] ** 2 + 2 * effects.var(axis=0).sum())
                records[attribute.name] = ("category", np.nan, metres, np.nan)
                continue
            low, high = _typical_pair(values[:, i])
            pair = np.repeat(values[:1], 2, axis=0)
            pair[:, i] = low, high
            metres = np.ptp(self._scaled(pair)[:, i])
            per_unit = metres / (high - low) if high > low else 0.0
            records[attribute.name] = (attribute.kind, high - low, metres, per_unit)
        columns = ["kind", "typical_difference", "metres", "metres_per_unit"]
        table = pd.DataFrame(list(records.values()), index=list(records), columns=columns)
        return table.rename_axis("attribute").sort_values("metres", ascending=False, kind="stable")

    def _scaled(self, values: Floats, fold: int = ALL_FOLDS) -> Floats:
        axes = self.encoding.axes(values, fold)
        for axis, (knots, heights) in enumerate(self.curves):
            axes[:, axis] = np.interp(axes[:, axis], knots, heights)
        return (axes - self.origin) * self.rates


def fixed_metric(training: TrainingSet, scales: str | Mapping[Any, float], norm: str) -> Metric:
    """A metric with nothing learned. A unit of "standard" or "minmax" is the places' own."""
    encoding = Encoding(training)
    if not training.attributes:
        return Metric(encoding, np.empty(0))
    axes = encoding.axes(training.positions.attributes)
    rates = np.ones(axes.shape[1])
    origin: Floats | float = 0.0
    if isinstance(scales, Mapping):
        rates = _given_rates(scales, [each.name for each in training.attributes])
    elif scales != "none":
        places = training.positions.with_attributes(None).points()
        if scales == "standard":
            metres = np.sqrt(places.var(axis=0).sum() / 2)  # of one of the ground's two axes
            spread, origin = axes.std(axis=0), axes.mean(axis=0)
        else:
            metres = np.ptp(places, axis=0).max()
            spread, origin = np.ptp(axes, axis=0), axes.min(axis=0)
        varies = (np.ptp(axes, axis=0) > 0) & ~encoding.coded
        rates = (metres if metres > ONE_SPOT else 1.0) / np.where(varies, spread, 1)
    numbers = ((axes - origin) * rates)[:, ~encoding.coded]
    length = float(np.sqrt((numbers**2).sum(axis=1).mean()))
    return Metric(encoding, rates, origin, norm=norm, length=length)


def _given_rates(scales: Mapping[Any, float], names: list[Any]) -> Floats:
    given = {find_column(names, name): rate for name, rate in scales.items()}
    for name in names:
        if not (isinstance(given.get(name), Real) and 0 <= given[name] <= LARGEST):
            message = "{} must give {!r} its metres per unit, from 0 to {:g}."
            raise GeoKNNError(message, Option("scales"), name, LARGEST, column=name)
    return as_values([given[name] for name in names], len(names), Option("scales"))


def _typical_pair(values: Floats) -> tuple[float, float]:
    """The quartiles; or, where most rows share one value, the extremes."""
    known = values[~np.isnan(values)]
    if not len(known):
        return 0.0, 0.0
    lowest, low, high, highest = np.quantile(known, [0, 0.25, 0.75, 1], method="nearest")
    return (low, high) if high > low else (lowest, highest)
