"""The `bounds` option: what it may be, and the limits that it comes to for some figures."""

import sys
from numbers import Real
from typing import Any, Literal

import numpy as np

from geoknn.arrays import Floats
from geoknn.columns import PERCENT_WORD, SHARE_WORD, has_word
from geoknn.errors import GeoKNNError, Option, notify
from geoknn.features.target import Bounds
from geoknn.validation import refuse_rows

type BoundsOption = Literal["auto"] | tuple[float | None, float | None] | None

# Room past each end of the published range, as a share of it. Households differ far more than
# districts do, but only attributes can tell them apart.
_MARGIN = 0.05
_MARGIN_WITH_ATTRIBUTES = 5.0
_LEAST_SHARE = 0.8  # of the lowest figure, below which a wide range must not take its margin

_NEGLIGIBLE = 1e-3  # of the people
_CHOICE = "If it is a {}, set {}; if not, set {}."


def check_bounds(option: Any) -> None:
    """Refuse anything but "auto", None, or a rising pair in which either end may be None."""
    if option is None or (isinstance(option, str) and option == "auto"):
        return
    is_pair = hasattr(option, "__len__") and len(option) == 2
    ends: list[Any] = [end for end in option if end is not None] if is_pair else []
    if not (is_pair and all(map(_is_number, ends)) and ends == sorted(ends)):
        message = "{} is no rising pair. Use one, as in {}, or else {} or {}."
        raise GeoKNNError(message, *(Option("bounds", v) for v in (option, (0, 1), "auto", None)))


def ceiling_of(values: Floats) -> float:
    """1 or 100 if the values could be shares or percentages, and otherwise infinity."""
    least, most = np.nanmin(values), np.nanmax(values)
    return np.inf if least < 0 or most > 100 else 1 if most <= 1 else 100


def is_share(name: str, values: Floats, multiplier: float | None, attributes: bool) -> bool:
    """Whether there is evidence that the values cannot pass their `ceiling_of`."""
    ceiling = ceiling_of(values)
    if multiplier is not None:  # a count over a population
        return ceiling == multiplier
    is_named = has_word(name, f"{PERCENT_WORD}|{SHARE_WORD}{'|rate' if ceiling == 1 else ''}")
    # One rounded floor area may well be 100, and with attributes a wrong cap would cost much.
    reach_it = np.count_nonzero(values == ceiling) > (ceiling == 100 and attributes)
    return bool(np.isfinite(ceiling) and (is_named or reach_it))


def refuse_if_past_ceiling(name: str, values: Floats, estimates: Floats, weights: Floats) -> None:
    """Refuse to guess whether figures are shares, where the answer would change the estimates."""
    ceiling = ceiling_of(values)
    if np.average(estimates > ceiling, weights=weights) > _NEGLIGIBLE:
        message = "No value of {!r} is over {:g}, but some estimates would be. " + _CHOICE
        raise GeoKNNError(message, name, ceiling, *_choices(ceiling), column=name)


def notify_if_past_ceiling(name: str, ceiling: float, highs: Floats) -> None:
    """The same doubt, for the high ends of intervals, which change no estimate."""
    message = "No value of {!r} is over {:g}, but {count} interval(s) reach past it. " + _CHOICE
    notify(message, (highs > ceiling).sum(), name, ceiling, *_choices(ceiling))


def bounds_for(
    values: Floats,
    option: BoundsOption,
    is_count: bool,
    capped: bool,
    attributes: bool,
    is_rough: bool = False,
) -> Bounds:
    """The bounds for areas' values, which are NaN where they are not observed.

    `capped` is whether they are shares, and `attributes` whether the surface uses any.
    Figures of which `is_rough` holds show no trend that would run on far below the lowest.
    """
    least, most = float(np.nanmin(values)), float(np.nanmax(values))
    low, high = limits_of(values, option, capped)
    if isinstance(option, str):
        margin = (most - least) * (_MARGIN_WITH_ATTRIBUTES if attributes else _MARGIN)
        low, high = max(low, least - margin), min(high, most + margin)
        if least >= 0 and is_rough and not attributes:
            low = max(low, _LEAST_SHARE * least)
        if attributes:  # only the outer third of so wide a margin levels off
            least, most = (least + 2 * low) / 3, (most + 2 * high) / 3
    else:
        if is_count and (option is None or option[0] is None):
            low = 0
        fault = f"is outside the bounds ({low:g}, {high:g})"
        refuse_rows(
            (values < low) | (values > high), "The value", fault, "Correct it, or the bounds."
        )
    return Bounds(least, most, least - low, high - most)


def limits_of(values: Floats, option: BoundsOption, capped: bool) -> tuple[float, float]:
    """What no true value can pass, however far outside the published range it is."""
    if isinstance(option, str):
        return 0 if np.nanmin(values) >= 0 else -np.inf, ceiling_of(values) if capped else np.inf
    low, high = (None, None) if option is None else option
    return -np.inf if low is None else low, np.inf if high is None else high


def _choices(ceiling: float) -> tuple[str, Option, Option]:
    """The parts of `_CHOICE`."""
    kind = "share" if ceiling == 1 else "percentage"
    return kind, Option("bounds", (0, ceiling)), Option("bounds", (0, None))


def _is_number(end: Any) -> bool:
    size: Any = abs(end) if isinstance(end, Real) else np.nan
    return size == np.inf or size <= sys.float_info.max
