"""What the area model gives for some places. Arrays have a column for each of V figures."""

from typing import NamedTuple

import numpy as np

from geoknn.arrays import Floats, Integers

STATUSES = ("inside", "filled", "outside", "too_far", "no_place")
INSIDE, FILLED, OUTSIDE, TOO_FAR, NO_PLACE = range(len(STATUSES))


class Prediction(NamedTuple):
    """What the areas say at some places."""

    area: Integers  # (n,): the row of the area that holds each place, or -1
    raw: Floats  # (n, V), as are the next two
    estimate: Floats
    status: np.ndarray  # positions in STATUSES
    deviation: Floats  # of the estimate's error; with no columns unless it was asked for
    ceiling: Floats  # what the true figure cannot pass; likewise
