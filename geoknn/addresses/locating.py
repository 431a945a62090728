"""Giving addresses their places, from a register."""

from collections import Counter
from collections.abc import Collection, Hashable
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from geoknn.addresses.columns import AddressColumns, address_columns, cell_text, locality_columns
from geoknn.addresses.localities import LOCALITY
from geoknn.addresses.parsing import AddressParser
from geoknn.addresses.register import NOT_FOUND, SAME_PLACE, SEVERAL, Register
from geoknn.addresses.words import Words, default_words
from geoknn.arrays import Floats, Integers
from geoknn.columns import folded, unused_name
from geoknn.errors import GeoKNNError, notices_once, notify, sample_of
from geoknn.geometry.crs import METRES_PER_DEGREE, WGS84
from geoknn.geometry.places import lonlat
from geoknn.geometry.strays import FailedGeocodes
from geoknn.io import tables
from geoknn.io.frames import taking_frames
from geoknn.io.geometry import points_at
from geoknn.io.keys import (
    On,
    Pairs,
    key_codes,
    key_pairs,
    match_keys,
    refuse_unmatched,
    shown,
    sides,
    source_pairs,
)
from geoknn.io.reading import Source

_HOW = {
    "corrected": "after a correction",
    "nearest_number": "at the nearest number",
    "street": "in the middle of a short street",
}


@notices_once()
@taking_frames
def locate(
    addresses: pd.DataFrame,
    register: pd.DataFrame,
    on: On,
    *,
    words: str | Path | pd.DataFrame | None = None,
) -> gpd.GeoDataFrame:
    """Give addresses, as people type them, their places in a register.

    A line may hold a number, a suffix, a range, a unit, a postcode and a town, with French or
    English abbreviations and slips of spelling. No address is given another street or town for
    want of a better one. Other keys, such as postcodes alone, must be equal.

    Parameters
    ----------
    addresses : DataFrame
        The addresses to place.
    register : GeoDataFrame or DataFrame
        Known addresses, with their geometry or coordinate columns.
    on : str or dict
        ``"ADDRESS_COLUMN=REGISTER_COLUMN,..."``. Several columns joined by ``+`` match one, as in
        ``"street=number+name"``. Columns with the usual names for a postcode, a town and a state
        are used without being listed.
    words : path or DataFrame, optional
        More abbreviations, in the columns `word`, `kind` and `abbreviations`.

    Returns
    -------
    GeoDataFrame
        `addresses` with `longitude`, `latitude`, `match`, `matched_address` and `geometry`, in
        WGS84. The match is "exact", "corrected", "nearest_number", "street" or "none".

    Examples
    --------
    >>> register = pd.DataFrame({"n": [8], "name": ["Rue d'Aix"], "lon": [2.37], "lat": [48.87]})
    >>> typed = pd.DataFrame({"street": ["8, R. D AIX, apt 4"]})
    >>> locate(typed, register, "street=n+name")[["latitude", "match", "matched_address"]]
       latitude  match matched_address
    0     48.87  exact     8 Rue d'Aix
    """
    pairs = key_pairs(addresses.columns, register.columns, on)
    places = np.column_stack(lonlat(register))
    found = _located(addresses, addresses.columns, register, places, pairs, _vocabulary(words))
    shapes = points_at(found.longitude.to_numpy(), found.latitude.to_numpy(), WGS84)
    located = addresses.assign(**{name: column.array for name, column in found.items()})
    return gpd.GeoDataFrame(located, geometry=shapes.set_axis(addresses.index))


@notices_once()
def locate_sources(
    files: list[Source], register: Source, on: On, words: str | None = None
) -> list[Source]:
    """`locate` for a command: each file's addresses as stored, with the new columns."""
    vocabulary = _vocabulary(words)
    for source in (*files, register):
        source.require_rows()
    all_pairs = [source_pairs(addresses, register, on) for addresses in files]
    register.require_places()
    # A national register is large, so only the columns in use are kept.
    wanted = _as_text(register, sides(all_pairs[0])[1])
    batches = [(frame[list(wanted)], lonlat(frame)) for _, frame in register.batches(wanted, True)]
    known = pd.concat([keys for keys, _ in batches], ignore_index=True)
    places = np.concatenate([np.column_stack(places) for _, places in batches])
    del batches

    def located(addresses: Source, pairs: Pairs) -> Source:
        stored = addresses.storage.whole()
        typed = addresses.places_in(stored, 0, _as_text(addresses, sides(pairs)[0]), located=False)
        with addresses.explained():
            found = _located(typed, addresses.columns, known, places, pairs, vocabulary)
        new = tables.from_frame(found)
        for name in new.column_names:
            stored = stored.append_column(name, new[name])
        return addresses.holding(stored, coordinates=("longitude", "latitude"))

    return list(map(located, files, all_pairs))


def _as_text(source: Source, keys: list[str]) -> dict[Hashable, Any]:
    """The columns of a file that locating reads."""
    return dict.fromkeys([*keys, *locality_columns(source.columns)], "str")


def _vocabulary(words: str | Path | pd.DataFrame | None) -> Words:
    if words is None:
        return default_words()
    if isinstance(words, pd.DataFrame):
        return default_words().extended(words)
    source = Source(words)
    with source.explained():
        return default_words().extended(source.table(places=False))


