"""Shapes for areas that are known only as points."""

import numpy as np
import shapely

from geoknn.columns import Floats


def voronoi_cells(x: Floats, y: Floats, land: np.ndarray) -> np.ndarray:
    """The part of the land that is nearest to each of some distinct points. Some are empty."""
    outline = shapely.union_all(shapely.make_valid(land, method="structure", keep_collapsed=False))
    if len(x) == 1:
        return np.array([outline])
    points = shapely.multipoints(np.c_[x, y])
    cells = shapely.get_parts(shapely.voronoi_polygons(points, extend_to=outline, ordered=True))
    shapely.prepare(outline)
    cut = ~shapely.contains_properly(outline, cells)
    # Four points on a circle, as on any lattice, can give a cell that touches itself.
    cells[cut] = shapely.buffer(shapely.intersection(shapely.convex_hull(cells[cut]), outline), 0)
    return cells
