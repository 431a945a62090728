"""The effect of each level of a category on the target, with all else held equal.

A level's plain mean would mislead: the cloudiest diamonds cost most, because they are the largest.
"""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import lsqr

from geoknn.columns import Floats
from geoknn.distance.attributes import Attribute
from geoknn.neighbors.positions import Positions
from geoknn.neighbors.tree import neighbourhoods

_MOST_BINS = 64
_ROWS_PER_BIN = 30
_PRIOR_ROWS = 2.0


def level_effects(
    attributes: list[Attribute], rows: Positions, targets: Floats, weights: Floats
) -> list[Floats]:
    """For each attribute, a (levels + 1, targets) table from one additive ridge model.

    The last row is for a gap. Numbers enter in bins, and places by neighbourhood.
    """
    assert rows.attributes is not None
    bins = int(np.clip(rows.size // _ROWS_PER_BIN, 2, _MOST_BINS))
    factors, sizes = [], []
    for attribute, column in zip(attributes, rows.attributes.T, strict=True):
        if attribute.is_coded and attribute.levels is not None:
            sizes.append(len(attribute.levels) + 1)
            factors.append(column.astype(np.int64) % sizes[-1])
        else:
            sizes.append(bins + 1)
            factors.append((pd.Series(column).rank(pct=True) * bins).to_numpy(dtype=np.int64))
    if rows.lon is not None:
        factors.append(neighbourhoods(Positions(rows.lon, rows.lat).points(), 2 * _ROWS_PER_BIN))
        sizes.append(factors[-1].max() + 1)
    starts = np.cumsum([0, *sizes])
    columns = (np.column_stack(factors) + starts[:-1]).ravel()
    roots = np.sqrt(weights / (weights.mean() or 1))
    design = sparse.csr_array(
        (np.repeat(roots, len(sizes)), columns, np.arange(rows.size + 1) * len(sizes)),
        shape=(rows.size, starts[-1]),
    )
    centred = (targets - roots**2 @ targets / rows.size) * roots[:, None]
    solved = [lsqr(design, each, _PRIOR_ROWS**0.5, 1e-10, 1e-10)[0] for each in centred.T]
    return np.split(np.column_stack(solved), starts[1:-1])
