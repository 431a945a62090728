"""Small inputs that the tests of maps share."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from matplotlib.colors import to_rgb

AWKWARD = ["{{7*7}}", "{%", "${1+1}", "a`b", "C:\\2019", "</script>", "<b>X</b>", "L'Haÿ"]
PHONE = {"width": 390, "height": 844, "touch": True}


def strip(values, west=2.0, south=48.0, side=0.1, **columns):
    boxes = [
        shapely.box(west + side * i, south, west + side * (i + 1), south + side)
        for i in range(len(values))
    ]
    return gpd.GeoDataFrame({"value": values, **columns}, geometry=boxes, crs=4326)


def sales(count=150, seed=0):
    """Homes over 7 km, and prices that rise with their size and toward the east."""
    rng = np.random.default_rng(seed)
    homes = pd.DataFrame({"lon": rng.uniform(2, 2.1, count), "lat": rng.uniform(48, 48.1, count)})
    homes = homes.assign(floor_area=rng.integers(30, 150, count)).round(5)
    prices = homes.floor_area * (2000 + 30_000 * (homes.lon - 2)) * rng.lognormal(0, 0.05, count)
    return homes, prices.round().rename("price")


def number(text):
    """The first number in a page's text."""
    return float(text.split()[0].replace("−", "-").replace(",", "").replace("$", "").strip("%"))


def colour_of(value, scale):
    return pytest.approx(to_rgb(scale.colours[scale.shades(np.array([value]))[0]]), abs=0.03)
