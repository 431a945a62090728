"""An outline for places that come with none."""

import numpy as np
import shapely
from shapely.affinity import scale

from geoknn.columns import Floats


def hull(places: Floats) -> shapely.Geometry:
    """A concave hull of the places with a margin, drawn where a degree is as wide as it is tall."""
    turn = np.sort(places[:, 0] % 360)
    gaps = np.diff(turn, append=turn[0] + 360)
    seam = turn[gaps.argmax()] + gaps.max() / 2 - 360
    places = east_of(seam, places)
    squeeze = max(np.cos(np.radians(np.median(places[:, 1]))), 0.1)
    flat = places * (squeeze, 1)
    width = max(np.ptp(flat, axis=0).max(), 1e-3)
    # Thinned to a grid much finer than the margin, since the hull's cost grows with the places.
    flat = np.unique(np.round(flat @ [1, 1j] * 512 / width)) * width / 512
    shape = shapely.concave_hull(shapely.multipoints(np.column_stack([flat.real, flat.imag])), 0.3)
    shape = shape.buffer(width * max(0.02, 0.25 / np.sqrt(len(flat))))
    return scale(shape, 1 / squeeze, origin=(0, 0)) & shapely.box(seam, -90, seam + 360, 90)


def east_of(west: float, places: Floats) -> Floats:
    """Places (n, 2) with their longitudes in the turn that starts at `west`."""
    return np.column_stack([(places[:, 0] - west) % 360 + west, places[:, 1]])
