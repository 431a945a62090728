"""Colour scales, and how their numbers are written."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import floor, log10

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.ticker import MaxNLocator
lazy import mapclassify

from geoknn.arrays import Floats, Integers
from geoknn.columns import PERCENT_WORD, SHARE_WORD, has_word
from geoknn.errors import notify
from geoknn.maps.options import MapOptions

NO_DATA = "#d4d4d4"
SUSPECT = "#c2271a"

_SHADES = 128  # too many to see steps between them
_LEGEND_LETTERS = 56  # that fit along the legend
_MOST_CLASSIFIED = 1000
_CURRENCIES = ("$", "€", "£", "¥", "₹")
# After Paul Tol's palettes for colour-blind readers, with the most distinct first.
LABEL_COLOURS = (
    *("#5aa9d6", "#ddbb55", "#cc6677", "#44aa99", "#5b4ea3", "#ee8866"),
    *("#2f8a4c", "#aa4499", "#999933", "#882255", "#99ddff", "#8c6d4f"),
)


@dataclass(frozen=True)
class Scale:
    """A value takes the colour between two edges, and the legend gives each colour equal room."""

    caption: str
    colours: list[str]
    edges: list[float]
    ticks: list[tuple[float, str]] = field(default_factory=list)  # from 0 to 1 along the legend
    labels: list[str] = field(default_factory=list)  # what the values stand for, if not numbers
    listed: bool = False  # whether the legend can list the labels, as each has its own colour
    decimals: int = 0
    prefix: str = ""
    suffix: str = ""
    unit: str = ""  # words, which the read-out writes after a number and the legend in its caption
    signed: bool = False

    @property
    def span(self) -> float:
        """The legend's range."""
        return self.edges[-1] - self.edges[0]

    @property
    def step(self) -> float:
        """What the last digit of a written value is worth."""
        return 10.0**-self.decimals

    def shades(self, values: Floats) -> Integers:
        """Each value's position in `colours`, or -1 if it is missing."""
        return np.where(np.isnan(values), -1, np.searchsorted(self.edges[1:-1], values))

    def written(self, value: float) -> str:
        """A number for the legend, as short as it can be."""
        digits = f"{abs(value):,.{self.decimals}f}"
        if abs(value) >= 1000 and self.span >= 2e4:
            power = min(int(log10(abs(value))) // 3, 4)
            digits = f"{abs(value) / 1000**power:.4g}{' kMBT'[power]}"
        elif self.decimals:
            digits = digits.rstrip("0").rstrip(".")
        sign = "" if digits == "0" else "−" if value < 0 else "+" if self.signed else ""
        return f"{sign}{self.prefix}{digits}{self.suffix}"


def number_scale(values: Floats, name: str, units: str, options: MapOptions) -> Scale:
    """Light to dark, or outward from zero if some values are negative."""
    values = values[np.isfinite(values)]
    usual = _usual_marks(values)
    low, high = map(float, usual[[0, -1]] if options.value_range is None else options.value_range)
    prefix = units if units in _CURRENCIES else ""
    suffix = units if units in ("%", "‰", "°") else ""
    unit = "" if prefix + suffix else units
    caption = f"{name}, {unit}" if unit else name
    scale = Scale(caption, [], [low, high], prefix=prefix, suffix=suffix, unit=unit)
    scale = replace(scale, decimals=_decimals(values, high - low), signed=bool(low < 0 < high))
    slack = scale.span / 100
    if options.scheme is None:
        edges = np.linspace(low, high, _SHADES + 1)
        marks = usual if options.value_range is None else _round_numbers(low, high)
        marks = marks[(marks >= low - slack) & (marks <= high + slack)]
        places = ((marks - low) / scale.span).clip(0, 1)
    else:
        marks = edges = _class_edges(values, options)
        places = np.linspace(0, 1, len(edges))
    texts = [scale.written(mark) for mark in marks]
    if places[0] < 0.01 and (values < edges[0] - slack).any():
        texts[0] = f"≤{texts[0]}"
    if places[-1] > 0.99 and (values > edges[-1] + slack).any():
        texts[-1] = f"≥{texts[-1]}"
    ticks = _uncrowded(list(zip(places.tolist(), texts, strict=True)))
    return replace(scale, colours=_colours(edges, options.cmap), edges=edges.tolist(), ticks=ticks)


def percent_factor(values: Floats, name: object, units: str, remedy: object) -> int:
    """100 for shares that are to be shown in percent, or else 1. `remedy` is for a notice."""
    if units != "%" or (np.abs(values) > 1).any():
        return 1
    if has_word(name, SHARE_WORD) and not has_word(name, PERCENT_WORD):
        return 100
    message = "No value of {!r} is over 1, so the map shows at most 1%. If they are shares, use {}."
    notify(message, 1, name, remedy)
    return 1


def difference_scale(differences: Floats, name: str, scale: Scale) -> Scale:
    """For differences between values that `scale` colours."""
    reach = _usual_size(differences, scale.span / 50)
    options = MapOptions(cmap="PuOr", value_range=(-reach, reach))
    return _scale_of_gaps(differences, name, scale, options)


def margin_scale(margins: Floats, name: str, scale: Scale | None) -> Scale:
    """From zero, for margins of error in the units of `scale`, or with none in percent."""
    reach = _usual_size(margins, 1 if scale is None else scale.span / 50)
    options = MapOptions(cmap="Oranges", value_range=(0, reach))
    if scale is None:
        return replace(number_scale(margins, name, "%", options), decimals=int(reach < 10))
    return _scale_of_gaps(margins, name, scale, options)


def label_scale(labels: Sequence[object], centres: Floats, name: str, cmap: str | None) -> Scale:
    """A colour for each label. With too few colours, only far-apart `centres` (n, 2) share one."""
    count = len(labels)
    palette = list(LABEL_COLOURS)
    if cmap is not None:
        shades = colormaps[cmap] if colormaps[cmap].N <= 20 else colormaps[cmap].resampled(count)
        palette = [to_hex(colour) for colour in shades(np.arange(shades.N))]
    clearance = np.full((count, len(palette)), np.inf)
    colours = []
    for i in range(count):
        choice = clearance[i].argmax()
        clearance[:, choice] = np.fmin(clearance[:, choice], np.hypot(*(centres - centres[i]).T))
        colours.append(palette[choice])
    edges = (np.arange(count + 1) - 0.5).tolist()
    listed = count <= min(len(palette), 20)
    return Scale(name, colours, edges, labels=[str(label) for label in labels], listed=listed)


def probability_scale() -> Scale:
    """A white veil over the regions, thicker as the likeliest label's probability falls."""
    colours = [to_hex((1, 1, 1, alpha), keep_alpha=True) for alpha in np.linspace(0.82, 0.15, 60)]
    ticks = [(0.0, "≤40%"), (0.5, "70%"), (1.0, "100%")]
    return Scale("Probability", colours, np.linspace(40, 100, 61).tolist(), ticks, suffix="%")


def _usual_size(values: Floats, least: float) -> float:
    """A round number that few of the values pass, in either direction."""
    sizes = np.abs(values[np.isfinite(values)])
    typical = max(np.quantile(sizes, 0.98) if len(sizes) else 0, least)
    return float(MaxNLocator(3, steps=[1, 2, 4, 5, 10]).tick_values(0, typical)[-1])


def _scale_of_gaps(gaps: Floats, name: str, scale: Scale, options: MapOptions) -> Scale:
    """A gap between two values has their unit and digits, but between percentages is in points."""
    sign = "" if scale.suffix == "%" else scale.prefix + scale.suffix
    unit = f"points {scale.unit}".strip() if scale.suffix == "%" else scale.unit
    found = number_scale(gaps, f"{name}, {unit}" if unit else name, sign, options)
    return replace(found, decimals=scale.decimals, unit=unit)


def _usual_marks(values: Floats) -> Floats:
    """Round numbers that span the values, less outliers that would leave the rest in one colour."""
    least, most = (values.min(), values.max()) if len(values) else (0.0, 1.0)
    low, high = np.quantile(values, [0.02, 0.98]) if len(values) >= 30 else (least, most)
    margin = (high - low) / 3 or np.inf
    if low - least < margin:
        low = least
    if most - high < margin:
        high = most
    if high - low <= 1e-9 * abs(high):
        low, high = (low - abs(low) / 10, high + abs(high) / 10) if high else (0, 1)
    marks = _round_numbers(low, high)
    step = marks[1] - marks[0]
    # An end stops at a round number that it barely passes, or at the nearest if values lie beyond.
    first = np.floor(low / step + (0.5 if low > least else 0.1))
    last = max(np.ceil(high / step - (0.5 if high < most else 0.1)), first + 1)
    return np.arange(first, last + 1) * step


def _decimals(values: Floats, span: float) -> int:
    """Enough to tell shades apart, and to give three digits to typical values among skewed."""
    sizes = np.abs(values[values != 0])
    typical = np.clip(np.median(sizes) if len(sizes) else span, span / 1000, span / 1.5)
    return int(np.clip(2 - floor(log10(typical)), 0, 20))


def _uncrowded(ticks: list[tuple[float, str]]) -> list[tuple[float, str]]:
    """The ticks, with no text on inner ones that would run into another's."""
    free = len(ticks[0][1]) + 1.0
    last = _LEGEND_LETTERS - len(ticks[-1][1]) - 1
    for i, (at, text) in enumerate(ticks[1:-1], 1):
        start = at * _LEGEND_LETTERS - len(text) / 2
        if start < free or start + len(text) > last:
            ticks[i] = (at, "")
        else:
            free = start + len(text) + 1
    return ticks


def _round_numbers(low: float, high: float) -> Floats:
    return np.asarray(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high))


