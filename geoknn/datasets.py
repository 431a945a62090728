"""Example data from California and Paris. Sources and licences are in ``data/README.md``."""

import os
from importlib.resources import as_file, files
from pathlib import Path
from typing import NamedTuple

import geopandas as gpd
import pandas as pd
lazy import pooch

from geoknn.errors import GeoKNNError, import_extra
from geoknn.io.reading import read


class Paris(NamedTuple):
    """The 80 quartiers of Paris with their census figures, and every address in the city."""

    quartiers: gpd.GeoDataFrame
    addresses: gpd.GeoDataFrame


class _Download(NamedTuple):
    url: str
    sha256: str | None


_QUARTIERS = _Download(
    "https://raw.githubusercontent.com/riatelab/magrit/91c760584db9264cf7f2b08f08e90b3b9c11a047"
    "/src/public/dataset/quartiers_paris.geojson",
    "5e013848b8a6b1fec8e10e9698a3dbabe1f3537abbc10fc873ebf88a52c1636f",
)
_CENSUS = _Download(
    "https://raw.githubusercontent.com/joelgombin/spReapportion"
    "/32d39246f55fd132e0fd033025c296cab5b9ee9e/data/RP_2011_CS8_Paris.rda",
    "d3a19454b1e49874babe0559d5660c8aaa8604e6b91fb64aab88087f788af69c",
)
# The publisher updates this file in place, so it has no fixed checksum.
_ADDRESSES = _Download(
    "https://adresse.data.gouv.fr/data/ban/adresses/latest/csv/adresses-75.csv.gz", None
)
_CATEGORIES = {"C11_POP15P": "adults", "C11_POP15P_CS3": "managers", "C11_POP15P_CS6": "workers"}


def load_california() -> gpd.GeoDataFrame:
    """Load the 20,640 block groups of California's 1990 census.

    Returns
    -------
    GeoDataFrame
        A point for each, with its median house value, income, rooms and population.

    Examples
    --------
    >>> load_california().median_house_value.median()
    np.float64(179700.0)
    """
    return _bundled("california_housing.csv")


def load_california_counties() -> gpd.GeoDataFrame:
    """Load the outlines of California's 58 counties.

    Returns
    -------
    GeoDataFrame
        Polygons, with `id` and `name`.

    Examples
    --------
    >>> len(load_california_counties())
    58
    """
    return _bundled("california_counties.geojson")


def load_san_francisco() -> gpd.GeoDataFrame:
    """Load the 610 block groups of San Francisco in the 1990 census.

    Returns
    -------
    GeoDataFrame
        Polygons, with `code`, `population`, `households`, `median_house_value` and `median_rent`.

    Examples
    --------
    >>> load_san_francisco().population.sum()
    np.int64(723959)
    """
    return _bundled("san_francisco_block_groups.geojson")


def load_paris() -> gpd.GeoDataFrame:
    """Load the 20 arrondissements of Paris.

    Returns
    -------
    GeoDataFrame
        Polygons, with their population in two years, and its change in percent.

    Examples
    --------
    >>> list(load_paris().columns)
    ['code', 'name', 'population_2017', 'population_2023', 'population_change', 'geometry']
    """
    areas = _bundled("paris_arrondissements.geojson")
    change = 100 * (areas.population_2023 / areas.population_2017 - 1)
    areas.insert(areas.columns.get_loc("geometry"), "population_change", change)
    return areas


def fetch_paris() -> Paris:
    """Download the quartiers and addresses of Paris (4 MB), or take them from the cache.

    Files found in ``$GEOKNN_DATA/downloads`` are used instead. This needs the ``paris`` extra.

    Returns
    -------
    Paris
        `quartiers` and `addresses`. The quartiers have `code`, `name`, `adults` (aged 15 and over
        in 2011), `managers`, `workers` and `managers_share`.

    Examples
    --------
    >>> quartiers, addresses = fetch_paris()  # doctest: +SKIP
    """
    rdata = import_extra("rdata", "paris")
    outlines, census, addresses = map(_fetch, (_QUARTIERS, _CENSUS, _ADDRESSES))
    (iris,) = rdata.read_rda(census).values()
    return Paris(_quartiers(read(outlines), iris), read(addresses))


def _quartiers(outlines: gpd.GeoDataFrame, iris: pd.DataFrame) -> gpd.GeoDataFrame:
    # An IRIS code starts with its quartier's. The outlines' own c_quinsee numbers them otherwise.
    totals = iris.groupby(iris.IRIS.str[:7])[list(_CATEGORIES)].sum().astype("int64")
    code = (7_510_000 + 100 * outlines.c_ar + outlines.c_qu).astype(str)
    quartiers = outlines.assign(code=code, name=outlines.l_qu)
    quartiers = quartiers.join(totals.rename(columns=_CATEGORIES), on="code")
    quartiers["managers_share"] = quartiers.managers / quartiers.adults
    columns = ["code", "name", *_CATEGORIES.values(), "managers_share", "geometry"]
    return quartiers[columns].sort_values("code", ignore_index=True)


def _bundled(name: str) -> gpd.GeoDataFrame:
    with as_file(files("geoknn.data") / name) as path:
        return read(path)


def _fetch(download: _Download) -> Path:
    name = download.url.rpartition("/")[2]
    folder = os.environ.get("GEOKNN_DATA")
    if folder and (local := Path(folder, "downloads", name)).is_file():
        return local

    cache = pooch.Pooch(
        pooch.os_cache("geoknn"), "", {name: download.sha256}, urls={name: download.url}
    )
    level = pooch.get_logger().level
    pooch.get_logger().setLevel("WARNING")
    try:
        return Path(cache.fetch(name))
    except OSError as error:
        raise GeoKNNError(
            f"Could not download {download.url} into {cache.abspath}. Check the network."
        ) from error
    except ValueError as error:
        raise GeoKNNError(
            f"{download.url} did not send the expected file. Try again, or from another network."
        ) from error
    finally:
        pooch.get_logger().setLevel(level)
