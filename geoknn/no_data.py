"""Numbers that publishers write where they have none, such as -9999."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from geoknn.arrays import Flags, Floats
from geoknn.errors import notify

_CENSUS = [-111_111_111.0 * digit for digit in (2, 3, 5, 6, 8, 9)]
_WHOLE = [99.0, *(10.0**digits - less for digits in range(3, 16) for less in range(1, 6))]
_FRACTIONS = [
    float(f"{'9' * whole}.{'9' * part}") for whole in range(2, 10) for part in range(1, 8)
]
_NINES = np.sort([*_WHOLE, *_FRACTIONS])
_FAR = 5  # times the farthest of the other numbers on that side of 0
_OFTEN_REAL = -100, 999  # a change of -99, a share of 99.9, a count of 999

_are_judged = ContextVar("are_judged", default=False)


def are_nines(values: Floats) -> Flags:
    """Which numbers are made of nines, but perhaps for a last digit: 99, -99997, 999.9."""
    sizes = np.abs(values)
    found = sizes >= _NINES[0]
    found[found] = _NINES[np.searchsorted(_NINES[:-1], sizes[found])] == sizes[found]
    return found


def are_codes(values: Floats, subject: object = None) -> Flags:
    """Which numbers are the US census's codes, or nines that lie far outside all the others.

    Nines that are often real are not codes, but get a notice if the numbers have a `subject`.

    >>> are_codes(np.array([300, 999, -9999, 99_999_999]))
    array([False, False,  True,  True])
    """
    census = values < _CENSUS[0] / 2
    census[census] = np.isin(values[census], _CENSUS)
    nines = are_nines(values)
    if not nines.any():
        return census
    others = values[~nines & ~census & np.isfinite(values)]
    if not len(others):
        return census
    nines &= (values > _FAR * np.abs(others).max()) | (values < _FAR * min(others.min(), 0))
    doubtful = nines & (values >= _OFTEN_REAL[0]) & (values <= _OFTEN_REAL[1])
    message = "{}: {:g} lies far outside the rest, and was kept. If it is a code, mark it missing."
    for value in np.unique(values[doubtful]) if subject else ():
        notify(message, 1, subject, float(value))
    return census | (nines & ~doubtful)


def codes_in_frame(values: Floats, subject: object) -> Flags:
    """`are_codes`, unless the numbers were judged as they were read."""
    return np.zeros(len(values), bool) if _are_judged.get() else are_codes(values, subject)


@contextmanager
def judged_when_read() -> Iterator[None]:
    """Leave codes to the reading of files, where a user can say which numbers are real."""
    with _are_judged.set(True):
        yield
