"""Matching a table of addresses to a register: by street first, and then as plain keys."""

from collections import Counter
from collections.abc import Collection
from functools import cache
from itertools import chain

import numpy as np
import pandas as pd

from geoknn.addresses.columns import AddressColumns, address_columns, cell_text
from geoknn.addresses.localities import LOCALITY
from geoknn.addresses.parsing import AddressParser
from geoknn.addresses.register import NOT_FOUND, SAME_PLACE, SEVERAL, Register
from geoknn.addresses.words import Words
from geoknn.arrays import Floats, Integers
from geoknn.columns import folded, unused_name
from geoknn.errors import GeoKNNError, notify, sample_of
from geoknn.geometry.crs import METRES_PER_DEGREE
from geoknn.geometry.strays import FailedGeocodes
from geoknn.io.keys import (
    Pairs,
    key_codes,
    match_keys,
    refuse_unmatched,
    shown,
    sides,
)

_HOW = {
    "corrected": "after a correction",
    "nearest_number": "at the nearest number",
    "street": "in the middle of a short street",
}


def match_addresses(
    addresses: pd.DataFrame,
    taken: Collection[str],
    register: pd.DataFrame,
    places: Floats,
    pairs: Pairs,
    words: Words,
) -> pd.DataFrame:
    """Each address's place, kind of match and matched line, under names that are not `taken`."""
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
        register = register[placed]
        places = places[placed]
    left, right = sides(pairs)
    rows = np.full(len(addresses), NOT_FOUND.row)
    match = np.full(len(addresses), "none", object)
    as_keys: Integers = np.arange(len(register))
    if columns := address_columns(addresses, register, pairs, words):
        rows, match, as_keys = _by_street(addresses, register, places, columns, words)
    # Postcodes, named houses and the like match as they are written, in the same locality.
    own_keys, known_keys = _with_localities(left, right, columns)
    equal, several = match_keys(
        addresses[own_keys],
        register[known_keys].iloc[as_keys],
        places[as_keys],
        SAME_PLACE / METRES_PER_DEGREE,
    )
    if not columns:
        refuse_unmatched(equal, addresses[left], register[right])
    rows[equal >= 0] = as_keys[equal[equal >= 0]]
    match[equal >= 0] = "exact"
    rows[several], match[several] = SEVERAL
    _report(addresses[left], rows, match)
    lon, lat = np.where(rows[:, None] < 0, np.nan, places[rows.clip(0)]).T
    written = columns[1] if columns else AddressColumns(street=right)
    matched = _as_written(register.iloc[rows.clip(0)], written, match)
    new = {"match": match, "matched_address": matched.mask(rows < 0)}
    new = {unused_name(name, taken): pd.array(cells, "str") for name, cells in new.items()}
    return pd.DataFrame({"longitude": lon, "latitude": lat, **new})


def _with_localities(
    left: list[str], right: list[str], columns: tuple[AddressColumns, AddressColumns] | None
) -> tuple[list[str], list[str]]:
    """Both sides' keys, with each part of a locality that both sides have."""
    if columns is None:
        return left, right
    own, known = columns
    for part in LOCALITY:
        if own.of(part) and known.of(part):
            left = list(dict.fromkeys(left + own.of(part)))
            right = list(dict.fromkeys(right + known.of(part)))
    return left, right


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
        lines = [" ".join(filter(None, row)) for row in zip(*cells, strict=True)]
        return pd.Series(lines, dtype=object)

    street = joined(columns.street)
    alone = street if columns.number else street.str.replace(r"^\d+\S*\s+", "", regex=True)
    line = joined(columns.number + columns.street).mask(match == "street", alone)
    locality = joined(columns.postcode + columns.town + columns.state)
    return (line + ", " + locality).str.removesuffix(", ")


def _report(keys: pd.DataFrame, rows: Integers, match: np.ndarray) -> None:
    unknown = rows == NOT_FOUND.row
    message = "{count} address(es) are not in the register, and have no place: {}."
    notify(message, unknown.sum(), shown(keys[unknown]))
    ambiguous = rows == SEVERAL.row
    message = (
        "{count} address(es) match more than one place in the register, and were given none: {}. "
        "A postcode or a town may settle them."
    )
    notify(message, ambiguous.sum(), shown(keys[ambiguous]))
    counts = {how: int((match == kind).sum()) for kind, how in _HOW.items()}
    listed = ", ".join(f"{count:,} {how}" for how, count in counts.items() if count)
    notify("Addresses that were placed though not as typed: {}.", bool(listed), listed)
