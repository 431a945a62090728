"""The options that every map takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib import colormaps

from geoknn.columns import as_list, find_column
from geoknn.errors import GeoKNNError, Option
from geoknn.geometry.polygons import polygons_of
from geoknn.maps.tiles import DEFAULT_TILES, BaseMap, base_map
from geoknn.validation import as_numbers, check_choice, check_count, check_share

PLOT_EXTENSIONS = (".png", ".svg", ".pdf")
MAP_EXTENSIONS = (".html", ".htm", *PLOT_EXTENSIONS)
SCHEMES = (
    *("quantiles", "equal_interval", "fisher_jenks", "natural_breaks", "head_tail_breaks"),
    *("maximum_breaks", "pretty_breaks", "std_mean", "box_plot", "percentiles"),
)
_SIDES = {"both": [0, 1], "left": [0], "right": [1]}
_USUAL_LEVEL = 0.9


@dataclass(frozen=True, eq=False)
class MapOptions:
    """How a map looks and what it holds. Making one checks it. `geoknn.compare_map` describes each.

    Examples
    --------
    >>> MapOptions(cmap="virdis")
    Traceback (most recent call last):
    geoknn.errors.GeoKNNError: cmap cannot be 'virdis'. Did you mean 'viridis'?
    """

    title: str | None = None
    subtitle: str | None = None
    units: str | Sequence[str] | None = None
    source: str | None = None
    scheme: str | Sequence[float] | None = None
    cmap: str | None = None
    value_range: tuple[float, float] | None = None
    tiles: str | None = None
    outline: Any = None
    area_name: str | Sequence[str] | None = None
    at_name: str | Sequence[str] | None = None
    points: bool = True
    value_name: str | Sequence[str] | None = None
    panes: str = "both"
    tiles_credit: str | None = None
    interval: float | None = None
    top: int | None = None
    typical: Mapping[Any, Any] | None = None

    def __post_init__(self) -> None:
        if self.cmap is not None:
            check_choice("cmap", self.cmap, colormaps)
        if isinstance(self.scheme, str):
            if _squeezed(self.scheme) not in map(_squeezed, SCHEMES):
                check_choice("scheme", self.scheme, SCHEMES)
        elif self.scheme is not None:
            _check_rising("scheme", self.scheme, "a name, or rising breaks", (10, 20, 50))
        if self.value_range is not None:
            _check_rising("value_range", self.value_range, "a low and a high end", (0, 50), count=2)
        if self.tiles is not None:
            self.base_map()
        elif self.tiles_credit is not None:
            raise GeoKNNError("{} needs {} too.", Option("tiles_credit"), Option("tiles"))
        if self.outline is not None:
            polygons_of(self.outline, "outline")
        check_choice("panes", self.panes, _SIDES)
        if self.interval is not None:
            check_share("interval", self.interval)
        if self.top is not None:
            check_count("top", self.top)
        if not isinstance(self.typical, Mapping | None):
            message = "{} needs a value for each attribute that it names, not {!r}."
            raise GeoKNNError(message, Option("typical"), self.typical)

    @property
    def sides(self) -> list[int]:
        """The panes to show: 0 is the left, and 1 the right."""
        return _SIDES[self.panes]

    @property
    def level(self) -> float:
        """The share of true values that the intervals hold."""
        return self.interval or _USUAL_LEVEL

    def base_map(self) -> BaseMap:
        """The tiles that the page's switch turns on."""
        return base_map(DEFAULT_TILES if self.tiles is None else self.tiles, self.tiles_credit)

    def check_columns(self, areas: Any = None, at: Any = None, values: int = 1) -> None:
        """Refuse names that these tables lack, and texts that do not match the number of values."""
        for table, names in ((areas, self.area_name), (at, self.at_name)):
            for name in as_list(names) if table is not None else ():
                find_column(pd.DataFrame(table).columns, name)
        self.units_of(values)
        self.names_of(range(values))

    def units_of(self, values: int) -> list[str]:
        """The units of each of so many values."""
        if self.units is None or isinstance(self.units, str):
            return [self.units or ""] * values
        if len(self.units) not in (1, values):
            raise GeoKNNError(
                f"There are {len(self.units)} units for {values} value(s). Give one, or one each."
            )
        return list(self.units) * (values // len(self.units))

    def names_of(self, columns: Sequence[object]) -> list[str]:
        """What a reader is to call the values in these columns."""
        if self.value_name is None:
            return list(map(readable, columns))
        names = [self.value_name] if isinstance(self.value_name, str) else self.value_name
        if len(names) != len(columns):
            message = "{} has {} name(s) for {} value(s). Give one each."
            raise GeoKNNError(message, Option("value_name"), len(names), len(columns))
        return list(map(str, names))


def readable(name: object) -> str:
    """A column's name as a heading.

    >>> readable("median_income"), readable("DEC_MED21")
    ('Median income', 'DEC_MED21')
    """
    text = str(name)
    plain = text.isidentifier() and text.islower()
    return text.replace("_", " ").strip().capitalize() if plain else text


def _squeezed(name: str) -> str:
    return name.casefold().replace("_", "")


def _check_rising(option: str, given: Any, wanted: str, example: object, count: int = 0) -> None:
    numbers = as_numbers(given, Option(option))
    right_size = numbers.ndim == 1 and len(numbers) == (count or len(numbers) or 1)
    if not (right_size and np.isfinite(numbers).all() and (np.diff(numbers) > 0).all()):
        message = "{} must be {}, as in {}, not {!r}."
        raise GeoKNNError(message, Option(option), wanted, Option(option, example), given)
