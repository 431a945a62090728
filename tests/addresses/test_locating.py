"""Addresses as people type them get their own place, or none."""

import numpy as np
import pandas as pd
import pyproj
import pytest

from geoknn import GeoKNNError, GeoKNNWarning, locate, read

pytestmark = pytest.mark.filterwarnings("ignore::geoknn.GeoKNNWarning")


def street(name, numbers, lat, postcode="75004", town="Paris 4e Arrondissement", lon=2.35):
    """Houses along a parallel, about 4 m a number."""
    split = [(n, None) if isinstance(n, int) else n for n in numbers]
    return [(n, suffix, name, postcode, town, lon + 5e-5 * n, lat) for n, suffix in split]


REGISTER = pd.DataFrame(
    [
        *street("Rue de Rivoli", [1, 2, 9, 10, 12, (12, "bis"), 20, 194], 48.850),
        *street("Boulevard de Ménilmontant", [10, 200], 48.851),
        *street("Rue du Faubourg Saint-Martin", [3, 300], 48.852),
        *street("Avenue Jean-Pierre Timbaud", [5, 205], 48.853),
        *street("Rue du 8 Mai 1945", [4, 204], 48.854),
        *street("Impasse du Cœur", [1, 3, 5], 48.855),
        *street("Rue Victor Hugo", [7, 207], 48.856),
        *street("Rue Victor Hugo", [7, 207], 48.900, "93200", "Saint-Denis"),
        *street("Rue de la Gare", [7, 207], 48.902, "93200", "Villeneuve"),
        *street("Rue Charles V", [2, 202], 48.857),
        *street("Rue Haxo", [6, 206], 48.875, "75020", "Paris 20e Arrondissement", 2.4),
        *street("Rue Haxo", [6, 206], 48.858),
        *street("Broadway", [12, 100], 42.375, "02139", "Cambridge", -71.1),
        *street("Park Ave", [12, 100], 42.374, "02139", "Cambridge", -71.1),
        *street("Massachusetts Ave", [1, 77, (77, "A"), 2381], 42.37, "02139", "Cambridge", -71.1),
        *street("E Kendall St", [650, 850], 42.371, "02139", "Cambridge", -71.1),
        *street("Third St", [330, 530], 42.372, "02139", "Cambridge", -71.1),
        *street("D St", [12, 212], 42.373, "02139", "Cambridge", -71.1),
    ],
    columns=["number", "suffix", "street", "postcode", "city", "lon", "lat"],
)
ON = "address=number+suffix+street"


def found(line, register=REGISTER, on=ON, **options):
    row = locate(pd.DataFrame({"address": [line]}), register, on, **options).iloc[0]
    return row["match"], None if pd.isna(row.matched_address) else row.matched_address.split(",")[0]


