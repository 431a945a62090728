"""Empirical Bayes for rates from tiny populations."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from geoknn.areal.support import Support
from geoknn.arrays import Floats, Integers
from geoknn.neighbors.index import NeighborIndex
from geoknn.neighbors.positions import Positions

_NEIGHBORS = 8  # about as many as touch an area
_FEWEST_AREAS = 3
_MANY_EVENTS = 100  # whose sampling error is a tenth
_SHAPES = np.geomspace(0.3, 3000, 41)


class Shrunk(NamedTuple):
    """Each area's rate, and how unsure it still is."""

    rates: Floats
    standard_errors: Floats


def shrunk(centres: Support, rates: Floats, population: Floats) -> Shrunk:
    """Each rate, drawn toward its neighbours' as if some of their people had joined its own.

    A rate differs from its neighbours' by a true amount and by a sampling error, whose variance
    goes as 1 / population. The population at which the two are equal is found by likelihood, so
    rates may be in any units. Rates that are NaN stay so.
    """
    if np.isfinite(rates).sum() < _FEWEST_AREAS:
        return Shrunk(rates, np.zeros(len(rates)))
    rows, nearest = _neighbors(centres, rates, population)
    own = rates[rows]
    people = population[rows]
    weights = people[nearest] * (nearest != np.arange(len(rows))[:, None])
    around = np.average(own[nearest], weights=weights, axis=1)
    # Past the median, the typical area would be called noise, and real differences erased.
    priors = np.r_[0, np.geomspace(people.min() / 10, np.median(people), 40)]
    variances = 1 + priors[:, None] / people
    scale = np.mean((own - around) ** 2 / variances, axis=1) + 1e-300
    misfit = len(rows) * np.log(scale) + np.log(variances).sum(axis=1) + (priors > 0)
    best = misfit.argmin()
    result = Shrunk(rates.copy(), np.zeros(len(rates)))
    result.rates[rows] = around + (own - around) / variances[best]
    result.standard_errors[rows] = np.sqrt(scale[best] * (1 - 1 / variances[best]))
    return result


def are_rare_events(events: Floats) -> bool:
    """Whether some figures are counts, and small enough for chance to matter."""
    events = events[np.isfinite(events)]
    are_whole = np.abs(events - events.round()).max() < 1e-6 and events.min() >= 0
    return bool(are_whole and np.quantile(events, 0.25) < _MANY_EVENTS)


def shrunk_events(centres: Support, shares: Floats, population: Floats) -> Shrunk:
    """The same for events over people, whose sampling error is known.

    Each area's true rate has a gamma prior about its neighbours' rate m, with one shape a for all
    areas, found by the negative binomial likelihood. Its posterior mean is ``(y + a)/(n + a/m)``.
    Common events are binomial, and so less noisy than that by ``1 - m``.
    """
    if np.isfinite(shares).sum() < _FEWEST_AREAS or not np.nansum(shares):
        return Shrunk(shares, np.zeros(len(shares)))
    rows, nearest = _neighbors(centres, shares, population)
    overall = np.average(shares[rows], weights=population[rows])
    people = population[rows] / (max(1 - overall, 0.01) if np.nanmax(shares) <= 1 else 1)
    events = shares[rows] * people
    is_other = nearest != np.arange(len(rows))[:, None]
    worth = people  # how much each neighbour says, which a city's size overstates
    for _ in range(2):
        weights = worth[nearest] * is_other
        # One more event at the overall rate, so that a quiet region's rate is never 0.
        around = ((weights * shares[rows][nearest]).sum(axis=1) + 1) / (
            weights.sum(axis=1) + 1 / overall
        )
        expected = people * around
        shapes = _SHAPES[:, None]
        likelihood = (
            gammaln(events + shapes) - gammaln(shapes) - shapes * np.log1p(expected / shapes)
        )
        likelihood -= events * np.log(expected + shapes)
        shape = _SHAPES[likelihood.sum(axis=1).argmax()]
        worth = people / (1 + expected / shape)
    result = Shrunk(shares.copy(), np.zeros(len(shares)))
    result.rates[rows] = (events + shape) / (people + shape / around)
    result.standard_errors[rows] = np.sqrt(events + shape) / (people + shape / around)
    return result


def _neighbors(centres: Support, rates: Floats, population: Floats) -> tuple[Integers, Integers]:
    """The areas with a rate, in an order of their own, and the nearest to each among them."""
    rows = np.flatnonzero(np.isfinite(rates))
    lon, lat = centres.lon.round(7), centres.lat.round(7)
    rows = rows[np.lexsort((population[rows], rates[rows], lat[rows], lon[rows]))]
    places = Positions(lon[rows], lat[rows])
    return rows, NeighborIndex(places).nearest(places, min(_NEIGHBORS + 1, len(rows)))[1]