def _located(
    addresses: pd.DataFrame,
    taken: Collection[str],
    register: pd.DataFrame,
    places: Floats,
    pairs: Pairs,
    words: Words,
) -> pd.DataFrame:
    """The new columns, for a table that has those in `taken`."""
    if clashes := [c for c in taken if folded(c) in ("longitude", "latitude", "geometry")]:
        raise GeoKNNError(
            f"The addresses already have {sample_of(clashes)}, which locating would overwrite. "
            "Rename or remove that column."
        )
    lon, lat = places.T
    places = np.column_stack(FailedGeocodes(lon, lat, None).removed(lon, lat))
    if not (placed := ~np.isnan(places).any(axis=1)).any():
        raise GeoKNNError("No row of the register has a place.")
    if not placed.all():
        register, places = register[placed], places[placed]
    left, right = sides(pairs)
    rows = np.full(len(addresses), NOT_FOUND.row)
    match = np.full(len(addresses), "none", object)
    as_keys: Integers = np.arange(len(register))
    if columns := address_columns(addresses, register, pairs, words):
        rows, match, as_keys = _by_street(addresses, register, places, columns, words)
    # Postcodes, named houses and the like match as they are written, in the same locality.
    keys = [left, right]
    for part in LOCALITY if columns else ():
        if all(names := [getattr(side, part) for side in columns or ()]):
            keys = [list(dict.fromkeys(a + b)) for a, b in zip(keys, names, strict=True)]
    equal, several = match_keys(
        addresses[keys[0]],
        register[keys[1]].iloc[as_keys],
        places[as_keys],
        SAME_PLACE / METRES_PER_DEGREE,
    )
    if not columns:
        refuse_unmatched(equal, addresses[left], register[right])
    rows[equal >= 0], match[equal >= 0] = as_keys[equal[equal >= 0]], "exact"
    rows[several], match[several] = SEVERAL
    _report(addresses[left], rows, match)
    lon, lat = np.where(rows[:, None] < 0, np.nan, places[rows.clip(0)]).T
    matched = _as_written(
        register.iloc[rows.clip(0)], columns[1] if columns else AddressColumns(street=right), match
    )
    new = {"match": match, "matched_address": matched.mask(rows < 0)}
    new = {unused_name(name, taken): pd.array(cells, "str") for name, cells in new.items()}
    return pd.DataFrame({"longitude": lon, "latitude": lat, **new})


def _by_street(
    addresses: pd.DataFrame,
    table: pd.DataFrame,
    places: Floats,
    columns: tuple[AddressColumns, AddressColumns],
    words: Words,
) -> tuple[Integers, np.ndarray, Integers]:
    """Each address's row and kind of match, and the register's irregular rows."""
    own, known = columns
    parser = AddressParser(words)
    own_keys, known_keys = key_codes(addresses[own.key], table[known.key])
    localities = [known.text(table, part) for part in LOCALITY]
    register = Register(parser, known.lines(table), localities, known_keys, places)
    typed = zip(*(own.text(addresses, part).to_pylist() for part in LOCALITY), strict=True)
    parse = cache(parser.parse)
    find = cache(lambda line, *rest: register.find(parse(line), *rest))
    asked = list(zip(own.lines(addresses).to_pylist(), typed, own_keys.tolist(), strict=True))
    found = [find(*each) for each in asked]
    rows = np.array([each.row for each in found], np.int64)
    unchecked = (register.localities.unchecked(parse(line), where) for line, where, _ in asked)
    for part, count in Counter(chain.from_iterable(unchecked)).items():
        message = "No {} was found in the register, so that of {count} address(es) was not checked."
        notify(message, count, part)
    return rows, np.array([each.match for each in found], object), register.irregular


def _as_written(rows: pd.DataFrame, columns: AddressColumns, match: np.ndarray) -> pd.Series:
    """The register's rows as lines, without their number where only the street was matched."""

    def joined(names: list[str]) -> pd.Series:
        cells = [cell_text(rows[name]).to_pylist() for name in names] or [[""] * len(rows)]
        return pd.Series(
            [" ".join(filter(None, row)) for row in zip(*cells, strict=True)], dtype=object
        )

    street = joined(columns.street)
    alone = street if columns.number else street.str.replace(r"^\d+\S*\s+", "", regex=True)
    line = joined(columns.number + columns.street).mask(match == "street", alone)
    return (line + ", " + joined(columns.postcode + columns.town + columns.state)).str.removesuffix(
        ", "
    )


def _report(keys: pd.DataFrame, rows: Integers, match: np.ndarray) -> None:
    for row, message in (
        (NOT_FOUND.row, "are not in the register, and have no place: {}."),
        (
            SEVERAL.row,
            "match more than one place in the register, and were given none: {}. "
            "A postcode or a town may settle them.",
        ),
    ):
        notify(f"{{count}} address(es) {message}", (rows == row).sum(), shown(keys[rows == row]))
    counts = {how: int((match == kind).sum()) for kind, how in _HOW.items()}
    listed = ", ".join(f"{count:,} {how}" for how, count in counts.items() if count)
    notify("Addresses that were placed though not as typed: {}.", bool(listed), listed)