LINES = {
    "10 rue de Rivoli, 75004 Paris": ("exact", "10 Rue de Rivoli"),
    "10,RUE RIVOLI 75004 PARIS CEDEX 04, France": ("exact", "10 Rue de Rivoli"),
    "n°10 r. de Rivoli Paris": ("exact", "10 Rue de Rivoli"),
    "12bis rue de Rivoli": ("exact", "12 bis Rue de Rivoli"),
    "12 B rue de Rivoli, bât. A, 3e étage": ("exact", "12 bis Rue de Rivoli"),
    "10-12 rue de Rivoli": ("exact", "10 Rue de Rivoli"),
    "18 à 20 rue de Rivoli": ("exact", "20 Rue de Rivoli"),
    "Hôtel du Nord, 10 bd de menilmontant": ("exact", "10 Boulevard de Ménilmontant"),
    "3 rue du fbg St-Martin": ("exact", "3 Rue du Faubourg Saint-Martin"),
    "4 rue du huit mai 1945": ("exact", "4 Rue du 8 Mai 1945"),
    "Rue de Rivoli 10, 75004 Paris": ("exact", "10 Rue de Rivoli"),
    "7 rue Victor Hugo, St Denis": ("exact", "7 Rue Victor Hugo"),
    "2381 MASSACHUSETTS AVENUE #11": ("exact", "2381 Massachusetts Ave"),
    "Apt 4, 77A Massachusetts Ave., Cambridge, MA 02139-4307": ("exact", "77 A Massachusetts Ave"),
    "77 Massachusetts Ave Suite 200 Cambridge MA": ("exact", "77 Massachusetts Ave"),
    "One Massachusetts Av": ("exact", "1 Massachusetts Ave"),
    "650 East Kendall Street": ("exact", "650 E Kendall St"),
    "330 3rd St, 2nd floor": ("exact", "330 Third St"),
    "#12 100 Park Ave": ("exact", "100 Park Ave"),
    "#12-100 Park Ave": ("exact", "100 Park Ave"),
    "12/100 Park Ave": ("exact", "100 Park Ave"),
    "Unit 12/100 Park Ave": ("exact", "100 Park Ave"),
    "#12 100 Broadway": ("exact", "100 Broadway"),
    "#330 3 St, Cambridge": ("exact", "330 Third St"),
    "#12 Park Ave": ("exact", "12 Park Ave"),
    "10/12 rue de Rivoli": ("exact", "10 Rue de Rivoli"),
    "2 rue Charles V": ("exact", "2 Rue Charles V"),
    "10 rue de Rivoli, Résidence Mozart, Paris": ("exact", "10 Rue de Rivoli"),
    "10 rue de Rivoli, Le Marais, 75004 Paris": ("exact", "10 Rue de Rivoli"),
    "10 rue de Rivoli, Paris Cedex 20": ("exact", "10 Rue de Rivoli"),
    "10 rue de Rivoli, 75181 Paris": ("corrected", "10 Rue de Rivoli"),
    "10 rue de Rivolli": ("corrected", "10 Rue de Rivoli"),
    "10 boulevart de Menilmontnat": ("corrected", "10 Boulevard de Ménilmontant"),
    "10 Rivoli": ("corrected", "10 Rue de Rivoli"),
    "5 av J-P Timbaud": ("corrected", "5 Avenue Jean-Pierre Timbaud"),
    "5 av Timbaud 75004": ("corrected", "5 Avenue Jean-Pierre Timbaud"),
    "11 rue de Rivoli": ("nearest_number", "9 Rue de Rivoli"),
    "18 rue de Rivoli": ("nearest_number", "20 Rue de Rivoli"),
    "10 ter rue de Rivoli": ("nearest_number", "10 Rue de Rivoli"),
    "impasse du coeur": ("street", "Impasse du Cœur"),
}
NOWHERE = [
    "rue de Rivoli",
    "900 rue de Rivoli",
    "10 avenue de Rivoli",
    "10 rue des Licornes",
    "3 rue Saint-Martin, 75004 Paris",
    "4 rue du 9 mai 1945",
    "7 rue Victor Hugo",
    "9 rue Victor Hugo",
    "10 rue de Rivoli, 59000 Lille",
    "10 rue de Rivoli, Lille",
    "10 rue de Rivoli 93200",
    "7 rue de la Gare, 93200 Saint-Denis",
    "10 rue de Rivoli, Montreuil, Paris",
    "10 rue de Rivoli, Paris 13e",
    "2 rue Charles X",
    "2 rue Charles VI",
    "6 rue Haxo, Paris",
    "12-100 Park Ave",
    "12 Park Ave, Cambridge, MD 21613",
    "650 W Kendall St",
    "330 4th St",
    "12 L St",
    "",
    None,
    "12",
    ", - #",
]


@pytest.mark.parametrize("line", LINES)
def test_a_typed_line_is_understood(line):
    assert found(line) == LINES[line]


@pytest.mark.parametrize("line", NOWHERE)
def test_no_other_street_or_town_is_taken(line):
    assert found(line) == ("none", None)


