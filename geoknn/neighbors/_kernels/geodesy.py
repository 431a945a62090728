"""WGS84 geodesics between Earth-centred points, eight pairs at a time.

Working from Earth-centred coordinates needs no trigonometry per pair, and no special case for the
poles or the antimeridian.
"""

import math

import numpy as np

from geoknn.arrays import Floats, Integers

from .compiling import inlined, kernel
from .lanes import (
    LANES,
    Lanes,
    any_of,
    floor,
    load_column,
    maximum,
    minimum,
    series,
    splat,
    sqrt,
    store,
    where,
)

Point = tuple[Lanes, Lanes, Lanes]

# The WGS84 ellipsoid's radii, in metres, and its shape.
MAJOR = 6378137.0
FLATTENING = 1 / 298.257223563
MINOR = MAJOR * (1 - FLATTENING)
TIGHTEST_RADIUS = MINOR**2 / MAJOR  # of its curvature, on a meridian at the equator
_FIRST_ECCENTRICITY2 = 1 - (MINOR / MAJOR) ** 2
_SECOND_ECCENTRICITY2 = (MAJOR / MINOR) ** 2 - 1

NEAR = 200e3
"""Up to this chord, in metres, a geodesic is a circular arc to within 0.02 mm."""

_BY_DZ2 = _SECOND_ECCENTRICITY2 / (48 * MINOR**2 * MAJOR**2)
_SINE = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(9))
_COSINE = tuple((-1) ** n / math.factorial(2 * n) for n in range(9))
_ARCTANGENT = tuple((-1) ** n / (2 * n + 1) for n in range(10))


def earth_centred(lon: Floats, lat: Floats) -> Floats:
    """Points on the ellipsoid, in metres from its centre, with shape (n, 3)."""
    points = np.empty((len(lon), 3))
    fill_earth_centred(lon, lat, np.arange(len(lon)), points)
    return points


def fill_earth_centred(lon: Floats, lat: Floats, rows: Integers, points: Floats) -> None:
    """Write some rows' Earth-centred coordinates into the first three columns of `points`."""
    _convert(frozen(lon), frozen(lat), rows, points, np.empty((3, LANES)))


def frozen(values: Floats) -> Floats:
    """One array type whatever the caller holds, so that a kernel compiles once."""
    view = np.ascontiguousarray(values, dtype=np.float64).view()
    view.setflags(write=False)
    return view


@kernel
def _convert(lon: Floats, lat: Floats, rows: Integers, points: Floats, packet: Floats) -> None:
    # A loop of its own, so that many of these fetches from memory are under way at once.
    for at, row in enumerate(rows):
        points[at, 0] = lon[np.uint64(row)]
        points[at, 1] = lat[np.uint64(row)]
    for first in range(0, len(rows), LANES):
        size = min(LANES, len(rows) - first)
        east, north = load_column(points[first:], 0), load_column(points[first:], 1)
        sin_lon, cos_lon = _sine_and_cosine(east)
        sin_lat, cos_lat = _sine_and_cosine(north)
        normal = MAJOR / sqrt(1 - _FIRST_ECCENTRICITY2 * sin_lat * sin_lat)
        store(packet, 0, normal * cos_lat * cos_lon)
        store(packet, 1, normal * cos_lat * sin_lon)
        store(packet, 2, normal * (1 - _FIRST_ECCENTRICITY2) * sin_lat)
        for lane in range(size):
            for axis in range(3):
                points[first + lane, axis] = packet[axis, lane]


@inlined
def _sine_and_cosine(degrees: Lanes) -> tuple[Lanes, Lanes]:
    # Whole quarter turns come off exactly, so 359 is -1 and a pole is one point.
    quarters = floor(degrees * (1 / 90) + 0.5)
    angle = (degrees - 90 * quarters) * (math.pi / 180)
    sine, cosine = angle * series(angle * angle, _SINE), series(angle * angle, _COSINE)
    quarter = quarters - 4 * floor(quarters * 0.25)
    odd = quarter - 2 * floor(quarter * 0.5) > 0.5
    sine, cosine = where(odd, cosine, sine), where(odd, -sine, cosine)
    return where(quarter > 1.5, -sine, sine), where(quarter > 1.5, -cosine, cosine)


@inlined
def chord2(p: Point, q: Point) -> Lanes:
    """The squared straight line through the Earth, which never exceeds the geodesic."""
    dx, dy, dz = p[0] - q[0], p[1] - q[1], p[2] - q[2]
    return dx * dx + dy * dy + dz * dz


