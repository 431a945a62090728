"""Maps of the example data, and a page that links them."""

from collections.abc import Callable
from html import escape
from pathlib import Path

import numpy as np
from sklearn.model_selection import train_test_split

from geoknn import datasets
from geoknn.classification.gaussian import GaussianClassifier
from geoknn.errors import GeoKNNError, withheld_notices
from geoknn.io.outputs import replacing
from geoknn.io.paths import expanded
from geoknn.maps.compare import compare_map
from geoknn.maps.estimate import estimate_map
from geoknn.maps.page import Page, asset
from geoknn.maps.region import region_map
from geoknn.regression.estimator import GeoKNNRegressor

_CENSUS = "US Census 1990, from Pace and Barry 1997"
_ISLANDS = "060750179029"  # one block group, which is strewn across the bay
_BAY_AREA = (
    *("Alameda", "Contra Costa", "Marin", "Napa", "San Francisco"),
    *("San Mateo", "Santa Clara", "Solano", "Sonoma"),
)


def write_demo(
    folder: str | Path, full: bool = False, report: Callable[[str], object] = print
) -> Path:
    """Write each map as a page and a picture, and return the path of their index page.

    Only `full` needs the network, once: it adds the map of every address in Paris.
    `report` is given a line about each map.
    """
    folder = expanded(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise GeoKNNError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    cards = []
    for draw in MAPS if full else MAPS[1:]:
        with withheld_notices():  # They are about our data, not the user's.
            page = draw()
            name = draw.__name__
        page.save(folder / f"{name}.html")
        page.save(folder / f"{name}.png")
        title = page.picture.title
        subtitle = page.picture.options.subtitle or ""
        report(f"{name}.html: {subtitle}")
        cards.append(
            asset("card.html").format(name=name, title=escape(title), about=escape(subtitle))
        )
    with replacing(folder / "index.html") as draft:
        draft.write_text(asset("index.html").replace("{cards}", "".join(cards)), encoding="utf-8")
    return folder / "index.html"


def paris() -> Page:
    """A rate, kept over the addresses of each area, with a search box."""
    quartiers, addresses = datasets.fetch_paris()
    return compare_map(
        quartiers.assign(managers_share=100 * quartiers.managers_share),
        "managers_share",
        value_name="Managers and professionals, share of people aged 15 and over",
        population="adults",
        support=addresses,
        at=addresses,
        at_name=["numero", "rep", "nom_voie"],
        units="%",
        title="Where the managers of Paris live",
        subtitle=f"The census of 80 quartiers, estimated at {len(addresses):,} addresses",
        source="INSEE census 2011; APUR; Base Adresse Nationale",
    )


def paris_population() -> Page:
    """A change, on a diverging scale."""
    return compare_map(
        datasets.load_paris(),
        "population_change",
        population="population_2017",
        units="%",
        title="Paris is losing residents",
        subtitle="Change from 2017 to 2023 by arrondissement, weighted by population",
        source="INSEE; IGN",
    )


def san_francisco() -> Page:
    """Real block groups, with two values and some gaps."""
    groups = datasets.load_san_francisco()
    groups = groups[groups.code != _ISLANDS]
    return compare_map(
        groups,
        ["median_rent", "median_house_value"],
        population="households",
        value_name=["Median monthly rent", "Median house value"],
        units="$",
        title="What a home cost in San Francisco in 1990",
        subtitle=f"Rents and house values in the {len(groups)} census block groups of the mainland",
        source="US Census 1990, which capped rents at $1,001 and house values at $500,001",
    )


def california() -> Page:
    """Areas that are known only as points."""
    groups = datasets.load_california()
    return compare_map(
        groups,
        "median_house_value",
        population="population",
        max_distance=None,
        outline=datasets.load_california_counties(),
        units="$",
        title="California’s costliest homes hug the coast",
        subtitle=f"House values in {len(groups):,} block groups in 1990, smoothed by location",
        source=_CENSUS,
    )


def california_prices() -> Page:
    """Estimates from location and attributes, at rows that the fit has not seen."""
    groups = datasets.load_california()
    homes = groups[["geometry", "median_income", "housing_median_age", "population"]].assign(
        rooms=groups.total_rooms / groups.households,
        bedrooms=groups.total_bedrooms / groups.households,
        occupants=groups.population / groups.households,
    )
    known, asked, values, truth = train_test_split(
        homes, groups.median_house_value, test_size=0.2, random_state=0
    )
    model = GeoKNNRegressor().fit(known, values)
    errors = model.predict(asked) - truth
    return estimate_map(
        model,
        known,
        values,
        at=asked,
        outline=datasets.load_california_counties(),
        units="$",
        title="Pricing a neighbourhood by its comparables",
        subtitle=f"{len(asked):,} held-out block groups, estimated from location and attributes: "
        f"median error ${errors.abs().median():,.0f}, RMSE ${np.sqrt((errors**2).mean()):,.0f}",
        source=_CENSUS,
    )


def bay_area() -> Page:
    """Regions, centres and ellipses."""
    counties = datasets.load_california_counties()
    counties = counties[counties.name.isin(_BAY_AREA)]
    groups = datasets.load_california().sjoin(counties, predicate="within")
    known, asked, labels, truth = train_test_split(
        groups.geometry, groups["name"].rename("county"), test_size=0.2, random_state=0
    )
    model = GaussianClassifier().fit(known, labels)
    return region_map(
        model,
        known,
        labels,
        outline=counties.geometry,
        title="The Bay Area’s counties, redrawn from where people live",
        subtitle=f"One Gaussian for each county labels {model.score(asked, truth):.1%} of "
        f"{len(asked):,} held-out block groups correctly",
        source=_CENSUS,
    )


MAPS = (paris, san_francisco, paris_population, california, california_prices, bay_area)