def test_a_register_of_whole_lines_gives_the_same_places():
    parts = REGISTER.astype({"number": str}).fillna("")
    lines = (
        parts.number + parts.suffix + " " + parts.street + ", " + parts.postcode + " " + parts.city
    )
    typed = pd.DataFrame({"address": [*LINES, *NOWHERE]})
    whole = locate(typed, REGISTER[["lon", "lat"]].assign(address=lines), "address")
    expected = locate(typed, REGISTER, ON)
    pd.testing.assert_frame_equal(
        whole[["longitude", "latitude", "match"]], expected[["longitude", "latitude", "match"]]
    )


@pytest.mark.parametrize("on", ["n=number,road=street,zip=postcode", "road=street,n=number"])
def test_the_parts_may_be_in_columns(on):
    typed = pd.DataFrame(
        {
            "n": [7, 8, 77],
            "road": ["r V. Hugo", "rue victor hugo", "Massachusetts Av"],
            "zip": [93200, 75004, 2139],
        },
        index=[5, 5, 3],
    )
    located = locate(typed, REGISTER, on)
    assert located.latitude.tolist() == [48.9, 48.856, 42.37]
    assert located.geometry.y.tolist() == [48.9, 48.856, 42.37]


@pytest.mark.parametrize("town", ["Paris 20e", "PARIS 20", "20ème arrondissement, Paris"])
def test_a_district_tells_streets_apart(town):
    typed = pd.DataFrame({"address": [f"6 rue Haxo, {town}", "6 rue Haxo"], "city": [None, town]})
    assert locate(typed, REGISTER, ON).latitude.tolist() == [48.875] * 2


MAINE = pd.DataFrame(
    {"address": ["10 Pine St", "10 5th Ave"], "city": "Portland", "state": "ME", "zip": "04101"}
).assign(lon=-70.26, lat=[43.65, 43.66])


@pytest.mark.parametrize("street", MAINE.address)
@pytest.mark.parametrize(
    ("rest", "columns", "match"),
    [
        (", Portland, OR 97201", {}, "none"),
        (", Portland 97201", {}, "none"),
        (", Portland, OR", {}, "none"),
        (" Portland OR", {}, "none"),
        (", Portland, Oregon, United States", {}, "none"),
        ("", {"city": "Portland", "state": "OR"}, "none"),
        ("", {"city": "Portland, OR"}, "none"),
        ("", {"billing_city": "Salem"}, "none"),
        ("", {"billing_zip": "97201"}, "none"),
        ("", {"city": "Portland", "state": "Maine"}, "exact"),
        (", Portland, Maine", {}, "exact"),
        (" Portland ME 04101", {}, "exact"),
    ],
)
def test_a_namesake_in_another_state_is_not_taken(street, rest, columns, match):
    typed = pd.DataFrame({"address": [street + rest], **columns})
    assert locate(typed, MAINE, "address")["match"][0] == match


def test_a_state_tells_two_towns_apart():
    both = pd.concat([MAINE, MAINE.assign(state="Oregon", zip="97201", lon=-122.68)])
    typed = pd.DataFrame({"address": "10 Pine St", "city": "Portland", "state": ["OR", "me", None]})
    lines = pd.DataFrame({"address": both.address + ", Portland, " + both.state})
    for register in (both, lines.assign(lon=both.lon, lat=both.lat)):
        located = locate(typed, register, "address")
        np.testing.assert_array_equal(located.longitude, [-122.68, -70.26, np.nan])


@pytest.mark.parametrize(
    "name", ["Post_Comm", "LOCALITY_NAME", "PLACENAME", "Town/City", "siteCity", "ville_client"]
)
@pytest.mark.parametrize("postcode", ["ZIP OR POSTAL CODE", "Post_Code", "billing_zip"])
def test_localities_are_found_under_other_names(name, postcode):
    register = MAINE.rename(columns={"city": name, "zip": postcode}).assign(city_id=7)
    typed = pd.DataFrame({"address": [f"10 Pine St, {x}" for x in ("Portland", "Salem", "97201")]})
    assert locate(typed, register, "address")["match"].tolist() == ["exact", "none", "none"]