@inlined
def arc_terms(p: Point) -> Point:
    """The coefficients of `bulge2` that depend on the place alone."""
    height = p[2] * (1 / MINOR)
    polar = _SECOND_ECCENTRICITY2 * height * height
    flatter = series(polar, (1.0, -1.0, 1.0, -1.0)) * (1 / 12 / MAJOR**2)
    by_dz = flatter * (1 - polar) * height * (_SECOND_ECCENTRICITY2 / MINOR)
    return flatter, by_dz, flatter * (2 / 15 - 0.25 * polar) * MAJOR**-2


@inlined
def bulge2(terms: Point, straight2: Lanes, dz: Lanes) -> Lanes:
    """How far the squared geodesic exceeds a squared chord of up to `NEAR`, which falls by `dz`.

    It is that of the arc whose curvature is the ellipsoid's at the chord's middle, as a series.
    """
    dz2 = dz * dz
    stretched2 = straight2 + _SECOND_ECCENTRICITY2 * dz2
    factor = terms[0] + terms[1] * dz + terms[2] * stretched2 - _BY_DZ2 * dz2
    return stretched2 * stretched2 * factor


@kernel
def long_geodesic(p: Point, q: Point) -> Lanes:
    """The geodesic by Vincenty's series, made to converge for antipodal points too.

    The unknown is `lead`: how much further round the path goes on the auxiliary sphere than on
    the ellipsoid.
    """
    px, py, pz = p[0] * (1 / MAJOR), p[1] * (1 / MAJOR), p[2] * (1 / MINOR)
    qx, qy, qz = q[0] * (1 / MAJOR), q[1] * (1 / MAJOR), q[2] * (1 / MINOR)
    qy_sign = where(px * qy < py * qx, -1.0, 1.0)  # a mirror image, so that q always lies east
    py, qy = py * qy_sign, qy * qy_sign
    lead = splat(0)
    low = splat(0)
    high = splat(FLATTENING * math.pi)
    for step in range(64):
        sine = lead * series(lead * lead, _SINE[:4])
        cosine = series(lead * lead, _COSINE[:4])
        turned = (qx * cosine - qy * sine, qx * sine + qy * cosine, qz)
        length, clairaut, implied = _on_auxiliary_sphere((px, py, pz), turned)
        miss = implied - lead
        unsettled = abs(miss) > 4e-7
        if not any_of(unsettled):
            break
        low, high = where(miss > 0, lead, low), where(miss > 0, high, lead)
        # Iteration settles in three steps, except near the antipode, where bisection takes over.
        trusted = (implied > low) & (implied < high) & (splat(step) < 6)
        lead = where(unsettled, where(trusted, implied, 0.5 * (low + high)), lead)
    # The path found stops `miss` radians short of q; Clairaut's constant says what that adds.
    return length + MAJOR * clairaut * miss


@inlined
def _on_auxiliary_sphere(p: Point, q: Point) -> tuple[Lanes, Lanes, Lanes]:
    """For a great circle: its length on the ellipsoid, Clairaut's constant, and its lead."""
    # The floor (0.06 mm) gives exact antipodes a direction.
    apart = sqrt(chord2(p, q) + 1e-22)
    opposed = sqrt(chord2(p, (-q[0], -q[1], -q[2])) + 1e-22)
    sin_arc = 0.5 * apart * opposed
    cos_arc = 1 - 0.5 * apart * apart
    arc = 4 * _arctangent(apart, opposed + 2)
    clairaut = (p[0] * q[1] - p[1] * q[0]) / sin_arc
    tilt = maximum(1 - clairaut * clairaut, 1e-30)
    middle = minimum(maximum(cos_arc - 2 * p[2] * q[2] / tilt, -1.0), 1.0)
    swing = cos_arc * (2 * middle * middle - 1)

    c = FLATTENING / 16 * tilt * (4 + FLATTENING * (4 - 3 * tilt))
    lead = (1 - c) * FLATTENING * clairaut * (arc + c * sin_arc * (middle + c * swing))

    u2 = _SECOND_ECCENTRICITY2 * tilt
    a = series(u2, (1.0, 1 / 4, -3 / 64, 5 / 256, -175 / 16384))
    b = u2 * series(u2, (1 / 4, -1 / 8, 37 / 512, -47 / 1024))
    third = b * (1 / 6) * middle * (4 * sin_arc * sin_arc - 3) * (4 * middle * middle - 3)
    return (MINOR * a * (arc - b * sin_arc * (middle + 0.25 * b * (swing - third))), clairaut, lead)


@inlined
def _arctangent(rise: Lanes, run: Lanes) -> Lanes:
    """The angle of a slope of at most 1, halved twice so that the series is short."""
    for _ in range(2):
        run += sqrt(run * run + rise * rise)
    slope = rise / run
    return 4 * slope * series(slope * slope, _ARCTANGENT)
