"""From attributes to axes: missing values filled and flagged, and categories target-encoded."""

from typing import ClassVar

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import lsqr

from geoknn.arrays import Flags, Floats, Integers
from geoknn.features.attributes import Attribute
from geoknn.features.training import FOLDS, TrainingSet
from geoknn.neighbors._kernels.tree import neighborhoods
from geoknn.saving.records import Record, Recorded

ALL_FOLDS = -1
"""In place of a fold: the encoding that was learned from every row."""

# Bins are as many as leave each with enough rows for a steady mean.
_ROWS_PER_BIN = 30
_MOST_BINS = 64
_PRIOR_ROWS = 2.0  # each effect is shrunk as if this many more rows showed none


class Encoding(Recorded):
    """Turns attribute values into axes with nothing missing.

    Each attribute has an axis of its own: its number, or its category's code. With `targets`
    (rows, t) to learn from, a number that is ever missing also gets an axis that flags it, and a
    categorical column gets t axes on which categories with a like effect lie close. These are
    cross-fitted: learned again without each of the `folds`, so that no row meets its own target.

    Attributes
    ----------
    owners : (axes,), the attribute that each axis comes from.
    coded, dated : (axes,), which axes hold codes, and which hold days.
    """

    STORED: ClassVar = {
        "fills": "fills",
        "flagged_attributes": "flagged",
        "encoded_attributes": "learned",
        "range": "_range",
        "category_effects_by_fold": "effects",
        "attribute_of_axis": "owners",
        "is_coded_axis": "coded",
        "is_dated_axis": "dated",
    }

    def __init__(
        self, training: TrainingSet, targets: Floats | None = None, folds: Integers | None = None
    ) -> None:
        self.attributes = training.attributes
        values = training.positions.attributes
        coded = training.coded
        medians = pd.DataFrame(values).median().fillna(0) if self.attributes else 0
        self.fills = np.where(coded, -1, medians)
        self.flagged: list[int] = []
        self.learned: list[int] = []
        if targets is not None:
            self.flagged = np.flatnonzero(np.isnan(values).any(axis=0) & ~coded).tolist()
            self.learned = [i for i, each in enumerate(self.attributes) if each.kind == "learn"]
        # What is learned is flat past the range, and a stray value must not stretch it.
        self._range = None if targets is None else (training.ranges.low, training.ranges.high)
        self.effects: dict[int, list[Floats]] = {}
        if targets is not None and folds is not None and self.learned:
            filled = np.where(np.isnan(values), self.fills, values)
            for fold in (ALL_FOLDS, *range(FOLDS)):
                self.effects[fold] = _effects(training, filled, targets, folds != fold)
        learned = np.repeat(self.learned, 0 if targets is None else targets.shape[1])
        self.owners = np.r_[np.arange(len(coded)), self.flagged, learned].astype(np.int64)
        self.coded = np.append(coded, np.zeros(len(self.owners) - len(coded), dtype=bool))
        self.dated = np.zeros(len(self.owners), dtype=bool)
        self.dated[: len(coded)] = training.ranges.dated

    def rebuild(self, record: Record, attributes: list[Attribute]) -> None:
        self.attributes = attributes

    def axes(self, values: Floats, fold: int = ALL_FOLDS) -> Floats:
        """The (n, axes) array for attribute values, with the effects learned without `fold`."""
        missing = np.isnan(values)
        if self._range is not None:
            values = np.fmin(np.fmax(values, self._range[0]), self._range[1])
        filled = np.where(missing, self.fills, values)
        effects = [self.effects[fold][i][filled[:, i].astype(np.int64)] for i in self.learned]
        return np.hstack([filled, missing[:, self.flagged], *effects])


def _effects(training: TrainingSet, values: Floats, targets: Floats, used: Flags) -> list[Floats]:
    """For each attribute, a (categories + 1, t) table from one additive ridge model.

    The last row is for a missing value. Numbers enter in bins, and places by neighbourhood.
    A category's plain mean would mislead: the cloudiest diamonds cost most, as they are largest.
    """
    rows = len(training)
    positions = training.positions
    bins = int(np.clip(rows // _ROWS_PER_BIN, 2, _MOST_BINS))
    factors, sizes = [], []
    for attribute, column in zip(training.attributes, values.T, strict=True):
        if attribute.is_coded and attribute.categories is not None:
            sizes.append(len(attribute.categories) + 1)
            factors.append(column.astype(np.int64) % sizes[-1])
        else:
            sizes.append(bins + 1)
            factors.append((pd.Series(column).rank(pct=True) * bins).to_numpy(dtype=np.int64))
    if positions.has_places:
        factors.append(neighborhoods(positions.with_attributes(None).points(), 2 * _ROWS_PER_BIN))
        sizes.append(factors[-1].max() + 1)
    starts = np.cumsum([0, *sizes])
    columns = (np.column_stack(factors) + starts[:-1]).ravel()
    weights = training.weights * used
    roots = np.sqrt(weights / (weights.mean() or 1))
    one_hot = np.repeat(roots, len(sizes)), columns, np.arange(rows + 1) * len(sizes)
    design = sparse.csr_array(one_hot, shape=(rows, starts[-1]))
    centred = (targets - roots**2 @ targets / rows) * roots[:, None]
    solved = [lsqr(design, each, _PRIOR_ROWS**0.5, atol=1e-10, btol=1e-10)[0] for each in centred.T]
    return np.split(np.column_stack(solved), starts[1:-1])
