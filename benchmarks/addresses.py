"""Locating typed addresses, and reading workbooks: ``python -m benchmarks.addresses``.

The truth is each publisher's own place for its address. The large register is the Paris one, copied
to 16 invented towns, and its addresses are typed with abbreviations and slips.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyproj

import geoknn
from benchmarks.measuring import against, best_time, data_folder, duration, process, run_parts, show

PARIS = "downloads/adresses-75.csv.gz", "address=numero+rep+nom_voie"
SETS = {
    "paris_shops": PARIS,
    "paris_film_permits": PARIS,
    "cambridge_typed": ("addresses/cambridge_register.parquet", "address"),
}
TOWNS, TYPED = 16, 100_000


def accuracy():
    def rows():
        for name, (file, on) in SETS.items():
            typed = pd.read_parquet(data_folder() / f"addresses/{name}.parquet")
            if name == "paris_film_permits":
                typed = typed[typed.address.str.match(r"\s*\d")]
            found = geoknn.locate(typed, geoknn.read(data_folder() / file), on)
            ends = typed.lon, typed.lat, found.longitude, found.latitude
            metres = pyproj.Geod(ellps="WGS84").inv(*ends)[2]
            far = np.mean(metres[~np.isnan(metres)] > 250)
            yield name, f"{len(typed):,}", f"{np.mean(metres <= 100):.1%}", f"{far:.1%}"

    show(["Addresses", "Rows", "Within 100 m", "Placed over 250 m off"], rows())


def absent_streets():
    """A fifth of the streets are taken out of the register, and one address on each is sought."""
    register = geoknn.read(data_folder() / PARIS[0]).dropna(subset="nom_voie")
    streets = register.nom_voie.drop_duplicates()
    is_out = register.nom_voie.isin(streets.sample(frac=0.2, random_state=0))
    rows = register[is_out].drop_duplicates("nom_voie")
    typed = pd.DataFrame({"address": rows.numero.astype(str) + " " + rows.nom_voie})
    found = geoknn.locate(typed.assign(postcode=rows.code_postal), register[~is_out], PARIS[1])
    show(["Streets not in the register", "Placed"], [(len(found), found.latitude.count())])


def _as_typed(line, random):
    line = line.replace("Boulevard", "bd").replace("Avenue", "av.").replace("Saint-", "St ")
    at = random.integers(line.index(",") - 4, line.index(","))
    return line[:at] + line[at + 1 :] if random.random() < 0.2 else line


def scale():
    random = np.random.default_rng(0)
    paris = pd.read_csv(data_folder() / PARIS[0], sep=";", dtype=str)
    with TemporaryDirectory() as folder:
        register, typed, out = (Path(folder, name) for name in ("r.csv", "t.csv", "o.csv"))
        lines = []
        for n in range(TOWNS):
            town = paris.assign(
                code_postal=f"{10 + n}" + paris.code_postal.str[2:],
                nom_commune=f"Ville{chr(97 + n) * 3}",
                lon=paris.lon.astype(float) + 0.3 * n,
            )
            town.to_csv(register, sep=";", index=False, mode="a", header=n == 0)
            some = town.sample(TYPED // TOWNS, random_state=n)
            lines += list(
                some.numero + " " + some.nom_voie + ", " + some.code_postal + " " + some.nom_commune
            )
        pd.DataFrame({"address": [_as_typed(line, random) for line in lines]}).to_csv(
            typed, index=False
        )
        command = "-m", "geoknn", "locate", typed, "--register", register, "--on", PARIS[1]
        seconds, peak = process(*command, "-o", out, runs=1)
        placed = pd.read_csv(out).latitude.notna().mean()
    row = (
        f"{TYPED:,}",
        f"{TOWNS * len(paris):,}",
        duration(seconds),
        f"{peak:,.0f} MB",
        f"{placed:.1%}",
    )
    show(["Typed", "Register", "Command", "Memory", "Placed"], [row])


def workbooks():
    with TemporaryDirectory() as folder:
        path = Path(folder, "sales.xlsx")
        pd.read_csv(data_folder() / "points/king_county.csv").to_excel(path, index=False)
        ours, theirs = (best_time(read, path) for read in (geoknn.read, pd.read_excel))
    show(
        ["Workbook", "geoknn.read", "pandas.read_excel"],
        [("King County", duration(ours), against(ours, theirs))],
    )


if __name__ == "__main__":
    run_parts(accuracy, absent_streets, scale, workbooks)