def test_of_two_towns_the_streets_own_is_used():
    typed = pd.DataFrame({"bill_city": "Salem", "ship_city": "Portland", "line": ["10 Pine St"]})
    with pytest.raises(GeoKNNError, match="'bill_city', 'ship_city' could hold the town"):
        locate(typed, MAINE, "line=address")
    typed = typed.rename(columns={"line": "ship_line"})
    assert locate(typed, MAINE, "ship_line=address")["match"][0] == "exact"


@pytest.mark.parametrize(
    ("column", "part"), [("zip", "postcode"), ("city", "town"), ("state", "state")]
)
def test_each_part_that_cannot_be_checked_gets_a_notice(column, part):
    with pytest.warns(GeoKNNWarning, match=f"No {part} .* 1 address.* not checked"):
        found("10 Pine St, Portland, ME 04101", MAINE.drop(columns=column), "address")


def test_numbers_that_an_export_gave_a_point():
    register = REGISTER.assign(
        **{n: REGISTER[n].astype(str) + ".0" for n in ("number", "postcode")}
    )
    assert found("10 rue de Rivoli, 75004", register) == ("exact", "10 Rue de Rivoli")


def test_other_keys_must_be_equal():
    register = REGISTER.drop(columns=["postcode", "city"]).assign(insee=REGISTER.postcode)
    typed = pd.DataFrame({"address": "9 rue Victor Hugo", "insee": [93200, 75004, 1]})
    located = locate(typed, register, f"{ON},insee")
    np.testing.assert_array_equal(located.latitude, [48.9, 48.856, np.nan])


def test_codes_are_never_corrected():
    register = pd.DataFrame(
        {"code": ["ZZ1 1AA", "ZZ1 1AB", "Plot 12"], "lon": [1, 2, 3], "lat": 50}
    )
    located = locate(pd.DataFrame({"code": ["zz11ab", "ZZ1 1AC", "Plot 14"]}), register, "code")
    assert located["match"].tolist() == ["exact", "none", "none"]
    with pytest.raises(GeoKNNError, match="No key is in both"):
        locate(pd.DataFrame({"code": ["x"]}), register, "code")


def test_users_add_their_own_words(tmp_path):
    (tmp_path / "words.csv").write_text("word,kind,abbreviations\nMassachusetts,name,mass\n")
    assert found("77 Mass Ave")[0] == "none"
    assert found("77 Mass Ave", words=tmp_path / "words.csv") == ("exact", "77 Massachusetts Ave")


def test_what_was_not_placed_as_typed_is_counted():
    typed = pd.DataFrame({"address": ["1 rue X", "7 rue Victor Hugo", "11 rue de Rivoli"]})
    with pytest.warns(GeoKNNWarning) as notices:
        locate(typed, REGISTER, ON)
    assert [str(notice.message)[:30] for notice in notices] == [
        "1 address(es) are not in the r",
        "1 address(es) match more than ",
        "Addresses that were placed tho",
    ]


def test_locating_overwrites_nothing():
    with pytest.raises(GeoKNNError, match="already have 'Latitude'"):
        locate(pd.DataFrame({"address": ["a"], "Latitude": [1]}), REGISTER, ON)
    located = locate(pd.DataFrame({"address": ["10 Rivoli"], "match": [1]}), REGISTER, ON)
    assert located.loc[0, ["match", "match_"]].tolist() == [1, "corrected"]


def test_paris_shops_are_placed_where_their_publisher_has_them(data):
    shops = pd.read_parquet(data / "addresses/paris_shops.parquet")
    register = read(data / "downloads/adresses-75.csv.gz")
    located = locate(shops, register, "address=numero+rep+nom_voie")
    metres = pyproj.Geod(ellps="WGS84").inv(
        shops.lon, shops.lat, located.longitude, located.latitude
    )[2]
    assert np.mean(metres <= 100) > 0.96
    assert np.mean(metres > 250) < 0.01
