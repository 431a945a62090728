import numpy as np
import pandas as pd
import pytest
from area_shapes import addresses, by_home, hills, rmse, squares

from geoknn import AreaSmoother, GeoKNNError, GeoKNNWarning

AREAS = squares(8, 8)


@pytest.fixture
def homes():
    """Addresses whose value depends on their place, floor area and kind."""
    homes, rng = addresses(AREAS, 60), np.random.default_rng(1)
    homes["floor"] = rng.normal(80, 10, 64)[homes["home"]] + rng.normal(0, 15, len(homes))
    is_house = rng.random(len(homes)) < rng.random(64)[homes["home"]]
    homes["kind"] = np.where(is_house, "house", "flat")
    homes["value"] = hills(homes) + 0.2 * homes["floor"] + 6 * is_house
    return homes


def fitted(homes, attributes, **options):
    published = by_home(homes, homes["value"])
    return AreaSmoother(attributes=attributes, **options).fit(AREAS, published, support=homes)


def test_attributes_sharpen_estimates_and_means_are_kept(homes):
    plain, sharp = (fitted(homes, names).predict(homes) for names in (None, ["floor", "kind"]))
    assert rmse(sharp - homes["value"]) < 0.3 * rmse(plain - homes["value"])
    np.testing.assert_allclose(by_home(homes, sharp), by_home(homes, homes["value"]), rtol=1e-8)


@pytest.mark.parametrize("seed", range(5))
def test_attributes_that_tell_nothing_change_nothing(homes, seed):
    rng = np.random.default_rng(seed)
    useless = {
        "by_building": rng.normal(size=len(homes) // 12).repeat(12),
        "colour": rng.choice(["red", "blue", "green"], len(homes)),
        "constant": 0.1,
        "empty": np.nan,
        "id": homes.index.astype(str),
        "published": homes.groupby("home")["value"].transform("mean"),
    }
    homes = homes.assign(**useless)
    with pytest.warns(GeoKNNWarning, match="Unused.*'by_building', 'colour', 'constant'"):
        smoother = fitted(homes, list(useless))
    assert smoother.attributes_ == []
    np.testing.assert_allclose(
        smoother.predict(homes[["lon", "lat"]]), fitted(homes, None).predict(homes)
    )


def test_only_the_useless_attribute_is_dropped(homes):
    homes["noise"] = np.random.default_rng(0).normal(size=len(homes))
    with pytest.warns(GeoKNNWarning, match="'noise'"):
        assert fitted(homes, ["floor", "noise", "kind"]).attributes_ == ["floor", "kind"]


def test_an_attribute_with_no_pattern_is_used_if_it_explains_the_areas(homes):
    homes["floor"] = np.random.default_rng(0).uniform(20, 200, len(homes))
    homes["value"] = 100 + 3 * homes["floor"]
    estimates = fitted(homes, ["floor"]).predict(homes)
    assert rmse(estimates - homes["value"]) < 0.1 * homes["value"].std()


def test_gaps_and_unseen_levels_are_accepted(homes):
    holed = homes.assign(floor=homes["floor"].mask((homes.index % 5 == 0) | (homes["home"] == 3)))
    holed["kind"] = pd.Categorical(holed["kind"].mask(holed.index % 7 == 0))
    smoother = fitted(holed, ["floor", "kind"])
    kept = by_home(homes, smoother.predict(holed))
    np.testing.assert_allclose(kept, by_home(homes, homes["value"]), rtol=1e-8)
    one = homes.iloc[[0, 0, 0]].assign(kind=["flat", "boat", "house"])
    with pytest.warns(GeoKNNWarning, match="category of 'kind' not seen.*: 1"):
        flat, boat, house = smoother.predict(one)
    assert flat < boat < house


@pytest.mark.parametrize(
    "stored",
    [
        lambda floor: floor.astype(object),
        lambda floor: floor.astype("double[pyarrow]"),
        lambda floor: pd.Timestamp("2000") + pd.to_timedelta(floor, "D"),
    ],
    ids=["objects", "arrow", "dates"],
)
def test_a_quantity_counts_however_it_is_stored(homes, stored):
    other = homes.assign(floor=stored(homes["floor"]))
    np.testing.assert_allclose(
        fitted(other, ["floor", "kind"]).predict(other),
        fitted(homes, ["floor", "kind"]).predict(homes),
    )


def test_a_level_is_the_same_as_a_whole_number_or_a_float(homes):
    homes["kind"] = pd.Categorical((homes["kind"] == "house") * 3)
    smoother = fitted(homes, ["floor", "kind"])
    as_floats = homes.astype({"kind": float})
    np.testing.assert_array_equal(smoother.predict(as_floats), smoother.predict(homes))


def test_a_rare_flag_is_used(homes):
    homes["waterfront"] = (homes["home"] % 9 == 0) & (homes.index % 8 == 0)
    assert homes["waterfront"].mean() < 0.02
    homes["value"] = hills(homes) + 100 * homes["waterfront"]
    estimates = fitted(homes, ["waterfront"], bounds=(0, None)).predict(homes)
    assert rmse(estimates - homes["value"]) < 0.3 * homes["value"].std()


def test_addresses_may_cover_only_some_areas(homes):
    published, west = by_home(homes, homes["value"]), homes[homes["lon"] < 2.06]
    smoother = AreaSmoother(attributes=["floor", "kind"]).fit(AREAS, published, support=west)
    assert rmse(smoother.predict(west) - west["value"]) < 0.4 * west["value"].std()
    assert np.isfinite(smoother.predict(homes)).all()


def test_missing_attribute_columns_are_named(homes):
    with pytest.raises(GeoKNNError, match="Pass them all as support"):
        AreaSmoother(attributes=["floor"]).fit(AREAS, AREAS["row"])
    with pytest.raises(GeoKNNError, match=r"In the support: .*'flor'.*'floor'"):
        fitted(homes, ["flor"])


def test_a_place_that_lacks_an_attribute_takes_the_supports(homes):
    smoother = fitted(homes, ["floor", "kind"])
    with pytest.warns(GeoKNNWarning, match="lack 'floor', and take that from the support"):
        found = smoother.predict(homes.drop(columns="floor"))
    np.testing.assert_allclose(found, smoother.predict(homes))
    np.testing.assert_allclose(smoother.surface(homes.lon, homes.lat)[:, 0], found)


def test_noise_whose_area_means_fit_by_luck_is_not_used(homes):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=len(homes))
    means = by_home(homes, noise)
    published = 0.7 * means / means.std() + rng.normal(size=len(AREAS))
    with pytest.warns(GeoKNNWarning, match="Unused.*'noise'"):
        AreaSmoother(attributes="noise").fit(AREAS, published, support=homes.assign(noise=noise))
