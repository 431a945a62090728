"""An estimate taken apart: its comparables, each adjusted to the place, and one correction.

The estimate is worked out again from the listed weights and values, so a table that adds up to
`predict` shows that they are the ones that it used.
"""

import numpy as np
import pandas as pd

from geoknn.arrays import Floats, sums_by
from geoknn.columns import unused_name
from geoknn.features.attributes import show_attributes
from geoknn.neighbors.index import NeighborBlock, Query
from geoknn.points.comparables import list_neighbors
from geoknn.regression.model import Regression

_BATCH = 5_000  # places at a time, since each has a row for every neighbour until it is cut
_OWN_COLUMNS = ("place", "part", "row", "metres", "weight", "value", "adjusted", "contribution")
_NO_WEIGHT = 1e-9


def all_comparables(model: Regression, query: Query) -> pd.DataFrame:
    """Every comparable, with a `trend` that holds its adjustment and the place's correction."""
    table, _, corrections = _adjusted(model, query, None)
    trend = table.pop("adjusted") - table["value"] + corrections[table["place"]]
    return table.assign(trend=trend)


def heaviest_comparables(model: Regression, query: Query, top: int) -> pd.DataFrame:
    """For each place: its `top` comparables, a row for the others, and a row for the correction."""
    firsts = range(0, max(query.positions.size, 1), _BATCH)
    parts = [_heaviest(model, query.take(slice(i, i + _BATCH)), top) for i in firsts]
    for first, part in zip(firsts, parts, strict=True):
        part["place"] += first
    return pd.concat(parts, ignore_index=True)


def _heaviest(model: Regression, query: Query, top: int) -> pd.DataFrame:
    training = model.index.training
    table, effects, corrections = _adjusted(model, query, top)
    names = [each.name for each in training.attributes]
    effect_names = [unused_name(f"{name}_effect", names) for name in ("location", *names)]
    effect_names[0] = unused_name(effect_names[0], effect_names[1:])
    table[effect_names] = effects
    if not (model.method.name == "linear" and query.positions.has_places):
        del effect_names[0]  # only a plane has a slope across the ground
    table["contribution"] = table["weight"] * table["adjusted"]
    table = table.sort_values(["place", "weight"], ascending=[True, False], kind="stable")
    is_one_row = table["row"] >= 0
    is_listed = is_one_row & (is_one_row.groupby(table["place"]).cumsum() <= top)

    listed = table[is_listed].reset_index(drop=True).astype({"row": "Int64"})
    shown = [unused_name(name, _OWN_COLUMNS) if name in _OWN_COLUMNS else name for name in names]
    values = training.positions.attributes[listed["row"].to_numpy(dtype=np.int64)]
    for name, column in zip(shown, show_attributes(training.attributes, values), strict=True):
        listed[name] = column
    others = _pooled(table[~is_listed], ["value", *effect_names, "adjusted"])
    correction = pd.DataFrame({"place": range(len(corrections)), "contribution": corrections})
    parts = {"comparable": listed, "others": others, "correction": correction}
    report = pd.concat([rows.assign(part=name) for name, rows in parts.items()])
    columns = [*_OWN_COLUMNS[:5], *shown, "value", *effect_names, "adjusted", "contribution"]
    return report.sort_values("place", kind="stable")[columns]


def _pooled(rows: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """A row for each place, with the sums of weights and contributions, and weighted means."""
    sums = rows[["weight", "contribution"]].groupby(rows["place"]).sum()
    weighted = rows[columns].mul(rows["weight"], axis=0).groupby(rows["place"]).sum()
    weight = sums["weight"].where(sums["weight"].abs() > _NO_WEIGHT)
    return sums.join(weighted.div(weight, axis=0)).reset_index()


def _adjusted(
    model: Regression, query: Query, top: int | None
) -> tuple[pd.DataFrame, Floats, Floats]:
    """The comparables; what location and then each attribute add to them; each place's correction.

    All are in the user's units. With no `top`, the effects are summed into one column.
    """
    by_attribute = top is not None
    method = model.method
    training = model.index.training
    owners = np.append([0, 0, 0], model.index.metric.encoding.owners + 1)  # of each axis
    to_columns = np.eye(1 + len(training.attributes))[owners]

    def describe(block: NeighborBlock) -> Floats:
        weights, trends = np.broadcast_arrays(*method.terms(block, model.values))
        effects = method.effects(block, model.values) @ to_columns if by_attribute else trends
        return np.column_stack([weights, effects])

    width = 1 + (to_columns.shape[1] if by_attribute else 1)
    table, effects, found = list_neighbors(
        model.index, query, method.weighting, describe, width, model.scaled_and_given, top
    )
    place, weight = table["place"].to_numpy(), table["weight"].to_numpy()
    places = query.positions.size
    known, value = found.T
    if method.name == "median":
        combined = method.predict(model.index, model.values, query)
    else:
        combined = sums_by(place, weight * (known + effects.sum(axis=1)), places)
    estimates = model.in_user_units(model.corrected(query, combined))

    if model.extrapolation is not None:
        further = np.pad(model.extrapolation.effects(query.positions), [(0, 0), (1, 0)])
        effects += (further if by_attribute else further.sum(axis=1, keepdims=True))[place]
    trends = effects.sum(axis=1)
    value = value.clip(training.targets.min())  # a pooled mean may be rounded past it
    scaled = model.scale.transform(value)
    changes = model.scale.inverse(scaled + trends) - model.scale.inverse(scaled)
    # On a log scale effects multiply, so each takes its share of the whole change.
    per_unit = np.broadcast_to(model.scale.slope(value), len(value)).copy()
    np.divide(changes, trends, out=per_unit, where=np.abs(trends) > 1e-6)
    table = table.assign(value=value, adjusted=value + changes)
    corrections = estimates - sums_by(place, weight * (value + changes), places)
    corrections[np.abs(corrections) < 1e-12 * np.abs(estimates)] = 0  # mere rounding
    return table, effects * per_unit[:, None], corrections
