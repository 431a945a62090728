"""Invented sales, with a known truth."""

import numpy as np
import pandas as pd
from brute_force import scatter


def sales(count, seed):
    """Prices that depend on place, size and kind, but not on the door's colour."""
    random, (lon, lat) = np.random.default_rng(seed), scatter("city", count, seed).T
    X = pd.DataFrame({"lon": lon, "lat": lat, "size": random.lognormal(4, 0.4, count)})
    X["kind"], X["door"] = (
        random.choice(["flat", "loft", "villa"], count),
        random.normal(size=count),
    )
    premium = X["kind"].map({"flat": 0, "loft": 0.6, "villa": 0.3})
    return X, X["size"] * np.exp(premium + 0.3 * np.sin(40 * lon) + random.normal(0, 0.1, count))


def rmse(errors):
    return np.sqrt(np.mean(errors**2))


def market(dates):
    """Prices rise by a tenth a year, and are 5% higher in summer than in winter."""
    years = (dates - pd.Timestamp("2020-01-01")) / pd.Timedelta(days=365.25)
    return np.exp(0.1 * years - 0.025 * np.cos(2 * np.pi * years))


def dated_sales(count, seed, start="2020-01-01", days=1096):
    """Sales in that market, in which larger homes happen to be sold later."""
    X, y = sales(count, seed)
    lateness = X["size"].rank(pct=True) / 2 + np.random.default_rng(seed + 9).random(count)
    X["date"] = pd.Timestamp(start) + pd.to_timedelta((lateness.rank() - 1) * days // count, "D")
    return X, y * market(X["date"])