def _class_edges(values: Floats, options: MapOptions) -> Floats:
    varies = len(set(values)) > 1
    extremes = (values.min(), values.max()) if varies else _usual_marks(values)[[0, -1]]
    low, high = extremes if options.value_range is None else options.value_range
    breaks = options.scheme
    if isinstance(breaks, str):
        breaks = _classified(values.clip(low, high), breaks)
    return np.r_[low, [cut for cut in np.unique(np.asarray(breaks)) if low < cut < high], high]


def _classified(values: Floats, scheme: str) -> Sequence[float]:
    if len(distinct := np.unique(values)) <= 5:
        return ((distinct[1:] + distinct[:-1]) / 2).tolist()
    if len(values) > _MOST_CLASSIFIED:  # Fisher-Jenks takes quadratic time.
        values = np.quantile(values, np.linspace(0, 1, _MOST_CLASSIFIED))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of fewer classes
        return mapclassify.classify(np.sort(values), scheme).bins


def _colours(edges: Floats, cmap: str | None) -> list[str]:
    count = len(edges) - 1
    places = (np.arange(count) + 0.5) / count
    if edges[0] < 0 and (cmap is None or edges[-1] > 0):
        zero = np.interp(0, edges, np.linspace(0, 1, count + 1))
        places = 0.5 + 0.47 * (places - zero) / max(zero, 1 - zero)
    elif cmap is None:
        places = 0.06 + 0.9 * places
    shades = colormaps[cmap or ("RdBu" if edges[0] < 0 else "YlGnBu")]
    return [to_hex(colour) for colour in shades(places)]
