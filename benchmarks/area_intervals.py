"""How well area intervals cover, and how far the check's verdict can be trusted.

GEOKNN_DATA=... python -m benchmarks.area_intervals [census] [simulated] [verdicts] [speed]
"""

import geopandas as gpd
import numpy as np
import shapely

import geoknn
from benchmarks.downscaling import NESTED, data, nested, ours
from benchmarks.measuring import best_time, run_parts, show

SIDE, AREA = 256, 16  # of a simulated field and of its areas, in cells
ZONES = (3, 8, 20, 50)
FIELDS = {
    "Logarithmic (de Wijs)": ("power", 0),
    "Power 0.5": ("power", 0.5),
    "Linear": ("power", 1),
    "Exponential, range half an area": ("exponential", 8),
    "Exponential, 2 areas": ("exponential", 32),
    "Exponential, 6 areas": ("exponential", 100),
}


def scores(units, found):
    """The share of people covered, and the interval score over that of one constant width."""
    truth, people = units.value, units.population

    def interval_score(low, high):
        misses = (low - truth).clip(0) + (truth - high).clip(0)
        return np.average(high - low + 20 * misses, weights=people)

    covered = np.average(truth.between(found.low, found.high), weights=people)
    errors = (found.estimate - truth).abs()
    arm = np.quantile(errors, min(covered, 1), weights=people, method="inverted_cdf")
    constant = interval_score(found.estimate - arm, found.estimate + arm)
    return covered, interval_score(found.low, found.high) / constant


def census():
    rows = {}
    for name in NESTED:
        case, units = nested(name), gpd.read_parquet(data(f"nested/{name}.parquet"))
        districts, peopled = case.districts, units[units.population > 0]
        rows[name] = []
        for attributes in (None, case.attributes):
            model = geoknn.AreaSmoother(attributes=attributes, max_distance=None)
            given = {"support": units, "support_weight": "population"}
            model.fit(districts, districts.value, districts.population, **given)
            rows[name] += scores(peopled, model.predict_frame(peopled, 0.9))
    rows["mean"] = np.mean(list(rows.values()), axis=0)
    header = ["90% intervals", "Covered", "Score", "Covered, with attributes", "Score"]
    show(
        header,
        ([n, f"{a:.1%}", f"{b:.2f}", f"{c:.1%}", f"{d:.2f}"] for n, (a, b, c, d) in rows.items()),
    )


def field(kind, parameter, random):
    """A Gaussian field with this variogram, cut from a periodic one twice its size."""
    steps = np.fft.fftfreq(2 * SIDE)
    radius = np.hypot(*np.meshgrid(steps, steps))
    if kind == "power":
        spectrum = np.where(radius > 0, radius, 1) ** -(2 + parameter)
    else:
        spectrum = np.fft.fft2(np.exp(-radius * 2 * SIDE / parameter)).real.clip(0)
    noise = np.fft.fft2(random.normal(size=radius.shape))
    values = np.fft.ifft2(noise * spectrum**0.5).real[:SIDE, :SIDE]
    return 500 + 20 * values / values.std()


def squares(values, x, y, side):
    """Squares of cells, and the field's mean over each."""
    sums = np.pad(values.cumsum(0).cumsum(1), ((1, 0), (1, 0)))
    means = (
        sums[x + side, y + side] - sums[x, y + side] - sums[x + side, y] + sums[x, y]
    ) / side**2
    return gpd.GeoSeries(shapely.box(*np.array([x, y, x + side, y + side]) / 1000), crs=4326), means


def simulated():
    def coverage(variogram, seed):
        random = np.random.default_rng(seed)
        values = field(*variogram, random)
        corners = np.mgrid[0:SIDE:AREA, 0:SIDE:AREA].reshape(2, -1)
        model = geoknn.AreaSmoother().fit(*squares(values, *corners, AREA))
        for side in ZONES:
            zones, truth = squares(values, *random.integers(0, SIDE - side, (2, 1000)), side)
            low, high = model.predict_interval(zones).T
            yield np.mean((low <= truth) & (truth <= high))

    rows = []
    for name, variogram in FIELDS.items():
        found = np.mean([list(coverage(variogram, seed)) for seed in range(10, 20)], axis=0)
        rows.append([name, *(f"{share:.1%}" for share in found)])
    show(["Zones' size, in areas", *(f"{(side / AREA) ** 2:.2g}" for side in ZONES)], rows)


def verdicts():
    def cell(case, support, attributes=None):
        given = {"support": case.places, "support_weight": "weight"} if support else {}
        options = {"population": "population", "attributes": attributes}
        table = geoknn.check_smoothing(case.districts, "value", **options, **given)
        true = case.score(ours(case, support, attributes=attributes))
        return f"{table.vs_raw[1]:.2f}{' helps' * ('helps' in table.attrs['verdict'])}, {true:.2f}"

    cases = ((name, nested(name)) for name in NESTED)
    rows = ([n, cell(c, False), cell(c, True), cell(c, True, c.attributes)] for n, c in cases)
    show(["Trial and verdict, truth", "No support", "Support", "With attributes"], rows)


def speed():
    case = nested("london_income_msoa")
    places = {
        "58,020 points": case.places.geometry,
        "A 250 m grid": geoknn.grid(case.districts, 250),
    }
    rows = []
    for name, at in places.items():
        plain, both = (
            best_time(
                lambda at=at, level=level: geoknn.smooth(
                    case.districts, "value", at, interval=level
                )
            )
            for level in (None, 0.9)
        )
        rows.append([name, f"{plain:.2f} s", f"{both:.2f} s"])
    show(["London's 983 MSOAs to", "`smooth`", "With intervals"], rows)


if __name__ == "__main__":
    run_parts(census, simulated, verdicts, speed)
