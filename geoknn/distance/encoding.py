"""From attributes to axes: gaps filled and flagged, and levels given places of their own."""

import numpy as np
import pandas as pd

from geoknn.columns import Flags, Floats, Integers
from geoknn.distance.attributes import Attribute
from geoknn.distance.levels import level_effects
from geoknn.neighbors.positions import Positions

FOLDS = 5


class Encoding:
    """Turns attribute values into axes with no gaps.

    Each attribute has an axis of its own: its number, or its level's code. With `targets` to learn
    from, a number with gaps also gets an axis that flags them, and a category gets axes on which
    levels with a like effect lie close. Those are learned again without each fold of rows, so that
    no row is ever judged by positions that have seen its own target.
    """

    def __init__(
        self,
        attributes: list[Attribute],
        rows: Positions,
        weights: Floats | None = None,
        targets: Floats | None = None,
        folds: Integers | None = None,
    ) -> None:
        self.attributes = attributes
        values = np.empty((rows.size, 0)) if rows.attributes is None else rows.attributes
        coded = np.array([each.is_coded for each in attributes], dtype=bool)
        self.fills = np.where(
            coded, -1, pd.DataFrame(values).median().fillna(0) if attributes else 0
        )
        self.flagged = np.flatnonzero(np.isnan(values).any(axis=0) & ~coded & (targets is not None))
        self.placed = [i for i, each in enumerate(attributes) if each.kind == "learn"]
        self.effects: dict[int | None, list[Floats]] = {None: []}
        if self.placed and targets is not None and weights is not None:
            filled = rows._replace(attributes=np.where(np.isnan(values), self.fills, values))
            for fold in (None, *range(FOLDS)):
                effects = level_effects(attributes, filled, targets, weights * (folds != fold))
                self.effects[fold] = [effects[i] for i in self.placed]
        else:
            self.placed = []
        learned = np.repeat(self.placed, 0 if targets is None else targets.shape[1])
        self.owners = np.r_[np.arange(len(attributes)), self.flagged, learned].astype(np.int64)
        self.coded: Flags = np.append(coded, np.zeros(len(self.owners) - len(coded), dtype=bool))

    def axes(self, values: Floats, fold: int | None = None) -> Floats:
        """The (n, axes) array for attribute values, with level positions blind to `fold`."""
        gaps = np.isnan(values)
        filled = np.where(gaps, self.fills, values)
        tables = zip(self.placed, self.effects[fold], strict=True)
        positions = [table[filled[:, i].astype(np.int64)] for i, table in tables]
        return np.hstack([filled, gaps[:, self.flagged], *positions])


def split_by_fold(folds: Integers | None, rows: Integers) -> list[tuple[int | None, Integers]]:
    """Fitted rows by the fold whose level positions are blind to them, as positions in `rows`.

    The fold is None for rows, marked -1, that the positions were not learned from.
    """
    if folds is None:
        return [(None, np.arange(len(rows)))]
    parts = ((int(fold), np.flatnonzero(folds[rows] == fold)) for fold in np.unique(folds[rows]))
    return [(None if fold < 0 else fold, part) for fold, part in parts]
