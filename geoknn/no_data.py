"""Numbers that publishers write where they have none, such as -9999."""

import numpy as np

from geoknn.arrays import Flags, Floats

_CENSUS = [-111_111_111.0 * digit for digit in (2, 3, 5, 6, 8, 9)]
_WHOLE = [99.0, *(10.0**digits - less for digits in range(3, 16) for less in range(1, 6))]
_FRACTIONS = [
    float(f"{'9' * whole}.{'9' * part}") for whole in range(2, 10) for part in range(1, 8)
]
_NINES = np.sort([*_WHOLE, *_FRACTIONS])
_FAR = 5  # times the largest of the other numbers


def are_nines(values: Floats) -> Flags:
    """Which numbers are made of nines, but perhaps for a last digit: 99, -99997, 999.9."""
    sizes = np.abs(values)
    found = sizes >= _NINES[0]
    found[found] = _NINES[np.searchsorted(_NINES[:-1], sizes[found])] == sizes[found]
    return found


def are_codes(values: Floats) -> Flags:
    """Which numbers are the US census's codes, or nines that lie far outside all the others.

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
    is_far = np.abs(values) > _FAR * np.abs(others).max()
    return census | (nines & (is_far | ((values < 0) & (others.min() >= 0))))
